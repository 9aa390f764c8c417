# It is handed predicates, and so starts no process and needs no target.
fissure_library(fissure_triage SOURCES *.cpp LINKS fissure_reducer fissure_reports)
# Most of this runs for each failure, and the properties for each generated case.
target_compile_options(fissure_triage PRIVATE -O1)
