#include "reports/folder.h"

#include <algorithm>

#include "compiler/check.h"
#include "reports/files.h"
#include "reports/formats.h"
#include "reports/markdown.h"
#include "reports/page.h"

namespace fissure::reports {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRecord = "campaign.json";
constexpr std::string_view kLastWritten = "report.md";
constexpr std::string_view kSignature = "signature.txt";

fs::path numbered_case(const fs::path& folder, std::size_t number) {
  return folder / fmt::format("{:04}.fusion", number);
}

// Also removes the cases that an earlier, longer list left there.
void write_cases(const fs::path& folder, const std::vector<std::string>& cases) {
  std::size_t number = 0;
  for (const std::string& text : cases) write_file(numbered_case(folder, number++), text);
  std::error_code ignored;
  while (fs::remove(numbered_case(folder, number), ignored)) ++number;
}

fs::path variant_folder(const Entry& entry, const Finding& variant) {
  return fs::path(entry.dir) / "variants" / file_name_for(variant.signature);
}

// A finding moves when it has been triaged, or becomes a variant of another. Only the files that a
// campaign wrote are removed, and only from folders that it named, so nobody's own work is lost.
void remove_moved(const Summary& summary, const fs::path& folder) {
  std::set<fs::path> current;
  for (const Entry& entry : summary.findings) {
    current.insert(folder / entry.dir);
    for (const Finding& variant : entry.variants)
      current.insert(folder / variant_folder(entry, variant));
  }
  std::error_code ignored;
  std::set<fs::path, std::greater<>> moved;  // Variants come before the folder that they are in.
  for (const fs::path& path : fs::recursive_directory_iterator(folder / "findings", ignored)) {
    const fs::path dir = path.parent_path();
    if (path.filename() != kSignature || current.contains(dir)) continue;
    if (dir.filename() == file_name_for(signature_in(dir))) moved.insert(dir);
  }
  for (const fs::path& old : moved) {
    write_cases(old / "before", {});
    write_cases(old / "alike", {});
    for (const char* name :
         {"report.md", "case.fusion", "original.fusion", "repro.cpp", "repro.py", "repro_torch.py",
          "repro_nvfuser.py", "before", "alike", "variants", "signature.txt"}) {
      fs::remove(old / name, ignored);
    }
    fs::remove(old, ignored);
  }
}

bool is_written(const Finding& finding, const fs::path& dir) {
  return fs::exists(dir / kLastWritten) && fs::exists(dir / "case.fusion") &&
         read_file(dir / "case.fusion") == finding.reduced;
}

void write_entry(const Entry& entry, const fs::path& folder, bool only_new_cases) {
  const auto write = [&](const Finding& finding, const fs::path& dir) {
    if (only_new_cases && is_written(finding, dir)) return;
    std::vector<std::string> alike;
    alike.reserve(finding.alike.size());
    for (const auto& [ops, text] : finding.alike) alike.push_back(text);
    write_cases(dir / "alike", alike);
    write_finding(finding, dir);
  };
  write(entry.finding, folder / entry.dir);
  for (const Finding& variant : entry.variants)
    write(variant, folder / variant_folder(entry, variant));
}

}  // namespace

bool holds_campaign(const fs::path& folder) { return fs::exists(folder / kRecord); }

Record load_campaign(const fs::path& folder) {
  if (!holds_campaign(folder)) {
    refuse("{}: not a campaign's folder: it has no {}", folder.string(), kRecord);
  }
  return load_record(folder / kRecord);
}

void save_campaign(const Record& record, const fs::path& folder) {
  write_file(folder / kRecord, print_record(record));
  const Summary summary = summarize(record);
  for (const Entry& entry : summary.findings) write_entry(entry, folder, true);
  write_file(folder / "summary.json", print_summary(summary));
  remove_moved(summary, folder);
}

void write_reports(const Summary& summary, const fs::path& folder) {
  for (const Entry& entry : summary.findings) write_entry(entry, folder, false);
  write_file(folder / "report.html", html_page(summary));
}

void write_finding(const Finding& finding, const fs::path& folder) {
  write_file(folder / kSignature, finding.signature + '\n');
  write_file(folder / "original.fusion", finding.original);
  write_file(folder / "case.fusion", finding.reduced);
  write_cases(folder / "before", finding.before);
  const std::vector<Repro> repros = repros_of(finding);
  for (const Repro& repro : repros) write_file(folder / repro.file, repro.text);
  write_file(folder / kLastWritten, markdown_report(finding, repros));
}

std::string signature_in(const fs::path& folder) {
  if (!fs::exists(folder / kSignature)) {
    refuse("{}: not a finding's folder, as `fissure fuzz` and `fissure reduce` write them",
           folder.string());
  }
  const std::string text = read_file(folder / kSignature);
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

}  // namespace fissure::reports
