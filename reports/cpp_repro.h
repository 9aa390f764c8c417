// A case as a GoogleTest against the public C++ API, which fails while the bug is there.
#pragma once

#include <span>
#include <string>

#include "corpus/case.h"

namespace fissure::reports {

/// `faults` are planted in one line, and the test passes without that line. `device` is "sim",
/// "cuda", or empty for the GPU if there is one.
std::string cpp_repro(const corpus::Case& test_case, std::span<const std::string> faults = {},
                      std::string_view device = {});

}  // namespace fissure::reports
