fissure_library(fissure_process SOURCES *.cpp LINKS fissure_compiler)
