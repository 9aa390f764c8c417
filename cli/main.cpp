// The `fissure` command. Each function here declares one subcommand: its options, and the call that
// they lead to.
#include <fissure/error.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "case_format/speed_limit.h"
#include "cli/values.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/doctor.h"
#include "fuzz/campaign/export.h"
#include "fuzz/campaign/import.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/machine.h"
#include "fuzz/campaign/promote.h"
#include "fuzz/campaign/reduce_file.h"
#include "fuzz/campaign/replay.h"
#include "fuzz/campaign/score.h"
#include "fuzz/campaign/slurm.h"
#include "fuzz/campaign/source.h"
#include "fuzz/faults/faults.h"
#include "fuzz/triage/comparison.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/summarize.h"
#include "reports/folder.h"
#include "reports/formats.h"
#include "reports/phrases.h"
#include "reports/repros.h"

namespace fissure::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kNothingFound = 0;
constexpr int kFindings = 1;
constexpr int kBadInput = 2;
constexpr int kCannotTell = 125;  // To `git bisect run`.
constexpr int kMostJobs = 1024;

// One command runs, so all share one place for their values.
struct Arguments {
  fuzz::Testbed testbed{.make_runner = fuzz::make_runner};
  fuzz::MachineOptions machine;
  fuzz::CampaignSettings campaign{.jobs = fuzz::available_cores()};
  fuzz::ReplaySettings replay;
  fuzz::ScoreSettings score;
  fuzz::Submission submission;
  fuzz::Promotion promotion;
  fuzz::Relisting relisting;
  fuzz::ExportSettings exporting;
  std::vector<fs::path> folders;
  fs::path file;
  std::vector<std::string> import_options;
  std::string format;
  std::string kind;
  bool slow = false;
  std::optional<double> slowdown;
  bool bisect = false;
  bool json = false;
  bool wants_score = false;
  int status = kNothingFound;

  /// Fissure's own compiler takes programs through torch.compile.
  void expect_programs() {
    if (testbed.runner.target == "fissure") testbed.runner.target = fuzz::kBackEnd;
  }

  /// A good kernel is often twice above its floor, and seldom as far behind a peer.
  [[nodiscard]] std::string speed_limit() const {
    if (!slow && !slowdown && machine.peer.empty()) return "";
    return corpus::spell({slowdown.value_or(machine.peer.empty() ? 4 : 2), machine.peer});
  }

  [[nodiscard]] fuzz::Testbed set_up() const { return fuzz::set_up(testbed, machine); }

  [[nodiscard]] fuzz::Testbed set_up_within(std::optional<double> seconds) const {
    fuzz::Testbed hurried = testbed;
    if (seconds) hurried.deadline = campaign.began + *seconds;
    try {
      return fuzz::set_up(hurried, machine);
    } catch (const fuzz::Stopped&) {
      throw UserError("the target took all of --time to start");
    }
  }
};

void say(std::string_view text) { fuzz::Log(stdout).line(text); }

void complain(std::string_view text) { fuzz::Log(stderr).line(fmt::format("fissure: {}", text)); }

// For a command whose product is what it prints.
void deliver(std::string_view text) {
  fmt::print("{}", text);
  if (std::fflush(stdout) != 0) throw UserError("can't write to standard output");
}

int conclude(const reports::Summary& summary, const fs::path& folder) {
  say(reports::closing_words(summary, folder.string()));
  for (const std::string& doubt : summary.doubts) complain(doubt);
  return summary.new_findings() > 0 ? kFindings
         : summary.doubts.empty()   ? kNothingFound
                                    : kBadInput;
}

