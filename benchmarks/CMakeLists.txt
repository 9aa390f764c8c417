add_executable(compile_time_benchmark compile_time.cpp)
fissure_configure(compile_time_benchmark)
target_link_libraries(compile_time_benchmark PRIVATE fissure_compiler)

add_executable(campaign_throughput_benchmark campaign_throughput.cpp)
fissure_configure(campaign_throughput_benchmark)
target_compile_options(campaign_throughput_benchmark PRIVATE -O0)
target_link_libraries(campaign_throughput_benchmark PRIVATE fissure_campaign fissure_targets)

add_executable(reduction_attempts_benchmark reduction_attempts.cpp)
fissure_configure(reduction_attempts_benchmark)
target_compile_options(reduction_attempts_benchmark PRIVATE -O0)
target_link_libraries(reduction_attempts_benchmark PRIVATE
  fissure_reducer fissure_faults fissure_targets)

# Times nothing that counts: it checks each workload's result at a tiny size.
add_test(NAME benchmark_workloads
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/kernels.py" --simulator --no-peers
          --suite fixed,random,decode,long-rows)
set_tests_properties(benchmark_workloads PROPERTIES
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
