// A call's arguments as the planner sees them: symbols, with the facts that every plan depends on
// already asked. Those are sizes of 0 and 1, strides of 0 and 1, the order of the strides, and
// which axes are contiguous with which.
#pragma once

#include <fissure/context.h>
#include <fissure/fusion.h>

#include "compiler/index/index.h"

namespace fissure {

/// More than any device holds, and little enough that costs and byte offsets fit 64 bits.
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 44;

/// Elements in memory. The stride of an axis of size 1 is 0.
struct Strided {
  Sizes shape;
  Sizes strides;
  Size offset;

  [[nodiscard]] bool empty() const { return product_of(shape) == 0; }
};

struct Described {
  Strided tensor;  // Of a tensor on the device.
  Size address;
  Size value;      // The bits of a scalar, or of a tensor on the host.
  Size imaginary;  // Those of its second part.
};

/// The inputs as kernels see them: a complex tensor is one of its parts, with a last axis of 2.
std::vector<Described> as_parts(const Fusion& fusion, std::vector<Described> inputs);

/// Refuses what no guard looks at: the number, kinds, dtypes and ranks of the arguments.
void check_signature(const Fusion& fusion, std::span<const Argument> arguments);

/// The arguments must have passed `check_signature`.
std::int64_t read_probe(const Fusion& fusion, std::span<const Argument> arguments, Probe probe);

/// Refuses an argument that breaks its input's declared sizes or layout.
std::vector<Described> describe(Algebra& algebra, const Fusion& fusion,
                                std::span<const Argument> arguments);

/// The position of an Op::Input among the inputs.
int input_number(const Fusion& fusion, Value value);

/// Refuses a shape with too many elements for a byte offset.
void check_count(std::span<const Size> shape, std::string_view what);

std::string to_string(std::span<const Size> shape);

}  // namespace fissure