CLI::Option* option(CLI::App& command, const std::string& name, const std::string& type,
                    const std::function<void(const std::string&)>& take, const std::string& help) {
  const auto checked = [=](const std::string& text) {
    try {
      take(text);
    } catch (const UserError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, checked, help)->type_name(type);
}

template <typename Number>
CLI::Option* whole(CLI::App& command, const std::string& name, Number& value, std::uint64_t least,
                   std::uint64_t most, const std::string& help) {
  return option(
      command, name, "N", [=, &value](auto& text) { value = parse_whole(text, least, most); },
      help);
}

template <typename Seconds>
CLI::Option* time(CLI::App& command, const std::string& name, Seconds& value,
                  const std::string& help) {
  return option(
      command, name, "TIME", [&value](auto& text) { value = parse_duration(text); }, help);
}

CLI::Option* path(CLI::App& command, const std::string& name, const std::string& type,
                  fs::path& value, const std::string& help) {
  const auto take = [&value](const std::string& text) {
    if (text.empty()) throw UserError("the path is empty");
    value = text;
  };
  return option(command, name, type, take, help);
}

void paths(CLI::App& command, const std::string& name, std::vector<fs::path>& values,
           const std::string& help) {
  const auto take = [&values](const std::vector<std::string>& texts) {
    values.assign(texts.begin(), texts.end());
  };
  command.add_option_function<std::vector<std::string>>(name, take, help)
      ->type_name("")
      ->required();
}

void add_plant(CLI::App& command, Arguments& a, const std::string& help) {
  command.add_option("--plant", a.testbed.runner.faults, help)
      ->type_name("FAULT")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_testbed(CLI::App& command, Arguments& a) {
  command
      .add_option("--device", a.machine.device,
                  "Where cases run; auto takes the GPU if there is one")
      ->type_name("NAME")
      ->check(CLI::IsMember({"auto", "cuda", "sim", "cpu"}));
  command
      .add_option("--target", a.testbed.runner.target,
                  "fissure (the default), backend, inductor, aot, nvfuser, jax or module:name")
      ->type_name("NAME");
  path(command, "--python", "PATH", a.machine.python,
       "The interpreter that the target runs under (Fissure's own)");
  add_plant(command, a, "Switch on a fault from `fissure faults`; may be repeated");
  time(command, "--timeout", a.machine.timeout,
       "A small case that takes longer hangs (60s, or what the target says)");
  command
      .add_option("--tensor-bytes", a.testbed.runner.tensor_bytes,
                  "The most that one call may need (4GiB)")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""));
}

void add_campaign(CLI::App& command, Arguments& a) {
  fuzz::CampaignSettings& c = a.campaign;
  time(command, "--time", c.seconds,
       "How long it all takes (60s, unless --cases or --corpus is given)");
  whole(command, "--cases", c.cases, 1, std::uint64_t{1} << 62, "How many cases, over all shards");
  whole(command, "--max-ops", c.max_ops, 1, kMaxOps, "The most ops in a case");
  const auto add_names = [&](const char* name, std::set<std::string>& names, const char* help) {
    command.add_option(name, names, help)
        ->type_name("NAMES")
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  command
      .add_option("--language", c.languages,
                  "What to generate (fusions for fissure, and both for a target that takes both)")
      ->type_name("NAME")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"fusion", "program"}));
  add_names("--ops", c.ops, "Every generated case has one of these ops");
  add_names("--dtypes", c.dtypes, "Generated tensors have only these dtypes");
  path(command, "--corpus", "DIR", c.corpus,
       "First run these case files, or inputs that libFuzzer kept");
  path(command, "--known", "FILE", c.known_bugs,
       "A known-bugs file; only other findings fail the run");
  time(command, "--reduce-time", c.reduce_seconds, "The most for one reduction (60s)");
  command.add_flag("--slow", a.slow, "Time large fusions, and find those far above their floor");
  command.add_option("--peer", a.machine.peer, "Find those far slower than this compiler instead")
      ->type_name("NAME")
      ->check(
          CLI::IsMember(std::vector<std::string>(corpus::kPeers.begin(), corpus::kPeers.end())));
  option(
      command, "--slowdown", "FACTOR", [&](auto& text) { a.slowdown = parse_factor(text); },
      "How much slower is a finding (4 times the floor, or 2 times a peer)");
  command.add_flag("--sanitize", c.sanitize, "Also run each finding under compute-sanitizer");
  add_testbed(command, a);
}

void add_seed(CLI::App& command, Arguments& a) {
  whole(command, "--seed", a.campaign.seed, 0, UINT64_MAX,
        "The same seed gives the same cases (a fresh one)");
}

