#include "fuzz/campaign/buckets.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fissure::fuzz {
namespace {

using reports::Finding;
using Features = std::set<std::string>;

// Until a bucket has had this many reductions, each is a pattern of its own. After that each widens
// the pattern nearest to it, so that soon all of the bug's failures fit one.
constexpr int kNarrowPatterns = 12;

constexpr std::size_t kLongestQueue = 256;

// Their share of the hits tends to 0, but a long campaign still gets to a rarer bug among them.
int reductions_allowed(std::int64_t hits) {
  return 2 + static_cast<int>(std::sqrt(static_cast<double>(hits)) / 2);
}

// Of the bucket and its variants.
int reductions_under(const Finding& general, const std::vector<Finding>& buckets) {
  int reductions = 0;
  for (const Finding& bucket : buckets) {
    if (reports::covers(general.signature, bucket.signature)) reductions += bucket.reductions;
  }
  return reductions;
}

void add_pattern(const Features& pattern, bool widen, std::vector<Features>& patterns) {
  const auto lacking = [&](const Features& other) {
    return std::ranges::count_if(other, [&](auto& name) { return !pattern.contains(name); });
  };
  const auto nearest = std::ranges::min_element(patterns, {}, lacking);
  if (nearest != patterns.end() && (widen || lacking(*nearest) == 0)) {
    std::erase_if(*nearest, [&](const std::string& name) { return !pattern.contains(name); });
  } else {
    patterns.push_back(pattern);
  }
}

Finding* closest_bucket(const reports::Suspect& suspect, std::vector<Finding>& buckets) {
  const std::string symptom = reports::symptom_of(suspect.failure);
  Finding* closest = nullptr;
  std::size_t most_shared = 0;
  for (Finding& bucket : buckets) {
    const auto patterns = bucket.patterns.find(symptom);
    if (patterns == bucket.patterns.end()) continue;
    for (const Features& pattern : patterns->second) {
      if (!std::ranges::includes(suspect.features, pattern)) continue;
      if (closest != nullptr && pattern.size() <= most_shared) continue;
      closest = &bucket;
      most_shared = pattern.size();
    }
  }
  return closest;
}

}  // namespace

bool count_if_alike(const reports::Suspect& suspect, std::vector<Finding>& buckets) {
  Finding* closest = closest_bucket(suspect, buckets);
  if (closest != nullptr) closest->hits += suspect.hits;
  return closest != nullptr;
}

bool count_if_familiar(const reports::Suspect& suspect, std::vector<Finding>& buckets) {
  Finding* closest = closest_bucket(suspect, buckets);
  if (closest == nullptr || reductions_under(*closest, buckets) < reductions_allowed(closest->hits))
    return false;
  closest->hits += suspect.hits;
  return true;
}

bool is_known_error(const reports::Suspect& suspect, std::span<const reports::KnownBug> bugs) {
  const auto is_it = [symptom = reports::symptom_of(suspect.failure)](const auto& bug) {
    return !bug.fixed && bug.signature == symptom;
  };
  return reports::names_its_bucket(suspect.failure) && std::ranges::any_of(bugs, is_it);
}

void add_to_queue(reports::Suspect suspect, std::vector<reports::Suspect>& queue) {
  queue.push_back(std::move(suspect));
  if (queue.size() <= kLongestQueue) return;
  std::map<std::string, std::vector<reports::Suspect*>> by_symptom;
  for (reports::Suspect& one : queue) by_symptom[reports::symptom_of(one.failure)].push_back(&one);
  const auto& alike = std::ranges::max_element(by_symptom, {}, [](auto& entry) {
                        return entry.second.size();
                      })->second;
  if (alike.size() == 1) return;
  const auto [shortest, longest] =
      std::ranges::minmax(alike, {}, [](const reports::Suspect* one) { return one->text.size(); });
  shortest->hits += longest->hits;
  queue.erase(queue.begin() + (longest - queue.data()));
}

int reductions_of(const std::string& symptom, const std::vector<Finding>& buckets) {
  int reductions = 0;
  for (const Finding& bucket : buckets) {
    if (bucket.patterns.contains(symptom)) reductions += bucket.reductions;
  }
  return reductions;
}

bool file_finding(Finding finding, std::vector<Finding>& buckets) {
  const std::string signature = finding.signature;
  const auto is_over = [&](const Finding& bucket) {
    return reports::covers(bucket.signature, signature);
  };
  const bool is_new = std::ranges::none_of(buckets, is_over);
  const auto learnt = std::exchange(finding.patterns, {});
  const auto own = std::ranges::find(buckets, signature, &Finding::signature);
  if (own == buckets.end()) {
    buckets.push_back(std::move(finding));
  } else {
    finding.patterns = own->patterns;
    reports::absorb(*own, std::move(finding));
  }

  // The most general bucket learns for all its variants.
  Finding& general = *std::ranges::min_element(buckets, [&](const Finding& a, const Finding& b) {
    return is_over(a) != is_over(b) ? is_over(a)
                                    : reports::is_more_general(a.signature, b.signature);
  });
  const bool widen = reductions_under(general, buckets) > kNarrowPatterns;
  for (const auto& [symptom, patterns] : learnt) {
    for (const Features& pattern : patterns) add_pattern(pattern, widen, general.patterns[symptom]);
  }
  return is_new;
}

}  // namespace fissure::fuzz
