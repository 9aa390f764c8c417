// Layout declarations. The generator first places an input for every call, and then declares some
// of what all those placements have in common, so a declaration can't be false.
#pragma once

#include <span>

#include "case_format/case.h"
#include "fuzz/generator/choices.h"

namespace fissure::fuzz {

bool keeps_promise(const Layout& layout, const corpus::TensorArgument& tensor);

/// A layout that all the tensors keep. `order` is how their axes mostly lie, outermost first.
Layout draw_layout(Choices& choices, std::span<const corpus::TensorArgument> tensors,
                   const Dims& order, bool split_and_merge);

}  // namespace fissure::fuzz
