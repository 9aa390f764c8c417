#include "reports/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuple>

#include "reports/phrases.h"
#include "reports/signature.h"

namespace fissure::reports {
namespace {

bool is_repeated(const Run& run, const Record& record) {
  const auto work = [](const Run& r) {
    const Environment& on = r.environment;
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

std::map<std::string, Finding> buckets_of(const Record& record) {
  std::map<std::string, Finding> buckets;
  for (const Run& run : record.runs) {
    const bool counted = !is_repeated(run, record);
    const auto add = [&](Finding finding) {
      if (!counted) finding.hits = 0;
      const auto [found, is_first] = buckets.try_emplace(finding.signature, finding);
      if (!is_first) absorb(found->second, std::move(finding));
    };
    for (const Finding& finding : run.findings) add(finding);
    for (const Suspect& suspect : run.suspects) add(untriaged(suspect, run.environment));
  }
  return buckets;
}

// A bug is fixed only if every run that tried its case says so.
std::map<std::string, KnownBug> known_bugs_of(const Record& record) {
  std::map<std::string, KnownBug> known;
  for (const Run& run : record.runs) {
    for (const KnownBug& bug : run.known) {
      known.try_emplace(bug.signature, bug).first->second.fixed &= bug.fixed;
    }
  }
  return known;
}

// A bucket that another covers is listed as a variant of that one.
std::vector<Entry> entries_of(std::map<std::string, Finding> buckets,
                              const std::map<std::string, KnownBug>& known) {
  std::vector<Finding> general_first;
  general_first.reserve(buckets.size());
  for (auto& [signature, finding] : buckets) general_first.push_back(std::move(finding));
  std::ranges::sort(general_first, is_more_general, &Finding::signature);

  std::vector<Entry> entries;
  for (Finding& finding : general_first) {
    finding.hits = std::max<std::int64_t>(finding.hits, 1);
    const auto general = std::ranges::find_if(
        entries, [&](const Entry& entry) { return covers(entry.finding.signature, finding); });
    if (general != entries.end()) {
      general->finding.hits += finding.hits;
      general->variants.push_back(std::move(finding));
      continue;
    }
    Entry& entry = entries.emplace_back(Entry{.finding = std::move(finding)});
    entry.dir = "findings/" + file_name_for(entry.finding.signature);
    for (const auto& [signature, bug] : known) {
      if (!bug.fixed && covers(signature, entry.finding)) entry.known = bug;
    }
  }
  return entries;
}

std::string doubt_about(const Run& run) {
  if (run.cut_short) return "it is still running, or was stopped before its end";
  // A shard of a few cases may have none.
  const bool had_work = run.next > 0 || run.time_limit > 0;
  return run.doubt.empty() && had_work ? reports::doubt_about(run.tally) : run.doubt;
}

}  // namespace

std::string doubt_about(const Tally& tally) {
  const std::int64_t judged = tally.calls - tally.declined - tally.inconclusive;
  if (!is_next_to_nothing(judged, std::max(tally.calls, tally.cases))) return {};
  if (tally.calls == 0) return "no call was judged";
  return fmt::format("only {} of its calls could be judged: {}", with_commas(judged),
                     why_unjudged(tally));
}

bool is_next_to_nothing(std::int64_t judged, std::int64_t all) {
  return judged == 0 || 10 * judged < all;
}

int Summary::new_findings() const {
  return static_cast<int>(std::ranges::count_if(findings, [](const Entry& e) { return !e.known; }));
}

Summary summarize(const Record& record) {
  Summary summary;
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

  const std::map<std::string, KnownBug> known = known_bugs_of(record);
  for (const auto& [signature, bug] : known) {
    if (bug.fixed) summary.fixed.push_back(bug);
  }
  summary.findings = entries_of(buckets_of(record), known);
  std::ranges::sort(summary.findings, {}, [](const Entry& entry) {
    return std::tuple(entry.known.has_value(), -entry.finding.hits, entry.finding.signature);
  });
  return summary;
}

std::string file_name_for(std::string_view signature) {
  constexpr std::size_t kLongest = 60;
  std::string name;
  for (const unsigned char c : signature) {
    if (name.size() == kLongest) break;
    if (c < 0x80 && std::isalnum(c) != 0) {
      name += static_cast<char>(std::tolower(c));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (!name.empty() && name.back() != '-') name += '-';
  return name + digest(signature);
}

std::string digest(std::string_view text) {
  std::uint32_t hash = 0x811c9dc5;  // FNV-1a.
  for (const unsigned char c : text) hash = (hash ^ c) * 0x01000193;
  return fmt::format("{:08x}", hash);
}

}  // namespace fissure::reports