void add_jobs(CLI::App& command, Arguments& a) {
  whole(command, "--jobs", a.campaign.jobs, 1, kMostJobs, "Processes at work (one for each core)");
}

void declare_fuzz(CLI::App& app, Arguments& a) {
  CLI::App& command = *app.add_subcommand("fuzz", "Run a campaign, or resume the one in --out");
  fuzz::CampaignSettings& c = a.campaign;
  path(command, "--out", "DIR", c.out, "The campaign's folder (a new one in fissure-out)");
  add_seed(command, a);
  add_jobs(command, a);
  option(
      command, "--shard", "I/N",
      [&](auto& text) { std::tie(c.shard, c.shards) = parse_shard(text); },
      "Take every Nth case, from case I on; I counts from 0");
  add_campaign(command, a);
  command.callback([&] {
    if (c.out.empty()) {
      const std::time_t now = std::time(nullptr);
      c.out = fmt::format("fissure-out/{:%Y%m%d-%H%M%S}-{}", *std::localtime(&now), getpid());
    }
    c.speed_limit = a.speed_limit();
    if (c.languages.contains("program")) a.expect_programs();
    const fuzz::Testbed testbed = a.set_up_within(c.seconds);
    fuzz::catch_stop_signals();
    a.status = conclude(fuzz::run_campaign(testbed, c), c.out);
    if (fuzz::stop_requested())
      say("Stopped. To resume, give --out " + reports::shell_word(c.out.string()));
  });
}

void declare_replay(CLI::App& app, Arguments& a) {
  CLI::App& command = *app.add_subcommand("replay", "Judge case files, or folders of them");
  paths(command, "PATH", a.replay.paths, "They run in this order, in one process");
  path(command, "--junit", "FILE", a.replay.junit, "Also write the results as JUnit");
  path(command, "--known", "FILE", a.replay.known_bugs,
       "A known-bugs file, whose cases may fail as listed");
  auto* bisect = command.add_flag("--bisect", a.bisect,
                                  "For `git bisect run`: exit with 125 where a build can't tell");
  std::vector<std::string> kinds = {std::string(fuzz::kWrongResult)};
  for (int kind = 0; kind <= static_cast<int>(oracles::FailureKind::Slow); ++kind) {
    kinds.emplace_back(name_of(static_cast<oracles::FailureKind>(kind)));
  }
  command.add_option("--kind", a.kind, "With --bisect: only this kind of failure is bad")
      ->type_name("KIND")
      ->needs(bisect)
      ->check(CLI::IsMember(kinds).description(""));
  command.add_flag("--in-process", a.replay.in_process, "Use no worker, for a debugger's sake");
  add_testbed(command, a);
  command.callback([&] {
    if (fuzz::holds_only_programs(a.replay.paths)) a.expect_programs();
    a.replay.back_end = [&] {
      a.expect_programs();
      return a.set_up();
    };
    const fuzz::Replayed replayed = fuzz::replay(a.set_up(), a.replay);
    for (const std::string& error : replayed.errors) complain(error);
    a.status = a.bisect                     ? fuzz::bisect_status(replayed, a.kind)
               : !replayed.errors.empty()   ? kBadInput
               : !replayed.failures.empty() ? kFindings
                                            : kNothingFound;
  });
}

void declare_reduce(CLI::App& app, Arguments& a) {
  CLI::App& command = *app.add_subcommand("reduce", "Minimize a failing case and write its repros");
  fuzz::CampaignSettings& c = a.campaign;
  path(command, "CASE", "", a.file, "A case file, or a script or .pt2 file to import")->required();
  path(command, "--out", "DIR", c.out, "Where to write (fissure-out/<name>-reduced)");
  time(command, "--time", c.seconds, "How long it all takes (by default, 60s go to the reduction)");
  add_jobs(command, a);
  command.add_flag("--sanitize", c.sanitize, "Also run the result under compute-sanitizer");
  command.add_flag_callback(
      "--trust", [&] { a.import_options.emplace_back("--trust"); },
      "Run a script unconfined, with all your rights");
  option(
      command, "--read", "PATH", [&](auto& text) { a.import_options.push_back("--read=" + text); },
      "A file or folder that a script may read")
      ->trigger_on_parse();
  add_testbed(command, a);
  const auto reduce = [&](const fs::path& file) {
    if (fuzz::holds_only_programs({&file, 1})) a.expect_programs();
    const fuzz::Testbed testbed = a.set_up_within(c.seconds);
    if (c.sanitize) fuzz::require_sanitizer(testbed);
    fuzz::catch_stop_signals();
    fuzz::reduce_file(
        testbed, file, c.out,
        {.seconds = c.seconds.value_or(c.reduce_seconds), .jobs = c.jobs, .sanitize = c.sanitize});
    a.status = kFindings;
  };
  command.callback([&, reduce] {
    if (c.out.empty()) c.out = "fissure-out" / (a.file.stem() += "-reduced");
    if (!fuzz::is_script(a.file)) return reduce(a.file);
    if (!a.machine.python.empty())
      a.import_options.push_back("--python=" + a.machine.python.string());
    fuzz::with_imported_cases(a.file, a.import_options, reduce);
  });
}

