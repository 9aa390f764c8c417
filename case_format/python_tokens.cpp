#include "case_format/python_tokens.h"

#include "case_format/line.h"
#include "compiler/check.h"

namespace fissure::corpus {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool starts_number(std::string_view text) {
  return !text.empty() &&
         (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1])));
}

std::size_t token_length(std::string_view text) {
  if (text.empty() || text[0] == '#') return 0;
  if (text[0] == '"' || text[0] == '\'') {
    const std::size_t close = text.find(text[0], 1);
    if (close == std::string_view::npos) refuse("the string {} is not closed", excerpt(text));
    return close + 1;
  }
  const bool is_number = starts_number(text);
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool signs_exponent =
        (c == '-' || c == '+') && length > 0 && (text[length - 1] | 0x20) == 'e';
    const bool continues_number = is_number && (c == '.' || signs_exponent);
    if (!is_letter(c) && !is_digit(c) && !continues_number) break;
  }
  if (length > 0) return length;
  for (const std::string_view sign :
       {"...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "==", "!=",
        "<=",  ">=",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^="}) {
    if (text.starts_with(sign)) return sign.size();
  }
  return 1;
}

}  // namespace

PythonTokens::PythonTokens(std::string_view text) : Tokens(text, token_length) {}

bool PythonTokens::at_name() const { return !at_end() && is_letter(peek()[0]); }
bool PythonTokens::at_number() const { return starts_number(peek()); }

std::string_view PythonTokens::name() {
  if (!at_name()) unexpected("a name");
  return advance();
}

std::string_view PythonTokens::string() {
  const std::string_view quoted = advance();
  return quoted.substr(1, quoted.size() - 2);
}

Scalar PythonTokens::number(bool negated) {
  const std::string_view digits = advance();
  const std::string text = fmt::format("{}{}", negated && digits != "0" ? "-" : "", digits);
  return Line(text).number();
}

}  // namespace fissure::corpus
