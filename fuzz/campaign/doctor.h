// `fissure doctor`: tries each part that Fissure needs of a machine.
#pragma once

#include <cstdio>

#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

/// Prints what was found, and how to mend what was not. Returns whether cases can be run.
bool doctor(const Testbed& testbed, std::FILE* log = stdout);

}  // namespace fissure::fuzz
