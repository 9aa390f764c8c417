# The libraries that come in Python packages. The build and the installed package share this.

# The folder with libtorch's lib/ and include/. In conda's torch, the package has only links to it.
function(fissure_torch_root result site_packages)
  file(REAL_PATH "${site_packages}/torch/lib/libc10.so" library)
  cmake_path(GET library PARENT_PATH folder)
  cmake_path(GET folder PARENT_PATH root)
  set(${result} "${root}" PARENT_SCOPE)
endfunction()

function(fissure_import_torch torch_root include_dir nvrtc_packages)
  add_library(Fissure::libtorch INTERFACE IMPORTED)
  target_include_directories(Fissure::libtorch INTERFACE "${include_dir}")
  target_link_libraries(Fissure::libtorch INTERFACE
    "${torch_root}/lib/libtorch_cpu.so" "${torch_root}/lib/libc10.so")
  # It may bring a newer libstdc++ than the compiler's, which the loader finds beside it.
  target_link_options(Fissure::libtorch INTERFACE LINKER:--allow-shlib-undefined)

  add_library(Fissure::nvrtc INTERFACE IMPORTED)
  target_link_libraries(Fissure::nvrtc INTERFACE "${nvrtc_packages}/nvidia/cu13/lib/libnvrtc.so.13")
endfunction()
