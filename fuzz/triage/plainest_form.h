// The reducer stops at whichever op carried a bug. Going on to the plainest case that fails makes
// the cases of one bug meet more often, and keeps chance ops out of its trigger.
#pragma once

#include "fuzz/reducer/reducer.h"

namespace fissure::fuzz {

/// `reduce_again` is given each plainer form that still fails.
corpus::Case plainest_form(corpus::Case reduced, const Predicate& still_fails,
                           const std::function<corpus::Case(const corpus::Case&)>& reduce_again);

}  // namespace fissure::fuzz
