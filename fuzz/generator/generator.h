// Makes cases that are valid by construction, for each of their calls, but for the near-valid calls
// that are marked `must_refuse`. Each case draws its own weights for ops and traits (swarm
// testing), so that rare combinations are common in some cases.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "case_format/case.h"
#include "fuzz/generator/choices.h"

namespace fissure::fuzz {

/// Something that a case may do, and that a target may not support.
enum class Trait : std::uint8_t {
  SymbolicSizes,   // Sizes that the fusion leaves open, and that vary between calls.
  SymbolicOnes,    // An input's size that the fusion leaves open, and that is 1 in a call.
  RuntimeScalars,  // Scalar inputs.
  RuntimeExtents,  // Sizes, bounds and widths that come from Op::Size or from scalar inputs.
  ScalarOps,       // Ops whose operands are all scalars.
  HostTensors,     // Inputs of rank 0 in host memory.
  EmptyTensors,    // Sizes of 0.
  StridedInputs,   // Permuted axes, gaps and offsets.
  ExpandedInputs,  // Zero strides, and inputs that overlap themselves.
  SplitLayouts,    // Layouts with Split and Merge.
  SharedStorage,   // Inputs that lie in one storage, apart or overlapping.
  Updates,         // In-place updates.
  AliasedOutputs,  // An input or an update's value as an output, and one value returned twice.
  OutputOrders,    // Requested axis orders.
  SpecialValues,   // NaN, infinities, signed zeros and subnormals, in data and in constants.
  InvalidCalls,    // Near-valid calls that must be refused.
  CompileOptions,  // Passes and schedulers that are disabled or forced.
  TinyDevices,     // Device descriptions under which small tensors take the paths of large ones.
  Motifs,          // Pieces of real models.
};

/// In the order of the enum: "symbolic-sizes", "symbolic-ones" and so on.
std::span<const std::string_view> trait_names();
std::optional<Trait> trait_named(std::string_view name);

/// Only a few cases have more axes.
inline constexpr int kUsualMaxRank = 6;

struct GeneratorSettings {
  int max_ops = 60;  // As Fusion::op_count counts them.
  int max_calls = 10;
  int max_rank = kMaxRank;
  std::int64_t max_elements = 4096;  // Of any one tensor; most cases stay far below it.

  /// This share of the cases has `large_elements` as its limit instead, and comes near it.
  int large_percent = 0;
  std::int64_t large_elements = std::int64_t{1} << 23;

  std::set<Op> ops;        // The only ones to use, or none for all.
  std::set<DType> dtypes;  // Of tensors; likewise.
  std::set<Trait> without;

  /// Case::style gets each of these keys, with one of its values.
  std::map<std::string, std::vector<std::string>> styles;

  /// "fusion" and "program". A campaign generates these, unless it is told which.
  std::set<std::string> languages = {"fusion"};
  bool takes_programs = false;
  std::set<DType> program_dtypes;                                  // In the place of `dtypes`.
  std::map<std::string, std::vector<std::string>> program_styles;  // In the place of `styles`.
};

/// Throws UserError for settings that are out of range.
corpus::Case generate(Choices& choices, const GeneratorSettings& settings = {});

/// Case `index` of a campaign.
corpus::Case generate(std::uint64_t seed, std::uint64_t index,
                      const GeneratorSettings& settings = {});

/// The case that libFuzzer's target makes of these bytes.
corpus::Case generate_from_bytes(std::span<const std::uint8_t> bytes);

/// One input alone: a call with one storage and one tensor argument, of any dtype, sizes, strides,
/// offset and data that the settings allow.
corpus::Call generate_tensor(Choices& choices, const GeneratorSettings& settings = {});

}  // namespace fissure::fuzz
