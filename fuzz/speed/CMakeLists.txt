# It is handed timings, and so needs no device.
fissure_library(fissure_speed SOURCES *.cpp LINKS fissure_generator fissure_verdict)
target_compile_options(fissure_speed PRIVATE -O0)
