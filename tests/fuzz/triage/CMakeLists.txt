fissure_test(evidence_test SOURCES *.cpp LINKS fissure_triage fissure_targets)
