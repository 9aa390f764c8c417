fissure_test(triage_test SOURCES *.cpp LINKS fissure_triage)
