#include "reports/page.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "reports/phrases.h"
#include "reports/pictures.h"
#include "reports/render.h"
#include "reports/repros.h"
#include "reports/title.h"

namespace fissure::reports {
namespace {

using nlohmann::json;

// The text, in the parts that its backticks divide it into.
json words_of(std::string_view text) {
  json words;
  for (bool is_code = false;; is_code = !is_code) {
    const std::size_t end = text.find('`');
    words.push_back({{"text", text.substr(0, end)}, {"is_code", is_code}});
    if (end == std::string_view::npos) return words;
    text.remove_prefix(end + 1);
  }
}

json listed(const Facts& facts) {
  json items;
  for (const auto& [name, value] : facts)
    items.push_back({{"name", name}, {"words", words_of(value)}});
  return items;
}

json describe(const KnownBug& bug) {
  const bool is_web = bug.link.starts_with("https://") || bug.link.starts_with("http://");
  return {{"signature", bug.signature}, {"link", bug.link}, {"is_web", is_web}};
}

json tiles(const Summary& summary) {
  const auto tile = [](const std::string& value, std::string_view name,
                       std::string_view colour = {}) {
    return json{{"value", value}, {"name", name}, {"colour", colour}};
  };
  const Tally& tally = summary.tally;
  const int fresh = summary.new_findings();
  const auto known = summary.count(Status::Known);
  return {
      tile(with_commas(fresh), "new", fresh > 0 ? "new" : "fixed"),
      tile(with_commas(known), "known", known > 0 ? "known" : ""),
      tile(with_commas(std::ssize(summary.fixed)), "fixed", summary.fixed.empty() ? "" : "fixed"),
      tile(with_commas(tally.cases), "cases"),
      tile(with_commas(tally.calls), "calls"),
      tile(share(tally.inconclusive, tally.calls), "of calls inconclusive")};
}

json describe(const oracles::Mismatch& mismatch) {
  json examples;
  for (const oracles::Mismatch::Element& element : mismatch.examples) {
    examples.push_back({{"index", bracketed(element.index)},
                        {"expected", element.expected},
                        {"actual", element.actual}});
  }
  return {{"examples", examples},
          {"extent", extent_of(mismatch)},
          {"map", wrong_elements_picture(mismatch)}};
}

json files_of(const Finding& finding) {
  json files;
  const auto add = [&](const std::string& name, const std::string& text) {
    if (!text.empty()) files.push_back({{"name", name}, {"text", text}});
  };
  for (const std::string& earlier : finding.before) add("A case that must run first", earlier);
  for (const Repro& repro : repros_of(finding)) add(repro.file, repro.text);
  add("The plan", finding.explanation);
  add("CUDA source", fmt::format("{}", fmt::join(finding.kernels, "\n")));
  add("compute-sanitizer", finding.sanitizer);
  add("original.fusion", finding.original);
  return files;
}

json describe(const Entry& entry) {
  const Finding& finding = entry.finding;
  json card = {{"anchor", file_name_for(finding.signature)},
               {"status", name_of(entry.status)},
               {"severity", name_of(entry.severity)},
               {"signature", finding.signature},
               {"is_flaky", finding.flaky()},
               {"is_triaged", finding.tries > 0},
               {"hits", with_commas(finding.hits)},
               {"ops", with_commas(finding.ops)},
               {"elements", with_commas(finding.elements)},
               {"resembles", entry.resembles},
               {"facts", listed(facts_of(finding))},
               {"message", finding.failure.message},
               {"reduced", finding.reduced},
               {"folder", entry.dir},
               {"replay", replay_command(finding)},
               {"files", files_of(finding)}};
  card["title"]["words"] = words_of(title_of(finding));
  card["environment"]["facts"] = listed(facts_of(finding.environment));
  const corpus::Case reduced = corpus::parse_case(finding.reduced, "the reduced case");
  if (!reduced.program) card["fusion"]["graph"] = graph_picture(reduced.fusion);
  if (finding.failure.mismatch) card["mismatch"] = describe(*finding.failure.mismatch);
  if (entry.known) card["bug"] = describe(*entry.known);
  for (const Finding& variant : entry.variants) {
    card["variants"].push_back({{"headline", headline(variant)},
                                {"message", variant.failure.message},
                                {"reduced", variant.reduced}});
  }
  return card;
}

json charts(const Summary& summary) {
  const auto rate = [&](std::int64_t Sample::* count) {
    // Shorter intervals than this show only when the workers happened to report.
    const double shortest =
        std::max(0.9, summary.timeline.empty() ? 0 : summary.timeline.back().seconds / 40);
    std::vector<Point> points;
    Sample last;
    for (const Sample& sample : summary.timeline) {
      const double seconds = sample.seconds - last.seconds;
      if (seconds <= 0 || (seconds < shortest && sample.seconds >= shortest)) continue;
      const double value = static_cast<double>(sample.*count - last.*count) / seconds;
      if (points.empty()) points.push_back({0, value});
      points.push_back({sample.seconds, value});
      last = sample;
    }
    return points;
  };
  std::map<double, int> gained;
  for (const auto& [feature, seconds] : summary.first_reached) ++gained[seconds];
  std::vector<Point> features = {{0, 0}};
  for (const auto& [seconds, count] : gained)
    features.push_back({seconds, features.back().value + count});
  if (!summary.timeline.empty())
    features.push_back({summary.timeline.back().seconds, features.back().value});
  json drawn;
  for (const json& one :
       {chart("Cases a second", rate(&Sample::cases)),
        chart("Calls a second", rate(&Sample::calls)), chart("Features reached", features)}) {
    if (!one.is_null()) drawn.push_back(one);
  }
  return drawn;
}

// A feature is named as "kind:which".
json coverage(const Summary& summary) {
  std::map<std::string, json> by_kind;
  const auto kind_of = [&](const std::string& feature) -> json& {
    return by_kind[feature.substr(0, feature.find(':'))];
  };
  const auto which = [](const std::string& feature) {
    return feature.substr(feature.find(':') + 1);
  };
  for (const std::string& feature : summary.unreached)
    kind_of(feature)["never"].push_back(which(feature));
  for (const auto& [feature, count] : summary.tally.features)
    kind_of(feature)["features"].push_back(
        {{"name", which(feature)}, {"cases", with_commas(count)}});
  json kinds;
  for (auto& [name, kind] : by_kind) {
    const std::size_t reached = kind["features"].size();
    const std::size_t never = kind["never"].size();
    kind.update({{"name", name},
                 {"reached", reached},
                 {"total", reached + never},
                 {"unreached", never > 0 ? json(never) : json()}});
    kinds.push_back(kind);
  }
  return {{"reached", counted(std::ssize(summary.tally.features), "feature")},
          {"unreached", with_commas(std::ssize(summary.unreached))},
          {"kinds", kinds}};
}

json judging(const Tally& tally) {
  const auto unjudged = [](const oracles::ElementCount& count) {
    return fmt::format("{} of {}", share(count.unjudged, count.all), counted(count.all, "element"));
  };
  const auto of_calls = [&](std::int64_t count) {
    return fmt::format("{} ({})", counted(count, "call"), share(count, tally.calls));
  };
  json declines;
  for (const auto& [reason, calls] : reasons_for_declining(tally))
    declines.push_back({{"reason", reason}, {"calls", with_commas(calls)}});
  const Facts facts = {
      {"Inconclusive", of_calls(tally.inconclusive)},
      {"Declined as not supported", of_calls(tally.declined)},
      {"Unjudged, exact data", unjudged(tally.exact_data)},
      {"Unjudged, real-valued data", unjudged(tally.real_data)},
      {"Eager outside the bounds", counted(tally.eager_outside_bounds, "element")}};
  return {{"facts", listed(facts)}, {"has_declines", !declines.empty()}, {"declines", declines}};
}

// Shards that differ in nothing but their number are shown once.
json environments(const Summary& summary) {
  std::map<Facts, std::vector<std::string>> shards;
  for (std::size_t i = 0; i < summary.plans.size(); ++i) {
    const Plan& plan = summary.plans[i];
    Facts facts = facts_of(summary.environments[i]);
    facts.emplace_back("Cases",
                       fmt::format("seed {}, at most {}", plan.seed, counted(plan.max_ops, "op")));
    if (!plan.ops.empty())
      facts.emplace_back("Each with one of", fmt::format("{}", fmt::join(plan.ops, ", ")));
    if (!plan.dtypes.empty())
      facts.emplace_back("Only dtypes", fmt::format("{}", fmt::join(plan.dtypes, ", ")));
    shards[facts].push_back(fmt::format("{}/{}", plan.shard, plan.shards));
  }
  json all;
  for (const auto& [facts, numbers] : shards) {
    Facts with_shards = facts;
    with_shards.emplace_back("Shards", fmt::format("{}", fmt::join(numbers, ", ")));
    all.push_back({{"facts", listed(with_shards)}});
  }
  return all;
}

std::string byline(const Summary& summary) {
  std::set<std::string> subjects;
  for (const Environment& environment : summary.environments) subjects.insert(subject(environment));
  return fmt::format(
      "{} · {}{}", fmt::join(subjects, "; "), duration(summary.seconds),
      summary.plans.size() > 1 ? fmt::format(" over {} runs", summary.plans.size()) : "");
}

}  // namespace

std::string html_page(const Summary& summary) {
  json page = {{"new_findings", counted(summary.new_findings(), "new finding")},
               {"byline", byline(summary)},
               {"doubts", summary.doubts},
               {"tiles", tiles(summary)},
               {"charts", charts(summary)},
               {"has_rows", !summary.findings.empty() || !summary.fixed.empty()},
               {"coverage", coverage(summary)},
               {"judging", judging(summary.tally)},
               {"environments", environments(summary)}};
  for (const Entry& entry : summary.findings) page["findings"].push_back(describe(entry));
  for (const KnownBug& bug : summary.fixed) page["fixed"].push_back(describe(bug));
  return render("page.html", page);
}

}  // namespace fissure::reports
