#include "fuzz/campaign/campaign.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstring>
#include <limits>
#include <random>

#include "compiler/check.h"
#include "compiler/runtime/inspect.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/supervisor.h"
#include "fuzz/generator/features.h"
#include "fuzz/process/process.h"
#include "fuzz/triage/grouping.h"
#include "fuzz/triage/summarize.h"
#include "reports/folder.h"
#include "reports/legacy_files.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;
using reports::Record;
using reports::Run;

constexpr double kPageSeconds = 15;

// A POSIX lock works over NFS, is not inherited by workers, and ends with its process.
Descriptor lock_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) refuse("{}: can't make the folder: {}", folder.string(), error.message());
  Descriptor file(open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666),
                  folder.string() + ": can't write there");
  if (lockf(file.number(), F_TLOCK, 0) == 0) return file;
  if (errno != EAGAIN && errno != EACCES) {
    refuse("{}: can't lock the folder: {}", folder.string(), std::strerror(errno));
  }
  refuse("{}: a running campaign is using this folder; give this one another --out",
         folder.string());
}

Run new_run(const Testbed& testbed, const CampaignSettings& settings) {
  std::set<std::string> languages = settings.languages;
  if (languages.empty())
    languages =
        settings.speed_limit.empty() ? testbed.generator.languages : reports::Plan().languages;
  Run run{.id = fmt::format("{:08x}{:08x}", fresh_seed(), fresh_seed()),
          .plan = {.seed = settings.seed.value_or(fresh_seed()),
                   .shard = settings.shard,
                   .shards = settings.shards,
                   .max_ops = settings.max_ops.value_or(testbed.generator.max_ops),
                   .ops = settings.ops,
                   .dtypes = settings.dtypes,
                   .languages = languages,
                   .speed_limit = settings.speed_limit},
          .unreached = all_case_features()};
  if (testbed.is_own_compiler()) {
    for (const std::string_view feature : plan_features()) run.unreached.emplace(feature);
  }
  return run;
}

Run resumed_run(const Testbed& testbed, const CampaignSettings& settings) {
  Record record = reports::load_campaign(settings.out);
  if (record.merged) {
    refuse("{}: this is a merged report, which can't be resumed; give another --out",
           settings.out.string());
  }
  Run& run = record.runs[0];
  const auto require = [&](std::string_view option, const auto& stored, const auto& given) {
    if (stored == given) return;
    refuse("{}: the campaign there has {} {}, not {}; repeat its options, or give another --out",
           settings.out.string(), option, stored, given);
  };
  const auto list = [](const auto& names) {
    return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ","));
  };
  require("--seed", run.plan.seed, settings.seed.value_or(run.plan.seed));
  require("--max-ops", run.plan.max_ops, settings.max_ops.value_or(run.plan.max_ops));
  if (!settings.ops.empty()) require("--ops", list(run.plan.ops), list(settings.ops));
  if (!settings.dtypes.empty()) require("--dtypes", list(run.plan.dtypes), list(settings.dtypes));
  if (!settings.languages.empty())
    require("--language", list(run.plan.languages), list(settings.languages));
  if (!settings.speed_limit.empty()) {
    require("the speed limit", run.plan.speed_limit.empty() ? "none" : run.plan.speed_limit,
            settings.speed_limit);
  }
  require("--shard", fmt::format("{}/{}", run.plan.shard, run.plan.shards),
          fmt::format("{}/{}", settings.shard, settings.shards));
  require("--target", run.environment.target, testbed.environment.target);
  require("--device", run.environment.device, testbed.environment.device);
  require("--plant", list(run.environment.faults), list(testbed.environment.faults));
  return std::move(run);
}

// Release 3b2c8d3 knew a corpus by its names alone, so the files may have changed since they ran.
void require_same_corpus(Run& run, const CaseSource& source, const fs::path& out) {
  if (run.plan.corpus == source.corpus_digest()) return;
  if (run.plan.corpus != source.digest_of_names()) {
    refuse(
        "{}: the campaign there began with another --corpus, or with other files in it; give "
        "another --out",
        out.string());
  }
  reports::Range again;
  while (again.end < run.next && run.plan.index_at(again.end) < source.corpus_size()) ++again.end;
  if (again.size() > 0) run.open.push_back(again);
}

// A campaign that has nothing left to do would give last night's verdict on tonight's build.
// Another compiler, or a tree with changes, may have been built again under the same version.
void repeat_unless_same_build(Run& run, std::int64_t end, const Testbed& testbed) {
  const auto build = [](const reports::Environment& on) {
    return std::tie(on.commit, on.torch, on.nvrtc, on.driver);
  };
  const bool is_same = testbed.is_own_compiler() &&
                       !testbed.environment.commit.ends_with("-dirty") &&
                       build(run.environment) == build(testbed.environment);
  if (!is_same && run.next >= end && run.open.empty() && run.suspects.empty() && end > 0)
    run.open.push_back({0, end});
}

