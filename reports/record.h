// What a campaign knows. The record is the one file that a campaign's folder can't do without: it
// is replaced in one step, so its counts, its findings and its list of work still to do always
// agree, and every other file there is derived from it. Shards merge by uniting their runs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "case_format/case.h"
#include "oracles/verdict.h"
#include "reports/evidence.h"

namespace fissure::reports {

/// What the cases ran on.
struct Environment {
  std::string target = "fissure";
  std::string device = "sim";       // As --device spells it.
  std::vector<std::string> faults;  // Planted.
  std::string version;
  std::string commit;
  std::string torch;
  std::string nvrtc;
  std::string driver;  // These two are empty unless the device is "cuda".
  std::string gpu;
  std::string vectors;  // The widest vector instructions, as "AVX2", if the device is "cpu".
  double timeout = 0;   // In seconds. These two are 0 unless an option set them.
  std::int64_t tensor_bytes = 0;

  // Of a target in Python. `torch` and `nvrtc` are then those of the reference.
  std::string compiler;                                       // As its users call it.
  std::string python;                                         // As --python named it.
  std::vector<std::pair<std::string, std::string>> versions;  // As the target gives them.
  std::string folder;  // The current one, if the target's module was found there.
};

/// Which cases a run takes. Its positions 0, 1, 2, ... stand for the cases numbered `shard`,
/// `shard + shards`, and so on.
struct Plan {
  std::uint64_t seed = 0;
  int shard = 0;
  int shards = 1;
  int max_ops = 0;
  std::string corpus;         // A digest of the files that come before the seed's cases, if any do.
  std::set<std::string> ops;  // Each generated case has one of these, if any are named,
  std::set<std::string> dtypes;  // and only these.
  std::set<std::string> languages = {"fusion"};
  std::string speed_limit;  // If there is one, the cases are large, and are timed against it.

  [[nodiscard]] std::int64_t index_at(std::int64_t position) const {
    return shard + (position * shards);
  }
  auto operator<=>(const Plan&) const = default;
};

/// Positions, `end` excluded.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
};

struct Tally {
  std::int64_t cases = 0;
  std::int64_t passed_over = 0;  // Cases that were not run, as they had a frequent bug's trigger.
  std::int64_t calls = 0;
  std::int64_t inconclusive = 0;
  std::int64_t declined = 0;
  oracles::ElementCount exact_data;
  oracles::ElementCount real_data;
  std::int64_t eager_outside_bounds = 0;
  std::map<std::string, std::int64_t>
      features;  // How many cases reached each, and had no call declined.
  std::map<std::string, std::int64_t> declines;  // The declined calls, by the reason given.

  void add(const oracles::Verdict& verdict);
  Tally& operator+=(const Tally& other);
};

struct Sample {
  double seconds = 0;
  std::int64_t cases = 0;
  std::int64_t calls = 0;
};

/// A case that failed once, and is still to be confirmed and reduced.
struct Suspect {
  std::int64_t index = -1;  // In its campaign; -1 for a case that a reduction came upon.
  std::string text;
  oracles::Failure failure;
  std::vector<Range> history;  // What its worker had run before it.
  std::string script;          // The verdict's.
  std::string original;        // If a triage that was cut short has shrunk `text`.
  std::int64_t hits = 1;       // More, if it stands for others with the same error.

  /// The case that it comes from was reduced to these triggers, and it has none of them.
  std::vector<Trigger> avoids;
};

/// Failures that left the same evidence, with the smallest case that any of them was reduced to.
struct Finding {
  std::string signature;  // Only for people: it names the folder, and decides nothing.
  std::int64_t hits = 1;
  int reductions = 0;  // None if it is known, or the campaign stopped before it got to it.

  oracles::Failure failure;
  std::string reduced;
  std::string original;
  std::vector<std::string> before;  // Cases that must run first, in the same process.
  int ops = 0;
  std::int64_t elements = 0;  // Of the largest tensor that is passed in.
  bool minimal = false;
  double reduction_seconds = 0;
  int failures = 0;  // Out of `tries`, each in a fresh process.
  int tries = 0;

  Evidence evidence;
  std::set<std::string> worked_around_by;  // Known bugs, by name, whose workaround or patch passes.
  std::vector<std::string> functions;  // Of a compiler in Python: those that only this case runs.

  std::string explanation;
  std::vector<std::string> kernels;
  std::string sanitizer;      // What compute-sanitizer said.
  std::string script;         // repro.py, for a target that is not Fissure,
  std::string script_result;  // and what came of running it.

  std::string origin;  // As in "case 12 of seed 7".
  Environment environment;

  [[nodiscard]] bool flaky() const { return failures < tries; }
};

/// One campaign, or one shard of it, through all its resumptions.
struct Run {
  std::string id;
  Plan plan;
  Environment environment;

  std::int64_t next = 0;    // Every position below it is counted in the tally,
  std::vector<Range> open;  // but for these.
  double seconds = 0;
  double time_limit = 0;  // Of the latest command, and what it has left if it was cut short.
  double time_left = 0;
  bool cut_short = false;  // The latest command has not reached its end.
  std::string doubt;       // Why that command shows nothing, if that is so.

  Tally tally;
  std::vector<Sample> timeline;
  std::map<std::string, double> first_reached;  // In seconds.
  std::set<std::string> unreached;

  std::vector<Suspect> suspects;
  std::vector<Finding> findings;
  std::vector<KnownBug> known;
};

struct Record {
  bool merged = false;  // By `fissure report`, so that it can't be resumed.
  std::vector<Run> runs;
};

/// The kind of a failure and its check: all that is known of it before a reduction.
std::string symptom_of(const oracles::Failure& failure);

/// The suspect with the smaller case of a triage that did not get to its end.
Suspect still_suspect(Suspect suspect, Finding so_far);

/// In elements.
std::int64_t largest_argument(const corpus::Case& test_case);

/// The same in any order and any grouping, and however often a record is given.
Record merge(const std::vector<Record>& records);

}  // namespace fissure::reports
