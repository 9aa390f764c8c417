execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import pybind11; print(pybind11.get_cmake_dir())"
  OUTPUT_VARIABLE pybind11_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 CONFIG REQUIRED)

# The whole package is put together in the build folder, and can be imported from there.
set(package "${CMAKE_CURRENT_BINARY_DIR}/fissure")
configure_file(fissure/_built_for.py.in "${package}/_built_for.py")
set(metadata "${CMAKE_CURRENT_BINARY_DIR}/fissure-${PROJECT_VERSION}.dist-info")
file(CONFIGURE OUTPUT "${metadata}/METADATA"
     CONTENT "Metadata-Version: 2.1\nName: fissure\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT "${metadata}/entry_points.txt"
     CONTENT "[torch_dynamo_backends]\nfissure = fissure._backend:backend\n")
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     fissure/*.py fissure/*.pyi fissure/py.typed)
foreach(file IN LISTS files)
  add_custom_command(OUTPUT "${file}" DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${file}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${file}")
  list(APPEND copies "${CMAKE_CURRENT_BINARY_DIR}/${file}")
endforeach()
add_custom_target(fissure_python ALL DEPENDS ${copies})

file(GLOB bindings CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" bindings/*.cpp)
list(REMOVE_ITEM bindings bindings/executable.cpp)
Python_add_library(fissure_extension MODULE WITH_SOABI bindings/executable.cpp ${bindings})
fissure_configure(fissure_extension)
set_target_properties(fissure_extension PROPERTIES
  OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY "${package}" CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fissure_extension PRIVATE
  pybind11::headers fissure_reports fissure_program fissure_faults fissure_targets fissure_oracles
  Fissure::torch "${FISSURE_TORCH_DIR}/lib/libtorch_python.so")
target_link_options(fissure_extension PRIVATE "LINKER:--exclude-libs,ALL")
# Of each inline function the linker keeps the first copy, for the whole module. So the file on the
# path of a call comes first, and the others, which build sooner for it, are still optimized a little.
set_source_files_properties(bindings/module.cpp bindings/cases.cpp PROPERTIES COMPILE_OPTIONS -O1)
# Otherwise pybind11 checks the GIL at each change of a reference count.
target_compile_definitions(fissure_extension PRIVATE NDEBUG)
add_dependencies(fissure_python fissure_extension)

# A target's interpreter loads this, whichever Python and torch it has.
add_library(native_stack MODULE "${PROJECT_SOURCE_DIR}/fuzz/process/native_stack.cpp")
fissure_configure(native_stack)
set_target_properties(native_stack PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}/targets")
target_link_options(native_stack PRIVATE "LINKER:--as-needed")
add_dependencies(fissure_python native_stack)

# What `pip install` puts into a wheel.
set(wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY fissure DESTINATION . ${wheel}
  FILES_MATCHING PATTERN *.py PATTERN *.pyi PATTERN py.typed PATTERN __pycache__ EXCLUDE)
install(FILES "${package}/_built_for.py" DESTINATION fissure ${wheel})
install(FILES _fissure_command.py DESTINATION . ${wheel})
install(TARGETS fissure_extension LIBRARY DESTINATION fissure ${wheel})
install(TARGETS native_stack LIBRARY DESTINATION fissure/targets ${wheel})
install(TARGETS fissure_cli RUNTIME DESTINATION fissure/bin ${wheel})

# `make setup` points the interpreter's environment at this build, and copies nothing.
cmake_path(GET Python_EXECUTABLE PARENT_PATH scripts)
install(CODE "
  file(WRITE [[${Python_SITEARCH}/fissure.pth]] [[${CMAKE_CURRENT_BINARY_DIR}]])
  file(CREATE_LINK [[$<TARGET_FILE:fissure_cli>]] [[${scripts}/fissure]] SYMBOLIC)"
  COMPONENT venv EXCLUDE_FROM_ALL)
