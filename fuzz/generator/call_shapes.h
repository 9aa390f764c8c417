// What is known of each value in one call without touching any data: a tensor's sizes and a
// scalar's value. With every size known, the graph's own typing rules decide whether an op is
// valid.
#pragma once

#include <span>

#include "case_format/case.h"

namespace fissure::fuzz {

struct Concrete {
  DType dtype = DType::F32;
  bool is_scalar = false;
  Dims sizes;
  Scalar value;
  bool operator==(const Concrete&) const = default;
};

/// The result of a constant or an op, whose operands index `values`. Throws UserError if the op is
/// invalid for them.
Concrete evaluate(const Node& node, std::span<const Concrete> values);

/// One entry per node. Throws UserError at the first argument or op that is invalid in this call.
std::vector<Concrete> call_shapes(const Fusion& fusion, const corpus::Call& call);

/// The first reason for which a target has to refuse a call.
enum class Flaw : std::uint8_t {
  None,
  Argument,  // Another kind, dtype, rank or size than is declared.
  Layout,
  Op,  // The sizes or extents don't suit an op.
  UpdateSizes,
  TargetOverlapsItself,
  TargetsOverlap,
};

Flaw flaw_of(const Fusion& fusion, const corpus::Call& call);

inline bool is_valid_call(const Fusion& fusion, const corpus::Call& call) {
  return flaw_of(fusion, call) == Flaw::None;
}

}  // namespace fissure::fuzz
