#include "fuzz/campaign/slurm.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "compiler/check.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/log.h"
#include "fuzz/process/process.h"
#include "reports/folder.h"
#include "reports/own_files.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;
using reports::shell_word;

// On top of a shard's own time: for loading from a shared file system, and for writing its reports.
constexpr int kSpareMinutes = 5;

// On SIGTERM the shell waits for the campaign to save itself. Status 1 is findings, and no
// failure, unless the job was cut short.
std::string script(std::string_view before, std::string_view command, std::string_view after) {
  return fmt::format(
      "#!/bin/sh\ntrap 'stopped=yes' TERM INT\nstopped=\n{}\n{}\nstatus=$?\n"
      "[ -z \"$stopped\" ] || exit 2\n[ $status -le 1 ] || exit $status\n{}\n",
      before, command, after);
}

// Refuses here what each shard would refuse after its wait in the queue.
std::uint64_t seed_for(const Submission& submission) {
  const fs::path shards = submission.out / "shards";
  std::error_code none;
  for (const fs::path& folder : fs::directory_iterator(shards, none)) {
    if (!reports::holds_campaign(folder)) continue;
    const reports::Plan plan = reports::load_campaign(folder).runs[0].plan;
    if (plan.shards == submission.shards && plan.seed == submission.seed.value_or(plan.seed))
      return plan.seed;
    refuse(
        "{}: the campaign there has --shards {} and --seed {}; repeat them, or give another --out",
        submission.out.string(), plan.shards, plan.seed);
  }
  return submission.seed.value_or(fresh_seed());
}

void check_options(const Submission& submission, const fs::path& out) {
  reports::require_room_for_campaign(out);
  if (reports::holds_campaign(out) && !reports::load_campaign(out).merged) {
    refuse("{}: a campaign of one machine is there; give another --out", submission.out.string());
  }
  if (out.string().find('\\') != std::string::npos)
    refuse("{}: Slurm can't write logs to a path with a backslash", out.string());
  for (const auto& options : {submission.sbatch_options, submission.merge_options}) {
    for (const std::string& option : options) {
      if (option.starts_with("--array") || option.starts_with("-a"))
        refuse("sbatch's {} would change the shards; use --shards and --at-once", option);
    }
  }
}

// A shard that has ended well leaves a mark, since its folder may hold an earlier night's record.
std::string shard_script(const Submission& submission, const fs::path& out) {
  std::string command = shell_word(this_program()) + " fuzz";
  for (const std::string& option : submission.fuzz_options) command += ' ' + shell_word(option);
  command += fmt::format(R"( --seed={} --jobs={} --shard="$i/{}" --out="$out/shards/$i")",
                         seed_for(submission), submission.cores, submission.shards);
  return script(fmt::format(R"(out={}
i=$SLURM_ARRAY_TASK_ID
rm -f "$out/ended/$i")",
                            shell_word(out.string())),
                command, R"(touch "$out/ended/$i")");
}

// A shard that failed fails this job too, but does not keep the others from being reported.
std::string merge_script(const Submission& submission, const fs::path& out) {
  return script(fmt::format(R"(out={}
failed=0
for i in $(seq 0 {}); do
  [ -e "$out/ended/$i" ] || {{ echo "Shard $i failed, was cut short or never ran; see shard-$i.log"; failed=2; }}
  [ ! -e "$out/shards/$i/campaign.json" ] || set -- "$@" "$out/shards/$i"
done
[ $# -gt 0 ] || exit 2)",
                            shell_word(out.string()), submission.shards - 1),
                shell_word(this_program()) + R"( report "$@" --out="$out")", "exit $failed");
}

// In sbatch's names for logs, '%' starts a pattern.
std::string log_option(const fs::path& out, std::string_view name) {
  std::string folder;
  for (const char c : (out / "logs").string()) folder += c == '%' ? "%%" : std::string(1, c);
  return fmt::format("--output={}/{}.log", folder, name);
}

// Of an option that is given twice, sbatch takes the last.
std::string sbatch(const Submission& submission,
                   std::initializer_list<std::vector<std::string>> options, const fs::path& file) {
  std::vector<std::string> command = {"sbatch", "--parsable", "--requeue", "--open-mode=append"};
  for (const auto& more : options) command.insert(command.end(), more.begin(), more.end());
  command.push_back(file);
  const Exit exit = run_program(command, kNever);
  std::istringstream lines(exit.output);
  std::string job;
  for (std::string line; std::getline(lines, line);) {
    // Warnings may come first, and ";cluster" may follow the number.
    if (!line.starts_with("sbatch:")) job = line.substr(0, line.find_first_not_of("0123456789"));
  }
  if (exit.status == 0 && exit.signal == 0) return job;
  if (job.empty()) refuse("sbatch refused {}:\n{}", file.string(), exit.output);
  refuse("Slurm job {} failed; see {}", job, (submission.out / "logs/merge.log").string());
}

// By default Slurm takes a job that asks for more time than its partition has, and never starts it.
void require_time_for(const std::string& job) {
  const Exit queue = run_program({"squeue", "--noheader", "--format=%r", "--jobs=" + job}, kNever);
  // The reason is the second until the scheduler has looked at the job.
  if (!queue.output.starts_with("PartitionTimeLimit") &&
      !queue.output.starts_with("PartitionConfig"))
    return;
  run_program({"scancel", job}, kNever);
  refuse(
      "the partition could never start a shard; see that its time limit allows for --time and {} "
      "minutes more",
      kSpareMinutes);
}

}  // namespace

void submit_to_slurm(const Submission& submission, std::FILE* log_file) {
  const fs::path out = fs::absolute(submission.out);
  check_options(submission, out);
  reports::OwnFiles scripts(out);
  scripts.write("shard.sh", shard_script(submission, out));
  scripts.write("merge.sh", merge_script(submission, out));
  fs::create_directories(out / "logs");
  fs::create_directories(out / "ended");
  for (int shard = 0; shard < submission.shards; ++shard)
    fs::remove(out / "ended" / std::to_string(shard));

  std::vector<std::string> array = {"--job-name=fissure",
                                    fmt::format("--array=0-{}%{}", submission.shards - 1,
                                                submission.at_once.value_or(submission.shards)),
                                    fmt::format("--cpus-per-task={}", submission.cores),
                                    log_option(out, "shard-%a")};
  if (submission.gpus > 0) array.push_back(fmt::format("--gres=gpu:{}", submission.gpus));
  if (submission.seconds) {
    array.push_back(
        fmt::format("--time={:.0f}", std::ceil(*submission.seconds / 60) + kSpareMinutes));
  }
  const std::string shards =
      sbatch(submission, {array, submission.sbatch_options}, out / "shard.sh");
  require_time_for(shards);
  Log log(log_file);
  log.line(fmt::format("Slurm job {} has the shards", shards));

  std::vector<std::string> order = {"--dependency=afterany:" + shards};
  if (submission.wait) order.emplace_back("--wait");
  const std::string merge = sbatch(submission,
                                   {{"--job-name=fissure-merge", log_option(out, "merge")},
                                    submission.sbatch_options,
                                    submission.merge_options,
                                    order},
                                   out / "merge.sh");
  log.line(fmt::format("Slurm job {} merges them into {}", merge, submission.out.string()));
}

}  // namespace fissure::fuzz
