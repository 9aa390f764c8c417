// The edits by which a trigger is learned. Each changes one aspect of a case, and unlike the
// reducer's steps it need not make the case simpler: another dtype, another op of the same kind,
// longer axes, gaps in place of a transposition. Whether the result still fails tells whether that
// aspect matters.
#pragma once

#include <vector>

#include "fuzz/reducer/edits.h"

namespace fissure::fuzz {

/// Each lacks one thing of the whole case, such as all its strides, updates or special values.
/// They suit a large case too.
std::vector<corpus::Case> removals_from(const corpus::Case& test_case);

/// The removals, and then the edits that suit a reduced case. A target may still refuse one.
std::vector<corpus::Case> variations_of(const corpus::Case& test_case);

/// Copies in which a wrong kernel shows more readily: with fractions for data, and with longer axes
/// too. A reduced case is on the edge of showing its bug, so many of its edits pass only because a
/// rounding loses nothing, or one thread now does what two did.
std::vector<corpus::Case> amplified(const corpus::Case& test_case);

// For the files that make them.

/// Past this a case was not reduced to the end, and its ops are not varied one by one.
inline constexpr int kFewOps = 12;

/// The edits of dtypes, sizes, ops and results.
void add_graph_removals(const corpus::Case& test_case, std::vector<corpus::Case>& edited);
void add_graph_variations(const corpus::Case& test_case, std::vector<corpus::Case>& edited);

void add_with_longer_axes(const corpus::Case& test_case, std::vector<corpus::Case>& edited);

/// Adds the result of each edit that gives a valid case.
void apply_each(const Subject& subject, const Edits& edits, std::vector<corpus::Case>& edited);

/// Sizes each storage to the tensors in it. Returns false if a call is no longer as valid or as
/// invalid as it is marked.
bool fit_calls(corpus::Case& test_case);

}  // namespace fissure::fuzz
