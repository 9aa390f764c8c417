// A case as a Python script. Each script keeps the precision of constants and, for every call, the
// sizes, strides, offsets, sharing and data. It runs on the GPU, or on the CPU where there is none.
#pragma once

#include <span>
#include <string>

#include "case_format/case.h"

namespace fissure::reports {

/// Against fissure.FusionDefinition, op for op, with the case's options and these planted faults.
/// It raises AssertionError where Fissure is wrong. Given a `device`, "sim" or "cuda", it runs
/// there.
std::string python_repro(const corpus::Case& test_case, std::span<const std::string> faults = {},
                         std::string_view device = {});

/// Defines `call(*inputs)`, which runs the fusion on Fissure, given `device`.
std::string fissure_source(const corpus::Case& test_case, std::span<const std::string> faults);

/// Against nvfuser_direct. What nvFuser lacks, such as a flip, is made from the ops that it has.
std::string nvfuser_repro(const corpus::Case& test_case);

/// Through jax.jit, and prints the results.
std::string jax_repro(const corpus::Case& test_case);

/// In plain PyTorch, which prints eager's results, or holds torch.compile against them if the case
/// has the style "backend". Calls that must be refused are left out.
std::string torch_repro(const corpus::Case& test_case);

/// Defines `fusion(*inputs)`, which applies the updates and returns a list of the outputs, and its
/// helpers. It needs `torch` and a `device` in its scope.
std::string torch_function(const corpus::Case& test_case);

}  // namespace fissure::reports
