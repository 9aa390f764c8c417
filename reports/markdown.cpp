#include "reports/markdown.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/phrases.h"
#include "reports/title.h"
#include "reports/trigger_words.h"

namespace fissure::reports {
namespace {

// GitHub takes 65,536 characters. The parts that can grow get so many bytes each, and the rest is
// left for the repros of Fissure's own compiler.
constexpr std::size_t kLongestReport = 65'000;
constexpr std::size_t kLongestScript = 30'000;
constexpr std::size_t kLongestOutput = 10'000;

// Text that Markdown leaves as it is, within one line or one cell of a table.
std::string plain(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    if (std::string_view("\\`*_[]<>&|#~!@$").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c < ' ' ? ' ' : static_cast<char>(c);
  }
  return escaped;
}

// The same, but that code in backticks stays code.
std::string prose(std::string_view text) {
  std::string escaped;
  for (std::size_t open = 0; (open = text.find('`')) != text.npos;) {
    const std::size_t close = text.find('`', open + 1);
    if (close == text.npos) break;
    std::string code(text.substr(open, close + 1 - open));
    std::ranges::replace_if(code, [](unsigned char c) { return c < ' '; }, ' ');
    escaped += plain(text.substr(0, open)) + code;
    text.remove_prefix(close + 1);
  }
  return escaped + plain(text);
}

// An error is named at the start of its output, and a crash at the end.
std::string without_middle(const std::string& text) {
  if (text.size() <= kLongestOutput) return text;
  const auto boundary = [&](std::size_t at) {
    while (at > 0 && (text[at] & 0xc0) == 0x80) --at;  // Of a character, in UTF-8.
    return at;
  };
  return text.substr(0, boundary(kLongestOutput / 2)) + "\n[...]\n" +
         text.substr(boundary(text.size() - (kLongestOutput / 2)));
}

// The fence is longer than any run of backticks within.
std::string fenced(std::string_view text, std::string_view language = "text") {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string folded(std::string_view title, std::string_view text, std::string_view language) {
  return fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", title,
                     fenced(text, language));
}

std::string listed(const Facts& facts) {
  std::string text;
  for (const auto& [name, value] : facts) text += fmt::format("- **{}:** {}\n", name, prose(value));
  return text + '\n';
}

std::string difference(const oracles::Mismatch& mismatch) {
  std::string text =
      plain(extent_of(mismatch)) + "\n\n| element | expected | actual |\n|---|---|---|\n";
  for (const oracles::Mismatch::Element& element : mismatch.examples) {
    text += fmt::format("| {} | {} | {} |\n", plain(bracketed(element.index)),
                        plain(element.expected), plain(element.actual));
  }
  return text + '\n';
}

std::string script_of(const Finding& finding, std::span<const Repro> repros) {
  const auto script = std::ranges::find(repros, "repro.py", &Repro::file);
  if (script == repros.end()) return {};
  if (script->text.size() > kLongestScript)
    return "## Script\n\nIt is too long to stand here. It is attached as `repro.py`.\n\n";
  std::string text = "## Script\n\n" + fenced(script->text, "python");
  if (finding.flaky())
    text += fmt::format("It failed in {} of {} runs.\n\n", finding.failures, finding.tries);
  return text;
}

std::string outcome_of(const Finding& finding) {
  const oracles::Failure& failure = finding.failure;
  std::string text = "## Expected and actual\n\n";
  if (failure.call > 0) {
    text += fmt::format("The failure comes after {} of the same function.\n\n",
                        counted(failure.call, "earlier call"));
  }
  if (failure.mismatch) return text + difference(*failure.mismatch);
  if (failure.kind != oracles::FailureKind::AcceptedInvalid &&
      failure.kind != oracles::FailureKind::Slow)
    text += "It should give what eager PyTorch gives. Instead:\n\n";
  return text + fenced(without_middle(failure.message));
}

std::string cause_of(const Finding& finding) {
  const std::string sentence = trigger_sentence(finding.evidence.trigger);
  const Facts clues = clues_of(finding);
  if (sentence.empty() && clues.empty()) return {};
  return "## Likely cause\n\n" + (sentence.empty() ? "" : prose(sentence) + "\n\n") +
         (clues.empty() ? "" : listed(clues));
}

// For Fissure's own tracker. What does not fit is left out.
std::string more_repros(const Finding& finding, std::span<const Repro> repros, std::size_t room) {
  std::string text = "## Replay\n\n" + fenced(replay_command(finding), "sh");
  const auto add = [&](std::string_view title, std::string_view body, std::string_view language) {
    const std::string part = folded(title, body, language);
    if (!body.empty() && text.size() + part.size() <= room) text += part;
  };
  add("case.fusion", finding.reduced, "text");
  for (std::size_t i = 0; i < finding.before.size(); ++i)
    add(fmt::format("before/{:04}.fusion, which must run first", i), finding.before[i], "text");
  for (const Repro& repro : repros) {
    if (repro.file == "repro.cpp") add(repro.file, repro.text, "cpp");
  }
  add("The plan", finding.explanation, "text");
  return text;
}

}  // namespace

std::string markdown_report(const Finding& finding, std::span<const Repro> repros) {
  const Environment& on = finding.environment;
  const bool is_own = on.target == "fissure";
  std::string text = fmt::format("# {}\n\n", prose(title_of(finding))) +
                     script_of(finding, repros) + outcome_of(finding);
  if (!finding.sanitizer.empty())
    text += folded("compute-sanitizer", without_middle(finding.sanitizer), "text");
  text += cause_of(finding);

  Facts environment = is_own ? facts_of(on) : on.versions;
  if (!is_own) environment.emplace_back("Device", on.device == "cuda" ? on.gpu : "CPU");
  if (!is_own && !on.driver.empty()) environment.emplace_back("Driver", "CUDA " + on.driver);
  const std::string last = "## Environment\n\n" + listed(environment);
  if (is_own) {
    const std::size_t used = std::min(text.size() + last.size(), kLongestReport);
    text += more_repros(finding, repros, kLongestReport - used);
  }
  text += last;
  text.pop_back();
  return text;
}

}  // namespace fissure::reports
