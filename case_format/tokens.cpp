#include "case_format/tokens.h"

#include <algorithm>
#include <utility>

#include "case_format/line.h"
#include "compiler/check.h"

namespace fissure::corpus {
namespace {

// What a browser leaves in place of a space when a case is copied from a page.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

}  // namespace

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

std::string_view without_leading_blanks(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (!text.starts_with(kNoBreakSpace)) return text;
    text.remove_prefix(kNoBreakSpace.size());
  }
}

Tokens::Tokens(std::string_view text, TokenLength token_length)
    : rest_(text), token_length_(token_length) {
  advance();
}

std::string_view Tokens::advance() {
  rest_ = without_leading_blanks(rest_);
  const std::string_view next = rest_.substr(0, token_length_(rest_));
  rest_.remove_prefix(next.size());
  return std::exchange(token_, next);
}

bool Tokens::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) unexpected(fmt::format("'{}'", token));
}

void Tokens::expect_end() const {
  if (!at_end()) unexpected("the end of the line");
}

void Tokens::unexpected(std::string_view expected) const {
  refuse("expected {}, found {}", expected, at_end() ? "the end of the line" : excerpt(token_));
}

}  // namespace fissure::corpus
