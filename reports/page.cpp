#include "reports/page.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "reports/page_style.h"
#include "reports/phrases.h"
#include "reports/pictures.h"
#include "reports/repros.h"
#include "reports/title.h"

namespace fissure::reports {
namespace {

Markup badge(std::string_view status) {
  return wrap("span", status, fmt::format("badge {}", status));
}

Markup badge(const Entry& entry) { return badge(name_of(entry.status)); }

// Only an address on the web becomes a link: any other scheme could run code.
Markup link_to(const KnownBug& bug) {
  const bool is_web = bug.link.starts_with("https://") || bug.link.starts_with("http://");
  return is_web ? tag("a", {{"href", bug.link}}, bug.link) : Markup(bug.link);
}

Markup row(Literal cell, std::initializer_list<Markup> cells) {
  Markup all;
  for (const Markup& content : cells) all += wrap(cell, content);
  return wrap("tr", all);
}

Markup figure(std::string_view caption, const Markup& picture) {
  return wrap("figure", wrap("figcaption", caption) + picture);
}

Markup folded(const Markup& title, const Markup& content) {
  return wrap("details", wrap("summary", title) + content);
}

Markup definitions(const Facts& facts) {
  Markup items;
  for (const auto& [name, value] : facts) items += wrap("dt", name) + wrap("dd", value);
  return wrap("dl", items);
}

std::string anchor_of(const Entry& entry) { return file_name_for(entry.finding.signature); }

Markup tiles(const Summary& summary) {
  const auto tile = [](const std::string& value, std::string_view name,
                       std::string_view colour = {}) {
    return wrap("div", wrap("b", value, colour) + wrap("span", name), "tile");
  };
  const Tally& tally = summary.tally;
  const int fresh = summary.new_findings();
  const auto known = summary.count(Status::Known);
  return wrap("div",
              tile(with_commas(fresh), "new", fresh > 0 ? "new" : "fixed") +
                  tile(with_commas(known), "known", known > 0 ? "known" : "") +
                  tile(with_commas(std::ssize(summary.fixed)), "fixed",
                       summary.fixed.empty() ? "" : "fixed") +
                  tile(with_commas(tally.cases), "cases") +
                  tile(with_commas(tally.calls), "calls") +
                  tile(share(tally.inconclusive, tally.calls), "of calls inconclusive"),
              "tiles");
}

Markup overview(const Summary& summary) {
  if (summary.findings.empty() && summary.fixed.empty()) {
    return wrap("div", "No case failed.", "card");
  }
  const auto number = [](std::int64_t n) { return wrap("span", with_commas(n), "number"); };
  Markup rows = row("th", {"Status", "Signature", "Severity", "Hits", "Ops", "Elements"});
  for (const Entry& entry : summary.findings) {
    const Finding& finding = entry.finding;
    Markup name = tag("a", {{"href", '#' + anchor_of(entry)}}, finding.signature);
    if (finding.flaky()) name += wrap("span", " flaky", "muted");
    if (finding.tries == 0) name += wrap("span", " not triaged", "muted");
    rows += row("td", {badge(entry), name, name_of(entry.severity), number(finding.hits),
                       number(finding.ops), number(finding.elements)});
  }
  for (const KnownBug& bug : summary.fixed) {
    rows += row("td", {badge("fixed"), Markup(bug.signature + ' ') + link_to(bug), "", "", "", ""});
  }
  return wrap("div", wrap("table", rows), "card");
}

Markup examples(const oracles::Mismatch& mismatch) {
  Markup rows = row("th", {"Element", "Expected", "Actual"});
  for (const oracles::Mismatch::Element& element : mismatch.examples) {
    rows += row("td", {bracketed(element.index), element.expected, element.actual});
  }
  return wrap("table", rows);
}

Markup sources(const Finding& finding) {
  Markup all;
  const auto add = [&](const std::string& title, const std::string& text) {
    if (!text.empty()) all += folded(title, wrap("pre", text));
  };
  for (const std::string& earlier : finding.before) add("A case that must run first", earlier);
  for (const Repro& repro : repros_of(finding)) add(repro.file, repro.text);
  add("The plan", finding.explanation);
  add("CUDA source", fmt::format("{}", fmt::join(finding.kernels, "\n")));
  add("compute-sanitizer", finding.sanitizer);
  add("original.fusion", finding.original);
  return all + folded("Environment", definitions(facts_of(finding.environment)));
}

Markup card(const Entry& entry) {
  const Finding& finding = entry.finding;
  Markup words = definitions(facts_of(finding)) + wrap("pre", finding.failure.message, "message");
  const corpus::Case reduced = corpus::parse_case(finding.reduced, "the reduced case");
  Markup pictures;
  if (!reduced.program) pictures += figure("The fusion", graph_picture(reduced.fusion));
  if (const std::optional<oracles::Mismatch>& mismatch = finding.failure.mismatch) {
    words += examples(*mismatch);
    pictures += figure(extent_of(*mismatch), wrong_elements_picture(*mismatch));
  }
  words += wrap("pre", finding.reduced);
  words += wrap("pre", fmt::format("cd {}\n{}", entry.dir, replay_command(finding)), "message");
  Markup variants;
  for (const Finding& variant : entry.variants) {
    variants +=
        folded("Variant: " + headline(variant),
               wrap("pre", variant.failure.message, "message") + wrap("pre", variant.reduced));
  }
  Markup heading = wrap("h3", badge(entry) + finding.signature);
  heading += wrap("p", title_of(finding));
  if (!entry.resembles.empty()) heading += wrap("p", "Resembles " + entry.resembles, "muted");
  if (entry.known) heading += wrap("p", link_to(*entry.known));
  return tag("article", {{"class", "card"}, {"id", anchor_of(entry)}},
             heading + wrap("div", wrap("div", words) + wrap("div", pictures), "split") +
                 wrap("div", sources(finding), "files") + variants);
}

Markup charts(const Summary& summary) {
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
  return wrap("div",
              chart("Cases a second", rate(&Sample::cases)) +
                  chart("Calls a second", rate(&Sample::calls)) +
                  chart("Features reached", features),
              "charts");
}

Markup coverage(const Summary& summary) {
  struct Kind {
    int reached = 0;
    int never = 0;
    Markup chips;
  };
  std::map<std::string, Kind> kinds;
  const auto kind_of = [&](const std::string& feature) -> Kind& {
    return kinds[feature.substr(0, feature.find(':'))];
  };
  const auto which = [](const std::string& feature) {
    return Markup(feature.substr(feature.find(':') + 1));
  };
  for (const std::string& feature : summary.unreached) {
    ++kind_of(feature).never;
    kind_of(feature).chips += wrap("span", which(feature) + wrap("i", "never"), "chip never");
  }
  for (const auto& [feature, count] : summary.tally.features) {
    ++kind_of(feature).reached;
    kind_of(feature).chips += wrap("span", which(feature) + wrap("i", with_commas(count)), "chip");
  }
  Markup all =
      wrap("p",
           fmt::format("{} reached and {} never reached. Each shows how many cases had it.",
                       counted(std::ssize(summary.tally.features), "feature"),
                       with_commas(std::ssize(summary.unreached))),
           "muted");
  for (const auto& [name, kind] : kinds) {
    const int total = kind.reached + kind.never;
    Markup title = Markup(fmt::format("{}: {} of {}", name, kind.reached, total));
    if (kind.never > 0)
      title += wrap("span", fmt::format(" · {} never reached", kind.never), "new");
    all += folded(title, wrap("p", kind.chips));
  }
  return wrap("div", all, "card");
}

Markup judging(const Tally& tally) {
  const auto unjudged = [](const oracles::ElementCount& count) {
    return fmt::format("{} of {}", share(count.unjudged, count.all), counted(count.all, "element"));
  };
  const auto of_calls = [&](std::int64_t count) {
    return fmt::format("{} ({})", counted(count, "call"), share(count, tally.calls));
  };
  Markup reasons;
  for (const auto& [reason, calls] : reasons_for_declining(tally))
    reasons += row("td", {reason, wrap("span", with_commas(calls), "number")});
  if (!tally.declines.empty())
    reasons = wrap("table", row("th", {"Reason for declining", "Calls"}) + reasons);
  return wrap(
      "div",
      definitions({{"Inconclusive", of_calls(tally.inconclusive)},
                   {"Declined as not supported", of_calls(tally.declined)},
                   {"Unjudged, exact data", unjudged(tally.exact_data)},
                   {"Unjudged, real-valued data", unjudged(tally.real_data)},
                   {"Eager outside the bounds", counted(tally.eager_outside_bounds, "element")}}) +
          reasons,
      "card");
}

// Shards that differ in nothing but their number are shown once.
Markup environments(const Summary& summary) {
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
  Markup all;
  for (const auto& [facts, numbers] : shards) {
    Facts with_shards = facts;
    with_shards.emplace_back("Shards", fmt::format("{}", fmt::join(numbers, ", ")));
    all += wrap("div", definitions(with_shards), "card");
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
  Markup body = wrap("h1", "Fissure campaign") + wrap("p", byline(summary), "muted");
  for (const std::string& doubt : summary.doubts) body += wrap("p", "Note: " + doubt, "card new");
  body += tiles(summary) + charts(summary) + wrap("h2", "Findings") + overview(summary);
  for (const Entry& entry : summary.findings) body += card(entry);
  body += wrap("h2", "What was reached") + coverage(summary);
  body += wrap("h2", "What could not be judged") + judging(summary.tally);
  body += wrap("h2", "Environment") + environments(summary);

  const Markup head = Markup::verbatim(
                          "<meta charset=\"utf-8\">"
                          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
                          "<meta http-equiv=\"Content-Security-Policy\" "
                          "content=\"default-src 'none'; style-src 'unsafe-inline'\">") +
                      wrap("title", "Fissure: " + counted(summary.new_findings(), "new finding")) +
                      wrap("style", Markup::verbatim(kPageStyle));
  return fmt::format(
      "<!DOCTYPE html>\n{}\n",
      tag("html", {{"lang", "en"}}, wrap("head", head) + wrap("body", body)).source());
}

}  // namespace fissure::reports
