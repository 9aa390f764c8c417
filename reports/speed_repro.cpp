#include "reports/speed_repro.h"

#include <fmt/format.h>

#include "reports/python_inputs.h"

namespace fissure::reports {
namespace {

using python::Arrays;

constexpr std::string_view kMeasure = R"(def measure(call):
    """The least microseconds of a few runs with cold caches, and a copy's bytes per microsecond."""
    halves = torch.ones(2, 128 << 20, dtype=torch.uint8, device=device)

    def mark():
        if device != "cuda":
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def between(start, end):
        if device != "cuda":
            return 1e6 * (end - start)
        end.synchronize()
        return 1e3 * start.elapsed_time(end)

    call(*inputs)
    times, copies = [], []
    while len(times) < 7 and sum(times[1:]) < 20_000:
        if device == "cuda":
            torch.cuda._sleep(2_000_000)  # The host queues the call meanwhile.
        began = mark()
        halves[1].copy_(halves[0])
        copied = mark()
        call(*inputs)
        times.append(between(copied, mark()))
        copies.append(between(began, copied))
    return min(times), halves.numel() / min(copies)


)";

constexpr std::string_view kImports = "import time\n\nimport torch\n\n";

std::string definitions(const corpus::Case& test_case, int number) {
  const corpus::Call& call = test_case.calls.at(number);
  return python::input_helpers(Arrays::Torch, {&call}) + std::string(kMeasure) +
         python::inputs(Arrays::Torch, test_case, call);
}

}  // namespace

std::string timing_source(const corpus::Case& test_case, int call) {
  return std::string(kImports) + definitions(test_case, call);
}

std::string speed_repro(const corpus::Case& test_case, const SpeedScript& script) {
  const bool has_peer = !script.limit.peer.empty();
  const std::string baseline =
      has_peer ? fmt::format("\n# The same under {}.\n{}\nbaseline, _ = measure(call)\n",
                             script.limit.peer, script.peer_source)
               : fmt::format(
                     "# A launch, and the bytes that its traffic or its arithmetic is worth.\n"
                     "baseline = {} + {:.0f} / copy_rate\n",
                     script.latency, script.floor_bytes);
  return fmt::format(
      "{}device = {:?}\n\n\n{}\n{}\ntaken, copy_rate = measure(call)\n{}"
      "assert taken <= {} * baseline, f\"{{taken:.0f}} us, against {{baseline:.0f}} us for {}\"\n",
      kImports, script.device, definitions(test_case, script.call), script.source, baseline,
      script.limit.slowdown, has_peer ? script.limit.peer : "the floor");
}

}  // namespace fissure::reports
