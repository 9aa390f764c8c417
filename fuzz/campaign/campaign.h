// A campaign: the supervisor hands batches of cases to workers and failures to triages, and keeps
// the record. It runs no case itself and never touches CUDA, so nothing that a case does can end
// it.
#pragma once

#include <cstdio>
#include <filesystem>

#include "fuzz/campaign/testbed.h"
#include "fuzz/process/process.h"
#include "reports/summary.h"

namespace fissure::fuzz {

inline constexpr double kDefaultCampaignSeconds = 60;

struct CampaignSettings {
  std::filesystem::path out;

  double began = now();  // `seconds` count from here.

  // With neither, a campaign ends with its corpus, or after a minute if it has none.
  std::optional<double> seconds;      // A command that was cut short resumes with what it had left.
  std::optional<std::int64_t> cases;  // Over all resumptions and all shards.

  // By default those of the campaign in `out`, and for a new one a fresh seed and the testbed's
  // limit.
  std::optional<std::uint64_t> seed;
  std::optional<int> max_ops;
  std::set<std::string> ops;  // As in a Plan.
  std::set<std::string> dtypes;
  std::set<std::string> languages;  // By default those of the target.
  std::string speed_limit;          // As in a Plan.

  int shard = 0;
  int shards = 1;
  int jobs = 1;
  std::filesystem::path corpus;
  std::filesystem::path known_bugs;
  double reduce_seconds = 60;  // For each reduction.
  bool sanitize = false;
  std::FILE* log = stdout;
};

/// Runs or resumes the campaign in `settings.out`, until its limit or `stop_requested`.
reports::Summary run_campaign(const Testbed& testbed, const CampaignSettings& settings);

reports::Record load_campaigns(const std::vector<std::filesystem::path>& folders);

/// Merges the campaigns in `folders`, and writes the result as a folder like theirs.
reports::Summary merge_campaigns(const std::vector<std::filesystem::path>& folders,
                                 const std::filesystem::path& out);

std::uint64_t fresh_seed();

}  // namespace fissure::fuzz
