// What a case exercises, read from the case alone, so that a campaign can count what it reached and
// list what it never did. A feature is "kind:which": "op:sum", "dtype:bf16", "pair:slice>sum",
// "layout:gaps", "alias:overlapping-inputs", "call:other-strides", "data:special".
#pragma once

#include <set>
#include <string>

#include "case_format/case.h"

namespace fissure::fuzz {

/// Those of a fusion are all among `all_case_features()`.
std::set<std::string> case_features(const corpus::Case& test_case);

/// In a pair, an op that is not pointwise stands for itself, and a pointwise one for its kind:
/// "unary", "binary", "compare", "where" or "cast".
const std::set<std::string>& all_case_features();

}  // namespace fissure::fuzz