void declare_repro(CLI::App& app, Arguments& a) {
  CLI::App& command = *app.add_subcommand("repro", "Print a case as a program");
  path(command, "CASE", "", a.file, "A case file")->required();
  command
      .add_option("--format", a.format,
                  "A GoogleTest, or a script for Fissure, PyTorch, nvFuser or JAX")
      ->type_name("NAME")
      ->required()
      ->check(CLI::IsMember(reports::repro_formats()));
  add_plant(command, a, "Have the repro switch on this fault");
  command.callback([&] {
    faults::plant(a.testbed.runner.faults);
    deliver(reports::print_repro(a.format, corpus::load_case(a.file), a.testbed.runner.faults));
  });
}

void declare_explain(CLI::App& app, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand("explain", "Show a case's segments, schedules, guards and CUDA source");
  path(command, "CASE", "", a.file, "A case file")->required();
  add_plant(command, a, "Plan with this fault switched on");
  command
      .add_option("--device", a.machine.device,
                  "cuda plans for this machine's GPU; by default it is an H100")
      ->type_name("NAME")
      ->check(CLI::IsMember({"auto", "cuda", "sim"}));
  command.callback([&] {
    const Place place{a.machine.device == "cuda" && a.set_up().gpus > 0 ? 0 : Place::kSimulator};
    deliver(fuzz::explain_case(corpus::load_case(a.file), a.testbed.runner.faults, place));
  });
}

int report_since(const Arguments& a) {
  const reports::Summary earlier = fuzz::summarize(reports::load_campaign(a.file));
  const reports::Summary later = a.campaign.out.empty()
                                     ? fuzz::summarize(fuzz::load_campaigns(a.folders))
                                     : fuzz::merge_campaigns(a.folders, a.campaign.out);
  const fuzz::Comparison comparison = fuzz::compare(earlier, later);
  say(describe(comparison));
  for (const std::string& doubt : later.doubts) complain(doubt);
  return std::ranges::count(comparison.appeared, reports::Status::New, &reports::Entry::status) > 0
             ? kFindings
         : later.doubts.empty() ? kNothingFound
                                : kBadInput;
}

void declare_report(CLI::App& app, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand("report", "Merge campaigns into one report, or compare them");
  const fs::path& out = a.campaign.out;
  paths(command, "DIR", a.folders, "Campaigns, shards or earlier reports, in any order");
  path(command, "--out", "DIR", a.campaign.out, "Where to write; needed unless --since is given");
  path(command, "--since", "DIR", a.file, "Show what is new, gone and still there since this one");
  command.callback([&] {
    if (a.file.empty() && out.empty()) throw CLI::RequiredError("--out");
    a.status =
        a.file.empty() ? conclude(fuzz::merge_campaigns(a.folders, out), out) : report_since(a);
  });
}

