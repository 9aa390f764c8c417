#include "fuzz/targets/python_worker.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "compiler/check.h"
#include "fuzz/runner.h"

namespace fissure::fuzz {
namespace {

using nlohmann::json;

constexpr int kProtocol = 1;
constexpr double kStartSeconds = 900;

}  // namespace

PythonWorker::PythonWorker(const ForkServer& server, const std::string& target)
    : process_(server.fork_worker()) {
  std::string problem;
  try {
    greeting_ = receive(kStartSeconds).message;
    problem = greeting_.value("error", "");
    if (problem.empty() && greeting_["protocol"] != kProtocol)
      problem = "Fissure's Python package is of another release than its command";
  } catch (const WorkerLost& lost) {
    const std::string printed = server.output();
    problem = lost.how.empty() && !printed.empty()
                  ? printed
                  : fmt::format("Python did not load it: {}\n{}",
                                lost.how.empty() ? "it ended" : lost.how, printed);
  }
  problem.erase(problem.find_last_not_of('\n') + 1);
  if (!problem.empty())
    throw TargetUnavailable(fmt::format("the target {} can't be used: {}", target, problem));
}

PythonWorker::Reply PythonWorker::ask(json request, std::span<const oracles::Bytes> buffers,
                                      double seconds) {
  request["buffers"] = buffers.size();
  // A case's comment may be in any encoding.
  process_.channel.send(request.dump(-1, ' ', false, json::error_handler_t::replace));
  for (const oracles::Bytes buffer : buffers)
    process_.channel.send({reinterpret_cast<const char*>(buffer.data()), buffer.size()});
  return receive(seconds);
}

PythonWorker::Reply PythonWorker::receive(double seconds) {
  // A process that it has forked may hold the channel open, so its end is told on the other one.
  const std::array channels = {&process_.channel, &process_.status};
  const double deadline = now() + seconds;
  while (!process_.channel.ready() && !process_.status.ready()) {
    if (now() >= deadline) {
      if (greeting_.contains("pid")) kill(greeting_["pid"], SIGUSR1);  // It prints its stack.
      process_.status.ready(0.2);
      throw WorkerLost{.hung = true, .how = "there was no answer in time"};
    }
    Channel::wait_for_any(channels, deadline - now());
  }
  if (const auto text = process_.channel.ready() ? process_.channel.receive() : std::nullopt) {
    Reply reply{json::parse(*text)};
    const auto count = reply.message["buffers"].get<std::size_t>();
    while (reply.buffers.size() < count) {
      std::optional<std::string> buffer = process_.channel.receive();
      if (!buffer) break;
      reply.buffers.push_back(std::move(*buffer));
    }
    if (reply.buffers.size() == count) return reply;
  }
  constexpr double kDyingSeconds = 10;
  const auto told = process_.status.ready(kDyingSeconds) ? process_.status.receive() : std::nullopt;
  if (!told) throw WorkerLost();
  const int status = std::stoi(*told);
  // Slurm signals every process of a job, and this one's turn may be yet to come.
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && !stop_requested()) sleep(1);
  throw WorkerLost{.how = describe_status(status)};
}

}  // namespace fissure::fuzz
