// Makes programs that eager accepts in each of their calls, and whose results PyTorch defines.
#pragma once

#include <set>
#include <span>

#include "fuzz/generator/generator.h"

namespace fissure::fuzz {

/// If ops are named in `focus`, it most likely has one of them. The settings' own `ops` are those
/// of fusions, and are not looked at.
corpus::Case generate_program(Choices& choices, const GeneratorSettings& settings = {},
                              const std::set<std::string>& focus = {});

/// A neighbour of the first of these programs, with the others spliced into it: most new bugs sit
/// beside old ones. Nothing if none is found.
std::optional<corpus::Case> mutate_program(Choices& choices, std::span<const corpus::Case> parents,
                                           const GeneratorSettings& settings = {});

}  // namespace fissure::fuzz
