// Steps through the tokens of one line of a case file, in either language. Its errors are
// UserErrors that name the cause, to which the parser adds the file and the line.
#pragma once

#include <string_view>

namespace fissure::corpus {

class Tokens {
 public:
  /// The next token. Empty at the end of the line and at a comment.
  [[nodiscard]] std::string_view peek() const { return token_; }
  /// The token after that.
  [[nodiscard]] std::string_view ahead() const { return Tokens(rest_, token_length_).peek(); }
  [[nodiscard]] bool at_end() const { return token_.empty(); }

  bool accept(std::string_view token);
  void expect(std::string_view token);
  void expect_end() const;
  [[noreturn]] void unexpected(std::string_view expected) const;

 protected:
  /// The length of the token that a text starts with.
  using TokenLength = std::size_t (*)(std::string_view text);

  Tokens(std::string_view text, TokenLength token_length);

  /// Returns the token that it steps over.
  std::string_view advance();

 private:
  std::string_view token_;
  std::string_view rest_;
  TokenLength token_length_;
};

/// An ASCII letter or an underscore.
bool is_letter(char c);

std::string_view without_leading_blanks(std::string_view text);

}  // namespace fissure::corpus
