#include "fuzz/reducer/reducer.h"

#include <algorithm>
#include <unordered_set>

#include "case_format/body.h"
#include "case_format/data.h"
#include "case_format/speed_limit.h"
#include "fuzz/reducer/edits.h"

namespace fissure::fuzz {
namespace {

using Pass = Edits (*)(const Subject&);

// A candidate that passes is run in full, which is slow above this size. So such a case loses its
// elements before it loses its ops.
constexpr std::int64_t kSlowElements = 1 << 13;

// A case whose values have more elements in all is too slow to judge before smaller copies of it.
constexpr double kLargeWork = 1 << 22;

Edits cap_slow_sizes(const Subject& subject) {
  return subject.elements > kSlowElements ? cap_all_sizes(subject) : Edits();
}

Edits shrink_slow_sizes(const Subject& subject) {
  // A long graph may have as many sizes as ops. The edits of the largest come first.
  constexpr std::size_t kMostEdits = 128;
  Edits edits = subject.elements > kSlowElements ? shrink_each_size(subject) : Edits();
  edits.resize(std::min(edits.size(), kMostEdits));
  return edits;
}

Edits move_slow_case_to_a_tiny_device(const Subject& subject) {
  return subject.elements > kSlowElements ? cap_sizes_on_a_tiny_device(subject) : Edits();
}

// Trims each storage to the tensors in it, or grows it.
void fit_storages(Draft& draft) {
  for (DraftCall& call : draft.calls) {
    for (corpus::Storage& storage : call.storages) storage.elements = 0;
  }
  for (const DraftNode& node : draft.nodes) {
    for_each_tensor(node, [&](std::size_t call, const corpus::TensorArgument& tensor) {
      corpus::Storage& storage = draft.calls[call].storages[tensor.storage];
      storage.elements = std::max(storage.elements, corpus::storage_needed(tensor));
    });
  }
}

// Nothing if the edit gives an invalid case.
std::optional<corpus::Case> edited(const Subject& subject, const Edit& edit) {
  try {
    Draft draft = subject.draft;
    edit(draft);
    if (draft.program ? draft.program->statements.empty() && draft.program->outputs.empty()
                      : draft.outputs.empty() && draft.updates.empty())
      return std::nullopt;
    fit_storages(draft);
    corpus::Case candidate = assemble(draft);
    if (candidate.program)
      return validity_of(candidate) >= subject.validity ? std::optional(candidate) : std::nullopt;
    for (const corpus::Call& call : candidate.calls) {
      if (is_valid_call(candidate.fusion, call) == call.must_refuse) return std::nullopt;
    }
    return candidate;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

std::size_t fingerprint(const corpus::Case& test_case) {
  return std::hash<std::string>()(corpus::print_case(test_case));
}

// One edit that goes through the passes as if each of their edits kept the failure. Most of theirs
// do, so it often saves several attempts.
template <Pass... kPasses>
Edits at_once(const Subject& subject) {
  constexpr std::size_t kFewValues = 32;  // It takes a step for each, and ignores the budget.
  if (subject.draft.nodes.size() * subject.draft.calls.size() > kFewValues) return {};
  return {[&subject](Draft& draft) {
    Subject current = subject;
    std::unordered_set<std::size_t> seen = {fingerprint(assemble(draft))};
    for (const Pass pass : {kPasses...}) {
      Edits edits = pass(current);
      for (std::size_t next = 0; next < edits.size();) {
        const std::optional<corpus::Case> simpler = edited(current, edits[next]);
        if (simpler && seen.insert(fingerprint(*simpler)).second) {
          current = Subject(*simpler);
          edits = pass(current);
        } else {
          ++next;
        }
      }
    }
    draft = current.draft;
  }};
}

// These are run until they achieve nothing. Sizes come after ops, as they then have fewer ties.
const std::vector<Pass> kShrinkingPasses = {
    cap_slow_sizes,
    drop_calls,
    shrink_slow_sizes,
    move_slow_case_to_a_tiny_device,
    remove_runs_of_ops,
    drop_results,
    simplify_results,
    at_once<simplify_options>,
    simplify_options,
    at_once<simplify_inputs>,
    simplify_inputs,
    simplify_operands,
    cap_all_sizes,
    shrink_each_size,
    cap_sizes_on_a_tiny_device,
    at_once<drop_unit_axes>,
    drop_unit_axes,
    at_once<simplify_dtypes, simplify_data>,
    simplify_dtypes,
    simplify_ops,
    simplify_data,
};
// These take several attempts for each op and seldom succeed, so they wait until few ops are left.
const std::vector<Pass> kLastResorts = {
    return_earlier_values,
    turn_values_into_inputs,
    bypass_ops,
    turn_values_into_special_inputs,
};

// A timed case keeps its sizes, at which alone it is slow, and its styles, which hold its limit.
const std::vector<Pass> kTimedPasses = {
    drop_calls,        remove_runs_of_ops, drop_results,    simplify_results, simplify_inputs,
    simplify_operands, drop_unit_axes,     simplify_dtypes, simplify_ops,
};

// A compiler takes seconds for each candidate, however small its tensors, so statements go first.
const std::vector<Pass> kProgramPasses = {
    drop_calls,          at_once<simplify_options>, drop_program_results,
    remove_statements,   remove_inner_statements,   bypass_statements,
    simplify_options,    at_once<simplify_inputs>,  simplify_inputs,
    simplify_statements, shrink_program_sizes,      fix_program_sizes,
    simplify_dtypes,     at_once<simplify_data>,    simplify_data,
};

std::int64_t largest_argument(const corpus::Case& test_case) {
  std::int64_t largest = 0;
  for (const corpus::Call& call : test_case.calls) {
    for (const corpus::Argument& argument : call.arguments) {
      if (const auto* tensor = std::get_if<corpus::TensorArgument>(&argument))
        largest = std::max(largest, corpus::element_count(tensor->sizes));
    }
  }
  return largest;
}

BatchPredicate one_at_a_time(const Predicate& fails) {
  return [&fails](std::span<const corpus::Case> candidates) -> std::optional<std::size_t> {
    try {
      return fails(candidates[0]) ? std::optional<std::size_t>(0) : std::nullopt;
    } catch (const UserError&) {
      return std::nullopt;
    }
  };
}

class Search {
 public:
  Search(const corpus::Case& failing, BatchPredicate first_failing, const ReducerSettings& settings,
         int batch)
      : first_failing_(std::move(first_failing)),
        settings_(settings),
        batch_(std::max(batch, 1)),
        result_{failing},
        subject_(failing),
        seen_{fingerprint(failing)} {}

  Reduction run() {
    const bool is_program = subject_.draft.program.has_value();
    const std::vector<Pass>& passes = is_program                          ? kProgramPasses
                                      : corpus::is_timed(result_.reduced) ? kTimedPasses
                                                                          : kShrinkingPasses;
    do {
      while (run_passes(passes)) continue;
    } while (!is_program && run_passes(kLastResorts));
    result_.minimal = !stopped_;
    return std::move(result_);
  }

  std::optional<corpus::Case> first_failing_cap() {
    if (subject_.work <= kLargeWork || corpus::is_timed(result_.reduced)) return std::nullopt;
    // A tiny device may spare the slow caps, so those wait. Each must be well above the one before
    // and below the whole, so that together they cost little more than the whole does.
    constexpr double kStep = 1.5;
    std::vector<corpus::Case> slow;
    double last_work = 0;
    for (const Pass pass : {cap_all_sizes, cap_sizes_on_a_tiny_device}) {
      for (const Edit& edit : pass(subject_)) {
        if (out_of_budget()) return std::nullopt;
        std::optional<corpus::Case> capped = make_candidate(edit);
        if (!capped) continue;
        const double work = Subject(*capped).work;
        if (work <= kLargeWork) {
          if (attempt({&*capped, 1})) return capped;
        } else if (pass == cap_all_sizes && work >= kStep * last_work &&
                   kStep * work <= subject_.work) {
          last_work = work;
          slow.push_back(std::move(*capped));
        }
      }
    }
    const auto found = std::ranges::find_if(
        slow, [&](const corpus::Case& capped) { return attempt({&capped, 1}).has_value(); });
    return found == slow.end() ? std::nullopt : std::optional(std::move(*found));
  }

 private:
  bool out_of_budget() {
    stopped_ = stopped_ || result_.attempts >= settings_.attempts ||
               std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_) >=
                   settings_.time ||
               (settings_.interrupted && settings_.interrupted());
    return stopped_;
  }

  bool run_passes(const std::vector<Pass>& passes) {
    bool improved = false;
    for (const Pass pass : passes) improved |= run_pass(pass);
    return improved && !stopped_;
  }

  // After a success the edits are listed anew, and the pass goes on from about the same place.
  bool run_pass(Pass pass) {
    if (out_of_budget()) return false;
    bool improved = false;
    Edits edits = pass(subject_);
    for (std::size_t next = 0; next < edits.size() && !out_of_budget();) {
      std::vector<corpus::Case> batch;
      std::vector<std::size_t> positions;
      const int room = std::min(batch_, settings_.attempts - result_.attempts);
      for (; next < edits.size() && std::ssize(batch) < room && !out_of_budget(); ++next) {
        if (std::optional<corpus::Case> candidate = make_candidate(edits[next])) {
          batch.push_back(std::move(*candidate));
          positions.push_back(next);
        }
      }
      const std::optional<std::size_t> found = attempt(batch);
      if (!found) continue;
      // Nothing was learned about those behind the one that was taken.
      for (std::size_t i = *found + 1; i < batch.size(); ++i) seen_.erase(fingerprint(batch[i]));
      result_.reduced = std::move(batch.at(*found));
      subject_ = Subject(result_.reduced);
      if (settings_.on_progress) settings_.on_progress(result_.reduced);
      edits = pass(subject_);
      next = positions[*found];
      improved = true;
    }
    return improved;
  }

  std::optional<std::size_t> attempt(std::span<const corpus::Case> batch) {
    if (batch.empty() || out_of_budget()) return std::nullopt;
    if (settings_.on_attempt) {
      settings_.on_attempt(
          {result_.attempts, corpus::op_count(batch[0]), largest_argument(batch[0])});
    }
    result_.attempts += static_cast<int>(batch.size());
    return first_failing_(batch);
  }

  // Nothing if the edit gives an invalid case, or one that was met before. The second also ends any
  // cycle of edits.
  std::optional<corpus::Case> make_candidate(const Edit& edit) {
    std::optional<corpus::Case> candidate = edited(subject_, edit);
    if (candidate && !seen_.insert(fingerprint(*candidate)).second) return std::nullopt;
    return candidate;
  }

  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  BatchPredicate first_failing_;
  const ReducerSettings& settings_;
  int batch_;
  Reduction result_;
  Subject subject_;
  std::unordered_set<std::size_t> seen_;
  bool stopped_ = false;
};

}  // namespace

Reduction reduce(const corpus::Case& failing, const Predicate& still_fails,
                 const ReducerSettings& settings) {
  return Search(failing, one_at_a_time(still_fails), settings, 1).run();
}

Reduction reduce_in_batches(const corpus::Case& failing, const BatchPredicate& first_failing,
                            const ReducerSettings& settings) {
  return Search(failing, first_failing, settings, settings.batch).run();
}

std::optional<corpus::Case> fail_at_small_sizes(const corpus::Case& large, const Predicate& fails,
                                                const ReducerSettings& settings) {
  return Search(large, one_at_a_time(fails), settings, 1).first_failing_cap();
}

}  // namespace fissure::fuzz
