// A case as a GoogleTest against the public C++ API, which fails while the bug is there.
#pragma once

#include <span>
#include <string>

#include "case_format/case.h"

namespace fissure::reports {

/// `faults` are planted in one line, and the test passes without that line. `device` is "sim",
/// "cuda", or empty for the GPU if there is one.
std::string cpp_repro(const corpus::Case& test_case, std::span<const std::string> faults = {},
                      std::string_view device = {});

// Its parts, for a file of several tests.

struct CppCheck {
  std::string statements;
  std::string failure;  // An expression for what is wrong, which is empty if nothing is.
};

CppCheck cpp_check(const corpus::Case& test_case, std::span<const std::string> faults,
                   std::string_view device);
std::string cpp_literal(const std::string& text);
std::string with_includes(const std::string& tests);

}  // namespace fissure::reports
