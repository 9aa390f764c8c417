fissure_test(oracles_test SOURCES *.cpp LINKS fissure_oracles fissure_generator)