// What an earlier command took for known without evidence or triage is decided anew, as the list
// may be another.
void reopen_findings(Run& run) {
  std::erase_if(run.findings, [&](reports::Finding& finding) {
    if (finding.evidence.form.empty()) {
      finding.evidence = evidence_in(finding);
      finding.worked_around_by.clear();
    }
    if (finding.reductions > 0 || finding.tries > 0 || known_bug_of(finding, run.known) != nullptr)
      return false;
    run.suspects.push_back({.text = finding.reduced,
                            .failure = finding.failure,
                            .script = finding.script,
                            .hits = finding.hits});
    return true;
  });
}

// Sets the run's time, and gives the position at which it ends.
std::int64_t set_limits(Run& run, const CampaignSettings& settings, const CaseSource& source) {
  std::optional<std::int64_t> cases = settings.cases;
  if (!cases && !settings.seconds && source.corpus_size() > 0) cases = source.corpus_size();
  const double seconds = settings.seconds.value_or(cases ? 0 : kDefaultCampaignSeconds);
  if (seconds != run.time_limit || run.time_left == 0) run.time_limit = run.time_left = seconds;
  if (!cases) return std::numeric_limits<std::int64_t>::max();
  return (*cases / settings.shards) + (settings.shard < *cases % settings.shards ? 1 : 0);
}

}  // namespace

reports::Summary run_campaign(const Testbed& testbed, const CampaignSettings& settings) {
  if (settings.sanitize) require_sanitizer(testbed);
  reports::require_room_for_campaign(settings.out);
  const Descriptor lock = lock_folder(settings.out);
  const bool resumes = reports::holds_campaign(settings.out);
  Record record{.runs = {resumes ? resumed_run(testbed, settings) : new_run(testbed, settings)}};
  Run& run = record.runs[0];

  if (!run.plan.speed_limit.empty() && testbed.environment.device == "sim")
    refuse("--slow needs a GPU, since the simulator's time says nothing of a kernel's");
  const CaseSource source(run.plan, testbed.generator, settings.corpus);
  const std::int64_t end = set_limits(run, settings, source);
  if (resumes) {
    require_same_corpus(run, source, settings.out);
    reports::adopt_legacy_files(settings.out);
    repeat_unless_same_build(run, end, testbed);
  }
  run.plan.corpus = source.corpus_digest();
  run.environment = testbed.environment;
  run.known.clear();
  if (!settings.known_bugs.empty()) run.known = read_known_bugs(settings.known_bugs);
  require_usable_workarounds(testbed, run.known, settings.known_bugs);
  reopen_findings(run);
  run.cut_short = true;

  Log log(settings.log);
  log.line(fmt::format("{} {}. Seed {}, {}, folder {}", resumes ? "Resuming" : "Fuzzing",
                       reports::subject(testbed.environment), run.plan.seed,
                       reports::counted(settings.jobs, "job"), settings.out.string()));
  if (const std::vector<fs::path>& others = source.left_out(); !others.empty()) {
    log.line(fmt::format("Leaving out {} of the corpus with text that is no case, such as {}",
                         reports::counted(std::ssize(others), "file"), others[0].string()));
  }
  if (const std::string note = note_on_missing_evidence(run.known, settings.known_bugs);
      !note.empty())
    log.line(note);

  double page_written_at = now();
  const auto save = [&] {
    const reports::Summary summary = summarize(record);
    reports::save_campaign(record, summary, settings.out);
    if (now() < page_written_at + kPageSeconds) return;
    reports::write_reports(summary, settings.out);
    page_written_at = now();
  };
  save();
  supervise(testbed, source, settings, end, run, save);
  reports::Summary summary = summarize(record);
  reports::write_reports(summary, settings.out);
  return summary;
}

Record load_campaigns(const std::vector<fs::path>& folders) {
  std::vector<Record> records;
  records.reserve(folders.size());
  for (const fs::path& folder : folders) records.push_back(reports::load_campaign(folder));
  return reports::merge(records);
}

reports::Summary merge_campaigns(const std::vector<fs::path>& folders, const fs::path& out) {
  Record record = load_campaigns(folders);
  reports::require_room_for_campaign(out);
  const Descriptor lock = lock_folder(out);
  if (reports::holds_campaign(out)) {
    // A campaign's own folder may get its reports written anew, but must keep its record.
    Record own = reports::load_campaign(out);
    if (!own.merged && (record.runs.size() > 1 || record.runs[0].id != own.runs[0].id)) {
      refuse("{}: merging would overwrite the campaign there; give another --out", out.string());
    }
    if (!own.merged) record = std::move(own);
    reports::adopt_legacy_files(out);
  }
  reports::Summary summary = summarize(record);
  reports::save_campaign(record, summary, out);
  reports::write_reports(summary, out);
  return summary;
}

// 32 bits are quick to type, and survive readers that hold JSON's numbers in doubles.
std::uint64_t fresh_seed() { return std::random_device()(); }

}  // namespace fissure::fuzz
