#include "reports/markup.h"

#include <fmt/format.h>

#include <bit>

namespace fissure::reports {
namespace {

// The bytes of the first character, or 0 if XML has no such character.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' || lead == '\n' || lead == '\t' || lead == '\r' ? 1 : 0;
  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const unsigned char c : text.substr(1, length - 1)) {
    if (c >> 6 != 2) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr char32_t kLeast[] = {0x80, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
  return code >= kLeast[length - 2] && code <= 0x10ffff && !reserved ? length : 0;
}

}  // namespace

Attribute::Attribute(Literal name, double value)
    : name(name), value(fmt::format("{:.6g}", value)) {}

Markup::Markup(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    switch (text[0]) {
      case '&':
        source_ += "&amp;";
        break;
      case '<':
        source_ += "&lt;";
        break;
      case '>':
        source_ += "&gt;";
        break;
      case '"':
        source_ += "&quot;";
        break;
      default:
        source_ += length == 0 ? "\uFFFD" : text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
}

Markup Markup::verbatim(Literal source) {
  Markup markup;
  markup.source_ = source.text;
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Markup tag(Literal name, std::initializer_list<Attribute> attributes, const Markup& content) {
  Markup markup;
  markup.source_ = fmt::format("<{}", name.text);
  for (const Attribute& attribute : attributes) {
    markup.source_ +=
        fmt::format(" {}=\"{}\"", attribute.name.text, Markup(attribute.value).source_);
  }
  markup.source_ += fmt::format(">{}</{}>", content.source_, name.text);
  return markup;
}

Markup wrap(Literal name, const Markup& content, std::string_view css_class) {
  return css_class.empty() ? tag(name, {}, content) : tag(name, {{"class", css_class}}, content);
}

}  // namespace fissure::reports
