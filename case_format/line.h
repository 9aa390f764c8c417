// Reads one line of a case file, whose tokens are words, numbers, quoted texts and single
// characters.
#pragma once

#include <fissure/types.h>

#include <string>
#include <string_view>

#include "case_format/tokens.h"

namespace fissure::corpus {

class Line : public Tokens {
 public:
  explicit Line(std::string_view text);

  [[nodiscard]] bool at_name() const;
  /// Whether the next two tokens are a name and "=".
  [[nodiscard]] bool at_assignment() const;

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
      if (!accept(",") && peek() != close) unexpected("',' or '" + std::string(close) + "'");
    }
  }
};

/// A piece of the file for an error message: quoted, cut short, and in printable ASCII.
std::string excerpt(std::string_view text);

/// The spelling that Line::text reads back as `text`.
std::string spell_text(std::string_view text);

}  // namespace fissure::corpus
