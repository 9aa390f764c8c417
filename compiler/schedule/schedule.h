// From a segment's Body to kernels. The schedulers are asked in turn; the last for each kind of
// segment takes anything, so every valid fusion compiles.
#pragma once

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/body.h"

namespace fissure {

/// Stands for the flag that an index out of range raises, where a buffer's number would.
inline constexpr int kFlagBuffer = -1;

/// A kernel, and what each call launches it with.
struct Scheduled {
  kernel::Kernel kernel;
  Size blocks;
  std::vector<int> buffers;  // One per global buffer of the kernel.
  Sizes scalars;             // One per parameter.
  int registers = 0;         // That a thread should need, if the scheduler can tell.
};

/// What a scheduler is given for one segment, and the kernels that it makes.
struct Scheduling {
  Planning& planning;
  std::vector<Buffer>& buffers;  // They may add some, for partial results.
  std::set<int> written;         // The buffers with an element that the segment writes.
  bool has_company = false;      // Its kernels may be launched together with others.
  std::vector<Scheduled> kernels;
};

struct Scheduler {
  std::string_view name;
  /// Why it declines the body, or nothing.
  std::string_view (*declines)(Planning& planning, const Body& body);
  void (*schedule)(Scheduling& scheduling, const Body& body);
};

/// Adds to the explanation why each scheduler before it declined.
const Scheduler& choose_scheduler(Planning& planning, const Body& body);

}  // namespace fissure
