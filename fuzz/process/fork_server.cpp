#include "fuzz/process/fork_server.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "compiler/check.h"

namespace fissure::fuzz {
namespace {

constexpr int kServersDescriptor = 3;

// The command of an installation by pip puts its own libtorch on the loader's path, and says so in
// FISSURE_LIBRARY_PATH. Another torch must not load that.
std::vector<std::string> users_environment() {
  constexpr std::string_view kPath = "LD_LIBRARY_PATH=";
  const char* added = std::getenv("FISSURE_LIBRARY_PATH");
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string variable = *entry;
    if (added != nullptr && variable.starts_with(std::string(kPath) + added)) {
      variable.erase(kPath.size(), std::strlen(added) + 1);
      if (variable == kPath) continue;
    }
    variables.push_back(std::move(variable));
  }
  return variables;
}

void send_with_descriptors(int socket, std::string message, const std::array<int, 3>& descriptors) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptors)> control{};
  iovec content{message.data(), message.size()};
  const msghdr header{.msg_iov = &content,
                      .msg_iovlen = 1,
                      .msg_control = control.data(),
                      .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&header);
  *rights = {CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof descriptors);
  while (sendmsg(socket, &header, MSG_NOSIGNAL) < 0 && errno == EINTR) continue;
}

}  // namespace

ForkServer::ForkServer(const Interpreter& python, const std::string& target,
                       std::string_view device) {
  auto [own_end, servers_end] = socket_pair(SOCK_SEQPACKET);
  socket_.emplace(std::move(own_end));
  const std::vector<std::string> command = {python.program, python.package / "targets/_start.py",
                                            python.is_foreign ? "foreign" : "own", target,
                                            std::string(device)};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, servers_end.number(), kServersDescriptor);
  // In a session of its own, it outlives a signal to the command's group and can clean up.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawnp(&pid_, python.program.c_str(), &actions, &attributes,
                   argument_vector(command).data(), argument_vector(users_environment()).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) refuse("can't start {}: {}", python.program, std::strerror(error));
}

ForkServer::~ForkServer() {
  shutdown(socket_->number(), SHUT_RDWR);
  // A program that is no Python would not know to end.
  constexpr double kCleanUpSeconds = 30;
  for (const double deadline = now() + kCleanUpSeconds; waitpid(pid_, nullptr, WNOHANG) == 0;) {
    if (now() > deadline) kill(-pid_, SIGKILL);
    usleep(1000);
  }
}

ForkedWorker ForkServer::fork_worker() const {
  auto [channel, workers_end] = socket_pair(SOCK_STREAM);
  auto [status, servers_end] = socket_pair(SOCK_STREAM);
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  send_with_descriptors(socket_->number(), visible != nullptr ? fmt::format("={}", visible) : "-",
                        {workers_end.number(), servers_end.number(), STDERR_FILENO});
  return {Channel(std::move(channel)), Channel(std::move(status))};
}

}  // namespace fissure::fuzz
