// What a target promises. What it never promised is not a finding. The defaults are Fissure's own
// promises, which docs/reference/numerics.md spells out.
#pragma once

namespace fissure::oracles {

struct Contract {
  /// A cast to a narrower float rounds. If not, a half may go on as it was until it is returned,
  /// and so may an f32 into a sum, a product or a cast to another float.
  bool rounds_casts = true;
  /// Subnormals are kept. If not, any operand or result may be flushed to zero.
  bool keeps_subnormals = true;
  /// Zeros have the sign that IEEE 754 gives them. If not, either will do anywhere.
  bool signs_zeros = true;
  /// Added to the budget of division, square root and every math function.
  int extra_ulps = 0;
  /// A math function may also be off by this much, however small its result.
  double absolute_error = 0;
  /// An f32 division rounds correctly, outside a softmax. If not, it may multiply by a reciprocal.
  bool rounds_divisions = true;
  /// fmod and remainder are exact. If not, they may be a - q * b, with q the whole number that
  /// comes of rounding a / b, and each step as inexact as it is alone.
  bool exact_remainders = true;
  /// Sums and products are taken as they are written. If not, a chain of them may be regrouped, as
  /// in (x + 1) + 2 = x + 3.
  bool keeps_order = true;
  /// Integer division by zero, wide shifts, negative exponents and casts out of range give what
  /// <fissure/op.h> says. If not, they give anything, and so does all that is computed from them.
  bool defines_integer_edges = true;
  /// Returned inputs and views share their input's storage. If not, they may be copies.
  bool shares_views = true;
  /// They do so in a fusion with updates too, wherever no update touches their input.
  bool shares_views_beside_updates = true;
  /// A returned view of memory that an update touches is a copy, and a returned value of an update
  /// is its target. If not, either may or may not lie in an input.
  bool copies_updated_views = true;
  /// Results that are no views share no memory with an input, or with each other.
  bool separates_results = true;
  /// An output with an axis order is a new, dense tensor. If not, it may be a view that has this
  /// order, and its expanded axes may keep their stride of 0.
  bool materializes_outputs = true;
  /// Invalid calls are refused and bad indices reported. If not, such calls are never made.
  bool checks_calls = true;
};

}  // namespace fissure::oracles
