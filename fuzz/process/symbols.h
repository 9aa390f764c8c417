// Names for the frames of a native stack.
#pragma once

#include <string>

namespace fissure::fuzz {

/// The output of a process, with each frame of native_stack.h as "  at function (library)". The
/// function is "??" if its library does not export it. Those of this program are named by
/// addr2line, where there is one.
std::string with_named_frames(const std::string& output);

}  // namespace fissure::fuzz
