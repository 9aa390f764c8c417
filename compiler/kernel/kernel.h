// The kernel IR: the whole of what one thread does. The CUDA printer maps it one to one, and the
// simulator runs it as it is.
//
// A kernel is a flat list of instructions in which Loop and If open a scope and End closes it. A
// register is defined once, is visible to the end of its scope, and changes only if a Variable
// defined it. Grids and blocks have one dimension, and a block is a whole number of warps.
//
// Threads work together at four levels:
//
//   level     they exchange values through          and wait at
//   warp      Shuffle
//   block     shared buffers                        Barrier
//   cluster   each other's shared buffers           ClusterBarrier
//   grid      global buffers                        GridBarrier
#pragma once

#include <fissure/op.h>
#include <fissure/types.h>

#include <cstddef>
#include <string>

#include "compiler/graph/arithmetic.h"

namespace fissure::kernel {

inline constexpr int kWarpSize = 32;
inline constexpr int kVectorBytes = 16;
inline constexpr int kPhiloxWords = 4;
inline constexpr int kParameterBytes = 4096;
inline constexpr int kLeastCopyBytes = 4;

/// The dtypes but for the complex ones, in their order, and the signed integer of
/// `Kernel::index_bits` bits. Arithmetic on the other integers wraps; on Index, overflow is an
/// error.
enum class Type : std::uint8_t {
  F64,
  F32,
  F16,
  BF16,
  I64,
  I32,
  Bool,
  I16,
  I8,
  U8,
  F8E4M3,
  F8E5M2,
  Index
};
static_assert(static_cast<int>(Type::Index) == static_cast<int>(DType::C64));

constexpr Type type_of(DType dtype) { return static_cast<Type>(dtype); }

/// The dtype that a type is stored as.
constexpr DType dtype_of(Type type, int index_bits) {
  if (type != Type::Index) return static_cast<DType>(type);
  return index_bits == 32 ? DType::I32 : DType::I64;
}

using Reg = std::int32_t;
inline constexpr Reg kNoReg = -1;

inline constexpr Bits kMayFlush = 1;

enum class Code : std::uint8_t {
  Constant,     // `bits`; an Index is sign-extended to 64 bits
  Parameter,    // scalar parameter number `slot`
  ThreadIndex,  // of type Index
  BlockIndex,   // of type Index
  // The pointwise `op`; Op::Cast converts to the result's type. Index takes Add, Sub, Mul, Neg,
  // Minimum, Maximum, BitwiseAnd, BitwiseXor, ShiftRight (by a count in range), Where and the
  // comparisons, and casts to and from I64, I32, F32, F64 and Bool; a cast to it must fit.
  // An Exp2 of F32 whose `bits` are kMayFlush may give 0 for a subnormal result.
  Compute,
  Quotient,  // (a >= 0, b > 0) of type Index
  Residue,   // (a >= 0, b > 0) of type Index
  // (a >= 0, multiplier, shift) of type Index: (high_half(a * multiplier) + a) >> shift, unsigned
  // in `index_bits` bits. It divides by a number that the host knows.
  MagicQuotient,
  // (key, low and high half of the counter) of type I64: fills four consecutive I32 registers with
  // the words of Philox4x32-10. Its `width` is 4.
  Philox,

  Variable,  // (initial value)
  Assign,    // (variable, value)
  // (element index): fills `width` consecutive registers from buffer `slot`, with zeros where the
  // predicate is false. The address is a multiple of the bytes moved, which are at most 16.
  // With Access::Peer it takes (element index, rank of a block in this cluster).
  Load,
  Store,  // (element index, `width` values)
  // (element index): starts that element's line of global buffer `slot` on its way into the L2
  // cache. It changes no result, and races with nothing, but the element must exist.
  Prefetch,
  // (element index, element index): starts to copy `width` elements of global buffer `slot` to
  // shared buffer `target`, or zeros where the predicate is false. It moves 4, 8 or 16 bytes,
  // between multiples of that. Nothing may touch them in the target until this thread has awaited
  // them.
  AsyncCopy,
  // The copies since the last AwaitCopies are a batch. It waits for all but the latest `bits`
  // batches of this thread. All threads of the block run it.
  AwaitCopies,
  Shuffle,  // (value of any type, Index lane from 0 to 31): that lane's value. All 32 lanes run it.
  // All threads of the block run it; or, unless `bits` is 0, the first `bits` of them, which are
  // whole warps, while the others are idle.
  Barrier,
  // All threads of the cluster run it. It orders their accesses to shared memory only.
  ClusterBarrier,
  // All threads of a cooperative kernel run it, and it orders all their accesses.
  GridBarrier,
  Loop,  // (start, stop, step > 0) of type Index; the result counts. Threads may differ in all
         // three.
  If,    // (bool)
  End,
};

enum class Access : std::uint8_t {
  Plain,
  Atomic,  // A relaxed store of one element to global memory. Two such stores don't race.
  // As Atomic, but it stores the instruction's `op` of the old and the new value: Add, Maximum or
  // Minimum, on 32 or 64 bits.
  Join,
  // A load of one element from another block's shared buffer. That block must not end before a
  // ClusterBarrier that follows the load.
  Peer,
};

struct Instruction {
  Code code = Code::End;
  Op op = Op::Add;
  Access access = Access::Plain;
  int width = 1;  // A power of two.
  int slot = 0;
  int target = 0;
  Reg result = kNoReg;
  Reg predicate = kNoReg;  // A bool that an access to memory depends on, if any.
  std::vector<Reg> operands;
  Bits bits = 0;
};

enum class Space : std::uint8_t { Global, Shared };

struct Buffer {
  Space space = Space::Global;
  DType dtype = DType::F32;
  bool read_only = false;     // Nothing in this kernel writes the elements that it reads here.
  bool transient = false;     // What is loaded from it should be the first to leave the L2 cache.
  std::int64_t elements = 0;  // Of a shared buffer, which is aligned to 16 bytes.
};

/// Its CUDA parameters are a pointer for each global buffer, in order, and then the scalars.
struct Kernel {
  std::string title;  // The scheduler's name: lower-case letters and underscores.
  int block_threads = kWarpSize;
  int resident_blocks = 0;   // If not 0, registers are capped so that this many blocks fit an SM.
  int index_bits = 32;       // 32 or 64.
  int cluster_blocks = 1;    // So many neighbouring blocks run at the same time, as a cluster.
  bool cooperative = false;  // All blocks run at the same time, so all must fit the device.
  std::vector<Buffer> buffers;
  std::vector<Type> parameters;
  std::vector<Type> registers;
  std::vector<Instruction> body;
};

/// What a global buffer is bound to. Only the simulator looks at the length.
struct Pointer {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
};

struct Launch {
  std::int64_t blocks = 1;        // At least 1, and whole clusters.
  std::vector<Pointer> pointers;  // One per global buffer.
  std::vector<Bits> scalars;      // One per parameter; an Index is sign-extended to 64 bits.
};

/// What the buffer takes of a block's shared memory, and what all of a kernel's take.
constexpr std::int64_t shared_bytes(DType dtype, std::int64_t elements) {
  return (elements * size_of(dtype) + kVectorBytes - 1) / kVectorBytes * kVectorBytes;
}
inline std::int64_t shared_bytes(const Kernel& kernel) {
  std::int64_t bytes = 0;
  for (const Buffer& buffer : kernel.buffers) bytes += shared_bytes(buffer.dtype, buffer.elements);
  return bytes;
}

/// Fails with an InternalError unless the kernel is well typed and well scoped.
void verify(const Kernel& kernel);

}  // namespace fissure::kernel
