#include "reports/formats.h"

#include <fmt/ranges.h>

#include "case_format/body.h"
#include "compiler/check.h"
#include "reports/files.h"
#include "reports/json.h"
#include "reports/repros.h"
#include "reports/title.h"
#include "reports/trigger_words.h"

namespace fissure::oracles {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mismatch::Element, index, expected, actual)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mismatch, tensor, sizes, wrong, examples, map)

void to_json(nlohmann::json& json, const Failure& failure) {
  json["kind"] = name_of(failure.kind);
  json["call"] = failure.call;
  json["check"] = failure.check;
  json["message"] = failure.message;
  if (failure.mismatch) json["mismatch"] = *failure.mismatch;
  if (failure.kind == FailureKind::Slow) json["excess"] = failure.excess;
}

void from_json(const nlohmann::json& json, Failure& failure) {
  const std::string name = json.at("kind");
  const std::optional<FailureKind> kind = failure_kind_named(name);
  if (!kind) refuse("there is no kind of failure named '{}'", name);
  failure = {*kind, json.at("call"), json.at("check"), json.at("message")};
  if (json.contains("mismatch")) failure.mismatch = json["mismatch"].get<Mismatch>();
  failure.excess = json.value("excess", 0.0);
}

}  // namespace fissure::oracles

namespace fissure::reports {

using nlohmann::json;

namespace {

constexpr int kRecordVersion = 2;
constexpr int kSummaryVersion = 1;
constexpr int kKnownBugsVersion = 2;
constexpr int kEvidenceVersion = 1;

// Gives `read` the file's JSON, once that is known to be of a version that this release has.
template <typename Read>
auto load(const std::filesystem::path& file, const std::string& text, std::string_view what,
          int newest, Read read) {
  // This pass keeps nothing. One that did would look through an array for each object in it.
  const auto shallow = [](int depth, json::parse_event_t, const json&) {
    if (depth > 16) refuse("it is nested too deeply");
    return false;
  };
  try {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
        text.find('\0') != std::string::npos) {
      refuse("the file is binary or UTF-16; save it as UTF-8");
    }
    std::ignore = json::parse(text, shallow, true, /*ignore_comments=*/true);
    const json root = json::parse(text, nullptr, true, /*ignore_comments=*/true);
    const json& version = root.at("version");
    if (!version.is_number_integer() || version < 1 || version > newest)
      refuse("its version is {}, and this release reads up to version {}", to_text(version),
             newest);
    return read(root);
  } catch (const json::exception& error) {
    const std::string_view cause = error.what();  // After "[json.exception.<id>] ".
    refuse("{}: not {}: {}", file.string(), what, cause.substr(cause.find(' ') + 1));
  } catch (const UserError& error) {
    refuse("{}: can't be read as {}: {}", file.string(), what, error.what());
  }
}

// Release 3b2c8d3 stored neither a target's versions nor its repros, and printed these from the
// case.
void add_missing_scripts(Run& run) {
  const Environment& on = run.environment;
  if (on.target == "fissure" || !on.versions.empty()) return;
  const auto script_of = [&](const std::string& text) {
    return print_repro(on.target == "nvfuser" ? "nvfuser" : "torch",
                       corpus::parse_case(text, "a finding's case"), {});
  };
  for (Finding& finding : run.findings) {
    if (finding.script.empty()) finding.script = script_of(finding.reduced);
  }
  for (Suspect& suspect : run.suspects) {
    if (suspect.script.empty()) suspect.script = script_of(suspect.text);
  }
}

// Version 1 knew a bug by its signature, and kept the cases that shared one within a finding.
void upgrade_from_version_1(json& run) {
  json& known = run["known"];
  for (json& bug : known)
    bug["cases"] = {{{"path", bug.value("case_path", "")}, {"fixed", bug.value("fixed", false)}}};
  if (known.is_null()) known = json::array();
  json findings = json::array();
  for (json& finding : run["findings"]) {
    const json culprits = finding.value("cures", json::array());
    const bool is_own = finding.at("environment").at("target") == "fissure";
    if (!culprits.empty())
      finding["evidence"] = is_own ? json{{"culprits", culprits}} : json{{"layer", culprits[0]}};
    for (const json& bug : known) {
      if (bug.at("signature") == finding.at("signature"))
        finding["worked_around_by"].push_back(bug["cases"][0]["path"]);
    }
    findings.push_back(finding);
    for (const json& text : finding.value("alike", json::object())) {
      json& alike = findings.emplace_back(finding);
      const corpus::Case test_case =
          corpus::parse_case(text.get<std::string>(), "a finding's case");
      alike.update({{"reduced", text},
                    {"original", text},
                    {"hits", 0},
                    {"reductions", 0},
                    {"ops", corpus::op_count(test_case)},
                    {"elements", largest_argument(test_case)}});
      alike["failure"].erase("mismatch");
      alike["failure"]["message"] = "Only the case was kept; replay it to see how it fails.";
      for (const char* of_the_other :
           {"script", "script_result", "explanation", "kernels", "sanitizer", "before"})
        alike.erase(of_the_other);
    }
  }
  run["findings"] = std::move(findings);
}

KnownBug known_bug_from(const json& bug, int version, std::size_t number) {
  const auto read = [&]<typename T>(const char* key, std::string_view what, bool required,
                                    T& value) {
    const bool given = bug.contains(key) && !bug[key].is_null();
    try {
      if (given || required) bug.at(key).get_to(value);
    } catch (const json::exception&) {
      refuse("bug {} needs \"{}\" as {}", number, key, what);
    }
  };
  KnownBug known;
  read("signature", "a string", true, known.signature);
  read("link", "a string", false, known.link);
  std::vector<std::string> paths;
  if (version == 1) {
    read("case", "a string", true, paths.emplace_back());
  } else {
    read("cases", "a list of files", true, paths);
    read("fails_in", "a list of strings", false, known.fails_in);
    read("patch", "a string", false, known.patch);
    read("workaround", R"(an object with "style" or "disable")", false, known.workaround);
    if (paths.empty()) refuse("bug {} has no case", number);
    if (bug.contains("workaround") && !bug["workaround"].is_null() && known.workaround.empty())
      refuse(R"(the workaround of bug {} has neither "style" nor "disable")", number);
  }
  for (std::string& path : paths) known.cases.push_back({.path = std::move(path)});
  return known;
}

json listed(const KnownBug& bug) {
  return {{"signature", bug.signature}, {"link", bug.link}, {"case", bug.name()}};
}

json listed(const Entry& entry) {
  const Finding& finding = entry.finding;
  json item = {{"signature", finding.signature}, {"kind", name_of(finding.failure.kind)}};
  item["status"] = name_of(entry.status);
  item["title"] = title_of(finding);
  item["severity"] = name_of(entry.severity);
  item["trigger"] = trigger_sentence(finding.evidence.trigger);
  if (!entry.resembles.empty()) item["resembles"] = entry.resembles;
  item["hits"] = finding.hits;
  item["ops"] = finding.ops;
  item["elements"] = finding.elements;
  item["dir"] = entry.dir;
  item["reductions"] = finding.reductions;
  item["tries"] = finding.tries;
  item["failures"] = finding.failures;
  item["flaky"] = finding.flaky();
  item["variants"] = json::array();
  for (const Finding& variant : entry.variants) item["variants"].push_back(variant.signature);
  if (entry.known) item["link"] = entry.known->link;
  return item;
}

template <typename Item>
json listed(const std::vector<Item>& items) {
  json list = json::array();
  for (const Item& item : items) list.push_back(listed(item));
  return list;
}

}  // namespace

