foreach(name command other_compilers page programs slow triage)
  add_test(NAME ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider tests/cli/test_${name}.py)
  set_tests_properties(${name}_test PROPERTIES
    ENVIRONMENT "FISSURE=$<TARGET_FILE:fissure_cli>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()

# printed_repro(NAME CASE <options of `fissure repro`>...) builds what that command prints.
function(printed_repro name case)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS fissure_cli "${case}"
    COMMAND fissure_cli repro "${case}" --format cpp ${ARGN} > ${name}.cpp)
  add_executable(${name} ${name}.cpp)
  fissure_configure(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE fissure_case_format GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

set(case "${PROJECT_SOURCE_DIR}/corpus/regressions/update-keeps-target-strides.fusion")
printed_repro(repro_passes "${case}")
printed_repro(repro_fails_with_its_fault "${case}" --plant inplace-dense-strides)
target_link_libraries(repro_passes PRIVATE fissure_targets)
target_link_libraries(repro_fails_with_its_fault PRIVATE fissure_targets)
set_tests_properties(repro_fails_with_its_fault PROPERTIES
  PASS_REGULAR_EXPRESSION "wrong-value|clobbered")

# An exported file builds, and a bug that is listed is no failure.
add_custom_command(OUTPUT exported.cpp DEPENDS fissure_cli
  COMMAND fissure_cli export "${PROJECT_SOURCE_DIR}/tests/reports/version-1" --device sim
          --plant outputs-by-value --out exported.cpp)
add_executable(exported_test exported.cpp)
fissure_configure(exported_test)
target_compile_options(exported_test PRIVATE -O0)
target_link_libraries(exported_test PRIVATE fissure_targets GTest::gtest_main)
add_test(NAME exported_test COMMAND exported_test)

printed_repro(repro_builds_its_case "${CMAKE_CURRENT_SOURCE_DIR}/every-spelling.fusion")
target_sources(repro_builds_its_case PRIVATE same_case.cpp)

# `make repro` puts a user's repro here.
set(repro "${CMAKE_CURRENT_BINARY_DIR}/repro.cpp")
file(TOUCH "${repro}")
add_executable(repro EXCLUDE_FROM_ALL "${repro}")
fissure_configure(repro)
target_link_libraries(repro PRIVATE fissure_targets GTest::gtest_main)
