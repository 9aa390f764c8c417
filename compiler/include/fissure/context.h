// What a call takes, where it runs, and what it gives back. <fissure/torch.h> has all of this for
// at::Tensor.
#pragma once

#include <fissure/op.h>
#include <fissure/types.h>

#include <cstddef>
#include <memory>
#include <span>

namespace fissure {

/// Memory that someone else owns.
struct TensorRef {
  void* data = nullptr;  ///< The first element.
  DType dtype = DType::F32;
  Dims sizes;
  Dims strides;  ///< In elements; none is negative.
};

using Argument = std::variant<TensorRef, Scalar>;

struct Allocation {
  void* data = nullptr;  ///< Aligned to 16 bytes.
  std::shared_ptr<void> owner;
};

struct Result {
  TensorRef tensor;
  int input = -1;         ///< The argument whose storage the tensor lies in, or -1 if it is new.
  bool is_input = false;  ///< It is that argument itself, rather than a view of it.
  Allocation allocation;  ///< The memory of a new tensor. A value returned twice has one.
};

struct Place {
  /// A CUDA device ordinal, or kSimulator, whose tensors lie in host memory.
  static constexpr int kSimulator = -1;
  int device = kSimulator;
  void* stream = nullptr;  ///< A CUstream of the device's primary context.
  /// The same call must give the same bits, so a scatter runs as a library op, and not by atomics.
  bool deterministic = false;
};

/// One of the library ops of <fissure/op.h>, or a Scatter or ScatterAdd whose i64 indices are in
/// range and whose source has their shape. The k of Op::Topk is the result's size on the axis.
struct LibraryCall {
  Op op = Op::Matmul;
  std::vector<TensorRef> operands;
  Dims attributes;
  TensorRef result;  ///< Row-major, not empty, and to be filled.
};

/// The caller's side of a call. This base runs on the simulator, allocates from the heap, and
/// supports no library op.
class Context {
 public:
  virtual ~Context() = default;

  [[nodiscard]] virtual Place place() const;

  /// Memory for an output or an intermediate. An intermediate's owner is dropped as soon as its
  /// last kernel is queued, so the memory must not be reused ahead of the stream. What this throws
  /// passes through `execute`, which has then updated no input, and can be called again.
  virtual Allocation allocate(std::size_t bytes);

  virtual void run_library(const LibraryCall& call);
};

}  // namespace fissure
