fissure_library(fissure_program SOURCES *.cpp LINKS fissure_generator fissure_torch)
# Its time goes to libtorch's kernels, and it takes longer to optimize than to run.
target_compile_options(fissure_program PRIVATE -O0)
