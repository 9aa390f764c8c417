// Fissure's own compiler as a target, through the `execute` that any user calls.
#include <fissure/torch.h>

#include <cstring>
#include <map>

#include "compiler/check.h"
#include "compiler/cuda/device.h"
#include "compiler/cuda/memory.h"
#include "compiler/graph/op_table.h"
#include "compiler/hook.h"
#include "compiler/runtime/inspect.h"
#include "fuzz/faults/faults.h"
#include "fuzz/targets/arena.h"
#include "fuzz/targets/gpu_timer.h"
#include "fuzz/targets/target.h"
#include "oracles/resources.h"
#include "reports/python_repro.h"

namespace fissure::fuzz {
namespace {

using oracles::Inputs;
using oracles::Outcome;
using oracles::View;

// As floating-point numbers both are large, so that one that is read into a sum shows.
constexpr std::byte kFirstPoison{0x5a};
constexpr std::byte kSecondPoison{0xe3};

constexpr std::size_t kMostRepeated = std::size_t{16} << 20;

class ArenaContext : public Context {
 public:
  ArenaContext(Place place, Arena& arena, std::size_t absurd_bytes)
      : place_(place), arena_(arena), absurd_bytes_(absurd_bytes) {}

  [[nodiscard]] Place place() const override { return place_; }

  /// On the simulator, memory is poisoned again when its owner lets go.
  Allocation allocate(std::size_t bytes) override {
    ensure(bytes < absurd_bytes_, "runtime: a buffer of an absurd size");
    std::byte* data = arena_.allocate(bytes);
    const std::size_t poisoned = place_.device == Place::kSimulator ? bytes : 0;
    return {data, std::shared_ptr<void>(data, [poisoned, poison = arena_.poison()](void* memory) {
              std::fill_n(static_cast<std::byte*>(memory), poisoned, poison);
            })};
  }

  /// Torch's current stream is the default one, which is also the place's.
  void run_library(const LibraryCall& call) override {
    const bool on_gpu = place_.device != Place::kSimulator;
    TorchContext(on_gpu ? at::Device(at::kCUDA, place_.device) : at::kCPU).run_library(call);
  }

 private:
  Place place_;
  Arena& arena_;
  std::size_t absurd_bytes_;
};

/// For a call that is repeated: each time it gets the buffers of the first, as from a warm
/// allocator.
class RepeatingContext : public TorchContext {
 public:
  explicit RepeatingContext(Place place) : TorchContext(at::Device(at::kCUDA, place.device)) {}

  Allocation allocate(std::size_t bytes) override {
    if (next_ == buffers_.size())
      buffers_.push_back(cuda::allocate(std::max<std::size_t>(bytes, 1), place().device));
    const std::shared_ptr<void>& buffer = buffers_[next_++];
    return {buffer.get(), buffer};
  }

  void start_over() { next_ = 0; }

 private:
  std::vector<std::shared_ptr<void>> buffers_;
  std::size_t next_ = 0;
};

/// For the inputs that stay in host memory.
class HostStorages {
 public:
  std::byte* fill(const corpus::Storage& storage) {
    std::byte* data = buffers_.emplace_back(storage.elements * size_of(storage.dtype)).data();
    corpus::fill(storage, data);
    return data;
  }

