#include "reports/known_bugs_edits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "reports/json.h"

namespace fissure::reports {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

struct Span {
  std::size_t begin;
  std::size_t end;
};

/// Past white space, comments, a byte-order mark and these separators.
std::size_t next_token(std::string_view text, std::size_t at, std::string_view separators = ",:") {
  while (true) {
    at = text.find_first_not_of(fmt::format("{}{}\xef\xbb\xbf", kSpace, separators), at);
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

std::size_t comma_after(std::string_view text, Span value) {
  return next_token(text, value.end, "");
}

nlohmann::json parsed(std::string_view text, Span value) {
  return nlohmann::json::parse(text.substr(value.begin, value.end - value.begin));
}

/// Of equal keys the last counts, as it does when the file is loaded.
std::optional<Span> member(std::string_view text, Span object, std::string_view key) {
  const std::vector<Span> spans = children(text, object);
  std::optional<Span> found;
  for (std::size_t i = 0; i < spans.size(); i += 2) {
    if (parsed(text, spans[i]) == key) found = spans[i + 1];
  }
  return found;
}

Span list_of_bugs(std::string_view text) {
  return member(text, {next_token(text, 0)}, "bugs").value();
}

std::string with_member(std::string text, std::size_t bug, const std::string& key,
                        const std::string& value) {
  const Span entry = children(text, list_of_bugs(text)).at(bug);
  if (const std::optional<Span> old = member(text, entry, key))
    return text.replace(old->begin, old->end - old->begin, value);
  // On a line of its own, if the last member is.
  const std::vector<Span> spans = children(text, entry);
  const std::size_t last_key = spans[spans.size() - 2].begin;
  const std::size_t gap = text.find_last_not_of(kSpace, last_key - 1) + 1;
  return text.insert(spans.back().end, fmt::format(",{}{}: {}", text.substr(gap, last_key - gap),
                                                   to_text(key), value));
}

}  // namespace

std::string as_version_2(std::string text) {
  const auto version = [&] { return member(text, {next_token(text, 0)}, "version").value(); };
  if (parsed(text, version()) != 1) return text;
  // From the end, so that what is still to be changed stays where it is.
  const std::vector<Span> bugs = children(text, list_of_bugs(text));
  for (const Span bug : std::views::reverse(bugs)) {
    const std::vector<Span> spans = children(text, bug);
    for (std::size_t i = spans.size(); i > 0; i -= 2) {
      const Span key = spans[i - 2];
      if (parsed(text, key) != "case") continue;
      text.insert(spans[i - 1].end, "]").insert(spans[i - 1].begin, "[");
      text.replace(key.begin, key.end - key.begin, "\"cases\"");
    }
  }
  const Span number = version();
  return text.replace(number.begin, number.end - number.begin, "2");
}

std::string with_known_bug(std::string text, const KnownBug& bug) {
  const Span list = list_of_bugs(text);
  const std::vector<Span> bugs = children(text, list);
  const std::string_view line_end = text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  // After any comment that ends the list, since that is about the bug before it.
  const std::size_t at = text.find_last_not_of(kSpace, list.end - 2) + 1;
  std::vector<std::string> members = {"\"signature\": " + to_text(bug.signature)};
  if (!bug.link.empty()) members.push_back("\"link\": " + to_text(bug.link));
  members.push_back(fmt::format("\"cases\": [{}]", to_text(bug.name())));
  text.replace(at, list.end - 1 - at,
               fmt::format("{0}    {{{0}      {1}{0}    }}{0}  ", line_end,
                           fmt::join(members, fmt::format(",{}      ", line_end))));
  if (!bugs.empty()) text.insert(bugs.back().end, ",");
  return text;
}

std::string without_known_bug(std::string text, std::size_t bug) {
  const Span list = list_of_bugs(text);
  const std::vector<Span> bugs = children(text, list);
  const Span entry = bugs.at(bug);
  const bool is_last = bug + 1 == bugs.size();
  if (!is_last) text.erase(comma_after(text, entry), 1);
  // The line that it stood on goes too, unless that would end a comment.
  const std::size_t begin = text.find_last_not_of(" \t", entry.begin - 1) + 1;
  std::size_t end = text.find_first_not_of(" \t\r", entry.end);
  end = text[begin - 1] == '\n' && text[end] == '\n' ? end + 1 : entry.end;
  text.erase(begin, end - begin);
  if (is_last && bug > 0) text.erase(comma_after(text, bugs[bug - 1]), 1);
  return text;
}

std::string with_link(std::string text, std::size_t bug, const std::string& link) {
  return with_member(std::move(text), bug, "link", to_text(link));
}

std::string with_item(std::string text, std::size_t bug, const std::string& key,
                      const std::string& item) {
  const std::optional<Span> list = member(text, children(text, list_of_bugs(text)).at(bug), key);
  const std::vector<Span> items =
      list && text[list->begin] == '[' ? children(text, *list) : std::vector<Span>();
  if (items.empty()) return with_member(std::move(text), bug, key, '[' + to_text(item) + ']');
  const auto is_it = [&](Span span) { return parsed(text, span) == item; };
  if (std::ranges::none_of(items, is_it)) text.insert(items.back().end, ", " + to_text(item));
  return text;
}

}  // namespace fissure::reports
