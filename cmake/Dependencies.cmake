# libtorch comes from the torch package of the Python interpreter, or from the one in
# FISSURE_SITE_PACKAGES. NVRTC and cuda.h come from NVIDIA's wheels, which a torch for CUDA 13 brings.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# The first folder of Python packages that has this file.
function(fissure_find_package_folder result file requirement)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c [[
import os, sys
file, *folders = sys.argv[1:] + sys.path
print(*[os.path.realpath(p) for p in folders if p and os.path.exists(os.path.join(p, file))][:1])]]
            "${file}" ${FISSURE_SITE_PACKAGES}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  if(NOT folder)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no ${file}. Run: pip install '${requirement}'")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

fissure_find_package_folder(FISSURE_SITE_PACKAGES torch/version.py "torch>=2.11")
fissure_find_package_folder(FISSURE_NVRTC_PACKAGES nvidia/cu13/lib/libnvrtc.so.13 "nvidia-cuda-nvrtc==13.*")
fissure_find_package_folder(cuda_packages nvidia/cu13/include/cuda.h "nvidia-cuda-runtime==13.*")
set(FISSURE_TORCH_DIR "${FISSURE_SITE_PACKAGES}/torch")
set(FISSURE_CUDA_INCLUDES "${cuda_packages}/nvidia/cu13/include"
                          "${FISSURE_NVRTC_PACKAGES}/nvidia/cu13/include")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${FISSURE_TORCH_DIR}/version.py")
file(STRINGS "${FISSURE_TORCH_DIR}/version.py" line REGEX "^__version__")
string(REGEX MATCH "[0-9][^+'\"]*" FISSURE_TORCH_VERSION "${line}")
if(FISSURE_TORCH_VERSION VERSION_LESS 2.11)
  message(FATAL_ERROR "Fissure needs torch 2.11 or later, and ${FISSURE_TORCH_DIR} has ${FISSURE_TORCH_VERSION}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/TorchTargets.cmake")
fissure_torch_root(torch_root "${FISSURE_SITE_PACKAGES}")

# torch's include folder has its own fmt and pybind11, which must not hide the ones found here.
set(torch_include "${PROJECT_BINARY_DIR}/torch-include")
file(MAKE_DIRECTORY "${torch_include}")
foreach(folder ATen c10 torch)
  file(CREATE_LINK "${torch_root}/include/${folder}" "${torch_include}/${folder}" SYMBOLIC)
endforeach()

fissure_import_torch("${torch_root}" "${torch_include}" "${FISSURE_NVRTC_PACKAGES}")
# The headers of another torch may well be older than this build, and must rebuild it all the same.
target_compile_definitions(Fissure::libtorch INTERFACE "FISSURE_TORCH=${FISSURE_TORCH_VERSION}")
