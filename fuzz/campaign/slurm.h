// A campaign as a Slurm job array, one shard to a task, and a job that merges them when all have
// ended. Slurm does all the scheduling; shards need only a folder that all nodes see.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fissure::fuzz {

struct Submission {
  std::filesystem::path out;  // Gets the merged report, and shards/<I> and logs/ below it.
  int shards = 1;
  std::optional<int> at_once;         // The most shards that run at one time.
  std::optional<std::uint64_t> seed;  // By default that of an earlier submission, or a fresh one.
  int cores = 1;                      // For each shard.
  int gpus = 0;                       // Likewise.
  std::optional<double> seconds;      // That each shard takes, if it has a limit.
  std::vector<std::string> fuzz_options;    // For `fissure fuzz`, but for those above.
  std::vector<std::string> sbatch_options;  // For both jobs.
  std::vector<std::string> merge_options;   // For the merge alone, after those.
  bool wait = false;
};

/// Logs the two job ids. With `wait`, it returns when the merge has ended, and throws UserError if
/// a shard failed.
void submit_to_slurm(const Submission& submission, std::FILE* log = stdout);

}  // namespace fissure::fuzz
