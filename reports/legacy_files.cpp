#include "reports/legacy_files.h"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "reports/files.h"
#include "reports/formats.h"
#include "reports/own_files.h"
#include "reports/phrases.h"
#include "reports/repros.h"

namespace fissure::reports {
namespace {

namespace fs = std::filesystem;

// What its report.md said beside the facts.
constexpr std::string_view kHeadings =
    "What differs Repro Save this as case.fusion Environment details summary text sh python cpp "
    "element expected actual";

// So that the same words match as Markdown, as HTML and as code.
std::string letters_and_digits(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isalnum(c) == 0; });
  return text;
}

std::string without_markup(std::string_view page) {
  std::string text;
  for (std::size_t at = 0; at < page.size(); ++at) {
    if (page[at] == '<' || page[at] == '&') {
      at = std::min(page.find(page[at] == '<' ? '>' : ';', at), page.size());
    } else {
      text += page[at];
    }
  }
  return text;
}

// The page has no more than the case and the message of a variant.
std::string said_of(const Finding& finding) {
  std::string text = finding.signature + finding.reduced + finding.original + finding.explanation +
                     finding.failure.message + replay_command(finding);
  for (const auto& [name, value] : facts_of(finding)) text += name + value;
  for (const Repro& repro : repros_of(finding)) text += repro.file + repro.text;
  return text;
}

bool says_nothing_new(const fs::path& file, const std::string& said) {
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    const bool is_tag = line.starts_with("<details>") || line.starts_with("</details>");
    if (said.find(letters_and_digits(is_tag ? without_markup(line) : line)) == std::string::npos)
      return false;
  }
  return true;
}

}  // namespace

void adopt_legacy_files(const fs::path& campaign) {
  std::error_code none;
  std::vector<fs::path> folders;
  for (const fs::path& path : fs::recursive_directory_iterator(campaign / "findings", none)) {
    if (path.filename() == "signature.txt" && OwnFiles(path.parent_path()).empty())
      folders.push_back(path.parent_path());
  }
  if (folders.empty()) return;

  std::string said(kHeadings);
  if (fs::exists(campaign / "report.html"))
    said += without_markup(read_file(campaign / "report.html"));
  for (const Run& run : load_record(campaign / "campaign.json").runs) {
    for (const Finding& finding : run.findings) said += said_of(finding);
  }
  said = letters_and_digits(std::move(said));
  std::vector<std::string> names = repro_files();
  names.insert(names.end(), {"signature.txt", "case.fusion", "original.fusion", "report.md"});
  for (const fs::path& folder : folders) {
    OwnFiles files(folder);
    for (const std::string& name : names) {
      if (fs::is_regular_file(folder / name) && says_nothing_new(folder / name, said))
        files.write(name, read_file(folder / name));
    }
  }
}

}  // namespace fissure::reports
