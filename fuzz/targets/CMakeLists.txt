find_package(nlohmann_json REQUIRED)

fissure_library(fissure_targets SOURCES *.cpp
  LINKS fissure_oracles fissure_faults fissure_generator fissure_process fissure_speed fissure_reports nlohmann_json::nlohmann_json)
# It waits for compiles that take a second each, and takes longer to optimize than to run.
set_source_files_properties(python_target.cpp python_worker.cpp timed_cases.cpp gpu_timer.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
