// How the time and memory from a fusion to its CUDA text grow with the number of ops. Each
// measurement has a process of its own, so that its peak memory is its own.
#include <fissure/executable.h>
#include <fissure/ops.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <ctime>
#include <map>

namespace fissure {
namespace {

const Dims kSizes = {24, 40, 36};

// Each family adds a few ops to a value of kSizes, and gives another of those sizes.
struct Family {
  std::string_view name;
  Value (*extend)(Fusion& fusion, Value value, Value other);
};

Value chain(Fusion& fusion, Value value, Value other) {
  return ops::sin(fusion, ops::add(fusion, value, other));
}

// No two of these reshapes cancel, so the index that reaches the input nests ever deeper.
Value shuffle(Fusion& fusion, Value value) {
  return ops::reshape(fusion, ops::permute(fusion, value, {2, 0, 1}),
                      {kSizes.begin(), kSizes.end()});
}

Value views(Fusion& fusion, Value value, Value /*other*/) { return shuffle(fusion, value); }

Value diamond(Fusion& fusion, Value value, Value /*other*/) {
  return ops::add(fusion, ops::sin(fusion, value), ops::cos(fusion, value));
}

// Each side reads the top at another index, so recomputing would double with every diamond.
Value view_diamond(Fusion& fusion, Value value, Value /*other*/) {
  return ops::add(fusion, ops::flip(fusion, value, {1}), shuffle(fusion, value));
}

// Each pad tests an index that has passed the tests of all later ones.
Value shift(Fusion& fusion, Value value, Value /*other*/) {
  return ops::pad(fusion, ops::flip(fusion, value, {1}), {{.axis = 1, .before = 1, .after = -1}},
                  1);
}

Value norm(Fusion& fusion, Value value, Value /*other*/) {
  return ops::sub(fusion, value, ops::broadcast(fusion, ops::sum(fusion, value, {2}), {2}));
}

// As an optimizer's step: ever more inputs, half of them updated.
Value step(Fusion& fusion, Value value, Value other) {
  const Value parameter = fusion.input(DType::F32, kSizes, Layout::contiguous(3));
  const Value gradient = fusion.input(DType::F32, kSizes, Layout::contiguous(3));
  fusion.update(parameter,
                ops::sub(fusion, parameter, ops::mul(fusion, ops::sin(fusion, gradient), other)));
  return value;
}

constexpr Family kFamilies[] = {{"pointwise chain", chain},    {"reshapes and permutes", views},
                                {"stacked diamonds", diamond}, {"diamonds of views", view_diamond},
                                {"flips and pads", shift},     {"stacked reductions", norm},
                                {"many updates", step}};

struct Cost {
  double milliseconds = 0;
  double megabytes = 0;
  std::size_t kernels = 0;
};

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

std::size_t compile(const Family& family, int op_count) {
  constexpr int kMostOpsInAStep = 4;
  Fusion fusion;
  Value value = fusion.input(DType::F32, kSizes, Layout::contiguous(3));
  const Value other = fusion.input(DType::F32, kSizes, Layout::contiguous(3));
  while (fusion.op_count() + kMostOpsInAStep < op_count)
    value = family.extend(fusion, value, other);
  fusion.output(ops::neg(fusion, value));

  // Planning reads no tensor, so they need only lie apart.
  std::vector<Argument> arguments;
  for (std::uintptr_t i = 1; i <= fusion.inputs().size(); ++i) {
    arguments.emplace_back(TensorRef{
        std::bit_cast<void*>(i << 20), DType::F32, kSizes, {kSizes[1] * kSizes[2], kSizes[2], 1}});
  }
  return Executable(std::move(fusion)).explain(arguments).kernels.size();
}

Cost measure(const Family& family, int op_count) {
  compile(family, 10);  // Pages the code in.
  const double before = peak_megabytes();
  Cost cost{.milliseconds = 1e30};
  for (int repeat = 0; repeat < 3; ++repeat) {
    const std::clock_t start = std::clock();
    cost.kernels = compile(family, op_count);
    cost.milliseconds = std::min(cost.milliseconds, 1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
    if (repeat == 0) cost.megabytes = peak_megabytes() - before;
  }
  return cost;
}

std::optional<Cost> measure_apart(const Family& family, int op_count) {
  constexpr unsigned kSecondsAllowed = 60;
  static auto* const shared = static_cast<Cost*>(
      mmap(nullptr, sizeof(Cost), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsAllowed);
    *shared = measure(family, op_count);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 ? std::optional(*shared) : std::nullopt;
}

using Costs = std::map<int, Cost>;  // By the number of ops.

// The sizes take turns, so that a slow spell of the machine does not fall on one of them alone.
std::optional<Costs> least_costs(const Family& family) {
  constexpr int kRounds = 5;
  Costs least;
  for (int round = 0; round < kRounds; ++round) {
    for (const int op_count : {kMaxOps / 100, kMaxOps / 10, kMaxOps}) {
      const std::optional<Cost> cost = measure_apart(family, op_count);
      if (!cost) return std::nullopt;
      Cost& best = least.try_emplace(op_count, *cost).first->second;
      best.milliseconds = std::min(best.milliseconds, cost->milliseconds);
    }
  }
  return least;
}

std::string growth(double now, double before) {
  return before > 0 ? fmt::format("{:.1f}", now / before) : "";
}

int run() {
  constexpr std::string_view kRow = "| {:<22} | {:>5} | {:>7} | {:>8} | {:>6} | {:>7} | {:>6} |\n";
  fmt::print(kRow, "fusion", "ops", "kernels", "CPU ms", "growth", "peak MB", "growth");
  fmt::print("|---|--:|--:|--:|--:|--:|--:|\n");
  int failures = 0;
  for (const Family& family : kFamilies) {
    const std::optional<Costs> costs = least_costs(family);
    if (!costs) {
      fmt::print(kRow, family.name, "", "", "failed", "", "", "");
      ++failures;
      continue;
    }
    Cost previous;
    for (const auto& [op_count, cost] : *costs) {
      fmt::print(kRow, family.name, op_count, cost.kernels,
                 fmt::format("{:.1f}", cost.milliseconds),
                 growth(cost.milliseconds, previous.milliseconds),
                 fmt::format("{:.1f}", cost.megabytes), growth(cost.megabytes, previous.megabytes));
      previous = cost;
    }
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace fissure

int main() { return fissure::run(); }
