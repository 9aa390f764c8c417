// What generating a program and mutating one have in common.
#pragma once

#include "fuzz/program/builder.h"
#include "fuzz/program/rows.h"

namespace fissure::fuzz {

/// The rows of one case: a few families, and a few rows that come again and again.
class Repertoire {
 public:
  Repertoire(Choices& choices, const ProgramSwarm& swarm);

  /// Tries rows until eager accepts one, and gives its results, or nothing if it has given up.
  std::optional<std::vector<int>> append_any(ProgramBuilder& builder,
                                             std::optional<int> subject = std::nullopt);

 private:
  std::vector<int> weights_;  // By family.
  std::vector<const Row*> used_;
};

/// Has `grow` append statements, and adds outputs, a backward pass, styles and further calls.
/// Starts over if what comes of that is not valid as a whole, and gives up in the end.
std::optional<corpus::Case> grow_program(
    Choices& choices, const GeneratorSettings& settings,
    const std::function<void(ProgramSwarm&)>& adjust,
    const std::function<void(ProgramBuilder&, Repertoire&)>& grow);

}  // namespace fissure::fuzz
