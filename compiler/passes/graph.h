// The graph that the compiler works on: a fusion for one call's shapes, in a dozen kinds of step.
//
// Every view, and the addressing of every pad, cat and lookup, is a `map` of index expressions over
// the variables of the step's own axes. No later stage knows which op a map came from. No step is
// empty, nothing stretches, no value is complex, and operands come before their users.
#pragma once

#include <fissure/fusion.h>

#include <algorithm>

#include "compiler/index/index.h"

namespace fissure {

/// How a reduction or scan joins elements.
enum class Combine : std::uint8_t {
  Sum,
  Prod,
  Max,
  Min,
  Argmax,
  Argmin,
  Deviation,  // The sum of squared distances from the mean.
  SumExp,     // The sum of exp(x - max(x)).
};

inline bool gives_position(Combine combine) {
  return combine == Combine::Argmax || combine == Combine::Argmin;
}

std::string_view name_of(Combine combine);

/// What a Sum, Prod, Max or Min of no elements gives.
Bits identity_of(Combine combine, DType dtype);

struct Step {
  enum class Kind : std::uint8_t {
    Input,     // Argument number `input`.
    Uniform,   // `size` holds the bits of every element.
    Position,  // map[0], as an i64.
    Random,    // (seed, offset): number map[0] of Op::Uniform's stream.
    Compute,   // The pointwise `op`.
    View,      // (x), at `map`.
    Select,    // (a, b): a where map[0] lies in [0, size), else b.
    Gather,   // (table, index): the table at `map`, whose last variable is the index, below `size`.
    Reduce,   // (x), over `axes`, which are dropped.
    Scan,     // (x), along axes[0].
    Copy,     // (x), in memory of its own. If `op` is Cut, only later kernels read it.
    Scatter,  // (a Copy, index, source): overwrites the copy at `map`, which is as a Gather's but
              // over the index's axes. Unless `op` is Copy, it joins the old and the new value.
    Library,  // `op` of the operands, with `axes` as its attributes.
  };
  Kind kind = Kind::Input;
  DType dtype = DType::F32;
  Sizes shape;
  std::vector<int> operands;
  Op op = Op::Copy;
  Combine combine = Combine::Sum;
  Indices map;
  Size size;
  Dims axes;
  int input = -1;
  Value origin;  // The node that it was first made for.
};

/// A step that is stored for the caller. No step has two sinks.
struct Sink {
  int step = -1;  // -1 if the tensor is empty.
  DType dtype = DType::F32;
  Sizes shape;
  std::optional<Dims> axis_order;
  int target = -1;         // The input that an update writes; -1 for a new output.
  bool has_parts = false;  // Its last axis holds those of complex numbers, and must lie innermost.
};

struct Graph {
  std::vector<Step> steps;
  std::vector<Sink> sinks;          // Updates come last, and so do their steps.
  std::vector<int> output_sinks;    // Per output; -1 for an input or a view of one.
  bool index_out_of_range = false;  // A lookup has indices, but nothing for them to name.
};

/// The axes over which a step is evaluated: the operand's for a reduction, the index's for a
/// scatter, and otherwise its own.
const Sizes& domain_of(const Graph& graph, const Step& step);

/// The entries of `all` whose position is, or is not, among `axes`.
template <typename T>
std::vector<T> pick_axes(const std::vector<T>& all, const Dims& axes, bool among) {
  std::vector<T> picked;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if ((std::find(axes.begin(), axes.end(), i) != axes.end()) == among) picked.push_back(all[i]);
  }
  return picked;
}

/// Fails with an InternalError unless the graph is as described above.
void verify(const Graph& graph);

}  // namespace fissure