std::string to_text(const json& json, int indent) {
  return json.dump(indent, ' ', false, json::error_handler_t::replace);
}

std::string print_record(const Record& record) {
  json root = {{"version", kRecordVersion}, {"merged", record.merged}};
  root["runs"] = record.runs;
  return to_text(root) + '\n';
}

Record load_record(const std::filesystem::path& file) {
  return load(file, read_file(file), "a campaign's record", kRecordVersion, [](json root) {
    if (root["version"] == 1) std::ranges::for_each(root.at("runs"), upgrade_from_version_1);
    Record record{root.at("merged"), root.at("runs")};
    if (record.runs.empty()) refuse("it holds no run");
    for (Run& run : record.runs) {
      add_missing_scripts(run);
      const auto has_no_case = [](const KnownBug& bug) { return bug.cases.empty(); };
      if (std::ranges::any_of(run.known, has_no_case)) refuse("a known bug has no case");
    }
    return record;
  });
}

std::string print_summary(const Summary& summary) {
  json root = summary.tally;
  root["version"] = kSummaryVersion;
  root["seconds"] = summary.seconds;
  root["findings"] = listed(summary.findings);
  root["fixed"] = listed(summary.fixed);
  root["unreached"] = summary.unreached;
  root["doubts"] = summary.doubts;
  for (std::size_t i = 0; i < summary.plans.size(); ++i) {
    json run = summary.plans[i];
    run["environment"] = summary.environments[i];
    root["runs"].push_back(run);
  }
  return to_text(root, 2) + '\n';
}

std::string print_evidence(const StoredEvidence& stored) {
  json root = stored.evidence;
  root["version"] = kEvidenceVersion;
  root["release"] = stored.release;
  root["seen_on"] = stored.seen_on;
  if (!stored.vectors.empty()) root["vectors"] = stored.vectors;
  // A line for each member, so that a list of them is short and its changes can be read.
  std::vector<std::string> lines;
  for (const auto& [key, value] : root.items())
    lines.push_back(fmt::format("  \"{}\": {}", key, to_text(value)));
  return fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n"));
}

StoredEvidence load_evidence(const std::filesystem::path& file) {
  return load(file, read_file(file, /*most_mib=*/1), "a case's evidence", kEvidenceVersion,
              [](const json& root) {
                return StoredEvidence{root, root.at("release"), root.value("seen_on", ""),
                                      root.value("vectors", "")};
              });
}

KnownBugsFile load_known_bugs(const std::filesystem::path& file) {
  const auto read = [](const json& root) {
    if (!root.at("bugs").is_array()) refuse("\"bugs\" must be a list");
    KnownBugsFile list{root["version"]};
    for (const json& bug : root["bugs"])
      list.bugs.push_back(known_bug_from(bug, list.version, list.bugs.size() + 1));
    return list;
  };
  return load(file, read_file(file, /*most_mib=*/1), "a known-bugs file", kKnownBugsVersion, read);
}

}  // namespace fissure::reports
