#include "case_format/line.h"

#include <algorithm>
#include <charconv>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"

namespace fissure::corpus {
namespace {

bool is_word_character(char c) {
  return is_letter(c) || (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '+';
}

std::size_t token_length(std::string_view text) {
  if (text.empty() || text[0] == '#') return 0;
  if (text[0] == '"') {
    const std::size_t close = text.find('"', 1);
    if (close == std::string_view::npos) refuse("the text {} has no closing quote", excerpt(text));
    return close + 1;
  }
  const auto is_wide = [](char c) { return static_cast<unsigned char>(c) >= 0x80; };
  const auto end = is_wide(text[0]) ? std::ranges::find_if_not(text, is_wide)
                                    : std::ranges::find_if_not(text, is_word_character);
  return std::max<std::size_t>(1, end - text.begin());
}

// Whether all of `token` spells a T.
template <typename T>
bool read_number(std::string_view token, T& value) {
  if (token.starts_with('+') && !token.starts_with("+-")) token.remove_prefix(1);
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
  if (error == std::errc::invalid_argument || end != token.data() + token.size()) return false;
  if (error != std::errc()) refuse("the number {} is out of range", excerpt(token));
  return true;
}

bool is_number_word(std::string_view token) {
  return token == "true" || token == "false" || token == "inf" || token == "nan";
}

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    escaped += plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return escaped;
}

}  // namespace

Line::Line(std::string_view text) : Tokens(text, token_length) {}

bool Line::at_name() const { return !at_end() && is_letter(peek()[0]) && !is_number_word(peek()); }

bool Line::at_assignment() const { return at_name() && ahead() == "="; }

std::string_view Line::name(std::string_view what) {
  if (!at_name()) unexpected(what);
  return advance();
}

std::string Line::text() {
  if (at_end() || (peek()[0] != '"' && !is_word_character(peek()[0]))) {
    unexpected("a word or a quoted text");
  }
  const std::string_view body = peek()[0] == '"' ? peek().substr(1, peek().size() - 2) : peek();
  std::string result;
  for (std::size_t i = 0; i < body.size(); ++i) {
    auto byte = static_cast<unsigned char>(body[i]);
    if (byte == '\\') {
      const char* digits = body.data() + std::min(i + 2, body.size());
      if (i + 3 >= body.size() || body[i + 1] != 'x' ||
          std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
        refuse("a backslash in a text must be followed by x and two hexadecimal digits");
      }
      i += 3;
    }
    result += static_cast<char>(byte);
  }
  advance();
  return result;
}

DType Line::dtype() {
  const std::optional<DType> found = dtype_named(peek());
  if (!found) unexpected("a dtype (f64, f32, f16, bf16, i64, i32 or bool)");
  advance();
  return *found;
}

Scalar Line::number() {
  if (accept("true")) return true;
  if (accept("false")) return false;
  std::int64_t whole = 0;
  double fraction = 0;
  const bool is_whole = peek() != "-0" && read_number(peek(), whole);
  if (!is_whole && !read_number(peek(), fraction)) unexpected("a number");
  advance();
  return is_whole ? Scalar(whole) : Scalar(fraction);
}

double Line::real() {
  return std::visit([](auto value) { return static_cast<double>(value); }, number());
}

std::int64_t Line::integer() {
  std::int64_t value = 0;
  if (!read_number(peek(), value)) unexpected("a whole number");
  advance();
  return value;
}

std::int64_t Line::integer(std::string_view what, std::int64_t low, std::int64_t high) {
  const std::int64_t value = integer();
  if (value < low || value > high)
    refuse("{} must be from {} to {}, not {}", what, low, high, value);
  return value;
}

std::uint64_t Line::seed() {
  std::uint64_t value = 0;
  if (!read_number(peek(), value)) unexpected("a seed, which is a whole number from 0");
  advance();
  return value;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  return fmt::format("'{}{}'", escape(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

std::string spell_text(std::string_view text) {
  if (!text.empty() && std::ranges::all_of(text, is_word_character)) return std::string(text);
  return '"' + escape(text) + '"';
}

}  // namespace fissure::corpus