void declare_promote(CLI::App& app, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand("promote", "Keep a finding as a regression case or a known bug");
  fuzz::Promotion& p = a.promotion;
  path(command, "FINDING", "", p.finding, "A finding's folder; with --fixed, also a listed case")
      ->required();
  path(command, "--into", "DIR", p.into,
       "Where the case goes (corpus/regressions, or beside --known)");
  command.add_option("--name", p.name, "The case's file name (from its signature)")
      ->type_name("NAME");
  auto* known = path(command, "--known", "FILE", p.known_bugs, "List it in this known-bugs file");
  command.add_option("--link", p.link, "Where the bug is filed")->type_name("URL");
  auto* same =
      path(command, "--same-as", "CASE", p.same_as, "Add it to the listed bug that has this case")
          ->needs(known);
  command
      .add_flag("--fixed", p.fixed,
                "Take it off --known instead, and keep its cases as regression cases")
      ->needs(known)
      ->excludes(same);
  command.callback([&] {
    say("Wrote " + fuzz::promote(p).string());
    if (p.known_bugs.empty() || p.fixed) return;
    const std::string note =
        fuzz::note_on_missing_evidence(fuzz::read_known_bugs(p.known_bugs), p.known_bugs);
    if (!note.empty()) say(note);
  });
}

void declare_relist(CLI::App& app, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand("relist", "Run the known bugs, and record their causes and this release");
  path(command, "FILE", "", a.relisting.known_bugs, "A known-bugs file")->required();
  time(command, "--time", a.relisting.seconds, "The most for learning one trigger (5m)");
  add_testbed(command, a);
  command.callback([&] {
    const fuzz::Testbed testbed = a.set_up();
    fuzz::catch_stop_signals();
    a.status = fuzz::relist(testbed, a.relisting) > 0 ? kFindings : kNothingFound;
  });
}

void declare_export(CLI::App& app, Arguments& a) {
  CLI::App& command = *app.add_subcommand("export", "Write cases as one pytest or GoogleTest file");
  paths(command, "PATH", a.exporting.paths, "Case files, findings, or folders of them");
  path(command, "--out", "FILE", a.exporting.out, "A .py or .cpp file")->required();
  path(command, "--known", "FILE", a.exporting.known_bugs,
       "Its bugs are expected failures (the known-bugs.json beside each case)");
  add_testbed(command, a);
  command.callback([&] {
    if (fuzz::holds_only_programs(a.exporting.paths)) a.expect_programs();
    fuzz::export_tests(a.set_up(), a.exporting);
  });
}

void declare_submit(CLI::App& app, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand("submit", "Run a campaign on Slurm, as a job array and a merge");
  fuzz::Submission& s = a.submission;
  path(command, "--out", "DIR", s.out, "A folder that all nodes see")->required();
  whole(command, "--shards", s.shards, 1, 1'000'000, "The tasks of the array")->required();
  whole(command, "--jobs", s.cores, 1, kMostJobs, "Cores for each shard (1)");
  whole(command, "--gpus", s.gpus, 0, kMostJobs, "GPUs for each shard (0)");
  whole(command, "--at-once", s.at_once, 1, 1'000'000,
        "The most shards that run at one time (all)");
  const auto add_sbatch = [&](const char* name, auto& options, const char* help) {
    command.add_option(name, options, help)->type_name("OPTION")->allow_extra_args(false);
  };
  add_sbatch("--sbatch", s.sbatch_options,
             "An option for sbatch, as in --sbatch=--partition=night");
  add_sbatch("--merge-sbatch", s.merge_options, "The same for the merge alone, which needs no GPU");
  command.add_flag("--wait", s.wait, "Wait for the merge, and exit as `fissure report` does");
  add_seed(command, a);
  const std::size_t own_options = command.get_options().size();
  add_campaign(command, a);
  command.callback([&, own_options] {
    const std::vector<CLI::Option*> options = command.get_options();
    for (const CLI::Option* given : std::span(options).subspan(own_options)) {
      for (const std::string& value : given->results())
        s.fuzz_options.push_back(given->get_name() + '=' + value);
    }
    faults::plant(a.testbed.runner.faults);
    const fuzz::CampaignSettings& c = a.campaign;
    if (!c.known_bugs.empty()) fuzz::read_known_bugs(c.known_bugs);
    if (s.gpus > 0 && a.machine.device == "auto") {
      std::erase(s.fuzz_options, "--device=auto");
      s.fuzz_options.emplace_back("--device=cuda");
    }
    s.seed = c.seed;
    s.seconds = c.seconds;
    if (!c.seconds && !c.cases && c.corpus.empty()) s.seconds = fuzz::kDefaultCampaignSeconds;
    fuzz::submit_to_slurm(s);
    if (s.wait) a.status = conclude(fuzz::summarize(reports::load_campaign(s.out)), s.out);
  });
}

