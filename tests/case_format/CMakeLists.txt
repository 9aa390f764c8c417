fissure_test(case_format_test SOURCES *.cpp LINKS fissure_case_format)
