#include "reports/formats.h"

#include "compiler/check.h"
#include "reports/files.h"
#include "reports/json.h"
#include "reports/repros.h"

namespace fissure::oracles {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mismatch::Element, index, expected, actual)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mismatch, tensor, sizes, wrong, examples, map)

void to_json(nlohmann::json& json, const Failure& failure) {
  json["kind"] = name_of(failure.kind);
  json["call"] = failure.call;
  json["check"] = failure.check;
  json["message"] = failure.message;
  if (failure.mismatch) json["mismatch"] = *failure.mismatch;
}

void from_json(const nlohmann::json& json, Failure& failure) {
  const std::string name = json.at("kind");
  const std::optional<FailureKind> kind = failure_kind_named(name);
  if (!kind) refuse("there is no kind of failure named '{}'", name);
  failure = {*kind, json.at("call"), json.at("check"), json.at("message")};
  if (json.contains("mismatch")) failure.mismatch = json["mismatch"].get<Mismatch>();
}

}  // namespace fissure::oracles

namespace fissure::reports {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Environment, target, device, faults, version,
                                                commit, torch, nvrtc, driver, gpu, timeout,
                                                tensor_bytes, python, versions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plan, seed, shard, shards, max_ops, corpus, ops,
                                                dtypes, languages)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Sample, seconds, cases, calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KnownBug, signature, link, case_path, fixed)
FISSURE_JSON(Tally, cases, calls, inconclusive, declined, exact_data, real_data,
             eager_outside_bounds, features, declines)
FISSURE_JSON(Suspect, index, text, failure, features, history, script, original, hits)
FISSURE_JSON(Finding, signature, hits, reductions, failure, reduced, original, before, ops,
             elements, minimal, reduction_seconds, failures, tries, cures, explanation, kernels,
             sanitizer, script, script_result, origin, environment, patterns, alike)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Run, id, plan, environment, next, open, seconds,
                                                time_limit, time_left, cut_short, doubt, tally,
                                                timeline, first_reached, unreached, suspects,
                                                findings, known)

namespace {

constexpr int kVersion = 1;

// Gives `read` the file's JSON, once that is known to be of a version that this release has.
template <typename Read>
auto load(const std::filesystem::path& file, const std::string& text, std::string_view what,
          Read read) {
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
    if (root.at("version") != kVersion) {
      refuse("its version is {}, and this release reads version {}", to_text(root["version"]),
             kVersion);
    }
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

json listed(const KnownBug& bug) {
  return {{"signature", bug.signature}, {"link", bug.link}, {"case", bug.case_path}};
}

json listed(const Entry& entry) {
  const Finding& finding = entry.finding;
  json item = {{"signature", finding.signature}, {"kind", name_of(finding.failure.kind)}};
  item["status"] = entry.known ? "known" : "new";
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
  json root = {{"version", kVersion}, {"merged", record.merged}};
  root["runs"] = record.runs;
  return to_text(root) + '\n';
}

Record load_record(const std::filesystem::path& file) {
  return load(file, read_file(file), "a campaign's record", [](const json& root) {
    Record record{root.at("merged"), root.at("runs")};
    if (record.runs.empty()) refuse("it holds no run");
    for (Run& run : record.runs) add_missing_scripts(run);
    return record;
  });
}

std::string print_summary(const Summary& summary) {
  json root = summary.tally;
  root["version"] = kVersion;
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

std::string print_known_bugs(const std::vector<KnownBug>& bugs) {
  return to_text({{"version", kVersion}, {"bugs", listed(bugs)}}, 2) + '\n';
}

std::vector<KnownBug> load_known_bugs(const std::filesystem::path& file) {
  return load(file, read_file(file, /*most_mib=*/1), "a known-bugs file", [](const json& root) {
    if (!root.at("bugs").is_array()) refuse("\"bugs\" must be a list");
    std::vector<KnownBug> bugs;
    for (const json& bug : root["bugs"]) {
      const auto text = [&](const char* key, bool required) -> std::string {
        const bool given = bug.contains(key) && !bug[key].is_null();
        if (given && bug[key].is_string()) return bug[key];
        if (given || required) refuse("bug {} needs \"{}\" as a string", bugs.size() + 1, key);
        return {};
      };
      bugs.push_back({text("signature", true), text("link", false), text("case", true)});
    }
    return bugs;
  });
}

}  // namespace fissure::reports