 private:
  std::vector<std::vector<std::byte>> buffers_;
};

/// `start_of(buffer, on_host)` is where the compiler is to find a buffer.
template <typename StartOf>
std::vector<Argument> bind(const Fusion& fusion, const Inputs& inputs, StartOf start_of) {
  std::vector<Argument> arguments;
  for (const auto& argument : inputs.arguments) {
    const View* view = std::get_if<View>(&argument);
    if (view == nullptr) {
      arguments.emplace_back(std::get<Scalar>(argument));
      continue;
    }
    const std::size_t i = arguments.size();
    std::byte* start =
        start_of(view->buffer, i < fusion.inputs().size() && fusion.inputs()[i].on_host);
    arguments.emplace_back(TensorRef{start + view->offset * size_of(view->dtype), view->dtype,
                                     view->sizes, view->strides});
  }
  return arguments;
}

/// Goes by what the result says of its own memory, as a caller would.
View locate(const Result& result, const Inputs& inputs, std::span<const Argument> arguments,
            const Arena& arena) {
  const TensorRef& tensor = result.tensor;
  View view = {arena.buffer_at(result.allocation.data), tensor.dtype, tensor.sizes, tensor.strides};
  const void* base = result.allocation.data;
  if (result.input >= 0) {
    const View& input = std::get<View>(inputs.arguments.at(result.input));
    if (result.is_input) return input;
    view.buffer = input.buffer;
    view.offset = input.offset;
    base = std::get<TensorRef>(arguments[result.input]).data;
  }
  const auto distance =
      std::bit_cast<std::intptr_t>(tensor.data) - std::bit_cast<std::intptr_t>(base);
  view.offset += distance / size_of(tensor.dtype);
  if (distance % size_of(tensor.dtype) != 0) view.buffer = -1;
  return view;
}

/// Whatever else is thrown is a bug too, and so is any op of a case being unsupported.
Outcome attempt(const std::function<void()>& call) {
  try {
    Outcome outcome = oracles::attempt(call);
    if (outcome.kind == Outcome::Kind::Declined) outcome.kind = Outcome::Kind::Refused;
    return outcome;
  } catch (const oracles::OutOfResources&) {
    throw;
  } catch (const c10::Error& error) {
    return {Outcome::Kind::Failed,
            fmt::format("torch: an op failed\n{}", error.what_without_backtrace())};
  } catch (const std::exception& error) {
    return {Outcome::Kind::Failed,
            fmt::format("an exception that is not Fissure's\n{}", error.what())};
  }
}

/// What goes wrong ahead of time is met again by the case that caused it.
void attempt_ahead(const std::function<void()>& call) {
  try {
    attempt(call);
  } catch (const oracles::OutOfResources&) {
    return;
  }
}

class FissureTarget : public Target {
 public:
  FissureTarget(Place place, std::shared_ptr<Hook> faults, const RunnerSettings& settings)
      : place_(place),
        absurd_bytes_(
            64 * std::clamp<std::int64_t>(settings.tensor_bytes, 1 << 24, std::int64_t{1} << 38)),
        faults_(std::move(faults)),
        fault_names_(settings.faults),
        arenas_{Arena(place, kFirstPoison), Arena(place, kSecondPoison)} {}

  /// A large case costs the oracles a hundred small ones' compiles, so few are large.
  [[nodiscard]] GeneratorSettings supported(GeneratorSettings settings) const override {
    if (on_gpu() && settings.large_percent == 0) settings.large_percent = 1;
    return settings;
  }

  void prepare(std::span<const corpus::Case> cases) override {
    prepared_.clear();
    if (!on_gpu()) return;
    std::vector<cuda::Source> sources;
    for (const corpus::Case& test_case : cases) {
      if (test_case.program) continue;
      attempt_ahead([&] {
        Executable executable = make_executable(test_case);
        for (const corpus::Call& call : test_case.calls) {
          if (!call.must_refuse) plan(executable, call, sources);
        }
        prepared_.emplace(key_of(test_case), std::move(executable));
      });
    }
    attempt_ahead([&] { cuda::load_ahead(sources, place_.device); });
  }

  void begin_case() override { executable_.reset(); }

  Outcome run(const corpus::Case& test_case, int call, const Inputs& inputs) override {
    if (test_case.program) return {Outcome::Kind::Declined, "a program needs --language program"};
    results_.clear();
    // On a GPU a race may show as other bits on a second run. The simulator finds races itself, and
    // runs one small call twice for the sake of the plan that is then reused.
    std::size_t bytes = 0;
    for (const oracles::Bytes buffer : inputs.buffers) bytes += buffer.size();
    const bool repeats = on_gpu() || (call + 1 == test_case.calls.size() && bytes <= kMostRepeated);
    const std::span arenas(arenas_, repeats ? 2 : 1);
    std::vector<std::vector<View>> outputs;
    raised_ = false;
    Outcome outcome = attempt([&] {
      for (Arena& arena : arenas) arena.start(inputs.buffers);
      if (!executable_) executable_ = take_executable(test_case);
      for (Arena& arena : arenas) outputs.push_back(execute(inputs, arena));
    });
    outcome.raised_index_flag = raised_;
    Outcome finished = attempt([&] {
      for (Arena& arena : arenas) outcome.runs.push_back(arena.finish());
      if (on_gpu()) cuda::synchronize(place_);
    });
    if (finished.kind != Outcome::Kind::Ran && outcome.kind != Outcome::Kind::Faulted)
      return finished;
    for (std::size_t i = 0; i < std::min(outputs.size(), outcome.runs.size()); ++i) {
      outcome.runs[i].outputs = std::move(outputs[i]);
    }
    return outcome;
  }

  TimedCall time(const corpus::Case& test_case, int call) override {
    if (!on_gpu()) return {.outcome = {Outcome::Kind::Declined, "only a GPU can time a case"}};
    TimedCall timed{.source = reports::fissure_source(test_case, fault_names_)};
    timed.outcome = attempt([&] {
      if (!executable_) executable_ = make_executable(test_case);
      timed.timing = time_call(test_case.calls[call]);
    });
    return timed;
  }

