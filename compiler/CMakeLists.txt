# One folder per stage, in the order in which a fusion meets them.
fissure_library(fissure_compiler
  SOURCES *.cpp graph/*.cpp index/*.cpp shapes/*.cpp passes/*.cpp segment/*.cpp schedule/*.cpp
          kernel/*.cpp cuda/*.cpp simulator/*.cpp runtime/*.cpp
  LINKS fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(fissure_compiler
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_include_directories(fissure_compiler SYSTEM PRIVATE ${FISSURE_CUDA_INCLUDES})
target_link_libraries(fissure_compiler PRIVATE Fissure::nvrtc)
add_library(Fissure::compiler ALIAS fissure_compiler)

fissure_library(fissure_torch SOURCES torch/*.cpp LINKS fissure_compiler Fissure::libtorch)
add_library(Fissure::torch ALIAS fissure_torch)
