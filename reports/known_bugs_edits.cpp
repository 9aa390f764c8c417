#include "reports/known_bugs_edits.h"

#include <fmt/format.h>

#include "reports/json.h"

namespace fissure::reports {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

struct Span {
  std::size_t begin;
  std::size_t end;
};

/// Past white space, comments, separators and a byte-order mark.
std::size_t next_token(std::string_view text, std::size_t at) {
  while (true) {
    at = text.find_first_not_of(" \t\r\n,:\xef\xbb\xbf", at);
    if (text[at] != '/') return at;
    at = text[at + 1] == '/' ? text.find_first_of("\r\n", at) : text.find("*/", at + 2) + 2;
  }
}

std::vector<Span> children(std::string_view text, Span value);

Span value_at(std::string_view text, std::size_t begin) {
  std::size_t at = begin + 1;
  if (text[begin] == '"') {
    while (text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    return {begin, at + 1};
  }
  if (text[begin] != '[' && text[begin] != '{')
    return {begin, text.find_first_of(" \t\r\n,]}/", at)};
  const std::vector<Span> inner = children(text, {begin});
  return {begin, next_token(text, inner.empty() ? at : inner.back().end) + 1};
}

/// The items of an array, or the keys and values of an object in turn.
std::vector<Span> children(std::string_view text, Span value) {
  std::vector<Span> spans;
  for (std::size_t at = next_token(text, value.begin + 1); text[at] != ']' && text[at] != '}';
       at = next_token(text, spans.back().end)) {
    spans.push_back(value_at(text, at));
  }
  return spans;
}

/// Of equal keys the last counts, as it does when the file is loaded.
std::optional<Span> member(std::string_view text, Span object, std::string_view key) {
  const std::vector<Span> spans = children(text, object);
  std::optional<Span> found;
  for (std::size_t i = 0; i < spans.size(); i += 2) {
    if (nlohmann::json::parse(text.substr(spans[i].begin, spans[i].end - spans[i].begin)) == key)
      found = spans[i + 1];
  }
  return found;
}

Span list_of_bugs(std::string_view text) {
  return member(text, {next_token(text, 0)}, "bugs").value();
}

}  // namespace

std::string with_known_bug(std::string text, const KnownBug& bug) {
  const Span list = list_of_bugs(text);
  const std::vector<Span> bugs = children(text, list);
  const std::string_view line_end = text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  // After any comment that ends the list, since that is about the bug before it.
  const std::size_t at = text.find_last_not_of(kSpace, list.end - 2) + 1;
  text.replace(
      at, list.end - 1 - at,
      fmt::format("{0}    {{{0}      \"case\": {1},{0}      \"link\": {2},{0}      "
                  "\"signature\": {3}{0}    }}{0}  ",
                  line_end, to_text(bug.case_path), to_text(bug.link), to_text(bug.signature)));
  if (!bugs.empty()) text.insert(bugs.back().end, ",");
  return text;
}

std::string with_link(std::string text, std::size_t bug, const std::string& link) {
  const Span entry = children(text, list_of_bugs(text)).at(bug);
  if (const std::optional<Span> old = member(text, entry, "link"))
    return text.replace(old->begin, old->end - old->begin, to_text(link));
  return text.insert(children(text, entry).back().end, ", \"link\": " + to_text(link));
}

}  // namespace fissure::reports
