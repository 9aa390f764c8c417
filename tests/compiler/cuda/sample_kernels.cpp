#include "tests/compiler/cuda/sample_kernels.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "tests/compiler/kernel/assembler.h"

namespace fissure::cuda {
namespace {

using namespace kernel;

constexpr DType kDTypes[] = {DType::F64, DType::F32, DType::F16,    DType::BF16,
                             DType::I64, DType::I32, DType::Bool,   DType::I16,
                             DType::I8,  DType::U8,  DType::F8E4M3, DType::F8E5M2};

Assembler start(DType from, DType to, int index_bits = 32) {
  Assembler a(kEdges, index_bits);
  a.global(from, /*read_only=*/true);
  a.global(to);
  return a;
}

bool is_approximate(Op op, DType dtype) {
  return is_floating(dtype) &&
         ((op >= Op::Acos && op <= Op::Tanh && op != Op::Reciprocal && op != Op::Sqrt) ||
          op == Op::Pow || op == Op::Atan2);
}

// Moves the input through global and shared memory at every width, with and without predicates.
Sample access_sample(DType dtype) {
  Assembler a = start(dtype, dtype);
  a.kernel.buffers[0].transient = is_floating(dtype);
  const int scratch = a.shared(dtype, kEdges);
  int written = 0;
  for (int width = 1; width * size_of(dtype) <= kVectorBytes; width *= 2) {
    for (const bool predicated : {false, true}) {
      const Reg at = a.op(Op::Mul, {a.thread(), a.index(width)});
      const auto only = [&](int threads) {
        return predicated ? a.below(a.thread(), threads) : kNoReg;
      };
      const auto elements = [&](Reg first) {
        std::vector<Reg> regs(width);
        std::iota(regs.rbegin(), regs.rend(), first);
        return regs;
      };
      const int threads = kEdges / width;
      a.statement(Code::If, {a.below(a.thread(), threads)});
      a.prefetch(0, at, only(threads - 3));
      a.store(scratch, at, elements(a.load(0, at, width, only(threads - 3))), only(threads - 1));
      const Reg to = a.op(Op::Add, {at, a.index(written)});
      a.store(1, to, elements(a.load(scratch, at, width, only(threads - 2))), only(threads - 1));
      a.store(1, a.op(Op::Add, {to, a.index(kEdges)}), elements(a.load(1, to, width)));
      a.statement(Code::End);
      a.statement(Code::Barrier);
      written += 2 * kEdges;
    }
  }
  const Reg lane = a.emit(Code::Residue, {a.op(Op::Mul, {a.thread(), a.index(5)}), a.index(32)});
  const Reg shuffled = a.emit(Code::Shuffle, {a.load(0, a.thread()), lane});
  const Reg value = a.op(Op::Where, {a.below(lane, 20), shuffled, a.parameter(type_of(dtype))});
  a.store(1, a.op(Op::Add, {a.thread(), a.index(written)}), {value}, kNoReg, Access::Atomic);
  return {.what = fmt::format("moving {}", name_of(dtype)),
          .kernel = a.kernel,
          .scalars = {to_bits(-3.0, dtype)}};
}

Sample index_sample(int bits) {
  Assembler a = start(DType::I64, DType::I64, bits);
  a.kernel.resident_blocks = 2;
  const Reg x = a.op(Op::Add, {a.op(Op::Mul, {a.position(), a.index(999'983)}),
                               a.index(bits == 32 ? 0 : std::int64_t{1} << 61)});
  const Reg y = a.op(Op::Sub, {a.thread(), a.index(20)});
  const Reg divisor = a.parameter(Type::Index);
  std::vector<Reg> results = {
      a.emit(Code::Quotient, {x, divisor}), a.emit(Code::Residue, {x, divisor}),
      a.emit(Code::MagicQuotient, {x, a.parameter(Type::Index), a.index(4)}), a.op(Op::Neg, {x}),
      a.op(Op::ShiftRight, {y, a.index(2)})};
  for (const Op op : {Op::Minimum, Op::Maximum, Op::BitwiseAnd, Op::BitwiseXor, Op::Ge, Op::Ne}) {
    results.push_back(a.op(op, {y, divisor}));
  }
  for (const Type type : {Type::I64, Type::I32, Type::F32, Type::F64, Type::Bool}) {
    results.push_back(a.cast(a.cast(y, type), Type::Index));
  }
  const Reg sum = results.emplace_back(a.emit(Code::Variable, {a.index(-5)}));
  const Reg counter = a.emit(Code::Loop, {y, a.index(30), divisor});
  a.statement(Code::Assign, {sum, a.op(Op::Add, {sum, counter})});
  a.statement(Code::End);
  for (int i = 0; i < std::ssize(results); ++i) {
    a.store(1, a.op(Op::Add, {a.position(), a.index(i * 2 * kEdges)}),
            {a.cast(results[i], Type::I64)});
  }
  // The multiplier for 9 has its top bit set.
  const Bits ninth = bits == 32 ? 0xffff'ffff'c71c'71c8 : 0xc71c'71c7'1c71'c71d;
  return {.what = fmt::format("{}-bit indices", bits),
          .kernel = a.kernel,
          .blocks = 2,
          .scalars = {9, ninth}};
}

}  // namespace

std::vector<Bits> edge_values(DType dtype) {
  std::vector<Bits> values;
  if (is_floating(dtype)) {
    using Double = std::numeric_limits<double>;
    using Float = std::numeric_limits<float>;
    // The numbers just past 1 are ties of f16 and bf16, and values that would be ties in f32.
    for (const double x : {0.0,
                           0.1,
                           0.5,
                           0.999,
                           1.0,
                           1.5,
                           2.0,
                           2.5,
                           3.0,
                           7.038531e-26,
                           20.25,
                           88.0,
                           100.0,
                           65504.0,
                           65520.0,
                           0x1p31,
                           0x1p63,
                           0x1p-25,
                           0x1.8p-24,
                           1 + 0x1p-11,
                           1 + 0x1p-11 + 0x1p-40,
                           1 + 0x1p-8,
                           1 + 0x1p-8 + 0x1p-40,
                           1 + 0x3p-8,
                           double{Float::denorm_min()},
                           double{Float::min()},
                           double{Float::max()},
                           Double::denorm_min(),
                           Double::min(),
                           Double::max(),
                           Double::infinity(),
                           Double::quiet_NaN()}) {
      values.insert(values.end(), {to_bits(x, dtype), to_bits(-x, dtype)});
    }
    return values;
  }
  for (const int power : {0, 1, 3, 5, 6, 11, 24, 31, 53, 63}) {
    for (const Bits x : {(Bits{1} << power) - 1, Bits{1} << power, (Bits{1} << power) + 1}) {
      values.insert(values.end(), {x, 0 - x});
    }
  }
  values.insert(values.end(), {65519, 65520, 0x101'0001, 6});
  for (Bits& value : values) value = to_bits(static_cast<std::int64_t>(value), dtype);
  return values;
}

std::vector<Sample> op_samples() {
  std::vector<Sample> samples;
  for (const OpInfo& op : all_ops()) {
    if (op.family != Family::Pointwise || op.op == Op::Cast) continue;
    for (const DType dtype : kDTypes) {
      if (!op.takes(dtype)) continue;
      Assembler a = start(dtype, op.gives_bool ? DType::Bool : dtype);
      std::vector<Reg> operands = {a.load(0, a.thread())};
      if (op.arity > 1) operands.push_back(a.load(0, a.block()));
      if (op.arity > 2) operands.insert(operands.begin(), a.op(Op::Lt, {a.thread(), a.block()}));
      a.store(1, a.position(), {a.op(op.op, operands)});
      samples.push_back({.what = fmt::format("{} of {}", op.name, name_of(dtype)),
                         .kernel = a.kernel,
                         .blocks = op.arity > 1 ? kEdges : 1});
      if (is_approximate(op.op, dtype)) samples.back().inexact = op.op;
    }
  }
  return samples;
}

std::vector<Sample> cast_samples() {
  std::vector<Sample> samples;
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) {
      Assembler a = start(from, to);
      const Reg at = a.op(Op::Mul, {a.thread(), a.index(2)});
      const Reg active = a.below(at, kEdges);
      const Reg pair = a.load(0, at, 2, active);
      a.store(1, at, {a.cast(pair, type_of(to)), a.cast(pair + 1, type_of(to))}, active);
      a.statement(Code::If, {a.below(a.thread(), 1)});
      int position = kEdges;
      for (const Bits value : edge_values(from)) {
        a.store(1, a.index(position++), {a.cast(a.constant(type_of(from), value), type_of(to))});
      }
      a.statement(Code::End);
      samples.push_back({fmt::format("{} to {}", name_of(from), name_of(to)), a.kernel});
    }
  }
  return samples;
}

std::vector<Sample> movement_samples() {
  std::vector<Sample> samples = {index_sample(32), index_sample(64)};
  for (const DType dtype : kDTypes) samples.push_back(access_sample(dtype));
  return samples;
}

}  // namespace fissure::cuda
