// How well the fuzzer finds the planted faults: each is planted alone, and hunted from fresh seeds.
#pragma once

#include <cstdio>

#include "fuzz/campaign/messages.h"
#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

struct ScoreSettings {
  std::vector<std::string> faults;
  std::uint64_t seed = 0;  // The first; the others follow it.
  int seeds = 3;
  double seconds = 60;  // For each search, which has one core.
  double reduce_seconds = 30;
  int jobs = 1;
};

struct Score {
  std::string fault;
  std::vector<Search> searches;  // One for each seed.

  [[nodiscard]] int found() const;
};

/// `on_score` sees each fault's score as soon as it and those before it are complete.
std::vector<Score> score_faults(const Testbed& testbed, const ScoreSettings& settings,
                                const std::function<void(const Score&)>& on_score);

/// A Markdown table, piece by piece.
std::string score_heading();
std::string score_row(const Score& score);
std::string score_totals(std::span<const Score> scores);

/// The planted faults, with their scores if there are any.
std::string faults_as_json(std::span<const Score> scores);
std::string faults_as_text();

}  // namespace fissure::fuzz