int score(Arguments& a) {
  fuzz::ScoreSettings& s = a.score;
  const fuzz::Testbed testbed = a.set_up();
  s.faults = std::exchange(a.testbed.runner.faults, {});
  if (s.faults.empty()) {
    for (const faults::Fault& fault : faults::all()) s.faults.emplace_back(fault.name);
  }
  s.seed = a.campaign.seed.value_or(fuzz::fresh_seed());
  s.jobs = a.campaign.jobs;
  fuzz::Log log(a.json ? stderr : stdout);
  log.line(fmt::format("Scoring {}, from seed {}. {}", reports::subject(testbed.environment),
                       s.seed, fuzz::score_heading()));
  const std::vector<fuzz::Score> scores = fuzz::score_faults(
      testbed, s, [&](const fuzz::Score& one) { log.line(fuzz::score_row(one)); });
  log.line(fuzz::score_totals(scores));
  if (a.json) deliver(fuzz::faults_as_json(scores) + '\n');
  const auto is_missed = [&](const fuzz::Score& one) { return one.found() < s.seeds; };
  return std::ranges::any_of(scores, is_missed) ? kFindings : kNothingFound;
}

void declare_faults(CLI::App& app, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand("faults", "List the planted faults, or score the fuzzer on them");
  command.add_flag("--json", a.json, "Print an array of objects");
  command.add_flag("--score", a.wants_score,
                   "Hunt each fault, or each of --plant; exit with 1 if one is missed");
  whole(command, "--seeds", a.score.seeds, 1, 1000, "Searches for each fault (3)");
  time(command, "--time", a.score.seconds, "The most for one search (60s)");
  time(command, "--reduce-time", a.score.reduce_seconds, "The most for one reduction (30s)");
  add_seed(command, a);
  add_jobs(command, a);
  add_testbed(command, a);
  command.callback([&] {
    if (a.wants_score) {
      a.status = score(a);
    } else {
      deliver((a.json ? fuzz::faults_as_json({}) : fuzz::faults_as_text()) + '\n');
    }
  });
}

void declare_doctor(CLI::App& app, Arguments& a) {
  app.add_subcommand("doctor", "Show what was found on this machine, and how to mend what was not")
      ->callback([&] { a.status = fuzz::doctor(a.testbed) ? kNothingFound : kBadInput; });
}

int run(int count, char** words) {
  CLI::App app("A GPU fusion compiler's fuzzer.", "fissure");
  app.footer(
      "Exit status: 0 nothing new found, 1 findings, 2 bad input, a broken environment, or a run "
      "that shows nothing.");
  app.set_version_flag("--version", "fissure " + fuzz::version_and_commit());
  app.require_subcommand(0, 1);
  Arguments a;
  for (const auto declare : {declare_fuzz, declare_replay, declare_reduce, declare_repro,
                             declare_explain, declare_report, declare_promote, declare_relist,
                             declare_export, declare_submit, declare_faults, declare_doctor}) {
    declare(app, a);
  }
  // The importer parses its own arguments.
  app.add_subcommand("import", "Record a PyTorch or nvFuser script as a case");
  try {
    if (count > 1 && words[1] == std::string_view("import")) {
      std::vector<std::string> command = fuzz::importer_command();
      command.insert(command.end(), words + 2, words + count);
      fuzz::become(command);
    }
    app.parse(count, words);
    if (!app.get_subcommands().empty()) return a.status;
    std::cerr << app.help();
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return kNothingFound;
    // Git would take any other status for a bad commit.
    a.bisect = std::ranges::count(words, words + count, std::string_view("--bisect")) > 0;
  } catch (const fuzz::Stopped&) {
    complain("stopped before there was anything to save");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return a.bisect ? kCannotTell : kBadInput;
}

}  // namespace
}  // namespace fissure::cli

int main(int count, char** words) { return fissure::cli::run(count, words); }
