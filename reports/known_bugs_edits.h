// Edits to the text of a known-bugs file. People write comments into it, which no JSON library
// keeps, so all that an edit does not touch stays byte for byte. The text must have loaded.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

/// At the end of the list.
std::string with_known_bug(std::string text, const KnownBug& bug);

/// `bug` counts from 0.
std::string with_link(std::string text, std::size_t bug, const std::string& link);

}  // namespace fissure::reports
