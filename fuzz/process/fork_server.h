// A Python process that has imported a target, and forks a fresh worker on request. Importing and
// warming up a compiler takes tens of seconds, and a fork takes milliseconds. The other side is
// python/fissure/targets/_server.py.
//
// A command starts one server before it forks its own processes, and they all share it. Once the
// last of them is gone, however that came about, the server ends all that was started from it and
// removes its scratch folder.
#pragma once

#include <filesystem>

#include "fuzz/process/process.h"

namespace fissure::fuzz {

struct Interpreter {
  std::string program = "python3";
  std::filesystem::path package;  // The folder of Fissure's Python package.
  bool is_foreign = false;        // Nothing of Fissure may load there but `fissure.targets`.
};

/// A worker, as the process that asked for it sees it. It is killed when this goes.
struct ForkedWorker {
  Channel channel;
  Channel status;  // Gives what waitpid gave, in decimal, once the worker has ended.
};

class ForkServer {
 public:
  /// Does not wait for the import. Throws UserError if the interpreter can't be run.
  ForkServer(const Interpreter& python, const std::string& target, std::string_view device);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;
  ~ForkServer();

  /// The worker prints where this process does, and sees the GPUs that it does. If the server is
  /// gone, both channels are closed.
  [[nodiscard]] ForkedWorker fork_worker() const;

  /// What the server has printed, such as the reason why it is gone.
  [[nodiscard]] std::string output() const { return output_.text(); }

 private:
  Capture output_;
  std::optional<Descriptor> socket_;
  pid_t pid_ = 0;
};

}  // namespace fissure::fuzz
