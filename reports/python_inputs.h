// A call's arguments as Python, with their sizes, strides, offsets, sharing and data.
#pragma once

#include <string>

#include "case_format/case.h"

namespace fissure::reports::python {

/// Whose tensors a script works with.
enum class Arrays : std::uint8_t { Torch, NumPy };

/// "torch.float32", or "np.float32".
std::string dtype_in(Arrays arrays, DType dtype);

/// The imports that the two below need, a line each.
std::string imports_for(Arrays arrays, const corpus::Case& test_case);

/// The functions that `inputs` calls for these calls. Those of torch need a `device`.
std::string input_helpers(Arrays arrays, const std::vector<const corpus::Call*>& calls);

/// Statements that bind `inputs`. A storage that is shared, or is number `named`, is `storageN`.
std::string inputs(Arrays arrays, const corpus::Case& test_case, const corpus::Call& call,
                   int named = -1);

}  // namespace fissure::reports::python
