fissure_library(fissure_generator SOURCES *.cpp LINKS fissure_views)
