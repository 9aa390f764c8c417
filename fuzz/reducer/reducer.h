// Shrinks a failing case while it still fails. The reducer knows nothing of targets or oracles: the
// caller's predicate says what "still fails" means, and holds the kind of failure fixed.
#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <span>

#include "case_format/case.h"

namespace fissure::fuzz {

/// A candidate's graph and sizes are valid, but a call may be marked wrongly or need too much
/// memory, so a UserError from the predicate counts as "no". Anything else that it throws passes
/// through.
using Predicate = std::function<bool(const corpus::Case& candidate)>;

/// For slow targets, which try the candidates side by side. They come most promising first. Gives
/// the position of the first that still fails, if any does.
using BatchPredicate =
    std::function<std::optional<std::size_t>(std::span<const corpus::Case> candidates)>;

struct Attempt {
  int earlier = 0;  // The attempts before it.
  // Of the candidate that is about to run, or the first of a batch.
  int ops = 0;
  std::int64_t elements = 0;  // In its largest argument.
};

struct ReducerSettings {
  // The budget, which is looked at before each candidate is made and before it is tried.
  std::chrono::milliseconds time = std::chrono::seconds(60);
  int attempts = std::numeric_limits<int>::max();
  std::function<bool()> interrupted;

  int batch = 8;  // The most candidates that a BatchPredicate gets at once.

  /// Sees each case that replaces the best so far.
  std::function<void(const corpus::Case&)> on_progress;

  /// Called before each use of the predicate.
  std::function<void(const Attempt&)> on_attempt;
};

struct Reduction {
  corpus::Case reduced;
  int attempts = 0;      // Candidates that were tried.
  bool minimal = false;  // No step is left to try; otherwise the budget ran out.
};

/// `failing` is taken to fail, and is not tried. The same answers give the same reduction.
Reduction reduce(const corpus::Case& failing, const Predicate& still_fails,
                 const ReducerSettings& settings = {});
Reduction reduce_in_batches(const corpus::Case& failing, const BatchPredicate& first_failing,
                            const ReducerSettings& settings = {});

/// For a case that is not known to fail, and may take minutes to judge. Tries it with all sizes
/// capped, from the smallest cap up, and gives the first copy that fails. Gives nothing if none
/// does, if the budget ends, or at once if the case is quick to judge as it is.
std::optional<corpus::Case> fail_at_small_sizes(const corpus::Case& large, const Predicate& fails,
                                                const ReducerSettings& settings = {});

}  // namespace fissure::fuzz
