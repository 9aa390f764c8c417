# libtorch, NVRTC and cuda.h all come from the torch package of the Python interpreter.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u, pathlib; print(pathlib.Path(u.find_spec('torch').origin).resolve().parents[1])"
  OUTPUT_VARIABLE FISSURE_SITE_PACKAGES OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(FISSURE_TORCH_DIR "${FISSURE_SITE_PACKAGES}/torch")
set(FISSURE_CUDA_DIR "${FISSURE_SITE_PACKAGES}/nvidia/cu13")

# torch's include folder has its own fmt and pybind11, which must not hide the ones found here.
set(torch_include "${PROJECT_BINARY_DIR}/torch-include")
file(MAKE_DIRECTORY "${torch_include}")
foreach(folder ATen c10 torch)
  file(CREATE_LINK "${FISSURE_TORCH_DIR}/include/${folder}" "${torch_include}/${folder}" SYMBOLIC)
endforeach()

include("${CMAKE_CURRENT_LIST_DIR}/TorchTargets.cmake")
fissure_import_torch("${FISSURE_SITE_PACKAGES}" "${torch_include}")
