// A campaign's kernels a second, beside bare NVRTC on the same sources in a process for each core.
//
//   campaign_throughput_benchmark [MAX_OPS [SECONDS [JOBS]]]
//
// Each distinct kernel counts once on both sides. Without a GPU the campaign runs on the simulator,
// which compiles nothing, and the ratio says how much cheaper a whole case is than its NVRTC time.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <deque>

#include "compiler/cuda/nvrtc.h"
#include "compiler/runtime/inspect.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/machine.h"

namespace fissure::fuzz {
namespace {

constexpr std::uint64_t kSeed = 1;
constexpr std::size_t kKernelsPerProgram = 32;
constexpr std::int64_t kMostCasesPlanned = 20'000;

// Calls `work` with each job's number in a process of its own, and joins the results.
std::vector<std::string> in_processes(int jobs,
                                      const std::function<std::vector<std::string>(int)>& work) {
  std::deque<Process> processes;
  for (int job = 0; job < jobs; ++job) {
    processes.emplace_back([&](Channel& parent) { parent.send(encode(work(job))); });
  }
  std::vector<std::string> all;
  for (Process& process : processes) {
    const auto part = decode<std::vector<std::string>>(process.channel().receive().value());
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

std::vector<cuda::Source> sources_of(const GeneratorSettings& generator, std::int64_t cases,
                                     int jobs) {
  const std::vector<std::string> names_and_texts = in_processes(jobs, [&](int job) {
    std::map<std::string, std::string> distinct;
    for (std::int64_t index = job; index < cases; index += jobs) {
      const corpus::Case test_case = generate(kSeed, index, generator);
      try {
        Executable executable(test_case.fusion, test_case.options);
        for (const corpus::Call& call : test_case.calls) {
          if (call.must_refuse) continue;
          const PlannedArguments arguments(test_case.fusion, call);
          for (const cuda::Source& source : sources_for(executable, arguments.get(), {})) {
            distinct[source.name] = source.text;
          }
        }
      } catch (const Error&) {
        continue;  // The campaign has reported it.
      }
    }
    std::vector<std::string> flat;
    for (const auto& [name, text] : distinct) flat.insert(flat.end(), {name, text});
    return flat;
  });
  // In the order of their text's hash, any part of them is a fair sample.
  std::map<std::size_t, cuda::Source> shuffled;
  for (std::size_t i = 0; i < names_and_texts.size(); i += 2) {
    shuffled[std::hash<std::string>()(names_and_texts[i + 1])] = {names_and_texts[i],
                                                                  names_and_texts[i + 1]};
  }
  std::vector<cuda::Source> sources;
  sources.reserve(shuffled.size());
  for (auto& [hash, source] : shuffled) sources.push_back(std::move(source));
  return sources;
}

double bare_rate(std::span<const cuda::Source> sources, int jobs, double seconds) {
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  const std::vector<std::string> rates = in_processes(jobs, [&](int job) {
    cuda::compile(sources.first(1));  // The first call loads NVRTC's built-ins.
    const double start = now();
    double kernels = 0;
    for (std::size_t at = job * kKernelsPerProgram;
         at + kKernelsPerProgram <= sources.size() && now() < start + seconds;
         at += jobs * kKernelsPerProgram) {
      cuda::compile(sources.subspan(at, kKernelsPerProgram));
      kernels += kKernelsPerProgram;
    }
    return std::vector{std::to_string(kernels / (now() - start))};
  });
  double sum = 0;
  for (const std::string& rate : rates) sum += std::stod(rate);
  return sum;
}

int measure(std::optional<int> max_ops, double seconds, int campaign_jobs) {
  Testbed testbed = set_up({.make_runner = make_runner}, {});
  testbed.generator.max_ops = max_ops.value_or(testbed.generator.max_ops);
  const int jobs = available_cores();
  const auto out = std::filesystem::temp_directory_path() / fmt::format("fissure-{}", fresh_seed());
  const reports::Summary summary = run_campaign(
      testbed,
      {.out = out, .seconds = seconds, .seed = kSeed, .jobs = campaign_jobs, .reduce_seconds = 1});
  std::filesystem::remove_all(out);
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto cores = [&](const timeval& time) {
    return (static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6)) /
           summary.seconds;
  };
  fmt::print("Its workers kept {:.1f} of {} cores busy, {:.1f} of them in system calls\n",
             cores(usage.ru_utime) + cores(usage.ru_stime), jobs, cores(usage.ru_stime));

  const std::int64_t planned = std::min(summary.tally.cases, kMostCasesPlanned);
  const std::vector<cuda::Source> sources = sources_of(testbed.generator, planned, jobs);
  const double kernels_per_case =
      static_cast<double>(sources.size()) / static_cast<double>(planned);
  const double bare = bare_rate(sources, jobs, seconds * 0.4);

  fmt::print("\n{} jobs, at most {} ops, {:.2f} distinct kernels a fusion, {} findings\n\n",
             campaign_jobs, testbed.generator.max_ops, kernels_per_case, summary.findings.size());
  fmt::print("| | fusions/s | calls/s | kernels/s | of bare NVRTC |\n|---|--:|--:|--:|--:|\n");
  const auto row = [&](std::string_view name, const reports::Sample& from,
                       const reports::Sample& to) {
    const double fusions = static_cast<double>(to.cases - from.cases) / (to.seconds - from.seconds);
    const double calls = static_cast<double>(to.calls - from.calls) / (to.seconds - from.seconds);
    fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} | {:.0f}% |\n", name, fusions, calls,
               fusions * kernels_per_case, 100 * fusions * kernels_per_case / bare);
  };
  const auto first_after = [&](double moment) {
    return *std::ranges::find_if(summary.timeline,
                                 [&](auto& sample) { return sample.seconds >= moment; });
  };
  row("campaign, with its start and end", {}, summary.timeline.back());
  row("campaign, from 25% to 90% of its time", first_after(seconds * 0.25),
      first_after(seconds * 0.9));
  fmt::print("| bare NVRTC, {} kernels a program | | | {:.0f} | |\n", kKernelsPerProgram, bare);
  return 0;
}

}  // namespace
}  // namespace fissure::fuzz

int main(int count, char** words) {
  return fissure::fuzz::measure(count > 1 ? std::optional(std::stoi(words[1])) : std::nullopt,
                                count > 2 ? std::stod(words[2]) : 20,
                                count > 3 ? std::stoi(words[3]) : fissure::fuzz::available_cores());
}
