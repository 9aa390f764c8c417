cmake_minimum_required(VERSION 3.25)
project(Fissure VERSION 0.1.0 LANGUAGES CXX)

option(FISSURE_FUZZER "Build the fuzzer, the command and the Python module too" ON)
option(FISSURE_TESTS "Build the tests and benchmarks" OFF)
option(FISSURE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(compiler)
include(cmake/Install.cmake)
if(NOT FISSURE_FUZZER)
  return()
endif()

foreach(folder case_format oracles reports fuzz cli python)
  add_subdirectory(${folder})
endforeach()

if(FISSURE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
