// Writes a kernel an instruction at a time. An instruction that an enclosing scope has already, and
// whose result can't have changed, is not written twice.
#pragma once

#include <functional>
#include <span>

#include "compiler/index/interner.h"
#include "compiler/kernel/kernel.h"

namespace fissure::kernel {

class Builder {
 public:
  Builder(std::string title, int block_threads);

  int add_buffer(Buffer buffer);
  int add_parameter(Type type);
  void set_resident_blocks(int blocks) { kernel_.resident_blocks = blocks; }
  void set_cluster_blocks(int blocks) { kernel_.cluster_blocks = blocks; }
  void set_transient(int slot) { kernel_.buffers[slot].transient = true; }

  Reg constant(Type type, Bits bits);
  Reg integer(std::int64_t value) { return constant(Type::Index, static_cast<Bits>(value)); }
  /// Converted to a type other than Index.
  Reg number(Type type, Scalar value);
  Reg parameter(int slot);
  /// ThreadIndex, BlockIndex, or one of the divisions.
  Reg index(Code code, std::vector<Reg> operands = {});
  Reg compute(Op op, std::vector<Reg> operands, Bits bits = 0);
  Reg cast(Reg value, Type type);
  /// For predicates, of which kNoReg is true.
  Reg both(Reg a, Reg b);
  Reg where(Reg predicate, Reg a, Reg b);

  Reg mutable_copy(Reg initial);
  void assign(Reg variable, Reg value);

  /// Gives the first of `width` registers.
  Reg load(int slot, Reg element, int width = 1, Reg predicate = kNoReg);
  Reg load_from_peer(int slot, Reg element, Reg rank);
  void store(int slot, Reg element, std::span<const Reg> values, Reg predicate = kNoReg,
             Access access = Access::Plain, Op joins = Op::Copy);
  /// Gives the first of four registers.
  Reg philox(Reg key, Reg low, Reg high);
  void prefetch(int slot, Reg element, Reg predicate);
  void async_copy(int slot, Reg element, int target, Reg place, int width, Reg predicate);
  void await_copies(int batches_left = 0);
  Reg shuffle(Reg value, Reg lane);
  void barrier();
  void cluster_barrier();
  void grid_barrier();

  /// Later loads are done again, and do not keep the registers of earlier ones.
  void forget_loads();

  /// Appends another kernel, whose threads and blocks have the given numbers. `slots` and
  /// `parameters` give this kernel's for each of its own. If `is_narrow`, only as many threads as
  /// it has run it, and its barriers are for those.
  void splice(const Kernel& other, std::span<const int> slots, std::span<const Reg> parameters,
              Reg thread, Reg block, bool is_narrow);

  Reg begin_loop(Reg start, Reg stop, Reg step);
  void begin_if(Reg condition);
  void end();

  [[nodiscard]] Type type(Reg reg) const { return kernel_.registers[reg]; }
  [[nodiscard]] int threads() const { return kernel_.block_threads; }
  [[nodiscard]] bool read_only(int slot) const { return kernel_.buffers[slot].read_only; }
  Kernel finish() { return std::move(kernel_); }

 protected:
  /// What `make` gave for this id in an enclosing scope, or else what it gives now. It must read no
  /// register that changes.
  Reg remembered(int id, const std::function<Reg()>& make);
  [[nodiscard]] bool changes(Reg reg) const { return changes_[reg]; }

 private:
  Reg define(Instruction instruction, Type type);
  Reg define_once(Instruction instruction, Type type);

  Kernel kernel_;
  std::vector<bool> changes_;  // Per register.
  KeyMap<Reg> known_;
  std::vector<std::vector<Key>> scopes_;  // What each open scope has added to `known_`.
};

}  // namespace fissure::kernel
