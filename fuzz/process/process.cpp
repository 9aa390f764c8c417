#include "fuzz/process/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <utility>

#include "compiler/check.h"
#include "fuzz/process/native_stack.h"

namespace fissure::fuzz {
namespace {

// At each end: a sanitizer's or a compiler's first error says the most, and a crash's last words.
constexpr std::size_t kOutputKept = 16 << 10;

volatile std::sig_atomic_t stop_signal = 0;

struct Header {
  std::uint64_t type : 8;
  std::uint64_t bytes : 56;
};

bool read_fully(int descriptor, void* memory, std::size_t bytes) {
  for (auto* at = static_cast<char*>(memory); bytes > 0;) {
    const ssize_t count = read(descriptor, at, bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    at += count;
    bytes -= count;
  }
  return true;
}

int milliseconds(double seconds) { return static_cast<int>(std::clamp(seconds, 0.0, 1e6) * 1e3); }

void set_up_child(pid_t parent, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);  // It died before the line above.
  setpgid(0, 0);
  // Slurm signals every process of a job, and that must not look like a crash.
  catch_stop_signals();
  fissure_print_stack_on_crash();
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
}

// Returns false if it has not happened after `seconds`.
bool wait_until_ready(Channel& channel, double seconds) {
  const double deadline = now() + seconds;
  while (!channel.ready(deadline - now())) {
    if (now() >= deadline) return false;
  }
  return true;
}

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// These are handlers, since a signal that is ignored stays so in every program started from here.
void catch_stop_signals() {
  stop_signal = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { stop_signal = 1; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  // A reader that has left, or a limit on file size, then fails the write instead of the process.
  action.sa_handler = [](int) {};
  sigaction(SIGPIPE, &action, nullptr);
  sigaction(SIGXFSZ, &action, nullptr);
}

bool stop_requested() { return stop_signal != 0; }

std::string describe_status(int status) {
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Descriptor::Descriptor(int number, std::string_view what) : number_(number) {
  if (number < 0) refuse("{}: {}", what, std::strerror(errno));
}

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0], "can't start a process"),
          Descriptor(ends[1], "can't start a process")};
}

Capture::Capture() : file_(memfd_create("output", MFD_CLOEXEC), "can't start a process") {
  fcntl(descriptor(), F_SETFL, O_APPEND);
}

void Capture::clear() { [[maybe_unused]] const int error = ftruncate(descriptor(), 0); }

std::string Capture::text() const {
  const auto size = static_cast<std::size_t>(lseek(descriptor(), 0, SEEK_END));
  const auto part = [&](std::size_t start, std::size_t length) {
    std::string text(length, '\0');
    const ssize_t count = pread(descriptor(), text.data(), length, static_cast<off_t>(start));
    text.resize(std::max<ssize_t>(count, 0));
    return text;
  };
  if (size <= 2 * kOutputKept) return part(0, size);
  return part(0, kOutputKept) + "\n[...]\n" + part(size - kOutputKept, kOutputKept);
}

void Channel::send(char type, std::string_view message) {
  const Header header{static_cast<std::uint8_t>(type), message.size()};
  std::string frame(reinterpret_cast<const char*>(&header), sizeof header);
  frame += message;
  for (std::string_view left = frame; !left.empty();) {
    const ssize_t count = ::send(socket_.number(), left.data(), left.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return;
    left.remove_prefix(count);
  }
}

std::optional<std::string> Channel::receive() {
  Header header{};
  if (!read_fully(socket_.number(), &header, sizeof header)) return std::nullopt;
  std::string message(header.bytes, '\0');
  if (!read_fully(socket_.number(), message.data(), message.size())) return std::nullopt;
  if (header.type == 'u') throw UserError(message);
  if (header.type == 'e') throw InternalError(message);
  return message;
}

bool Channel::ready(double seconds) {
  pollfd entry{.fd = socket_.number(), .events = POLLIN};
  return poll(&entry, 1, milliseconds(seconds)) > 0;
}

void Channel::wait_for_any(std::span<Channel* const> channels, double seconds) {
  std::vector<pollfd> entries;
  for (const Channel* channel : channels) entries.push_back({channel->socket_.number(), POLLIN});
  poll(entries.data(), entries.size(), milliseconds(seconds));
}

Process::Process(const std::function<void(Channel&)>& body) {
  auto [own_end, childs_end] = socket_pair(SOCK_STREAM);
  channel_.emplace(std::move(own_end));
  Channel to_parent(std::move(childs_end));

  std::fflush(nullptr);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) refuse("can't start a process: {}", std::strerror(errno));
  if (pid_ > 0) {
    setpgid(pid_, pid_);
    return;
  }
  set_up_child(parent, output_.descriptor());
  channel_.reset();
  try {
    body(to_parent);
  } catch (const UserError& error) {
    to_parent.send('u', error.what());
  } catch (const std::exception& error) {
    to_parent.send('e', error.what());
  } catch (...) {
    std::abort();  // Unwinding further would run the parent's destructors.
  }
  _exit(0);
}

Process::~Process() {
  if (pid_ > 0) finish();
}

bool Process::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

Exit Process::finish() {
  kill(-pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status), .output = output_.text()};
  return {.status = WEXITSTATUS(status), .output = output_.text()};
}

std::string compute_apart(const std::function<std::string()>& compute, double seconds) {
  Process child([&](Channel& parent) { parent.send(compute()); });
  if (!wait_until_ready(child.channel(), seconds)) fail("a process gave no answer in time");
  if (std::optional<std::string> result = child.channel().receive()) return *result;
  const Exit exit = child.finish();
  fail(fmt::format("a process died: {}", exit.signal != 0 ? strsignal(exit.signal) : "it exited"),
       exit.output);
}

Exit run_program(const std::vector<std::string>& command, double seconds) {
  Process child([&](Channel&) { become(command); });
  child.channel().receive();  // The channel closes when the program starts.
  const double deadline = now() + seconds;
  while (!child.has_ended() && now() < deadline) poll(nullptr, 0, 10);
  return child.finish();
}

std::vector<char*> argument_vector(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void become(const std::vector<std::string>& command) {
  execvp(command[0].c_str(), argument_vector(command).data());
  refuse("can't run {}: {}", command[0], std::strerror(errno));
}

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::shared_ptr<void> map_shared(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace fissure::fuzz
