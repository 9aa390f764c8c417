# A stage's tests lie in the folder of its name.
fissure_test(compiler_test
  SOURCES graph/*.cpp index/*.cpp shapes/*.cpp passes/*.cpp segment/*.cpp schedule/*.cpp
          kernel/*.cpp cuda/*.cpp simulator/*.cpp runtime/*.cpp
  LINKS fissure_compiler)

fissure_test(api_test SOURCES api/*.cpp LINKS Fissure::torch fissure_campaign)

add_test(NAME regressions COMMAND fissure_cli replay corpus/regressions corpus/programs
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
