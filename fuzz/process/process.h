// A forked child and the channel to it. Children are forked and not executed: libtorch takes most
// of a second to load, and a fork of a process that has it loaded takes milliseconds. The parent
// must therefore have one thread, and must never have started CUDA.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fissure::fuzz {

/// Seconds on a steady clock that all processes share.
double now();

/// From here on, SIGINT and SIGTERM only make `stop_requested` true.
void catch_stop_signals();
bool stop_requested();

/// "Segmentation fault" or "exit status 3", from what waitpid gave.
std::string describe_status(int status);

/// The cores that this process may use.
int available_cores();

class Descriptor {
 public:
  /// Takes what a system call returned, and throws UserError with `what` and errno if that is -1.
  Descriptor(int number, std::string_view what);
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// Two sockets that are connected with each other, of a type such as SOCK_STREAM.
std::pair<Descriptor, Descriptor> socket_pair(int type);

/// A file in memory that collects what processes print.
class Capture {
 public:
  Capture();

  [[nodiscard]] int descriptor() const { return file_.number(); }
  void clear();

  /// Without the middle, if there is much.
  [[nodiscard]] std::string text() const;

 private:
  Descriptor file_;
};

/// A message is 8 little-endian bytes, and then its content. The first is its type, and the rest
/// are its length.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// Does nothing if the other side is gone, which the next `receive` then tells.
  void send(std::string_view message) { send('m', message); }

  /// Waits for a message, and gives none if the other side is gone. What a child's body throws is
  /// thrown here, as a UserError if it was one and else as an InternalError.
  std::optional<std::string> receive();

  /// Whether `receive` would not wait, after at most `seconds`. A signal ends the wait.
  bool ready(double seconds = 0);

  static void wait_for_any(std::span<Channel* const> channels, double seconds);

 private:
  friend class Process;
  void send(char type, std::string_view message);
  Descriptor socket_;
};

struct Exit {
  int signal = 0;      // That ended the process, if one did.
  int status = 0;      // Otherwise.
  std::string output;  // What it printed, without the middle if that is much.
};

/// The child dies with its parent, however that ends. It only notes Ctrl-C and SIGTERM, as after
/// `catch_stop_signals`, and is the first to go when memory runs out.
class Process {
 public:
  explicit Process(const std::function<void(Channel&)>& body);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Channel& channel() { return *channel_; }
  void forget_output() { output_.clear(); }
  [[nodiscard]] bool has_ended() const;

  /// Kills the child and all that it started, unless it has ended already. Once only.
  Exit finish();

 private:
  Capture output_;
  std::optional<Channel> channel_;
  pid_t pid_ = 0;
};

/// What `compute` gives in a child. Throws InternalError if that dies or outlasts `seconds`.
std::string compute_apart(const std::function<std::string()>& compute, double seconds);

/// Runs a program with no shell, and kills it after `seconds`. Throws UserError if there is none.
Exit run_program(const std::vector<std::string>& command, double seconds);

/// What exec and posix_spawn take. It points into `words`.
std::vector<char*> argument_vector(const std::vector<std::string>& words);

/// Replaces this process by a program.
[[noreturn]] void become(const std::vector<std::string>& command);

/// The running program's file.
std::string this_program();

std::shared_ptr<void> map_shared(std::size_t bytes);

/// An object that children made after it share with their parent.
template <typename T>
std::shared_ptr<T> make_shared_with_children() {
  static_assert(std::is_trivially_destructible_v<T>);
  const std::shared_ptr<void> memory = map_shared(sizeof(T));
  return {memory, new (memory.get()) T};
}

}  // namespace fissure::fuzz
