# The libraries that come in Python packages. The build and the installed package share this.
function(fissure_import_torch site_packages include_dir nvrtc_packages)
  add_library(Fissure::libtorch INTERFACE IMPORTED)
  target_include_directories(Fissure::libtorch INTERFACE "${include_dir}")
  target_link_libraries(Fissure::libtorch INTERFACE
    "${site_packages}/torch/lib/libtorch_cpu.so" "${site_packages}/torch/lib/libc10.so")

  add_library(Fissure::nvrtc INTERFACE IMPORTED)
  target_link_libraries(Fissure::nvrtc INTERFACE "${nvrtc_packages}/nvidia/cu13/lib/libnvrtc.so.13")
endfunction()

# They lie beside the folder that the libraries are really in, which for conda is not torch's own.
function(fissure_torch_headers result site_packages)
  file(REAL_PATH "${site_packages}/torch/lib/libc10.so" library)
  cmake_path(APPEND library .. .. include OUTPUT_VARIABLE headers)
  cmake_path(NORMAL_PATH headers)
  set(${result} "${headers}" PARENT_SCOPE)
endfunction()
