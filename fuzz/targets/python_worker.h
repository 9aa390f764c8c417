// One process of a target that is written in Python. The other side is
// python/fissure/targets/_worker.py. Each request and each reply is a message of JSON, followed by
// one for each of its buffers.
#pragma once

#include <nlohmann/json.hpp>

#include "fuzz/process/fork_server.h"
#include "oracles/memory.h"

namespace fissure::fuzz {

/// The process gave no reply, and is gone.
struct WorkerLost {
  bool hung = false;
  std::string how;  // As in "Segmentation fault".
};

class PythonWorker {
 public:
  struct Reply {
    nlohmann::json message;
    std::vector<std::string> buffers;
  };

  /// Waits for the greeting. Throws TargetUnavailable, with the interpreter's words, if there is
  /// none.
  PythonWorker(const ForkServer& server, const std::string& target);

  [[nodiscard]] const nlohmann::json& greeting() const { return greeting_; }

  /// Throws WorkerLost if the process ends, or takes more than `seconds`.
  Reply ask(nlohmann::json request, std::span<const oracles::Bytes> buffers, double seconds);

 private:
  Reply receive(double seconds);

  ForkedWorker process_;
  nlohmann::json greeting_;
};

}  // namespace fissure::fuzz
