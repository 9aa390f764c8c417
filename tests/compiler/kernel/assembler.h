// Kernels written instruction by instruction. Unlike the compiler's builder it folds nothing and
// checks nothing, so a test gets exactly what it wrote, mistakes included.
#pragma once

#include <fissure/error.h>
#include <gmock/gmock.h>

#include "compiler/graph/op_table.h"
#include "compiler/kernel/kernel.h"

namespace fissure::kernel {

struct Assembler {
  explicit Assembler(int threads = kWarpSize, int index_bits = 32)
      : kernel{.title = "test", .block_threads = threads, .index_bits = index_bits} {}

  int global(DType dtype, bool read_only = false) {
    kernel.buffers.push_back({.dtype = dtype, .read_only = read_only});
    return kernel.buffers.size() - 1;
  }
  int shared(DType dtype, std::int64_t elements) {
    kernel.buffers.push_back({.space = Space::Shared, .dtype = dtype, .elements = elements});
    return kernel.buffers.size() - 1;
  }

  Reg define(Type type, Instruction instruction) {
    instruction.result = kernel.registers.size();
    kernel.registers.insert(kernel.registers.end(), instruction.width, type);
    return kernel.body.emplace_back(std::move(instruction)).result;
  }
  Reg emit(Code code, std::vector<Reg> operands = {}) {
    const Type type = operands.empty() ? Type::Index : kernel.registers[operands[0]];
    return define(type, {.code = code, .operands = std::move(operands)});
  }
  void statement(Code code, std::vector<Reg> operands = {}) {
    kernel.body.push_back({.code = code, .operands = std::move(operands)});
  }

  Reg constant(Type type, Bits bits) {
    return define(type, {.code = Code::Constant, .bits = bits});
  }
  Reg index(std::int64_t value) { return constant(Type::Index, value); }
  Reg parameter(Type type) {
    kernel.parameters.push_back(type);
    return define(type, {.code = Code::Parameter, .slot = int(kernel.parameters.size()) - 1});
  }
  Reg thread() { return emit(Code::ThreadIndex); }
  Reg block() { return emit(Code::BlockIndex); }
  Reg position() {
    return op(Op::Add, {op(Op::Mul, {block(), index(kernel.block_threads)}), thread()});
  }
  Reg op(Op op, std::vector<Reg> operands) {
    const Type type = info(op).gives_bool ? Type::Bool : kernel.registers[operands.back()];
    return define(type, {.code = Code::Compute, .op = op, .operands = std::move(operands)});
  }
  Reg cast(Reg value, Type type) {
    return define(type, {.code = Code::Compute, .op = Op::Cast, .operands = {value}});
  }
  Reg below(Reg value, std::int64_t limit) { return op(Op::Lt, {value, index(limit)}); }

  Reg load(int slot, Reg at, int width = 1, Reg predicate = kNoReg, Access access = Access::Plain) {
    return define(type_of(kernel.buffers[slot].dtype), {.code = Code::Load,
                                                        .access = access,
                                                        .width = width,
                                                        .slot = slot,
                                                        .predicate = predicate,
                                                        .operands = {at}});
  }
  void store(int slot, Reg at, std::vector<Reg> values, Reg predicate = kNoReg,
             Access access = Access::Plain) {
    const int width = values.size();
    values.insert(values.begin(), at);
    kernel.body.push_back({.code = Code::Store,
                           .access = access,
                           .width = width,
                           .slot = slot,
                           .predicate = predicate,
                           .operands = std::move(values)});
  }
  void prefetch(int slot, Reg at, Reg predicate = kNoReg) {
    kernel.body.push_back(
        {.code = Code::Prefetch, .slot = slot, .predicate = predicate, .operands = {at}});
  }

  Kernel kernel;
};

template <typename T>
Pointer pointer_to(std::vector<T>& elements, std::size_t first = 0) {
  return {reinterpret_cast<std::byte*>(elements.data() + first),
          static_cast<std::int64_t>((elements.size() - first) * sizeof(T))};
}

/// The message of the InternalError that `action` throws, or "" if there is none.
template <typename Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const InternalError& error) {
    return error.what();
  }
  return "";
}

}  // namespace fissure::kernel
