// Throwing Fissure's three errors with a formatted message.
#pragma once

#include <fissure/error.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace fissure {

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw UserError(fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void not_supported(fmt::format_string<Args...> message, Args&&... args) {
  throw NotSupported(fmt::format(message, std::forward<Args>(args)...));
}

/// `check` is "stage: what is wrong" and holds nothing of the case, so that findings can be
/// bucketed by it. Numbers and names go into `details`.
[[noreturn]] inline void fail(std::string_view check, std::string_view details = {}) {
  throw InternalError(details.empty() ? std::string(check) : fmt::format("{}\n{}", check, details));
}

inline void ensure(bool holds, std::string_view check) {
  if (!holds) fail(check);
}

}  // namespace fissure
