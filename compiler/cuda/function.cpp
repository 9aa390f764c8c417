// Loading kernels, keeping them, and launching them.
#include <array>
#include <list>
#include <map>

#include "compiler/check.h"
#include "compiler/cuda/device.h"
#include "compiler/cuda/disk_cache.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/cuda/retired.h"

namespace fissure::cuda {
namespace {

// Enough for the largest batch of a campaign, and some tens of megabytes on the device.
constexpr std::size_t kCachedFunctions = 4096;
constexpr std::size_t kModulesPerUnload = 64;
constexpr int kPortableClusterBlocks = 8;
// Programmatic dependent launch came with Hopper, and graphs can capture it since CUDA 12.3.
constexpr int kEarlyStartArchitecture = 90;
constexpr int kEarlyStartDriver = 12030;

struct Module {
  CUcontext context = nullptr;
  CUmodule handle = nullptr;
};

std::shared_ptr<const Module> load_module(const std::string& image, CUcontext context) {
  static auto& retired = *new Retired<Module>;  // Modules may be dropped during exit.
  for (const Module& module : retired.reclaim(kModulesPerUnload)) {
    const CurrentContext current(module.context);
    check(driver().cuModuleUnload(module.handle), "unloading a kernel");
  }
  const CurrentContext current(context);
  CUmodule handle = nullptr;
  check(driver().cuModuleLoadData(&handle, image.data()), "loading a kernel");
  return {new Module{context, handle}, [](const Module* module) {
            retired.add(*module);
            delete module;
          }};
}

}  // namespace

class Function {
 public:
  Function(std::shared_ptr<const Module> owner, const Source& source, int device)
      : module(std::move(owner)),
        dynamic_shared_bytes(source.dynamic_shared_bytes),
        starts_early(source.awaits_earlier_kernels &&
                     architecture(device) >= kEarlyStartArchitecture &&
                     driver().version >= kEarlyStartDriver) {
    const CurrentContext current(module->context);
    check(driver().cuModuleGetFunction(&handle, module->handle, source.name.c_str()),
          "finding a kernel");
    if (dynamic_shared_bytes > 0) {
      check(driver().cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        dynamic_shared_bytes),
            "opting in to shared memory");
    }
    if (source.cluster_blocks > kPortableClusterBlocks) {
      check(driver().cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                        1),
            "opting in to large clusters");
    }
  }

  std::shared_ptr<const Module> module;
  CUfunction handle = nullptr;
  int dynamic_shared_bytes;
  bool starts_early;
};

namespace {

// The functions that were asked for last. A source's name holds a hash of its text.
class FunctionCache {
 public:
  std::shared_ptr<const Function> find(const Source& source, int device) {
    const std::scoped_lock lock(mutex_);
    const auto found = positions_.find({device, source.name});
    if (found == positions_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->function;
  }

  /// Where two threads have compiled one source, both get the first one's function.
  std::shared_ptr<const Function> insert(const Source& source, int device,
                                         const std::shared_ptr<const Module>& module) {
    auto function = std::make_shared<const Function>(module, source, device);
    const std::scoped_lock lock(mutex_);
    const auto [position, is_new] = positions_.try_emplace({device, source.name});
    if (!is_new) return position->second->function;
    position->second = entries_.insert(entries_.begin(), {position->first, function});
    if (entries_.size() > kCachedFunctions) {
      positions_.erase(entries_.back().key);
      entries_.pop_back();
    }
    return function;
  }

 private:
  using Key = std::pair<int, std::string>;
  struct Entry {
    Key key;
    std::shared_ptr<const Function> function;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recent first.
  std::map<Key, std::list<Entry>::iterator> positions_;
};

FunctionCache& cache() {
  static FunctionCache functions;
  return functions;
}

}  // namespace

std::shared_ptr<const Function> load(const Source& source, int device) {
  if (auto function = cache().find(source, device)) return function;
  const DiskCache disk(DiskCache::default_folder());
  const std::string key = compiler_identity(architecture(device)) + '\n' + source.text;
  std::optional<std::string> image = disk.find(key);
  if (!image) {
    image = compile({&source, 1}, architecture(device));
    disk.insert(key, *image);
  }
  return cache().insert(source, device, load_module(*image, primary_context(device)));
}

void load_ahead(std::span<const Source> sources, int device) {
  std::vector<Source> missing;
  for (const Source& source : sources) {
    if (!cache().find(source, device)) missing.push_back(source);
  }
  if (missing.empty()) return;
  const auto module = load_module(compile(missing, architecture(device)), primary_context(device));
  for (const Source& source : missing) cache().insert(source, device, module);
}

void launch(const Function& function, const kernel::Kernel& kernel, const kernel::Launch& launch,
            Place place) {
  // The driver reads as many bytes as each parameter has, and the low bytes of a Bits come first.
  std::array<const void*, kernel::kParameterBytes> parameters;
  ensure(launch.pointers.size() + launch.scalars.size() <= parameters.size() &&
             launch.scalars.size() == kernel.parameters.size(),
         "cuda: a launch does not match its kernel's parameters");
  ensure(launch.blocks >= 1 && launch.blocks <= DeviceDescription().grid_blocks,
         "cuda: a launch beyond the device's limits");
  auto* next = parameters.data();
  for (const kernel::Pointer& pointer : launch.pointers) {
    *next++ = static_cast<const void*>(&pointer.data);
  }
  for (const Bits& scalar : launch.scalars) *next++ = &scalar;

  CUlaunchAttribute attribute{};
  if (kernel.cooperative) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attribute.value.cooperative = 1;
  } else if (function.starts_early) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attribute.value.programmaticStreamSerializationAllowed = 1;
  }
  const CUlaunchConfig config{
      .gridDimX = static_cast<unsigned>(launch.blocks),
      .gridDimY = 1,
      .gridDimZ = 1,
      .blockDimX = static_cast<unsigned>(kernel.block_threads),
      .blockDimY = 1,
      .blockDimZ = 1,
      .sharedMemBytes = static_cast<unsigned>(function.dynamic_shared_bytes),
      .hStream = static_cast<CUstream>(place.stream),
      .attrs = &attribute,
      .numAttrs = attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE ? 0U : 1U};
  const CurrentContext current(function.module->context);
  check(driver().cuLaunchKernelEx(&config, function.handle, const_cast<void**>(parameters.data()),
                                  nullptr),
        "launching a kernel");
}

}  // namespace fissure::cuda
