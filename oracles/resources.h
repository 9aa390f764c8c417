// A call that can't be judged for want of memory, which is neither the case's nor a target's fault.
#pragma once

#include <fissure/error.h>

#include <cstdint>
#include <string>

namespace fissure::oracles {

class OutOfResources : public UserError {
 public:
  enum class Cause : std::uint8_t {
    Budget,  // The call needs more tensor bytes than the settings allow.
    Memory,  // The machine has run out of host or device memory.
  };

  OutOfResources(Cause cause, const std::string& message) : UserError(message), cause(cause) {}

  Cause cause;
};

/// For use in a `catch` block. Throws OutOfResources if the exception at hand is one, or says that
/// the heap, the driver or torch had no memory left. Otherwise it returns.
void rethrow_if_out_of_resources();

}  // namespace fissure::oracles
