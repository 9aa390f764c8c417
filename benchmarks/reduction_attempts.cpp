// How many attempts the reducer needs, which is what counts against a slow target.
//
//   reduction_attempts_benchmark [CASES_PER_FAULT [SEED]]
//
// For each planted fault it reduces the first generated cases of at least 20 ops that fail on the
// simulator. Nothing is timed, so the figures are the same on every machine.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "fuzz/faults/faults.h"
#include "fuzz/reducer/reducer.h"
#include "fuzz/runner.h"

namespace fissure::fuzz {
namespace {

constexpr int kLeastOps = 20;
constexpr int kMostCasesDrawn = 3000;

void print_row(std::string_view name, std::vector<int> values) {
  std::ranges::sort(values);
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  fmt::print("| {} | {} | {:.1f} | {} | {} |\n", name, values[values.size() / 2],
             total / static_cast<double>(values.size()), values[values.size() * 9 / 10],
             values.back());
}

void measure(int cases_per_fault, std::uint64_t seed) {
  std::vector<corpus::Case> cases;
  for (int i = 0; i < kMostCasesDrawn; ++i) {
    corpus::Case drawn = generate(seed, i);
    if (drawn.fusion.op_count() >= kLeastOps) cases.push_back(std::move(drawn));
  }
  std::vector<int> before, after, attempts;
  for (const faults::Fault& fault : faults::all()) {
    const std::unique_ptr<Runner> runner = make_runner({.faults = {std::string(fault.name)}});
    int found = 0;
    for (auto it = cases.begin(); it != cases.end() && found < cases_per_fault; ++it) {
      const std::optional<oracles::Failure> failure = runner->judge(*it).failure;
      if (!failure) continue;
      const auto fails_alike = [&](const corpus::Case& candidate) {
        const std::optional<oracles::Failure> other = runner->judge(candidate).failure;
        return other && other->kind == failure->kind && other->check == failure->check;
      };
      const Reduction reduction = reduce(*it, fails_alike, {.time = std::chrono::hours(1)});
      before.push_back(it->fusion.op_count());
      after.push_back(reduction.reduced.fusion.op_count());
      attempts.push_back(reduction.attempts);
      ++found;
    }
  }
  fmt::print("{} cases\n\n| | median | mean | 90th percentile | most |\n|---|--:|--:|--:|--:|\n",
             attempts.size());
  print_row("ops before", before);
  print_row("ops after", after);
  print_row("attempts", attempts);
}

}  // namespace
}  // namespace fissure::fuzz

int main(int count, char** words) {
  fissure::fuzz::measure(count > 1 ? std::max(std::stoi(words[1]), 1) : 4,
                         count > 2 ? std::stoull(words[2]) : 1);
}
