#include "reports/folder.h"

#include <algorithm>

#include "compiler/check.h"
#include "reports/files.h"
#include "reports/formats.h"
#include "reports/markdown.h"
#include "reports/own_files.h"
#include "reports/page.h"
#include "reports/phrases.h"

namespace fissure::reports {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRecord = "campaign.json";
constexpr std::string_view kLastWritten = "report.md";
constexpr std::string_view kSignature = "signature.txt";

// Also removes the cases that an earlier, longer list left there.
void write_cases(OwnFiles& files, std::string_view folder, const std::vector<std::string>& cases) {
  const auto name = [&](std::size_t number) {
    return fmt::format("{}/{:04}.fusion", folder, number);
  };
  std::size_t number = 0;
  for (const std::string& text : cases) files.write(name(number++), text);
  while (files.remove(name(number))) ++number;
}

void require_room(const fs::path& folder, std::string_view mark,
                  const std::vector<std::string>& names) {
  if (fs::exists(folder / mark)) return;
  for (const std::string& name : names) {
    if (fs::exists(folder / name))
      refuse("{}: this would be overwritten; give another --out", (folder / name).string());
  }
}

fs::path variant_folder(const Entry& entry, const Finding& variant) {
  return fs::path(entry.dir) / "variants" / file_name_for(variant.signature);
}

// A finding moves when it has been triaged, or becomes a variant of another. Only folders that a
// campaign named are touched.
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
  for (const fs::path& old : moved) OwnFiles(old).remove_all();
}

bool is_written(const Finding& finding, const fs::path& dir) {
  return fs::exists(dir / kLastWritten) && fs::exists(dir / "case.fusion") &&
         read_file(dir / "case.fusion") == finding.reduced;
}

void write_entry(const Entry& entry, const fs::path& folder, bool only_new_cases) {
  const auto write = [&](const Finding& finding, const fs::path& dir) {
    if (!only_new_cases || !is_written(finding, dir)) write_finding(finding, dir);
  };
  write(entry.finding, folder / entry.dir);
  for (const Finding& variant : entry.variants)
    write(variant, folder / variant_folder(entry, variant));
}

}  // namespace

bool holds_campaign(const fs::path& folder) { return fs::exists(folder / kRecord); }

void require_room_for_campaign(const fs::path& folder) {
  require_room(folder, kRecord, {"summary.json", "report.html"});
}

void require_room_for_finding(const fs::path& folder) {
  std::vector<std::string> names = repro_files();
  names.insert(names.end(), {"case.fusion", "original.fusion", std::string(kLastWritten)});
  require_room(folder, kSignature, names);
}

Record load_campaign(const fs::path& folder) {
  if (!holds_campaign(folder)) {
    refuse("{}: not a campaign's folder: it has no {}", folder.string(), kRecord);
  }
  return load_record(folder / kRecord);
}

void save_campaign(const Record& record, const Summary& summary, const fs::path& folder) {
  write_file(folder / kRecord, print_record(record));
  for (const Entry& entry : summary.findings) write_entry(entry, folder, true);
  write_file(folder / "summary.json", print_summary(summary));
  remove_moved(summary, folder);
}

void write_reports(const Summary& summary, const fs::path& folder) {
  for (const Entry& entry : summary.findings) write_entry(entry, folder, false);
  write_file(folder / "report.html", html_page(summary));
}

void write_finding(const Finding& finding, const fs::path& folder) {
  OwnFiles files(folder);
  files.write(std::string(kSignature), finding.signature + '\n');
  files.write("original.fusion", finding.original);
  files.write("case.fusion", finding.reduced);
  files.write(evidence_file_of("case.fusion"),
              print_evidence({finding.evidence, release_of(finding.environment),
                              platform_of(finding.environment), finding.environment.vectors}));
  files.write("replay.sh", replay_command(finding) + '\n');
  write_cases(files, "before", finding.before);
  const std::vector<Repro> repros = repros_of(finding);
  for (const Repro& repro : repros) files.write(repro.file, repro.text);
  files.write(std::string(kLastWritten), markdown_report(finding, repros));
}

fs::path evidence_file_of(fs::path case_file) {
  return case_file.replace_extension(".evidence.json");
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
