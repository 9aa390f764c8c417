// Sizes and guards compiled to a flat list of operations: all that a cached call has to evaluate.
// It holds nothing of the Algebra that it was made from.
#pragma once

#include <map>

#include "compiler/check.h"
#include "compiler/index/guard.h"

namespace fissure {

/// Where a Size lies among the values that a SizeProgram computes.
using Slot = std::int32_t;

inline Dims values_at(std::span<const Slot> slots, const std::int64_t* values) {
  Dims picked(slots.size());
  for (std::size_t i = 0; i < slots.size(); ++i) picked[i] = values[slots[i]];
  return picked;
}

class SizeProgram {
 public:
  [[nodiscard]] std::size_t slots() const { return initial_.size(); }

  /// Fills `values`, which has `slots()` elements, unless a guard fails: then it says which kind.
  /// Arithmetic that overflows counts as a failed guard.
  template <typename Read>
  std::optional<Topic> run(const Read& read, std::int64_t* values) const {
    std::copy(initial_.begin(), initial_.end(), values);
    for (const Operation& operation : operations_) {
      const std::int64_t a = values[operation.operands[0]];
      const std::int64_t b = values[operation.operands[1]];
      std::int64_t& result = values[operation.result];
      switch (operation.code) {
        case Code::Read:
          result = read(operation.probe);
          break;
        case Code::Add:
          if (__builtin_add_overflow(a, b, &result)) return Topic::Size;
          break;
        case Code::Multiply:
          if (__builtin_mul_overflow(a, b, &result)) return Topic::Size;
          break;
        case Code::Compute:
          result = compute(operation.kind, operation.function, a, b, values[operation.operands[2]]);
          break;
        case Code::Check:
          if (!Condition::holds(operation.relation, a)) return operation.topic;
      }
    }
    return std::nullopt;
  }

 private:
  friend class SizeProgramBuilder;
  enum class Code : std::uint8_t { Read, Add, Multiply, Compute, Check };
  struct Operation {
    Code code = Code::Read;
    Factor::Kind kind = Factor::Kind::Symbol;
    Condition::Relation relation = Condition::Relation::Zero;
    Topic topic = Topic::Size;
    Slot result = 0;
    std::array<Slot, 3> operands{};
    Probe probe;
    LaneFunction function = nullptr;
  };

  std::vector<std::int64_t> initial_{0};
  std::vector<Operation> operations_;
};

class SizeProgramBuilder {
 public:
  void check(const Guard& guard);
  Slot slot_of(Size size);
  std::vector<Slot> slots_of(std::span<const Size> sizes);
  SizeProgram finish() { return std::move(program_); }

 private:
  Slot& slot_for(const Factor& factor);
  void add_factors(Size size);
  Slot combine(Size size);
  Slot literal(std::int64_t value);
  Slot arithmetic(SizeProgram::Code code, Slot a, Slot b);
  Slot append(SizeProgram::Operation operation);

  SizeProgram program_;
  std::vector<Slot> factors_;  // By id; 0 until it is computed.
  std::unordered_map<std::int64_t, Slot> literals_;
  std::map<std::tuple<SizeProgram::Code, Slot, Slot>, Slot> results_;
};

}  // namespace fissure
