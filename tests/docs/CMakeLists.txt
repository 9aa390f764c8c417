add_test(NAME docs_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider tests/docs)
set_tests_properties(docs_test PROPERTIES
  ENVIRONMENT "FISSURE=$<TARGET_FILE:fissure_cli>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
