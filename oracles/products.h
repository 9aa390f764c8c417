// How the elements of a matrix product carry bounds.
#pragma once

#include "oracles/lines.h"

namespace fissure::oracles {

/// A library may add the products in any order, in the dtype or a wider one, and flush subnormals.
/// Where torch's settings let it, it may also cut f32 operands to TF32 or bf16.
class DotProduct {
 public:
  explicit DotProduct(DType dtype);

  Bound operator()(const Line& a, const Line& b, const Bound* bias = nullptr) const;

 private:
  [[nodiscard]] Bound factor(const Bound& x) const;

  DType dtype_;
  int operand_bits_ = 0;  // Significant ones, if fewer than the dtype's may be kept.
};

}  // namespace fissure::oracles
