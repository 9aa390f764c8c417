// Holds the elements of one tensor against eager's, and against their bounds.
#pragma once

#include "oracles/bounds.h"
#include "oracles/effort.h"
#include "oracles/verdict.h"

namespace fissure::oracles {

/// A tensor that a run left.
struct Actual {
  View view;
  const std::byte* buffer = nullptr;
};

/// Whether the bits are those of the row-major `elements`. All NaNs are alike.
bool equal_bits(const Actual& actual, Bytes elements);

/// The same, for two tensors of one shape.
bool equal_bits(const Actual& a, const Actual& b);

/// How many elements hold their own run's poison in both runs.
std::int64_t count_poisoned(const Actual& a, std::byte poison_a, const Actual& b,
                            std::byte poison_b);

struct Comparison {
  Mismatch mismatch;          // Without the tensor's name. Nothing is wrong if it counts 0.
  std::int64_t poisoned = 0;  // Of the wrong elements.
  std::int64_t unjudged = 0;  // Unlike eager's, and within bounds too wide to say much.
  std::int64_t eager_outside = 0;
  bool is_sample = false;     // Some that differ were not looked at, so `unjudged` is an estimate.
  bool out_of_reach = false;  // Not even one of them could be bounded.
};

/// An element passes if it is eager's and `trust_eager` is set, or else if it is within its bounds.
/// In a large call, those that are furthest from eager's come first, until the effort is spent.
Comparison compare(const Actual& actual, Bytes eager, CallBounds& bounds, Value value,
                   bool trust_eager, std::optional<std::byte> poison, Effort effort);

}  // namespace fissure::oracles
