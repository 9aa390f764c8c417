// A crash leaves its native stack in the process's output. The file that defines this is also built
// as a library of its own, which a target's Python loads, and so it needs nothing but libc.
#pragma once

namespace fissure::fuzz {

/// The line that comes before the frames, which are as backtrace_symbols(3) gives them.
inline constexpr char kNativeStack[] = "Native stack, innermost first:\n";

}  // namespace fissure::fuzz

/// The signal then goes to whatever handled it before.
extern "C" void fissure_print_stack_on_crash();
