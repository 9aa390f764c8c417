// Edits to the text of a known-bugs file. People write comments into it, which no JSON library
// keeps, so all that an edit does not touch stays byte for byte. The text must have loaded.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

inline constexpr std::string_view kNoKnownBugs = "{\n  \"version\": 2,\n  \"bugs\": []\n}\n";

/// The edits below take this version.
std::string as_version_2(std::string text);

/// At the end of the list.
std::string with_known_bug(std::string text, const KnownBug& bug);

// `bug` counts from 0.
std::string without_known_bug(std::string text, std::size_t bug);
std::string with_link(std::string text, std::size_t bug, const std::string& link);

/// Adds to the bug's list under `key`, such as "cases", unless that has the item.
std::string with_item(std::string text, std::size_t bug, const std::string& key,
                      const std::string& item);

}  // namespace fissure::reports
