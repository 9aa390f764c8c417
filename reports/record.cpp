#include "reports/record.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "case_format/data.h"

namespace fissure::reports {
namespace {

constexpr std::size_t kMostReasons = 64;

void add_to(oracles::ElementCount& sum, const oracles::ElementCount& count) {
  sum.all += count.all;
  sum.unjudged += count.unjudged;
}

// A verdict and a tally name their counts alike.
template <typename Counts>
void add_counts(Tally& sum, const Counts& counts) {
  sum.calls += counts.calls;
  sum.inconclusive += counts.inconclusive;
  sum.declined += counts.declined;
  sum.eager_outside_bounds += counts.eager_outside_bounds;
  add_to(sum.exact_data, counts.exact_data);
  add_to(sum.real_data, counts.real_data);
  for (const auto& [reason, calls] : counts.declines) {
    const bool has_room = sum.declines.size() < kMostReasons || sum.declines.contains(reason);
    sum.declines[has_room ? reason : "other reasons"] += calls;
  }
}

}  // namespace

void Tally::add(const oracles::Verdict& verdict) {
  ++cases;
  add_counts(*this, verdict);
  if (verdict.declined > 0) return;
  for (const std::string& feature : verdict.features) ++features[feature];
}

Tally& Tally::operator+=(const Tally& other) {
  cases += other.cases;
  passed_over += other.passed_over;
  add_counts(*this, other);
  for (const auto& [feature, count] : other.features) features[feature] += count;
  return *this;
}

std::string symptom_of(const oracles::Failure& failure) {
  const std::string_view kind = name_of(failure.kind);
  return failure.check.empty() ? std::string(kind) : fmt::format("{}: {}", kind, failure.check);
}

Suspect still_suspect(Suspect suspect, Finding so_far) {
  if (!so_far.before.empty()) return suspect;  // Its smaller case would not fail alone.
  suspect.text = std::move(so_far.reduced);
  suspect.original = std::move(so_far.original);
  suspect.failure = std::move(so_far.failure);
  suspect.script = std::move(so_far.script);
  return suspect;
}

std::int64_t largest_argument(const corpus::Case& test_case) {
  std::int64_t largest = 0;
  for (const corpus::Call& call : test_case.calls) {
    for (const corpus::Argument& argument : call.arguments) {
      const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
      if (tensor != nullptr) largest = std::max(largest, corpus::element_count(tensor->sizes));
    }
  }
  return largest;
}

Record merge(const std::vector<Record>& records) {
  std::map<std::tuple<Plan, std::string>, const Run*> latest;
  for (const Record& record : records) {
    for (const Run& run : record.runs) {
      const Run*& kept = latest[{run.plan, run.id}];
      if (kept == nullptr || kept->seconds < run.seconds) kept = &run;
    }
  }
  Record merged{.merged = true};
  for (const auto& [key, run] : latest) merged.runs.push_back(*run);
  return merged;
}

}  // namespace fissure::reports
