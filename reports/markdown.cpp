#include "reports/markdown.h"

#include <fmt/format.h>

#include "reports/phrases.h"

namespace fissure::reports {
namespace {

// Text that Markdown leaves as it is, within one line or one cell of a table.
std::string plain(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    if (std::string_view("\\`*_[]<>&|#~!@$").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c < ' ' ? ' ' : static_cast<char>(c);
  }
  return escaped;
}

// The fence is longer than any run of backticks within.
std::string fenced(std::string_view text, std::string_view language = "text") {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += fence;
  return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string folded(std::string_view title, std::string_view text, std::string_view language) {
  return fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", title,
                     fenced(text, language));
}

std::string listed(const Facts& facts) {
  std::string text;
  for (const auto& [name, value] : facts) text += fmt::format("- **{}:** {}\n", name, plain(value));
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

}  // namespace

std::string markdown_report(const Finding& finding, std::span<const Repro> repros) {
  std::string text = fmt::format("# {}\n\n", plain(finding.signature)) + listed(facts_of(finding));
  text += "## What differs\n\n" + fenced(finding.failure.message);
  if (finding.failure.mismatch) text += difference(*finding.failure.mismatch);
  if (!finding.sanitizer.empty()) text += folded("compute-sanitizer", finding.sanitizer, "text");

  text += "## Repro\n\nSave this as `case.fusion`:\n\n" + fenced(finding.reduced);
  for (std::size_t i = 0; i < finding.before.size(); ++i) {
    text += folded(fmt::format("before/{:04}.fusion, which must run first", i), finding.before[i],
                   "text");
  }
  text += fenced(replay_command(finding), "sh");
  for (const Repro& repro : repros) {
    if (repro.file == "repro.py") text += folded(repro.file, repro.text, "python");
    if (repro.file == "repro.cpp" && finding.environment.target == "fissure") {
      text += folded(repro.file, repro.text, "cpp");
    }
  }
  if (!finding.explanation.empty()) text += folded("The plan", finding.explanation, "text");
  text += "## Environment\n\n" + listed(facts_of(finding.environment));
  text.pop_back();
  return text;
}

}  // namespace fissure::reports
