// A program's statements as text. A case file and a Python script spell them alike.
#pragma once

#include <map>

#include "case_format/program.h"

namespace fissure::corpus {

class ProgramText {
 public:
  /// Inputs are named x0, x1, ..., and results t0, t1, ...
  explicit ProgramText(const Program& program);

  [[nodiscard]] const std::string& name(int variable) const { return names_.at(variable); }

  /// As Python, without its context.
  [[nodiscard]] std::string python(const Statement& statement) const;

  /// As a line of a case file.
  [[nodiscard]] std::string line(const Statement& statement) const;

  /// What stands to the right of the `=`.
  [[nodiscard]] std::string expression(const Statement& statement) const;

  [[nodiscard]] std::string operand(const Operand& operand) const;

 private:
  [[nodiscard]] std::string assignment(const Statement& statement, bool with_types) const;
  [[nodiscard]] std::string joined(const std::vector<Operand>& items) const;

  std::map<int, std::string> names_;
};

/// A literal of Python's that reads back as the same alternative, with the same value.
std::string python_number(const Scalar& value);

}  // namespace fissure::corpus
