find_package(GTest REQUIRED)

foreach(folder compiler case_format oracles reports fuzz cli python docs)
  add_subdirectory(${folder})
endforeach()
