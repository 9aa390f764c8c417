#include "fuzz/process/native_stack.h"

#include <execinfo.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace {

constexpr int kMostFrames = 40;
constexpr int kHandlerFrames = 2;  // This handler, and the kernel's way back from it.

struct sigaction earlier_actions[NSIG];
char own_stack[1 << 16];  // The process's own may have overflowed.

void print_stack(int signal) {
  using fissure::fuzz::kNativeStack;
  sigaction(signal, &earlier_actions[signal], nullptr);
  void* frames[kMostFrames];
  const int count = backtrace(frames, kMostFrames);
  if (count > kHandlerFrames && write(STDERR_FILENO, kNativeStack, sizeof kNativeStack - 1) > 0)
    backtrace_symbols_fd(frames + kHandlerFrames, count - kHandlerFrames, STDERR_FILENO);
  raise(signal);
}

}  // namespace

void fissure_print_stack_on_crash() {
  void* frame = nullptr;
  backtrace(&frame, 1);  // The first call loads a library, which a handler must not.
  const stack_t stack{.ss_sp = own_stack, .ss_size = sizeof own_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = print_stack;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction earlier{};
    sigaction(signal, &action, &earlier);
    if (earlier.sa_handler != print_stack) earlier_actions[signal] = earlier;
  }
}
