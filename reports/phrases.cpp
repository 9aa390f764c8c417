#include "reports/phrases.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "case_format/data.h"
#include "reports/title.h"
#include "reports/trigger_words.h"

namespace fissure::reports {
namespace {

std::string reliability(const Finding& finding) {
  if (finding.tries == 0)
    return "not confirmed; unless it is known, resume the campaign to triage it";
  return fmt::format("{}in {} of {} fresh processes{}", finding.flaky() ? "flaky: " : "",
                     finding.failures, finding.tries,
                     finding.before.empty()
                         ? ""
                         : ", after " + counted(std::ssize(finding.before), "earlier case"));
}

std::string as_code(const std::vector<std::string>& names, std::string_view separator) {
  return fmt::format("`{}`", fmt::join(names, fmt::format("`{}`", separator)));
}

}  // namespace

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string duration(double seconds) {
  const auto whole = static_cast<std::int64_t>(seconds);
  if (seconds < 0.1) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (whole < 100) return fmt::format("{:.1f} s", seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string share(std::int64_t part, std::int64_t whole) {
  if (part == 0 || whole == 0) return "0%";
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.{}f}%", percent, percent < 1 ? 2 : 1);
}

std::string subject(const Environment& environment) {
  std::string text = fmt::format("{} on {}", environment.target,
                                 environment.device == "sim"   ? "the simulator"
                                 : environment.device == "cpu" ? "the CPU"
                                                               : "cuda, " + environment.gpu);
  if (!environment.versions.empty()) {
    const auto& [package, version] = environment.versions.front();
    text += fmt::format(", with {} {}", package, version);
  }
  if (!environment.faults.empty()) {
    text += fmt::format(", with {} planted", fmt::join(environment.faults, ", "));
  }
  return text;
}

std::string release_of(const Environment& environment) {
  if (environment.versions.empty()) return "fissure " + environment.commit;
  const auto& [package, version] = environment.versions.front();
  return fmt::format("{} {}", package, version.substr(0, version.find('+')));
}

std::string platform_of(const Environment& environment) {
  return fmt::format("{} on {}", environment.target, environment.device);
}

std::string platform_of(const KnownCase& listed) {
  return listed.vectors.empty() ? listed.seen_on : listed.seen_on + " with " + listed.vectors;
}

bool can_show_fix(const Environment& environment, const KnownCase& listed) {
  return (listed.seen_on.empty() || listed.seen_on == platform_of(environment)) &&
         (listed.vectors.empty() || listed.vectors == environment.vectors);
}

std::string headline(const Finding& finding) {
  return fmt::format("{} ({}{})", finding.signature, counted(finding.ops, "op"),
                     finding.tries == 0 ? ", not triaged"
                     : finding.flaky()
                         ? fmt::format(", flaky: {} of {}", finding.failures, finding.tries)
                     : !finding.before.empty() ? ", after other cases"
                                               : "");
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) ||
           std::string_view("-_./:=,").find(c) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

std::string replay_command(const Finding& finding) {
  const Environment& on = finding.environment;
  std::string command = fmt::format("fissure replay {}case.fusion --device {}",
                                    finding.before.empty() ? "" : "before ", shell_word(on.device));
  if (!on.folder.empty())
    command = fmt::format(R"(PYTHONPATH="$PYTHONPATH":{} {})", shell_word(on.folder), command);
  if (on.target != "fissure") command += " --target " + shell_word(on.target);
  if (!on.python.empty()) command += " --python " + shell_word(on.python);
  for (const std::string& fault : on.faults) command += " --plant " + shell_word(fault);
  if (on.timeout > 0) command += fmt::format(" --timeout={:.15g}s", on.timeout);
  if (on.tensor_bytes > 0) command += fmt::format(" --tensor-bytes={}", on.tensor_bytes);
  return command;
}

Facts clues_of(const Finding& finding) {
  const Evidence& evidence = finding.evidence;
  Facts clues;
  if (!evidence.layer.empty()) clues.emplace_back("Layer", as_code({evidence.layer}, ""));
  if (!evidence.culprits.empty())
    clues.emplace_back("Passes without", as_code(evidence.culprits, ", or "));
  if (!evidence.frames.empty())
    clues.emplace_back("Stops in", as_code(evidence.frames, ", called by "));
  if (!finding.functions.empty()) {
    clues.emplace_back("Suspect code", as_code(finding.functions, ", "));
  }
  return clues;
}

Facts facts_of(const Finding& finding) {
  std::string size = fmt::format("{}, on inputs of at most {}", counted(finding.ops, "op"),
                                 counted(finding.elements, "element"));
  if (finding.reduced != finding.original) {
    size += fmt::format("; reduced in {}{}", duration(finding.reduction_seconds),
                        finding.minimal ? "" : ", and maybe not to the end");
  }
  Facts facts = {{"Failure", fmt::format("{} in call {}", name_of(finding.failure.kind),
                                         finding.failure.call)},
                 {"Fails", reliability(finding)},
                 {"Case", size}};
  if (finding.evidence.trigger.is_learned())
    facts.emplace_back("Trigger", trigger_sentence(finding.evidence.trigger));
  std::ranges::copy(clues_of(finding), std::back_inserter(facts));
  if (!finding.script_result.empty()) facts.emplace_back("repro.py", finding.script_result);
  if (!finding.origin.empty()) facts.emplace_back("Found by", finding.origin);
  return facts;
}

Facts facts_of(const Environment& environment) {
  Facts facts = {{"Target", subject(environment)}};
  facts.insert(facts.end(), environment.versions.begin(), environment.versions.end());
  facts.emplace_back("Fissure", fmt::format("{} ({})", environment.version, environment.commit));
  if (environment.versions.empty()) {
    facts.insert(facts.end(), {{"torch", environment.torch}, {"NVRTC", environment.nvrtc}});
  } else {
    facts.emplace_back("Reference", "eager of libtorch " + environment.torch);
  }
  if (!environment.driver.empty()) facts.emplace_back("Driver", "CUDA " + environment.driver);
  return facts;
}

std::string bracketed(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::string extent_of(const oracles::Mismatch& mismatch) {
  return fmt::format("{}, of sizes {}: {} of {} wrong", mismatch.tensor, bracketed(mismatch.sizes),
                     with_commas(mismatch.wrong),
                     counted(corpus::element_count(mismatch.sizes), "element"));
}

std::vector<std::pair<std::string, std::int64_t>> reasons_for_declining(const Tally& tally) {
  std::vector<std::pair<std::string, std::int64_t>> reasons(tally.declines.begin(),
                                                            tally.declines.end());
  std::ranges::sort(reasons, {},
                    [](auto& reason) { return std::pair(-reason.second, reason.first); });
  return reasons;
}

std::string why_unjudged(const Tally& tally) {
  std::vector<std::string> parts;
  if (tally.declined > 0) {
    const auto reasons = reasons_for_declining(tally);
    parts.push_back(counted(tally.declined, "call") + " declined");
    if (!reasons.empty())
      parts[0] += fmt::format(" ({}{})", reasons.size() > 1 ? "mostly: " : "", reasons[0].first);
  }
  if (tally.inconclusive > 0)
    parts.push_back(counted(tally.inconclusive, "call") + " inconclusive");
  return parts.empty() ? "no call ran to its end" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string why_unjudged(const oracles::Verdict& verdict) {
  Tally tally;
  tally.add(verdict);
  return why_unjudged(tally);
}

std::string excerpt_of(std::string_view text) {
  constexpr std::size_t kLongest = 4000;
  if (text.size() <= kLongest) return std::string(text);
  return fmt::format("{}\n[...]\n", text.substr(0, text.rfind('\n', kLongest)).substr(0, kLongest));
}

std::string closing_words(const Summary& summary, const std::string& folder) {
  const Tally& tally = summary.tally;
  std::string text = fmt::format("{} and {} in {}; {} of calls inconclusive",
                                 counted(tally.cases, "case"), counted(tally.calls, "call"),
                                 duration(summary.seconds), share(tally.inconclusive, tally.calls));
  if (tally.declined > 0) text += fmt::format(", {} declined", share(tally.declined, tally.calls));
  text += ".\n";
  if (tally.passed_over > 0) {
    text += fmt::format("      {} not run, as they had the trigger of a frequent bug\n",
                        counted(tally.passed_over, "more case"));
  }
  constexpr std::size_t kReasonsShown = 5;
  const auto reasons = reasons_for_declining(tally);
  for (const auto& [reason, calls] :
       std::span(reasons).first(std::min(reasons.size(), kReasonsShown)))
    text += fmt::format("      {} declined: {}\n", counted(calls, "call"), reason);
  for (const Entry& entry : summary.findings) {
    text += fmt::format("{:5} {}, {}\n", name_of(entry.status), headline(entry.finding),
                        counted(entry.finding.hits, "hit"));
    if (entry.status == Status::New)
      text += fmt::format("      {}: {}\n", name_of(entry.severity), title_of(entry.finding));
    if (!entry.resembles.empty()) text += fmt::format("      resembles {}\n", entry.resembles);
    text += fmt::format("      {}/{}\n", folder, entry.dir);
  }
  for (const KnownBug& bug : summary.fixed)
    text += fmt::format("fixed {} {}\n", bug.signature, bug.link);
  const int fresh = summary.new_findings();
  return text + fmt::format("{}. Report: {}/report.html",
                            fresh > 0                ? counted(fresh, "new finding")
                            : summary.doubts.empty() ? "No new findings"
                                                     : "No verdict",
                            folder);
}

}  // namespace fissure::reports
