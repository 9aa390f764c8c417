find_package(GTest REQUIRED)

foreach(folder compiler corpus oracles reports fuzz cli python docs)
  add_subdirectory(${folder})
endforeach()
