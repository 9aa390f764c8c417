// The JSON files: a campaign's record, its summary, the known-bugs file and a case's evidence. Each
// carries a format version, and each version stays readable in all later releases.
#pragma once

#include <filesystem>

#include "reports/summary.h"

namespace fissure::reports {

struct StoredEvidence {
  Evidence evidence;
  std::string release;  // Of the target that it was gathered on.
  std::string seen_on;  // That target, and its device.
  std::string vectors;  // As in Environment.
};

struct KnownBugsFile {
  int version = 0;
  std::vector<KnownBug> bugs;  // Without their evidence.
};

std::string print_record(const Record& record);
std::string print_summary(const Summary& summary);
std::string print_evidence(const StoredEvidence& stored);

/// These throw UserError with the file and the cause.
Record load_record(const std::filesystem::path& file);
KnownBugsFile load_known_bugs(const std::filesystem::path& file);
StoredEvidence load_evidence(const std::filesystem::path& file);

}  // namespace fissure::reports
