// What one case is going to be like. Drawing this first, with most things off, makes cases differ
// from each other far more than drawing everything evenly would.
#pragma once

#include <bitset>

#include "fuzz/generator/generator.h"

namespace fissure::fuzz {

struct Swarm {
  const GeneratorSettings& settings;
  std::bitset<32> traits;
  std::vector<DType> dtypes;  // Of new inputs; a dtype that is listed twice is twice as likely.

  int ops = 1;  // To aim for.
  int calls = 1;
  int rank = 1;                    // Of a typical input.
  std::int64_t elements = 1;       // Likewise.
  int max_rank = 1;                // Of any tensor.
  std::int64_t most_elements = 1;  // Likewise.
  std::int64_t granule = 1;        // Many sizes are multiples of it, so that they can be split.

  bool exact = true;         // Keeps to ops and data whose results are exact in any order.
  int reuse_percent = 0;     // How often a second operand is a value that exists already.
  int branch_percent = 0;    // How often an op reads an older value, and not the newest.
  int symbolic_percent = 0;  // How often a size that never varies is still left open.

  [[nodiscard]] bool has(Trait trait) const { return traits[static_cast<int>(trait)]; }
  /// The settings allow it, so it may be used where nothing else will do.
  [[nodiscard]] bool allows(Trait trait) const { return !settings.without.contains(trait); }
  [[nodiscard]] bool allows(Op op) const {
    return settings.ops.empty() || settings.ops.contains(op);
  }
  [[nodiscard]] bool allows(DType dtype) const {
    return settings.dtypes.empty() || settings.dtypes.contains(dtype);
  }
};

/// The most usual first.
inline constexpr DType kAllDTypes[] = {
    DType::F32, DType::F16,  DType::BF16, DType::F64, DType::I64, DType::I32,    DType::Bool,
    DType::C64, DType::C128, DType::I16,  DType::I8,  DType::U8,  DType::F8E4M3, DType::F8E5M2};
static_assert(std::size(kAllDTypes) == std::size(kDTypeTable));

/// Throws UserError for settings that are out of range.
Swarm draw_swarm(Choices& choices, const GeneratorSettings& settings);

Options draw_options(Choices& choices, const Swarm& swarm);

}  // namespace fissure::fuzz
