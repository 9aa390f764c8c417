// The files of a campaign's folder:
//
//   campaign.json        the record, from which all the rest is written
//   summary.json         totals and findings, for programs
//   report.html          the same for people
//   findings/<name>/     case.fusion, original.fusion, the repros, report.md, signature.txt,
//                        case.evidence.json, replay.sh, before/, and variants/<name>/ with the same
#pragma once

#include <filesystem>

#include "reports/summary.h"

namespace fissure::reports {

bool holds_campaign(const std::filesystem::path& folder);

/// These two throw UserError if the folder is not of that kind, and has files of the same names.
void require_room_for_campaign(const std::filesystem::path& folder);
void require_room_for_finding(const std::filesystem::path& folder);

Record load_campaign(const std::filesystem::path& folder);

/// Writes the record, and then the summary and the folder of each finding with a new case.
void save_campaign(const Record& record, const Summary& summary,
                   const std::filesystem::path& folder);

/// Brings the page and the findings' folders up to date.
void write_reports(const Summary& summary, const std::filesystem::path& folder);

/// Leaves variants/, which is a campaign's, as it is.
void write_finding(const Finding& finding, const std::filesystem::path& folder);

/// Where what triage has learned of a case is kept, in a finding's folder and beside a known bug.
std::filesystem::path evidence_file_of(std::filesystem::path case_file);

/// Of the finding that was written to this folder.
std::string signature_in(const std::filesystem::path& folder);

}  // namespace fissure::reports
