// What takes the place of an op that is removed: an input for a tensor, and a constant for a
// scalar. Each function passes over the graph once, however many values it is given.
#pragma once

#include "fuzz/reducer/edits.h"

namespace fissure::fuzz {

/// Each becomes a row-major input, with data like that of the input that it was made from.
void turn_into_inputs(const Subject& subject, Draft& draft, const std::vector<Value>& tensors);

/// A view of an input becomes an input in the same storage, with the view's strides.
void turn_into_strided_input(const Subject& subject, Draft& draft, Value view);

/// Each that has one value in all calls becomes that constant.
void freeze(const Subject& subject, Draft& draft, const std::vector<Value>& scalars);

}  // namespace fissure::fuzz
