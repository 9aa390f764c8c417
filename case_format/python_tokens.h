// The tokens of one line of a program.
#pragma once

#include <fissure/types.h>

#include <string_view>

#include "case_format/tokens.h"

namespace fissure::corpus {

class PythonTokens : public Tokens {
 public:
  explicit PythonTokens(std::string_view text);

  [[nodiscard]] bool at_name() const;
  [[nodiscard]] bool at_number() const;
  [[nodiscard]] bool at_string() const {
    return peek().starts_with('"') || peek().starts_with('\'');
  }

  std::string_view name();
  std::string_view string();  // Without its quotes.
  Scalar number(bool negated = false);
};

}  // namespace fissure::corpus
