// A fusion as a function of JAX.
#pragma once

#include <string>

#include "case_format/case.h"

namespace fissure::reports {

inline constexpr std::string_view kJaxImports = "import jax\nimport jax.numpy as jnp\n";

/// Defines `fusion`, its jitted form, and `call(*inputs)`, which takes and gives NumPy arrays and
/// applies the updates. An updated input is a donated buffer, and a scalar that decides a size is
/// static. It needs `kJaxImports`, and `np`. Throws NotSupported for what JAX can't express.
std::string jax_function(const corpus::Case& test_case);

}  // namespace fissure::reports
