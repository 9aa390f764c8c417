add_custom_target(fissure_build_facts BYPRODUCTS build_facts.h VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DVERSION=${PROJECT_VERSION}" "-DPYTHON=${Python_EXECUTABLE}"
          "-DTORCH_VERSION=${FISSURE_TORCH_VERSION}" -P "${CMAKE_CURRENT_SOURCE_DIR}/build_facts.cmake")

fissure_library(fissure_campaign SOURCES *.cpp
  LINKS fissure_process fissure_reports fissure_generator fissure_reducer fissure_triage fissure_faults
        fissure_speed)
target_include_directories(fissure_campaign PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(fissure_campaign fissure_build_facts)
# Its processes spend their time waiting for cases, so this code takes longer to optimize than to run.
target_compile_options(fissure_campaign PRIVATE -O0)
set_source_files_properties(messages.cpp worker.cpp PROPERTIES COMPILE_OPTIONS -O1)
