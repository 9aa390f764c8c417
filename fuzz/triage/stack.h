// Reads the place of an error or a crash out of its message, which holds Python's traceback or the
// native stack of fuzz/process/native_stack.h.
#pragma once

#include "oracles/verdict.h"

namespace fissure::fuzz {

/// The innermost few, as "file:function", innermost first. There are none unless the failure arose
/// in the compiler's own code: generated code, a host compiler, a verifier and the C library only
/// bring the news, and do so for many bugs.
std::vector<std::string> frames_of(const oracles::Failure& failure);

/// What the error says, and the statement that raised it, without names and numbers.
std::string message_of(const oracles::Failure& failure);

}  // namespace fissure::fuzz
