# Verdicts and views are apart from the rest, so that reports, campaigns and the generator link
# without libtorch.
fissure_library(fissure_verdict SOURCES verdict.cpp LINKS fissure_compiler)
fissure_library(fissure_views SOURCES memory.cpp LINKS fissure_case_format)

file(GLOB judging CONFIGURE_DEPENDS *.cpp)
list(FILTER judging EXCLUDE REGEX "/(verdict|memory).cpp$")
fissure_library(fissure_oracles SOURCES ${judging} LINKS fissure_verdict fissure_views fissure_torch)
