// All that a call needs once its fusion is compiled. Every number in it that depends on the call is
// a slot of `program`, which also checks the guards.
#pragma once

#include <fissure/context.h>

#include <atomic>
#include <mutex>
#include <set>
#include <variant>

#include "compiler/cuda/device.h"
#include "compiler/index/program.h"

namespace fissure {

struct Plan {
  struct View {
    int buffer = 0;
    DType dtype = DType::F32;
    std::vector<Slot> sizes;
    std::vector<Slot> strides;
    Slot offset = 0;
  };
  struct KernelCall {
    kernel::Kernel kernel;
    Slot blocks = 0;
    std::vector<Slot> scalars;
  };
  struct Library {
    Op op = Op::Matmul;
    Dims attributes;
    std::vector<View> operands;
    View result;
  };
  struct Task {
    std::variant<KernelCall, Library> work;
    std::vector<int> buffers;   // That it touches; for a kernel, one per global buffer.
    std::vector<int> allocate;  // Before it.
    std::vector<int> release;   // After it.
  };
  struct Output {
    View view;
    int input = -1;
    bool is_input = false;
  };

  int device = Place::kSimulator;
  bool deterministic = false;
  DeviceDescription description;
  SizeProgram program;
  std::vector<Slot> bytes;  // Per buffer. The first buffers are the arguments, and have none.
  std::vector<Task> tasks;
  std::vector<Output> outputs;
  bool uses_flag = false;
  bool raises_flag = false;  // Whatever the indices are.
  std::set<std::string_view> features;
  std::string explanation;

  /// Per task, once the plan has run on a GPU.
  mutable std::vector<std::shared_ptr<const cuda::Function>> functions;
  mutable std::atomic<bool> loaded = false;
  mutable std::mutex loading;
};

}  // namespace fissure
