#include <dlfcn.h>
#include <fissure/ops.h>
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <thread>

#include "compiler/cuda/device.h"
#include "compiler/cuda/disk_cache.h"
#include "compiler/cuda/memory.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/runtime/inspect.h"
#include "compiler/simulator/simulator.h"
#include "tests/compiler/cuda/sample_kernels.h"
#include "tests/compiler/kernel/assembler.h"

namespace fissure::cuda {
namespace {

namespace fs = std::filesystem;
using namespace kernel;
using testing::HasSubstr;

constexpr std::size_t kOutputBytes = kEdges * kEdges * sizeof(Bits);

std::vector<Sample> all_samples() {
  std::vector<Sample> samples = op_samples();
  std::ranges::move(cast_samples(), std::back_inserter(samples));
  std::ranges::move(movement_samples(), std::back_inserter(samples));
  return samples;
}

std::vector<Source> sources_of(const std::vector<Sample>& samples) {
  std::vector<Source> sources;
  sources.reserve(samples.size());
  for (const Sample& sample : samples) sources.push_back(print(sample.kernel));
  return sources;
}

std::vector<std::byte> input_of(const Sample& sample) {
  const DType dtype = sample.kernel.buffers[0].dtype;
  std::vector<std::byte> bytes;
  for (const Bits value : edge_values(dtype)) {
    std::copy_n(reinterpret_cast<const std::byte*>(&value), size_of(dtype),
                std::back_inserter(bytes));
  }
  return bytes;
}

std::vector<std::byte> simulate(const Sample& sample) {
  std::vector<std::byte> input = input_of(sample);
  std::vector<std::byte> output(kOutputBytes);
  simulator::Machine({}).run(
      sample.kernel, {sample.blocks, {pointer_to(input), pointer_to(output)}, sample.scalars});
  return output;
}

// A function's own error budget is tested elsewhere: this is to catch a wrong spelling.
bool agree(Bits gpu, Bits host, DType dtype, std::optional<Op> inexact) {
  if (gpu == host || !is_floating(dtype)) return gpu == host;
  const double x = std::get<double>(from_bits(gpu, dtype));
  const double y = std::get<double>(from_bits(host, dtype));
  if (std::isnan(x) && std::isnan(y)) return true;
  if (inexact == Op::Lgamma && std::abs(x - y) < (dtype == DType::F32 ? 1e-5 : 1e-13)) return true;
  constexpr Bits kUlps = 16;
  return inexact && std::max(gpu, host) - std::min(gpu, host) <= kUlps;
}

Kernel filler(std::int32_t value) {
  Assembler a;
  a.store(a.global(DType::I32), a.index(0), {a.constant(Type::I32, value)}, kNoReg, Access::Atomic);
  return a.kernel;
}

struct TemporaryFolder {
  TemporaryFolder() { fs::remove_all(path); }
  ~TemporaryFolder() { fs::remove_all(path); }

  [[nodiscard]] std::vector<fs::path> files() const {
    std::vector<fs::path> all;
    for (const auto& entry : fs::recursive_directory_iterator(path)) {
      if (entry.is_regular_file()) all.push_back(entry.path());
    }
    return all;
  }

