// Ways to learn more about a case than whether it fails.
#pragma once

#include <fissure/executable.h>

#include "fuzz/campaign/sandbox.h"
#include "fuzz/triage/planned_arguments.h"

namespace fissure::fuzz {

/// What the compiler makes of each call: segments, schedules, guards and CUDA source.
std::string explain_case(const corpus::Case& test_case, const std::vector<std::string>& faults,
                         Place place = {});

/// The same testbed, whose verdicts say where Fissure's own compiler goes wrong: see
/// fuzz/triage/examination.h.
Testbed examining(Testbed testbed);

/// Adds the plan of the failing call, if the compiler gets as far as one.
void explain_into(reports::Finding& finding, const Testbed& testbed, const corpus::Case& test_case);

/// The compiler's switches, those whose absence changes the least first.
std::vector<std::string> switches_by_reach();

/// What compute-sanitizer says of the case, when `before` runs first.
std::string sanitize(const Testbed& testbed, std::span<const corpus::Case> before,
                     const corpus::Case& test_case);

/// Throws UserError unless `sanitize` can work.
void require_sanitizer(const Testbed& testbed);

}  // namespace fissure::fuzz
