// From findings to the entries of a report: one for each cause, known or new, the worst first.
#pragma once

#include <span>

#include "reports/summary.h"

namespace fissure::fuzz {

/// The finding that a suspect stands for until it has been triaged.
reports::Finding untriaged(const reports::Suspect& suspect,
                           const reports::Environment& environment);

/// What its case and its failure show, with the culprits that it has.
reports::Evidence evidence_in(const reports::Finding& finding);

/// Adds the finding, or only its hits if an earlier one leaves nothing to learn from it. The better
/// of their two cases is kept. Returns whether its cause is a new one.
bool file_finding(reports::Finding finding, std::vector<reports::Finding>& findings);

/// Null if there is none. A case that is fixed is evidence of nothing.
const reports::KnownBug* known_bug_of(const reports::Finding& finding,
                                      std::span<const reports::KnownBug> known);

reports::Severity severity_of(const reports::Finding& finding);

/// The same in any order of the findings.
std::vector<reports::Entry> entries_of(std::vector<reports::Finding> findings,
                                       std::span<const reports::KnownBug> known);

/// Whether a case of the one has the cause of a case of the other.
bool is_same_bug(const reports::Entry& earlier, const reports::Entry& later);

}  // namespace fissure::fuzz
