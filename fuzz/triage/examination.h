// A wrong result has no stack, but Fissure's own compiler can be asked where it arose: each of its
// IRs is checked against the one before. The first that is wrong is to a wrong result what the
// innermost frame is to an error. Unlike a reduced case, it does not depend on the ops, sizes and
// data by which the bug happened to show.
#pragma once

#include <functional>

#include "case_format/case.h"
#include "oracles/verdict.h"

namespace fissure::fuzz {

/// Judges the case, and plans its failing or its last call again with the hook `faults`. Adds the
/// properties of that plan to the verdict's features, and its stage. This runs the compiler in the
/// calling process.
oracles::Verdict examine(const corpus::Case& test_case,
                         const std::function<oracles::Verdict(const corpus::Case&)>& judge,
                         const std::shared_ptr<Hook>& faults);

/// One of fuzz/triage/stages.h, or nothing if it can't be told or the case was not examined. A case
/// that passes may have one too, if its plan is wrong and its data does not show that.
std::string stage_of(const oracles::Verdict& verdict);

}  // namespace fissure::fuzz
