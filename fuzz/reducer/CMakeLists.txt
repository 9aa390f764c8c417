fissure_library(fissure_reducer SOURCES *.cpp LINKS fissure_generator fissure_program)
