// Neighbours of stored fusions: most new bugs sit beside old ones.
#pragma once

#include "fuzz/generator/generator.h"

namespace fissure::fuzz {

/// The first of these with a few changes, and with the second, if there is one, reading its values.
/// Nothing if no valid mutant is found.
std::optional<corpus::Case> mutate_fusion(Choices& choices, std::span<const corpus::Case> parents,
                                          const GeneratorSettings& settings = {});

}  // namespace fissure::fuzz
