// The name of a bucket.
//
// An error or a crash names its own. Wrong code does not: one bug gives a wrong value here and a
// clobbered gap there, and so does any other. Its name says what cures the reduced case and what
// that case could not do without, as in "wrong-result in transpose, with resize+strides". Which
// view or which arithmetic is left is mostly chance, and is named only when nothing else is.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

/// Whether the failure's symptom is its signature.
bool names_its_bucket(const oracles::Failure& failure);

/// Of a finding that has been reduced. `features` are those of its reduced case.
std::string signature_of(const Finding& finding, const corpus::Case& reduced,
                         const std::set<std::string>& features);

/// Whether the two are the same, or have one kind and cure, and `specific` needs all that `general`
/// does, or has all its ops. With several needs, the cure does not matter if `general` has none, or
/// needs several kernels. It is then most likely the same bug, in a case that could not be reduced
/// as far.
bool covers(std::string_view general, std::string_view specific);

/// A total order, in which the head of a bucket comes before its variants.
bool is_more_general(std::string_view a, std::string_view b);

}  // namespace fissure::reports
