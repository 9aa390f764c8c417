// Where Fissure's own compiler first goes wrong, as fuzz/triage/examination.h finds it. The text is
// what reports say and known bugs store, as the layer of their evidence.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace fissure::fuzz::stages {

// The very mistake, found by comparing one IR with the one before it.
inline constexpr std::string_view kMissingUpdate = "graph passes: an update is missing";
inline constexpr std::string_view kViewOutOfRange = "graph passes: a view reaches past its operand";
inline constexpr std::string_view kExtents = "kernel body: the extents of its loops";
inline constexpr std::string_view kLoadAddress = "kernel body: the address of a load";
inline constexpr std::string_view kStoreAddress = "kernel body: the address of a store";
inline constexpr std::string_view kConstant = "kernel body: a constant";
inline constexpr std::string_view kCondition = "kernel body: the condition of a select";
inline constexpr std::string_view kPosition = "kernel body: the position of a generated element";
inline constexpr std::string_view kOperations = "kernel body: its operations";
inline constexpr std::string_view kLaterKernel = "in-place update: a later kernel reads its target";
inline constexpr std::string_view kOtherInput = "in-place update: an overlapping input is read";
inline constexpr std::string_view kManyReaders = "in-place update: several threads read an element";
inline constexpr std::string_view kOtherReader = "in-place update: another thread reads an element";

// Only the stage, found from the wrong result.
inline constexpr std::string_view kGraph = "graph passes";
inline constexpr std::string_view kScheduling = "scheduling or later";
inline constexpr std::string_view kPlanReuse = "reuse of an earlier call's plan";

inline bool is_exact(std::string_view layer) {
  return std::ranges::any_of(std::array{"graph passes: ", "kernel body: ", "in-place update: "},
                             [&](std::string_view stage) { return layer.starts_with(stage); });
}

inline bool is_stage(std::string_view layer) {
  return is_exact(layer) || layer == kGraph || layer == kScheduling || layer == kPlanReuse;
}

}  // namespace fissure::fuzz::stages
