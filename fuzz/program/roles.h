// Turns a row into statements, by drawing an operand for each of its roles.
#pragma once

#include "fuzz/program/builder.h"
#include "fuzz/program/rows.h"

namespace fissure::fuzz {

/// Appends the row, on `subject` if one is given, and gives its results. Throws UserError if what
/// was drawn does not work out.
std::vector<int> append_row(ProgramBuilder& builder, const Row& row,
                            std::optional<int> subject = std::nullopt);

}  // namespace fissure::fuzz
