// The bounds of a sum or product under a contract that does not keep their order.
#pragma once

#include <fissure/op.h>

#include "oracles/bound.h"

namespace fissure::oracles {

/// A regrouped chain rounds other intermediate results, each no larger than the operands of one of
/// its ops. So each op may be off by a rounding of those, unless it works on small whole numbers,
/// which are exact in any order.
inline Bound with_regrouping(Bound result, Op op, const Bound& a, const Bound& b, DType dtype) {
  if ((op != Op::Add && op != Op::Sub && op != Op::Mul) || !result.has_numbers()) return result;
  const auto magnitude = [](const Bound& x) { return std::max(-x.lower(), x.upper()); };
  const auto is_whole = [](const Bound& x) {
    return x.lower() == x.upper() && x.lower() == std::trunc(x.lower());
  };
  const double scale = op == Op::Mul ? magnitude(result) : magnitude(a) + magnitude(b);
  const double roundoff = format_of(dtype).roundoff;
  if (!std::isfinite(scale) || (is_whole(a) && is_whole(b) && scale * roundoff < 1)) return result;
  const double slack = 4 * roundoff * scale;
  return result.include(result.lower() - slack).include(result.upper() + slack);
}

}  // namespace fissure::oracles