  fs::path path = fs::temp_directory_path() / fmt::format("fissure-cache-{}", getpid());
};

TEST(Printer, NamesKernelsByAllOfTheirText) {
  Kernel kernel = filler(1);
  const std::string name = print(kernel).name;
  EXPECT_EQ(print(filler(1)).name, name);
  EXPECT_NE(print(filler(2)).name, name);
  kernel.resident_blocks = 4;
  EXPECT_NE(print(kernel).name, name);
  EXPECT_THAT(print(kernel).text, HasSubstr("__launch_bounds__(32, 4) " + print(kernel).name));
}

TEST(Printer, MakesOneInstructionOfEachVectorAccess) {
  Assembler a;
  const Reg at = a.op(Op::Mul, {a.thread(), a.index(8)});
  const Reg first = a.load(a.global(DType::BF16, true), at, 8, a.below(at, 64));
  a.store(a.global(DType::BF16), at, std::vector<Reg>(8, first));
  const Source source = print(a.kernel);
  constexpr int kFutureArchitecture = 9990;
  const std::string ptx = compile({&source, 1}, kFutureArchitecture);
  EXPECT_THAT(ptx, HasSubstr("@p ld.global.v4.u32"));
  EXPECT_THAT(ptx, HasSubstr("st.global.v4.u32"));
  EXPECT_THAT(ptx, testing::Not(HasSubstr("bra")));
}

TEST(Printer, AKernelThatStartsEarlyHasNoLoadThatMayPassItsWait) {
  Assembler a;
  const int from = a.global(DType::F32, true);
  const int to = a.global(DType::F32);
  a.store(to, a.thread(), {a.load(from, a.thread())});
  const Source early = print(a.kernel);
  EXPECT_TRUE(early.awaits_earlier_kernels);
  EXPECT_THAT(early.text, HasSubstr("griddepcontrol.wait"));
  EXPECT_THAT(early.text, testing::Not(HasSubstr(".nc")));

  a.store(to, a.thread(), {a.load(from, a.index(0))});
  const Source late = print(a.kernel);
  EXPECT_FALSE(late.awaits_earlier_kernels);
  EXPECT_THAT(late.text, HasSubstr("ld.global.nc"));
}

TEST(Nvrtc, CompilesEverythingThatThePrinterPrints) {
  const std::vector<Sample> samples = all_samples();
  for (const Sample& sample : samples) EXPECT_NO_THROW(simulate(sample)) << sample.what;
  const std::vector<Source> sources = sources_of(samples);
  const std::string image = compile(sources);
  for (const Source& source : sources) EXPECT_NE(image.find(source.name), std::string::npos);
}

TEST(Nvrtc, CompilesForTheOldestArchitectureAndNoOlder) {
  std::vector<Source> sources = sources_of(all_samples());
  std::erase_if(sources, [](const Source& source) {
    return source.text.find("__CUDA_ARCH__") == std::string::npos;
  });
  sources.push_back(sources.front());
  EXPECT_THAT(compile(sources, kOldestArchitecture), testing::StartsWith("\177ELF"));
  EXPECT_THROW(compile(sources, 70), UserError);
}

// Equal for two kernels that compile to the same instructions.
std::string nameless_code(const kernel::Kernel& kernel, int architecture) {
  Source source = print(kernel);
  source.text.replace(source.text.find(source.name), source.name.size(), "same");
  return compile({&source, 1}, architecture);
}

// Left to itself, ptxas gives choose(choose(a, -b), c) the very code of choose(choose(a, b), c).
TEST(Nvrtc, KeepsAMinusSignInsideNestedChoices) {
  const auto code_of = [](Op choice, Type type, bool negated, int architecture) {
    Assembler a;
    const int slot = a.global(DType::I32);
    const auto load = [&](int offset) {
      return a.load(slot, a.op(Op::Add, {a.thread(), a.index(offset)}));
    };
    const auto choose = [&](Reg x, Reg y) {
      return choice == Op::Where ? a.op(choice, {a.op(Op::Gt, {x, y}), x, y})
                                 : a.op(choice, {x, y});
    };
    const Reg first = a.cast(load(0), type);
    const Reg second = a.cast(negated ? a.op(Op::Neg, {load(32)}) : load(32), type);
    const Reg third = a.cast(load(64), type);
    a.store(slot, a.thread(), {a.cast(choose(choose(first, second), third), Type::I32)});
    return nameless_code(a.kernel, architecture);
  };
  for (const Op choice : {Op::Maximum, Op::Minimum, Op::Where}) {
    for (const Type type : {Type::I32, Type::I64}) {
      for (const int architecture : {90, 100}) {
        EXPECT_TRUE(code_of(choice, type, true, architecture) !=
                    code_of(choice, type, false, architecture))
            << info(choice).name << " of " << name_of(dtype_of(type, 32)) << ", sm_"
            << architecture;
      }
    }
  }
}

// Left to itself, ptxas gives `x < y ? 1 : -0` the very code of `x < y ? 1 : 0`.
TEST(Nvrtc, KeepsTheSignOfAChosenZero) {
  const auto code_of = [](DType dtype, double zero, int architecture) {
    Assembler a;
    const int slot = a.global(DType::F32);
    const auto constant = [&](double value) {
      return a.constant(type_of(dtype), to_bits(value, dtype));
    };
    const Reg less = a.op(Op::Lt, {a.load(slot, a.thread()), a.load(slot, a.index(32))});
    const Reg chosen = a.op(Op::Where, {less, constant(1), constant(zero)});
    a.store(slot, a.thread(), {a.cast(chosen, Type::F32)});
    return nameless_code(a.kernel, architecture);
  };
  for (const DType dtype : {DType::F32, DType::BF16}) {
    for (const int architecture : {75, 90, 100}) {
      EXPECT_TRUE(code_of(dtype, 0.0, architecture) != code_of(dtype, -0.0, architecture))
          << name_of(dtype) << ", sm_" << architecture;
    }
  }
}

TEST(Nvrtc, GivesItsLogForBadText) {
  const Source source{"bad", "__global__ void bad() { missing(); }"};
  EXPECT_THAT(failure_of([&] { compile({&source, 1}); }), HasSubstr("\"missing\" is undefined"));
}

TEST(DiskCache, TakesADamagedEntryForAMiss) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path);
  const std::string value("a\0\nb", 4);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.insert("key", value);
  EXPECT_EQ(cache.find("other key"), std::nullopt);
  const fs::path entry = folder.files().at(0);
  for (std::size_t at = 0; at < fs::file_size(entry); ++at) {
    ASSERT_EQ(DiskCache(folder.path).find("key"), value);
    std::fstream(entry).seekp(at).put('?');
    EXPECT_EQ(cache.find("key"), std::nullopt) << "byte " << at;
    cache.insert("key", value);
    fs::resize_file(entry, at);
    EXPECT_EQ(cache.find("key"), std::nullopt) << at << " bytes";
    cache.insert("key", value);
  }
}

