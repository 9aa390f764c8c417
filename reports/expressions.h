// A case's results and writes as short expressions of PyTorch, for a title. They show what is
// computed, and leave out what would make them run.
#pragma once

#include <string>
#include <vector>

#include "case_format/case.h"

namespace fissure::reports {

struct Expression {
  std::string text;           // "z + x", or "x.copy_(x + y)".
  std::set<int> reads;        // Inputs, by position.
  std::optional<int> writes;  // The input that it changes, if it is known to change one.
};

struct Expressions {
  std::vector<std::string> inputs;
  std::vector<Expression> outputs;
  std::vector<Expression> writes;
};

Expressions expressions_of(const corpus::Case& test_case);

}  // namespace fissure::reports
