#include "oracles/verdict.h"

#include <fmt/ranges.h>

namespace fissure::oracles {

std::string_view name_of(FailureKind kind) {
  constexpr std::string_view kNames[] = {"wrong-value",
                                         "wrong-shape",
                                         "wrong-layout",
                                         "wrong-alias",
                                         "clobbered",
                                         "unwritten",
                                         "nondeterministic",
                                         "refused-valid",
                                         "accepted-invalid",
                                         "internal-error",
                                         "device-fault",
                                         "crash",
                                         "hang",
                                         "slow"};
  return kNames[static_cast<int>(kind)];
}

std::optional<FailureKind> failure_kind_named(std::string_view name) {
  for (int kind = 0; kind <= static_cast<int>(FailureKind::Slow); ++kind) {
    if (name_of(static_cast<FailureKind>(kind)) == name) return static_cast<FailureKind>(kind);
  }
  return std::nullopt;
}

std::string describe(const Failure& failure) {
  std::string text =
      fmt::format("{} in call {}: {}", name_of(failure.kind), failure.call, failure.message);
  if (!failure.mismatch) return text;
  for (const Mismatch::Element& element : failure.mismatch->examples) {
    text += fmt::format("\n  [{}] is {}, expected {}", fmt::join(element.index, ", "),
                        element.actual, element.expected);
  }
  return text;
}

}  // namespace fissure::oracles
