#include "fuzz/triage/summarize.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "fuzz/triage/grouping.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

using reports::Finding;
using reports::KnownBug;
using reports::Record;
using reports::Run;
using reports::Sample;

bool is_repeated(const Run& run, const Record& record) {
  const auto work = [](const Run& r) {
    const reports::Environment& on = r.environment;
    return std::tie(r.plan, on.target, on.device, on.faults, on.commit, on.gpu, on.versions);
  };
  return std::ranges::any_of(record.runs, [&](const Run& other) {
    return work(other) == work(run) &&
           std::tie(other.tally.cases, other.id) > std::tie(run.tally.cases, run.id);
  });
}

Sample sample_at(const std::vector<Sample>& timeline, double seconds) {
  Sample last;
  for (const Sample& next : timeline) {
    if (next.seconds > seconds) {
      const double part = (seconds - last.seconds) / (next.seconds - last.seconds);
      const auto between = [&](std::int64_t from, std::int64_t to) {
        return from + static_cast<std::int64_t>(part * static_cast<double>(to - from));
      };
      return {seconds, between(last.cases, next.cases), between(last.calls, next.calls)};
    }
    last = next;
  }
  return last;
}

std::vector<Sample> joint_timeline(const std::vector<const Run*>& runs) {
  const auto longest = std::ranges::max_element(runs, {}, &Run::seconds);
  if (longest == runs.end()) return {};
  std::vector<Sample> timeline;
  for (const Sample& moment : (*longest)->timeline) {
    Sample& sum = timeline.emplace_back(Sample{.seconds = moment.seconds});
    for (const Run* run : runs) {
      const Sample sample = sample_at(run->timeline, moment.seconds);
      sum.cases += sample.cases;
      sum.calls += sample.calls;
    }
  }
  return timeline;
}

std::vector<Finding> findings_of(const Record& record) {
  std::vector<Finding> findings;
  for (const Run& run : record.runs) {
    const bool counted = !is_repeated(run, record);
    const auto add = [&](Finding finding) {
      if (!counted) finding.hits = 0;
      // A record of version 1 has none.
      if (finding.evidence.form.empty()) finding.evidence = evidence_in(finding);
      file_finding(std::move(finding), findings);
    };
    for (const Finding& finding : run.findings) add(finding);
    for (const reports::Suspect& suspect : run.suspects) add(untriaged(suspect, run.environment));
  }
  return findings;
}

// A case is fixed only if every run that tried it says so.
std::vector<KnownBug> known_bugs_of(const Record& record) {
  std::vector<KnownBug> known;
  for (const Run& run : record.runs) {
    for (const KnownBug& bug : run.known) {
      auto same = std::ranges::find(known, bug.name(), &KnownBug::name);
      if (same == known.end()) same = known.insert(same, bug);
      for (const reports::KnownCase& one : bug.cases) {
        auto listed = std::ranges::find(same->cases, one.path, &reports::KnownCase::path);
        if (listed == same->cases.end()) listed = same->cases.insert(listed, one);
        listed->fixed = listed->fixed && one.fixed;
      }
    }
  }
  return known;
}

std::string doubt_about(const Run& run) {
  if (run.cut_short) return "it is still running, or was stopped before its end";
  // A shard of a few cases may have none.
  const bool had_work = run.next > 0 || run.time_limit > 0;
  return run.doubt.empty() && had_work ? reports::doubt_about(run.tally) : run.doubt;
}

}  // namespace

reports::Summary summarize(const Record& record) {
  reports::Summary summary;
  std::vector<const Run*> counted;
  for (const Run& run : record.runs) {
    if (is_repeated(run, record)) continue;
    counted.push_back(&run);
    if (const std::string doubt = doubt_about(run); !doubt.empty()) {
      const int shard = run.plan.shard;
      const int shards = run.plan.shards;
      summary.doubts.push_back(fmt::format(
          "{} can't pass: {}",
          shards > 1 ? fmt::format("shard {}/{}", shard, shards) : "the campaign", doubt));
    }
    summary.plans.push_back(run.plan);
    summary.environments.push_back(run.environment);
    summary.seconds += run.seconds;
    summary.tally += run.tally;
    summary.unreached.insert(run.unreached.begin(), run.unreached.end());
    for (const auto& [feature, seconds] : run.first_reached) {
      double& first = summary.first_reached.try_emplace(feature, seconds).first->second;
      first = std::min(first, seconds);
    }
  }
  std::erase_if(summary.unreached, [&](auto& name) { return summary.tally.features.count(name); });
  summary.timeline = joint_timeline(counted);

  const std::vector<KnownBug> known = known_bugs_of(record);
  const auto was_tried = [&](const reports::KnownCase& listed) {
    return std::ranges::any_of(summary.environments, [&](const reports::Environment& one) {
      return reports::can_show_fix(one, listed);
    });
  };
  std::ranges::copy_if(known, std::back_inserter(summary.fixed), [&](const KnownBug& bug) {
    return bug.is_fixed() && std::ranges::all_of(bug.cases, was_tried);
  });
  summary.findings = entries_of(findings_of(record), known);
  if (summary.count(reports::Status::Undecided) > 0) {
    summary.doubts.emplace_back(
        "there was no time to tell whether some failures are known; resume the campaign");
  }
  return summary;
}

}  // namespace fissure::fuzz
