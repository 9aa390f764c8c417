// Gives one point of a Body the work of several along an axis.
//
// A reduction over a few elements, as in pooling, becomes pointwise work: no threads need to meet,
// and the loads of neighbouring results join into vectors. A cat of two halves loses its selection:
// each half is computed once rather than at both points, and what both read is loaded once.
#pragma once

#include "compiler/schedule/body.h"

namespace fissure {

Body unroll(Planning& planning, Body body);

}  // namespace fissure