TEST(DiskCache, StaysWithinItsBytesAndKeepsWhatIsUsed) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path, 128'000);
  const std::string value(900, 'x');
  cache.insert("used", value);
  for (int i = 0; i < 400; ++i) {
    cache.insert(std::to_string(i), value);
    ASSERT_EQ(cache.find("used"), value);
  }
  std::uintmax_t bytes = 0;
  for (const fs::path& file : folder.files()) bytes += fs::file_size(file);
  EXPECT_LE(bytes, 128'000);
}

TEST(DiskCache, ShowsOnlyWholeEntriesToConcurrentWriters) {
  const TemporaryFolder folder;
  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([&folder, letter] {
      const DiskCache cache(folder.path);
      for (int i = 0; i < 20; ++i) {
        cache.insert("key", std::string(100'000, letter));
        EXPECT_EQ(cache.find("key").value_or("").size(), 100'000);
      }
    });
  }
}

TEST(DiskCache, DoesWithoutAFolderThatItCannotWrite) {
  const DiskCache cache("/dev/null/cache");
  cache.insert("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST(Driver, RefusesADeviceThatIsNotThere) {
  EXPECT_EQ(driver_status().gpus.size(), device_count());
  EXPECT_EQ(driver_status().problem.empty(), device_count() > 0);
  EXPECT_THROW(describe(device_count()), UserError);
}

struct Gpu : testing::Test {
  void SetUp() override {
    if (device_count() == 0) GTEST_SKIP() << driver_status().problem;
  }

  static std::int32_t run_filler(const Function& function) {
    const std::shared_ptr<std::int32_t> flag = mapped_flag(0);
    EXPECT_EQ(*flag, 0);
    launch(function, filler(0), {.pointers = {{reinterpret_cast<std::byte*>(flag.get())}}}, kPlace);
    synchronize(kPlace);
    return std::exchange(*flag, 0);
  }

  static constexpr Place kPlace{.device = 0};
};

TEST_F(Gpu, AgreesWithTheSimulatorOnEveryInstruction) {
  const std::vector<Sample> samples = all_samples();
  load_ahead(sources_of(samples), 0);
  const std::shared_ptr<void> memory = allocate(2 * kOutputBytes, 0);
  auto* from = static_cast<std::byte*>(memory.get());
  std::byte* to = from + kOutputBytes;
  for (const Sample& sample : samples) {
    const std::vector<std::byte> input = input_of(sample);
    std::vector<std::byte> output(kOutputBytes);
    copy(from, input.data(), input.size(), kPlace);
    fill(to, 0, kOutputBytes, kPlace);
    launch(*load(print(sample.kernel), 0), sample.kernel,
           {sample.blocks, {{from}, {to}}, sample.scalars}, kPlace);
    copy(output.data(), to, kOutputBytes, kPlace);
    synchronize(kPlace);

    const std::vector<std::byte> expected = simulate(sample);
    const DType dtype = sample.kernel.buffers[1].dtype;
    const std::vector<Bits> edges = edge_values(sample.kernel.buffers[0].dtype);
    int differences = 0;
    for (int i = 0; i < kEdges * kEdges && differences < 2; ++i) {
      Bits gpu = 0;
      Bits host = 0;
      std::memcpy(&gpu, &output[i * size_of(dtype)], size_of(dtype));
      std::memcpy(&host, &expected[i * size_of(dtype)], size_of(dtype));
      if (agree(gpu, host, dtype, sample.inexact)) continue;
      ++differences;
      ADD_FAILURE() << fmt::format(
          "{}, element {} ({:#x}, {:#x}): {:#x} on the GPU, {:#x} on the host", sample.what, i,
          edges[i % kEdges], edges[i / kEdges], gpu, host);
    }
  }
}

TEST_F(Gpu, KeepsSingleKernelsOnDiskButNotBatches) {
  const TemporaryFolder folder;
  const std::string before = DiskCache::default_folder();
  setenv("FISSURE_CACHE_DIR", folder.path.c_str(), 1);
  const auto single = load(print(filler(11)), 0);
  load_ahead(std::vector{print(filler(11)), print(filler(12)), print(filler(12))}, 0);
  EXPECT_EQ(load(print(filler(11)), 0), single);
  EXPECT_EQ(run_filler(*single), 11);
  EXPECT_EQ(run_filler(*load(print(filler(12)), 0)), 12);
  EXPECT_EQ(folder.files().size(), 1);
  setenv("FISSURE_CACHE_DIR", before.c_str(), 1);
}

TEST_F(Gpu, LaunchesFromAnyThreadAndUsesFlagsAgain) {
  load_ahead(std::vector{print(filler(13))}, 0);
  std::jthread([] {
    const auto function = load(print(filler(13)), 0);
    for (int i = 0; i < 1500; ++i) ASSERT_EQ(run_filler(*function), 13);
  }).join();
}

template <typename... Args>
void call_driver(const char* name, Args... args) {
  const auto function =
      reinterpret_cast<int (*)(Args...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  ASSERT_EQ(function(args...), 0) << name;
}

TEST_F(Gpu, AGraphKeepsTheKernelsOfAFusionThatIsGone) {
  struct OnStream : Context {
    [[nodiscard]] Place place() const override { return {0, stream}; }
    void* stream = nullptr;
  } context;
  void* primary = nullptr;
  call_driver("cuDevicePrimaryCtxRetain", &primary, 0);
  call_driver("cuCtxSetCurrent", primary);
  call_driver("cuStreamCreate", &context.stream, 1U);
  const std::shared_ptr<std::int32_t> word = mapped_flag(0);
  const std::vector<Argument> arguments = {TensorRef{word.get(), DType::I32, {}, {}}};

  std::weak_ptr<const Function> function;
  void* graph = nullptr;
  {
    Fusion f;
    const Value x = f.input(DType::I32, {});
    f.update(x, ops::add(f, x, 41));
    Executable executable(f);
    function = load(sources_for(executable, arguments, context.place()).at(0), 0);
    call_driver("cuStreamBeginCapture_v2", context.stream, 0);
    executable.execute(arguments, context);
    call_driver("cuStreamEndCapture", context.stream, &graph);
  }
  // The cache holds one reference, and only the graph can hold another.
  ASSERT_EQ(function.use_count(), 2);
  void* instance = nullptr;
  call_driver("cuGraphInstantiateWithFlags", &instance, graph, 0ULL);
  call_driver("cuGraphDestroy", graph);
  call_driver("cuGraphLaunch", instance, context.stream);
  synchronize(context.place());
  EXPECT_EQ(std::exchange(*word, 0), 41);
  EXPECT_EQ(function.use_count(), 2);
  call_driver("cuGraphExecDestroy", instance);
}

TEST_F(Gpu, TellsAFaultFromOtherErrors) {
  try {
    allocate(std::size_t{1} << 50, 0);
    ADD_FAILURE() << "a petabyte was allocated";
  } catch (const DriverError& error) {
    EXPECT_FALSE(error.sticky());
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault = [] {
    try {
      launch(*load(print(filler(14)), 0), filler(14), {.pointers = {{}}}, kPlace);
      synchronize(kPlace);
    } catch (const DriverError& error) {
      std::fputs(error.what(), stderr);
      std::_Exit(error.sticky() ? 7 : 1);
    }
  };
  EXPECT_EXIT(fault(), testing::ExitedWithCode(7), "cuda: CUDA_ERROR_ILLEGAL_ADDRESS");
}

}  // namespace
}  // namespace fissure::cuda