  [[nodiscard]] std::set<std::string> features() const override {
    return executable_ ? features_reached(*executable_) : std::set<std::string>();
  }

 private:
  using Key = std::pair<std::string, const Hook*>;

  static Key key_of(const corpus::Case& test_case) {
    return {corpus::print_case(test_case), test_case.options.hook.get()};
  }

  [[nodiscard]] bool on_gpu() const { return place_.device != Place::kSimulator; }

  [[nodiscard]] Executable make_executable(const corpus::Case& test_case) const {
    Options options = test_case.options;
    options.verify = true;
    options.hook = chain(options.hook, faults_);
    return Executable(test_case.fusion, std::move(options));
  }

  Executable take_executable(const corpus::Case& test_case) {
    if (!prepared_.empty()) {
      if (auto entry = prepared_.extract(key_of(test_case))) return std::move(entry.mapped());
    }
    return make_executable(test_case);
  }

  /// With addresses that are aligned and apart as the real ones will be.
  void plan(Executable& executable, const corpus::Call& call,
            std::vector<cuda::Source>& sources) const {
    HostStorages on_host;
    const auto start_of = [&](int buffer, bool is_on_host) {
      if (!is_on_host) return std::bit_cast<std::byte*>((buffer + std::uintptr_t{1}) << 40);
      return on_host.fill(call.storages[buffer]);
    };
    const auto arguments = bind(executable.fusion(), oracles::arguments_of(call), start_of);
    for (cuda::Source& source : sources_for(executable, arguments, place_)) {
      sources.push_back(std::move(source));
    }
  }

  Timing time_call(const corpus::Call& call) {
    std::vector<std::shared_ptr<void>> storages;
    storages.reserve(call.storages.size());
    for (const corpus::Storage& storage : call.storages)
      storages.push_back(upload(storage, place_));
    HostStorages on_host;
    const auto arguments =
        bind(executable_->fusion(), oracles::arguments_of(call), [&](int buffer, bool is_on_host) {
          return is_on_host ? on_host.fill(call.storages[buffer])
                            : static_cast<std::byte*>(storages[buffer].get());
        });
    // Compiling keeps no other job from its turn.
    cuda::load_ahead(sources_for(*executable_, arguments, place_), place_.device);
    RepeatingContext context(place_);
    const auto queue_call = [&] {
      context.start_over();
      executable_->execute(arguments, context);
    };
    const Timing timing = time_on_gpu(queue_call, place_);
    try {
      executable_->check_indices(place_);
    } catch (const IndexOutOfRange&) {
      // A call that updates its own indices may leave their range when it is repeated.
      return timing;
    }
    return timing;
  }

  std::vector<View> execute(const Inputs& inputs, Arena& arena) {
    const auto arguments = bind(executable_->fusion(), inputs, [&](int buffer, bool on_host) {
      return on_host && on_gpu() ? const_cast<std::byte*>(inputs.buffers[buffer].data())
                                 : arena.address(buffer);
    });
    ArenaContext context(place_, arena, absurd_bytes_);
    std::vector<Result> results;
    try {
      results = executable_->execute(arguments, context, IndexCheck::Immediate);
    } catch (const IndexOutOfRange& error) {
      results = error.results;
      raised_ = true;
    }
    std::vector<View> outputs;
    for (Result& result : results) {
      outputs.push_back(locate(result, inputs, arguments, arena));
      results_.push_back(std::move(result));
    }
    return outputs;
  }

  Place place_;
  /// Eager has made do with far less, so a buffer of this size is a bug, and no want of memory.
  std::size_t absurd_bytes_;
  std::shared_ptr<Hook> faults_;
  std::vector<std::string> fault_names_;
  Arena arenas_[2];
  std::map<Key, Executable> prepared_;
  std::optional<Executable> executable_;
  std::vector<Result> results_;  // Of the latest call, which own their memory while it is judged.
  bool raised_ = false;          // It has reported an index out of range.
};

}  // namespace

std::unique_ptr<Target> make_fissure_target(const RunnerSettings& settings) {
  std::shared_ptr<Hook> faults = faults::plant(settings.faults);
  if (settings.device == DeviceKind::Cpu) {
    refuse("the target fissure has no back end for the CPU; use the device sim or cuda");
  }
  if (settings.device == DeviceKind::Simulator) {
    return std::make_unique<FissureTarget>(Place{}, std::move(faults), settings);
  }
  if (!load_torch_cuda()) refuse("there is no GPU: {}", cuda::driver_status().problem);
  try {
    return std::make_unique<FissureTarget>(Place{.device = 0}, std::move(faults), settings);
  } catch (...) {
    oracles::rethrow_if_out_of_resources();
    throw;
  }
}

}  // namespace fissure::fuzz
