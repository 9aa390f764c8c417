fissure_library(fissure_case_format SOURCES *.cpp LINKS fissure_compiler)
