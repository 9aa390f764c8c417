// The files of a campaign's folder:
//
//   campaign.json        the record, from which all the rest is written
//   summary.json         totals and findings, for programs
//   report.html          the same for people
//   findings/<name>/     case.fusion, original.fusion, the repros, report.md, signature.txt,
//                        before/, alike/, and variants/<name>/ with the same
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
void save_campaign(const Record& record, const std::filesystem::path& folder);

/// Brings the page and the findings' folders up to date.
void write_reports(const Summary& summary, const std::filesystem::path& folder);

/// Leaves alike/ and variants/, which are a campaign's, as they are.
void write_finding(const Finding& finding, const std::filesystem::path& folder);

/// Of the finding that was written to this folder.
std::string signature_in(const std::filesystem::path& folder);

}  // namespace fissure::reports
