// A program as Python.
#pragma once

#include <string>

#include "case_format/case.h"

namespace fissure::reports::python {

/// Defines `f(*inputs)`, given `torch` and a `device`. It returns a list of the outputs, and then a
/// copy of each random draw, by which those are judged.
std::string program_function(const corpus::Case& test_case);

int draw_count(const corpus::Program& program);

/// The function that `backward_pass` calls, if it calls one.
std::string backward_helper(const corpus::Program& program);

/// The statement that binds `gradients`, given `inputs` and `outputs`; or nothing.
std::string backward_pass(const corpus::Program& program);

/// Where the gradient's output is among the outputs.
std::size_t output_position(const corpus::Program& program, const corpus::Gradient& gradient);

}  // namespace fissure::reports::python
