// What judging a case found. Free of libtorch, so that campaigns and reports can include it.
#pragma once

#include <fissure/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>

#include "oracles/expectation.h"

namespace fissure::oracles {

enum class FailureKind : std::uint8_t {
  WrongValue,        // An element of an output or of an updated input is outside its bounds.
  WrongShape,        // The number, sizes or dtypes of the outputs.
  WrongLayout,       // Promised strides.
  WrongAlias,        // Promised sharing, or promised independence.
  Clobbered,         // A guard band, a gap, or an input that is not updated.
  Unwritten,         // Poison left in an output.
  Nondeterministic,  // Other bits on a second run.
  RefusedValid,
  AcceptedInvalid,
  InternalError,  // The target's own check failed, the simulator's included.
  DeviceFault,    // A CUDA error. The process can't use the GPU again.
  Crash,          // These two are seen only by a supervisor.
  Hang,
  Slow,  // Beyond the case's speed limit.
};

/// "wrong-value", "internal-error" and so on.
std::string_view name_of(FailureKind kind);
std::optional<FailureKind> failure_kind_named(std::string_view name);

/// Where one tensor is wrong.
struct Mismatch {
  struct Element {
    Dims index;
    std::string expected;  // Eager's value, and the bounds if they are no single point.
    std::string actual;
    std::optional<std::pair<Scalar, Scalar>> allowed;  // The least and the largest right number.
    bool nan_allowed = false;
  };
  std::string tensor;  // "output 1", "input 0".
  Dims sizes;
  std::int64_t wrong = 0;
  std::vector<Element> examples;  // The first few.
  /// The tensor as rows by its last axis, scaled down to at most 64 by 64: a string per row, with
  /// '#' for a cell that holds a wrong element and '.' for any other.
  std::vector<std::string> map;
};

/// The check of a refusal that comes of a kernel's own wrong indices.
inline constexpr std::string_view kFalseIndexReport =
    "an index in range was reported as out of range";

struct Failure {
  FailureKind kind = FailureKind::WrongValue;
  int call = 0;
  std::string check;    // For errors, "stage: what is wrong", with nothing of the case in it.
  std::string message;  // All that a person needs.
  std::optional<Mismatch> mismatch;
  expect::Any expectation;  // Of a failure that is not about values. It is not stored.
  double excess = 0;        // Of a slow call: its time over the most that it may take.
};

/// The kind, the call, the message and the first wrong elements, on several lines.
std::string describe(const Failure& failure);

struct ElementCount {
  std::int64_t all = 0;
  std::int64_t unjudged = 0;  // Their bounds were too wide.
};

struct Verdict {
  std::optional<Failure> failure;  // The first one.
  int calls = 0;
  int inconclusive = 0;  // Calls made mostly of unjudged elements.
  int declined = 0;      // Calls that the target cleanly refused as not supported.
  ElementCount exact_data;
  ElementCount real_data;
  std::int64_t eager_outside_bounds = 0;  // Elements.
  std::set<std::string> features;         // What the target says that it reached.
  std::map<std::string, int> declines;    // The declined calls, by the reason given.

  /// For a target in Python: a program that makes the calls that were judged, and checks what was
  /// wrong, if anything was. It needs only the target's packages.
  std::string script;

  /// If the case fails only beside others of its batch: all of them as one case, which the failure
  /// and the script are about.
  std::string culprit;

  /// Whether any call was judged.
  [[nodiscard]] bool is_conclusive() const { return inconclusive + declined < calls; }
};

}  // namespace fissure::oracles
