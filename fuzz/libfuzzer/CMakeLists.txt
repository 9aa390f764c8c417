# libFuzzer's targets, built only on request (see libfuzzer.mk). They link a second, instrumented
# copy of the compiler and the case format ahead of the plain libraries, so the generator and the
# oracles, with all that includes libtorch, are neither built again nor slowed down.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

get_target_property(compiler_sources fissure_compiler SOURCES)
get_target_property(corpus_sources fissure_case_format SOURCES)

function(instrumented_copy name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
  fissure_configure(${name})
  target_include_directories(${name} SYSTEM PRIVATE ${FISSURE_CUDA_INCLUDES})
  target_link_libraries(${name} PUBLIC fissure_case_format)
  target_compile_options(${name} PUBLIC -O1 -fsanitize=fuzzer-no-link ${arg_FLAGS})
  target_link_options(${name} PUBLIC -fsanitize=fuzzer ${arg_FLAGS})
  # Linters would otherwise see each source once per copy.
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

instrumented_copy(fissure_sanitized SOURCES ${compiler_sources} ${corpus_sources}
  FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all -gline-tables-only)
instrumented_copy(fissure_covered SOURCES ${compiler_sources}
  FLAGS -fprofile-instr-generate -fcoverage-mapping)

# Comparisons of sizes and opcodes tell libFuzzer nothing about a stream of choices, and tracing
# them is most of the cost of instrumentation.
target_compile_options(fissure_sanitized PRIVATE -fno-sanitize-coverage=trace-cmp)
target_compile_options(fissure_covered PRIVATE -fno-sanitize-coverage=trace-cmp)

function(fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  fissure_configure(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
endfunction()

set(case_libraries fissure_generator fissure_targets fissure_campaign)
fuzz_target(fuzz_cases SOURCES cases.cpp LINKS fissure_sanitized ${case_libraries})
fuzz_target(fuzz_programs SOURCES programs.cpp LINKS fissure_sanitized fissure_reducer)
fuzz_target(fuzz_indices SOURCES indices.cpp LINKS fissure_sanitized fissure_generator)
fuzz_target(fuzz_parser SOURCES parser.cpp LINKS fissure_sanitized)
fuzz_target(cover_cases SOURCES cases.cpp LINKS fissure_covered ${case_libraries})
set_target_properties(cover_cases PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
