find_package(nlohmann_json REQUIRED)
find_path(FISSURE_MUSTACHE_INCLUDE kainjow/mustache.hpp REQUIRED)

# The templates are compiled in, as rows of a table in render.cpp.
file(GLOB templates CONFIGURE_DEPENDS templates/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(rows "")
foreach(template ${templates})
  cmake_path(GET template FILENAME name)
  file(READ "${template}" text)
  string(APPEND rows "{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@rows@" @ONLY)

fissure_library(fissure_reports SOURCES *.cpp
  LINKS fissure_case_format fissure_verdict nlohmann_json::nlohmann_json)
target_include_directories(fissure_reports SYSTEM PRIVATE
  "${CMAKE_CURRENT_BINARY_DIR}" "${FISSURE_MUSTACHE_INCLUDE}")
# Reports are written seldom, and take longer to optimize than to run.
target_compile_options(fissure_reports PRIVATE -O0)
