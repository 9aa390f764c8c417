#include "compiler/kernel/builder.h"

#include <algorithm>

#include "compiler/graph/op_table.h"

namespace fissure::kernel {

Builder::Builder(std::string title, int block_threads)
    : kernel_{.title = std::move(title), .block_threads = block_threads} {}

int Builder::add_buffer(Buffer buffer) {
  kernel_.buffers.push_back(buffer);
  return static_cast<int>(kernel_.buffers.size()) - 1;
}

int Builder::add_parameter(Type type) {
  kernel_.parameters.push_back(type);
  return static_cast<int>(kernel_.parameters.size()) - 1;
}

Reg Builder::define(Instruction instruction, Type type) {
  const auto result = static_cast<Reg>(kernel_.registers.size());
  instruction.result = result;
  kernel_.registers.resize(result + instruction.width, type);
  changes_.resize(kernel_.registers.size(), instruction.code == Code::Variable);
  kernel_.body.push_back(std::move(instruction));
  return result;
}

Reg Builder::define_once(Instruction instruction, Type type) {
  if (std::ranges::any_of(instruction.operands, [&](Reg reg) { return changes_[reg]; })) {
    return define(std::move(instruction), type);
  }
  Key key;
  key.reserve(4 + instruction.operands.size());
  key.insert(
      key.end(),
      {static_cast<int>(instruction.code) | static_cast<int>(instruction.op) << 8 |
           static_cast<int>(type) << 16 | instruction.width << 24,
       instruction.slot, instruction.predicate, static_cast<std::int64_t>(instruction.bits)});
  key.insert(key.end(), instruction.operands.begin(), instruction.operands.end());
  const auto [known, is_new] = known_.try_emplace(std::move(key));
  if (!is_new) return known->second;
  if (!scopes_.empty()) scopes_.back().push_back(known->first);
  return known->second = define(std::move(instruction), type);
}

Reg Builder::remembered(int id, const std::function<Reg()>& make) {
  Key key = {id};  // Shorter than that of any instruction.
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  const Reg made = make();
  if (!scopes_.empty()) scopes_.back().push_back(key);
  return known_[std::move(key)] = made;
}

Reg Builder::constant(Type type, Bits bits) {
  return define_once({.code = Code::Constant, .bits = bits}, type);
}

Reg Builder::number(Type type, Scalar value) {
  return constant(type, to_bits(value, static_cast<DType>(type)));
}

Reg Builder::parameter(int slot) {
  return define_once({.code = Code::Parameter, .slot = slot}, kernel_.parameters[slot]);
}

Reg Builder::index(Code code, std::vector<Reg> operands) {
  return define_once({.code = code, .operands = std::move(operands)}, Type::Index);
}

Reg Builder::compute(Op op, std::vector<Reg> operands, Bits bits) {
  const Type result = info(op).gives_bool ? Type::Bool : type(operands.back());
  return define_once(
      {.code = Code::Compute, .op = op, .operands = std::move(operands), .bits = bits}, result);
}

Reg Builder::cast(Reg value, Type to) {
  if (type(value) == to) return value;
  return define_once({.code = Code::Compute, .op = Op::Cast, .operands = {value}}, to);
}

Reg Builder::both(Reg a, Reg b) {
  if (a == kNoReg || a == b) return b;
  return b == kNoReg ? a : compute(Op::BitwiseAnd, {std::min(a, b), std::max(a, b)});
}

Reg Builder::where(Reg predicate, Reg a, Reg b) {
  return predicate == kNoReg || a == b ? a : compute(Op::Where, {predicate, a, b});
}

Reg Builder::mutable_copy(Reg initial) {
  return define({.code = Code::Variable, .operands = {initial}}, type(initial));
}

void Builder::assign(Reg variable, Reg value) {
  kernel_.body.push_back({.code = Code::Assign, .operands = {variable, value}});
}

Reg Builder::load(int slot, Reg element, int width, Reg predicate) {
  Instruction instruction{.code = Code::Load,
                          .width = width,
                          .slot = slot,
                          .predicate = predicate,
                          .operands = {element}};
  const Type type = type_of(kernel_.buffers[slot].dtype);
  return read_only(slot) ? define_once(std::move(instruction), type)
                         : define(std::move(instruction), type);
}

Reg Builder::load_from_peer(int slot, Reg element, Reg rank) {
  return define(
      {.code = Code::Load, .access = Access::Peer, .slot = slot, .operands = {element, rank}},
      type_of(kernel_.buffers[slot].dtype));
}

void Builder::store(int slot, Reg element, std::span<const Reg> values, Reg predicate,
                    Access access, Op joins) {
  std::vector<Reg> operands{element};
  operands.insert(operands.end(), values.begin(), values.end());
  kernel_.body.push_back({.code = Code::Store,
                          .op = joins,
                          .access = joins == Op::Copy ? access : Access::Join,
                          .width = static_cast<int>(values.size()),
                          .slot = slot,
                          .predicate = predicate,
                          .operands = std::move(operands)});
}

Reg Builder::philox(Reg key, Reg low, Reg high) {
  return define_once({.code = Code::Philox, .width = kPhiloxWords, .operands = {key, low, high}},
                     Type::I32);
}

void Builder::prefetch(int slot, Reg element, Reg predicate) {
  kernel_.body.push_back(
      {.code = Code::Prefetch, .slot = slot, .predicate = predicate, .operands = {element}});
}

void Builder::async_copy(int slot, Reg element, int target, Reg place, int width, Reg predicate) {
  kernel_.body.push_back({.code = Code::AsyncCopy,
                          .width = width,
                          .slot = slot,
                          .target = target,
                          .predicate = predicate,
                          .operands = {element, place}});
}

void Builder::await_copies(int batches_left) {
  kernel_.body.push_back({.code = Code::AwaitCopies, .bits = static_cast<Bits>(batches_left)});
}

Reg Builder::shuffle(Reg value, Reg lane) {
  return define({.code = Code::Shuffle, .operands = {value, lane}}, type(value));
}

void Builder::barrier() { kernel_.body.push_back({.code = Code::Barrier}); }

void Builder::cluster_barrier() { kernel_.body.push_back({.code = Code::ClusterBarrier}); }

void Builder::grid_barrier() {
  kernel_.cooperative = true;
  kernel_.body.push_back({.code = Code::GridBarrier});
}

void Builder::forget_loads() {
  std::erase_if(known_, [](const auto& entry) {
    return entry.first.size() > 1 && static_cast<Code>(entry.first[0] & 0xff) == Code::Load;
  });
}

void Builder::splice(const Kernel& other, std::span<const int> slots,
                     std::span<const Reg> parameters, Reg thread, Reg block, bool is_narrow) {
  std::vector<Reg> renamed(other.registers.size());
  for (Instruction instruction : other.body) {
    const Code code = instruction.code;
    const Reg result = instruction.result;
    if (code == Code::ThreadIndex || code == Code::BlockIndex || code == Code::Parameter) {
      renamed[result] = code == Code::Parameter    ? parameters[instruction.slot]
                        : code == Code::BlockIndex ? block
                                                   : thread;
      continue;
    }
    for (Reg& operand : instruction.operands) operand = renamed[operand];
    if (instruction.predicate != kNoReg) instruction.predicate = renamed[instruction.predicate];
    if (code == Code::Load || code == Code::Store || code == Code::Prefetch ||
        code == Code::AsyncCopy) {
      instruction.slot = slots[instruction.slot];
    }
    if (code == Code::AsyncCopy) instruction.target = slots[instruction.target];
    if (code == Code::Barrier && is_narrow) instruction.bits = other.block_threads;
    if (result == kNoReg) {
      kernel_.body.push_back(std::move(instruction));
      continue;
    }
    const int width = instruction.width;
    const Reg first = define(std::move(instruction), other.registers[result]);
    for (int i = 0; i < width; ++i) renamed[result + i] = first + i;
  }
}

Reg Builder::begin_loop(Reg start, Reg stop, Reg step) {
  scopes_.emplace_back();
  return define({.code = Code::Loop, .operands = {start, stop, step}}, Type::Index);
}

void Builder::begin_if(Reg condition) {
  scopes_.emplace_back();
  kernel_.body.push_back({.code = Code::If, .operands = {condition}});
}

void Builder::end() {
  for (const Key& key : scopes_.back()) known_.erase(key);
  scopes_.pop_back();
  kernel_.body.push_back({.code = Code::End});
}

}  // namespace fissure::kernel
