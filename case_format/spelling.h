// What the printer and the parser of case files must agree on: the keywords of each op, the dtype
// that a bare number takes, and the names of recipes, flags and device fields.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "case_format/case.h"

namespace fissure::corpus {

/// The newest. A case is printed under the oldest that can express it.
inline constexpr int kFormatVersion = 2;

/// An op's keywords. Several lists of one group are stored interleaved, as <fissure/op.h> says.
struct Keywords {
  std::vector<std::string_view> attribute_lists;
  std::vector<std::string_view> extent_lists;  // The operands that follow the first `positional`.
  int positional = 0;
  std::vector<std::string_view> attributes;  // The second, if any, is a flag.
};

const Keywords& keywords_of(Op op);

/// The dtype of a bare number as operand `position`, given the dtype of each operand that is a
/// name. None means that the number's own spelling decides.
std::optional<DType> implied_dtype(Op op, std::span<const std::optional<DType>> named,
                                   std::size_t position);

/// f64, i64 or bool.
DType natural_dtype(const Scalar& value);

/// In the order of Data::Kind and of Contiguity.
inline constexpr std::array<std::string_view, 4> kRecipeNames = {"integers", "uniform", "special",
                                                                 "values"};
inline constexpr std::array<std::string_view, 3> kContiguityNames = {"free", "dense", "broadcast"};

/// Calls `visit(name, field, the value that the format implies where it is left out)`.
template <typename Device, typename Visitor>
void visit_device_fields(Device& device, Visitor visit) {
  visit("multiprocessors", device.multiprocessors, 132);
  visit("threads_per_multiprocessor", device.threads_per_multiprocessor, 2048);
  visit("block_threads", device.block_threads, 1024);
  visit("shared_bytes", device.shared_bytes, 49152);
  visit("row_registers", device.row_registers, 64);
  visit("grid_blocks", device.grid_blocks, 0x7fff'ffff);
  visit("index_limit", device.index_limit, 0x7fff'ffff);
  visit("opt_in_shared_bytes", device.opt_in_shared_bytes, 232448);
  visit("cluster_blocks", device.cluster_blocks, 16);
  visit("cache_bytes", device.cache_bytes, 52428800);
}

/// The first version of the format that has these switches and fields of the device.
int format_version(const Options& options);

}  // namespace fissure::corpus
