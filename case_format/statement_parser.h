// Reads the statements of a program, which are a small part of Python: calls of torch's operators,
// on variables and literals. A case may come from a stranger and is run as Python, so nothing else
// is let through: no other module, no attribute that is not a view, and no string that is a path.
#pragma once

#include <map>
#include <string_view>

#include "case_format/program.h"

namespace fissure::corpus {

class StatementParser {
 public:
  /// With `takes_roles`, a name that is no variable is an Operand::Kind::Role, and `T.name` is a
  /// function.
  explicit StatementParser(bool takes_roles = false) : takes_roles_(takes_roles) {}

  /// Gives the name a new variable.
  int declare(std::string_view name);
  [[nodiscard]] int variable_named(std::string_view name) const;

  /// Appends the statements of one line; a nested call is a statement of its own. Throws UserError.
  void parse(std::string_view line, std::vector<Statement>& statements);

 private:
  class Reader;

  bool takes_roles_;
  std::map<std::string, int, std::less<>> variables_;
  int next_variable_ = 0;
};

}  // namespace fissure::corpus
