// The ops that programs are generated from. A row says only what an op's schema can't: its public
// spelling, and the role of each argument.
#pragma once

#include <set>
#include <span>

#include "case_format/program.h"

namespace fissure::fuzz {

/// What the main operand should be. Eager has the last word.
enum class Takes : std::uint8_t {
  Any,
  Float,
  Integer,  // Or bool.
  Complex,
  Unit,      // Floats between 0 and 1.
  Positive,  // Floats from 1 up.
};

struct Row {
  /// Its last statement is the op. `T.name` stands for both the function and the method.
  std::vector<corpus::Statement> statements;
  std::string_view text;
  Takes takes = Takes::Any;
  int min_rank = 0;
  int max_rank = kMaxRank;
};

/// A case draws from a few families only.
struct RowFamily {
  std::string_view name;
  int weight = 0;
  std::vector<Row> rows;
};

std::span<const RowFamily> row_families();

/// As corpus::op_name gives it.
std::string op_name(const Row& row);

/// Of all rows.
const std::set<std::string>& program_ops();

}  // namespace fissure::fuzz
