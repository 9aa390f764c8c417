// Cases that are worth timing: one call, which keeps a GPU busy for much longer than a launch
// takes.
#pragma once

#include "fuzz/generator/generator.h"

namespace fissure::fuzz {

/// Leaves out what only tests a compiler's checks, and the ops that it leaves to a library.
GeneratorSettings for_timing(GeneratorSettings settings);

/// Not every large case is: its results may be views, or need little of its inputs.
bool is_worth_timing(const corpus::Case& test_case);

}  // namespace fissure::fuzz
