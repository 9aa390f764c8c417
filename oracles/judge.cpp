#include "oracles/judge.h"

#include <fmt/format.h>

#include "compiler/cuda/device.h"
#include "compiler/shapes/arguments.h"
#include "oracles/compare.h"
#include "oracles/resources.h"
#include "oracles/structure.h"

namespace fissure::oracles {
namespace {

/// An output, or the target of an update, as a run left it.
struct Written {
  std::string name;
  Value value;
  Actual actual;
};

Failure from_error(FailureKind kind, const std::string& message) {
  return {.kind = kind, .check = message.substr(0, message.find('\n')), .message = message};
}

void add_elements(const ElementCount& count, bool is_exact, Verdict& verdict) {
  ElementCount& total = is_exact ? verdict.exact_data : verdict.real_data;
  total.all += count.all;
  total.unjudged += count.unjudged;
  verdict.inconclusive += 2 * count.unjudged > count.all;
}

void end_call(std::optional<Failure> failure, Verdict& verdict) {
  verdict.failure = std::move(failure);
  if (verdict.failure) verdict.failure->call = verdict.calls;
  ++verdict.calls;
}

/// Whether the floating-point inputs hold whole numbers, going by the start of each.
bool has_exact_data(const Inputs& inputs) {
  constexpr std::size_t kLookedAt = 16;
  for (const auto& argument : inputs.arguments) {
    const View* view = std::get_if<View>(&argument);
    if (view == nullptr || !is_floating(part_of(view->dtype))) continue;
    const Bytes buffer = inputs.buffers[view->buffer];
    const std::size_t size = size_of(view->dtype);
    for (std::size_t i = 0; i < std::min(kLookedAt, buffer.size() / size); ++i) {
      const Bound x = load(&buffer[i * size], view->dtype);
      if (x.nan || x.lower() != std::trunc(x.lower())) return false;
    }
  }
  return true;
}

}  // namespace

struct Judge::State {
  const Fusion& fusion;
  const Inputs& inputs;
  JudgeSettings settings;
  Reference reference = Reference(fusion, inputs, settings.tensor_bytes, settings.eager_gpu);
  std::optional<CallBounds> computed_bounds;
  std::set<std::string> unjudged;

  /// Computed when first needed.
  CallBounds& bounds() {
    if (!computed_bounds) {
      computed_bounds.emplace(fusion, inputs, reference, settings.contract, settings.effort.whole);
    }
    return *computed_bounds;
  }

  IndexReach index_reach() {
    bounds().allow(settings.effort.depth);
    return bounds().index_reach();
  }

  /// The value that an output must hold. A returned input shows what the updates left in it, which
  /// may be no one value, and is judged where they landed.
  [[nodiscard]] std::optional<Value> value_in(Value output, const View& actual) const {
    const std::optional<View> place = reference.in_input(output);
    const bool shows_updates =
        fusion[output].op == Op::Input || !settings.contract.copies_updated_views;
    if (!place || !shows_updates) return output;
    if (actual.buffer < inputs.buffers.size()) return std::nullopt;
    for (const Update& update : fusion.updates()) {
      if (update.target == output) return update.value;
      if (share_memory(*place, *reference.in_input(update.target))) return std::nullopt;
    }
    return output;
  }

  [[nodiscard]] std::vector<Written> written_by(const CallResult& run) const {
    std::vector<Written> written;
    const auto add = [&](std::string name, Value value, const View& view) {
      if (element_count(view.sizes) == 0) return;
      written.push_back({std::move(name), value, {view, run.buffers[view.buffer].data()}});
    };
    for (const Update& update : fusion.updates()) {
      add(fmt::format("input {}", input_number(fusion, update.target)), update.value,
          *reference.in_input(update.target));
    }
    for (std::size_t i = 0; i < run.outputs.size(); ++i) {
      if (const auto value = value_in(fusion.outputs()[i].value, run.outputs[i])) {
        add(fmt::format("output {}", i), *value, run.outputs[i]);
      }
    }
    return written;
  }

  [[nodiscard]] std::optional<Failure> check_structure(const CallResult& run) const {
    if (auto failure = check_shapes(fusion, reference, run, settings.contract)) return failure;
    if (auto failure = check_aliases(fusion, inputs, reference, settings.contract, run))
      return failure;
    return check_untouched(inputs, update_targets(fusion, reference), run);
  }

  std::optional<Failure> check_values(const CallResult& run, ElementCount& count,
                                      Verdict& verdict) {
    for (const auto& [name, value, actual] : written_by(run)) {
      count.all += element_count(actual.view.sizes);
      const Bytes eager = reference.elements(value);
      if (!settings.always_bound && equal_bits(actual, eager)) continue;
      Comparison comparison = compare(actual, eager, bounds(), value, !settings.always_bound,
                                      run.poison, settings.effort);
      if (comparison.out_of_reach || 2 * comparison.unjudged > element_count(actual.view.sizes)) {
        unjudged.insert(name);
      }
      // The other results would most likely spend it in vain, too.
      if (comparison.out_of_reach) settings.effort.depth = settings.effort.breadth;
      count.unjudged += comparison.unjudged;
      verdict.eager_outside_bounds += comparison.eager_outside;
      const std::int64_t wrong = comparison.mismatch.wrong;
      if (wrong == 0) continue;
      const bool unwritten = comparison.poisoned == wrong;
      comparison.mismatch.tensor = name;
      return Failure{.kind = unwritten ? FailureKind::Unwritten : FailureKind::WrongValue,
                     .message = fmt::format("{}{} of the {} elements of {} {}",
                                            comparison.is_sample ? "at least " : "", wrong,
                                            element_count(actual.view.sizes), name,
                                            unwritten ? "were never written" : "are wrong"),
                     .mismatch = std::move(comparison.mismatch)};
    }
    return std::nullopt;
  }

