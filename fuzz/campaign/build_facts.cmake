# Runs at every build, and touches the header only when the commit has changed.
execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
  WORKING_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}"
  OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT COMMIT)
  set(COMMIT "unknown commit")
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/build_facts.h.in" build_facts.h @ONLY)
