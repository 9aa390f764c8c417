fissure_test(program_test SOURCES *.cpp LINKS fissure_program fissure_reducer)