  std::optional<Failure> check_repeat(const CallResult& first, const CallResult& again) {
    if (auto failure = check_structure(again)) return failure;
    const std::vector<Written> before = written_by(first);
    const std::vector<Written> after = written_by(again);
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      if (equal_bits(before[i].actual, after[i].actual)) continue;
      if (first.poison && again.poison &&
          count_poisoned(before[i].actual, *first.poison, after[i].actual, *again.poison) > 0) {
        return Failure{.kind = FailureKind::Unwritten,
                       .message = fmt::format("elements of {} were never written", after[i].name)};
      }
      if (bounds().may_vary || index_reach().may_be_bad) {
        ElementCount counted_already;
        Verdict likewise;
        return check_values(again, counted_already, likewise);
      }
      return Failure{.kind = FailureKind::Nondeterministic,
                     .message = fmt::format("{} has other bits on a second run", after[i].name)};
    }
    return std::nullopt;
  }

  std::optional<Failure> check_index_flag(std::optional<bool> raised) {
    if (!raised || *raised == reference.met_bad_index()) return std::nullopt;
    if (*raised && !index_reach().may_be_bad) {
      return from_error(FailureKind::RefusedValid, std::string(kFalseIndexReport));
    }
    if (!*raised && index_reach().must_be_bad) {
      return from_error(FailureKind::AcceptedInvalid, "an index out of range was not reported");
    }
    return std::nullopt;
  }

  std::optional<Failure> check_results(const Outcome& outcome, Verdict& verdict) {
    if (outcome.runs.empty()) return check_index_flag(outcome.raised_index_flag);
    const CallResult& first = outcome.runs.front();
    ElementCount count;
    if (auto failure = check_structure(first)) return failure;
    if (auto failure = check_values(first, count, verdict)) return failure;
    for (const CallResult& again : std::span(outcome.runs).subspan(1)) {
      if (auto failure = check_repeat(first, again)) return failure;
    }
    add_elements(count, has_exact_data(inputs), verdict);
    return check_index_flag(outcome.raised_index_flag);
  }

  std::optional<Failure> check(const Outcome& outcome, Verdict& verdict) {
    const std::optional<std::string>& objection = reference.objection();
    if (outcome.kind == Outcome::Kind::Ran) {
      if (!objection) return check_results(outcome, verdict);
      return Failure{.kind = FailureKind::AcceptedInvalid,
                     .message = "the call ran, though it is invalid: " + *objection};
    }
    if (outcome.kind == Outcome::Kind::Refused && objection)
      return check_untouched(inputs, {}, outcome.runs.front());
    return failure_of(outcome, verdict);
  }
};

std::optional<Failure> failure_of(const Outcome& outcome, Verdict& verdict) {
  switch (outcome.kind) {
    case Outcome::Kind::Ran:
      return outcome.failure;
    case Outcome::Kind::Refused:
      return Failure{.kind = FailureKind::RefusedValid,
                     .message = "a valid call was refused: " + outcome.message};
    case Outcome::Kind::Declined:
      ++verdict.declined;
      ++verdict.declines[outcome.message.substr(0, outcome.message.find('\n'))];
      return std::nullopt;
    case Outcome::Kind::Failed:
      return from_error(FailureKind::InternalError, outcome.message);
    case Outcome::Kind::Faulted:
      return from_error(FailureKind::DeviceFault, outcome.message);
    case Outcome::Kind::Crashed:
      break;
  }
  return from_error(FailureKind::Crash, outcome.message);
}

void count_program_call(const Inputs& inputs, const Outcome& outcome, Verdict& verdict) {
  add_elements(outcome.elements, has_exact_data(inputs), verdict);
  end_call(failure_of(outcome, verdict), verdict);
}

Outcome attempt(const std::function<void()>& call) {
  try {
    call();
    return {};
  } catch (const UserError& error) {
    rethrow_if_out_of_resources();
    return {Outcome::Kind::Refused, error.what()};
  } catch (const NotSupported& error) {
    return {Outcome::Kind::Declined, error.what()};
  } catch (const cuda::DriverError& error) {
    rethrow_if_out_of_resources();
    return {error.sticky() ? Outcome::Kind::Faulted : Outcome::Kind::Failed, error.what()};
  } catch (const InternalError& error) {
    return {Outcome::Kind::Failed, error.what()};
  } catch (...) {
    rethrow_if_out_of_resources();
    throw;
  }
}

Judge::Judge(const Fusion& fusion, const Inputs& inputs, const JudgeSettings& settings) try
    : state_(new State{fusion, inputs, settings}) {
} catch (...) {
  rethrow_if_out_of_resources();
}

Judge::~Judge() = default;

const std::optional<std::string>& Judge::objection() const { return state_->reference.objection(); }

bool Judge::meets_bad_index() const { return state_->reference.met_bad_index(); }

const std::set<std::string>& Judge::unjudged() const { return state_->unjudged; }

void Judge::judge(const Outcome& outcome, Verdict& verdict) {
  try {
    end_call(state_->check(outcome, verdict), verdict);
  } catch (...) {
    rethrow_if_out_of_resources();
    throw;
  }
}

}  // namespace fissure::oracles
