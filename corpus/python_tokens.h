// The tokens of one line of a program. Its errors are UserErrors, as those of Line are.
#pragma once

#include <fissure/types.h>

#include <string_view>

namespace fissure::corpus {

class PythonTokens {
 public:
  explicit PythonTokens(std::string_view text) : rest_(text) { advance(); }

  /// Empty at the end of the line and at a comment.
  [[nodiscard]] std::string_view peek() const { return token_; }
  /// The token after that.
  [[nodiscard]] std::string_view ahead() const { return PythonTokens(rest_).peek(); }

  [[nodiscard]] bool at_end() const { return token_.empty(); }
  [[nodiscard]] bool at_name() const;
  [[nodiscard]] bool at_number() const;
  [[nodiscard]] bool at_string() const {
    return token_.starts_with('"') || token_.starts_with('\'');
  }

  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void unexpected(std::string_view expected) const;

  std::string_view name();
  std::string_view string();  // Without its quotes.
  Scalar number(bool negated = false);

 private:
  std::string_view advance();

  std::string_view token_;
  std::string_view rest_;
};

}  // namespace fissure::corpus
