#include "oracles/resources.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <string_view>

namespace fissure::oracles {
namespace {

/// Only torch's device allocator has a type of exception for it.
bool says_out_of_memory(std::string_view message) {
  constexpr std::string_view kPhrases[] = {"CUDA_ERROR_OUT_OF_MEMORY", "CUDA error: out of memory",
                                           "CUBLAS_STATUS_ALLOC_FAILED", "DefaultCPUAllocator"};
  return std::ranges::any_of(kPhrases, [&](std::string_view phrase) {
    return message.find(phrase) != std::string_view::npos;
  });
}

[[noreturn]] void out_of_memory(const std::string& details) {
  throw OutOfResources(OutOfResources::Cause::Memory, "the machine is out of memory: " + details);
}

}  // namespace

void rethrow_if_out_of_resources() {
  try {
    throw;
  } catch (const OutOfResources&) {
    throw;
  } catch (const std::bad_alloc&) {
    out_of_memory("an allocation on the host failed");
  } catch (const c10::OutOfMemoryError& error) {
    out_of_memory(error.what_without_backtrace());
  } catch (const c10::Error& error) {
    if (says_out_of_memory(error.what_without_backtrace()))
      out_of_memory(error.what_without_backtrace());
  } catch (const InternalError& error) {
    if (says_out_of_memory(error.what())) out_of_memory(error.what());
  } catch (...) {
    return;
  }
}

}  // namespace fissure::oracles
