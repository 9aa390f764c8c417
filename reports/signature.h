// The name of a bucket.
//
// An error or a crash names its own. Wrong code does not: one bug gives a wrong value here and a
// clobbered gap there, and so does any other. Its name says what cures the reduced case and what
// that case could not do without, as in "wrong-result in transpose, with resize+strides". Which
// view or which arithmetic is left is mostly chance, and is named only when nothing else is.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

inline constexpr std::string_view kWrongResult = "wrong-result";

/// The word with which its signature starts, unless that names a stale plan.
std::string_view signature_kind(const oracles::Failure& failure);

/// Whether the failure's symptom is its signature.
bool names_its_bucket(const oracles::Failure& failure);

/// Of a finding that has been reduced. `features` are those of its reduced case.
std::string signature_of(const Finding& finding, const corpus::Case& reduced,
                         const std::set<std::string>& features);

/// Those of its reduced case that the reducer did not put there, as in "flip+reshape".
std::string ops_of(const Finding& finding);

/// Whether `specific` is most likely the same bug, in a case that could not be reduced as far: it
/// has the kind of `general` and all its needs or ops, and a cure that doesn't speak against it.
bool covers(std::string_view general, std::string_view specific);

/// As above, or if `general` names several ops, and the finding's case has them all beside its
/// needs.
bool covers(std::string_view general, const Finding& specific);

/// A total order, in which the head of a bucket comes before its variants.
bool is_more_general(std::string_view a, std::string_view b);

}  // namespace fissure::reports
