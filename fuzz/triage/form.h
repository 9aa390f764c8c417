// When two reduced cases are the same case.
#pragma once

#include <string>

#include "case_format/case.h"

namespace fissure::fuzz {

/// A digest that is the same for cases which differ only in names, comments, the order of
/// independent statements, and data. Data with NaNs, infinities or extreme values is not the same
/// as data without.
std::string form_of(const corpus::Case& test_case);

}  // namespace fissure::fuzz
