// Reads the tokens of one line of a case file. Its errors are UserErrors that name the cause, to
// which the parser adds the file and the line.
#pragma once

#include <fissure/types.h>

#include <string>
#include <string_view>

namespace fissure::corpus {

class Line {
 public:
  explicit Line(std::string_view text) : rest_(text) { advance(); }

  /// The next token: a word, a number, a quoted text or one character. Empty at the end of the
  /// line and at a comment.
  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] bool at_end() const { return token_.empty(); }
  [[nodiscard]] bool at_name() const;
  /// Whether the next two tokens are a name and "=".
  [[nodiscard]] bool at_assignment() const;

  bool accept(std::string_view token);
  void expect(std::string_view token);
  void expect_end() const;
  [[noreturn]] void unexpected(std::string_view expected) const;

  std::string_view name(std::string_view what = "a name");
  std::string text();  // A word, or a quoted text.
  DType dtype();
  Scalar number();
  double real();
  std::int64_t integer();
  std::int64_t integer(std::string_view what, std::int64_t low, std::int64_t high);
  std::uint64_t seed();

  /// Reads `open` item, item, ... `close`. A comma may follow the last item.
  template <typename ReadItem>
  void list(std::string_view open, std::string_view close, ReadItem read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",") && token_ != close) unexpected("',' or '" + std::string(close) + "'");
    }
  }

 private:
  void advance();

  std::string_view token_;
  std::string_view rest_;
};

std::string_view without_leading_blanks(std::string_view text);

/// A piece of the file for an error message: quoted, cut short, and in printable ASCII.
std::string excerpt(std::string_view text);

/// The spelling that Line::text reads back as `text`.
std::string spell_text(std::string_view text);

}  // namespace fissure::corpus
