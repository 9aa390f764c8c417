#include <algorithm>
#include <bit>
#include <initializer_list>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "compiler/kernel/kernel.h"

namespace fissure::kernel {
namespace {

constexpr int kMaxBlockThreads = 1024;

bool index_takes(Op op) {
  constexpr Op kOps[] = {Op::Add,     Op::Sub,     Op::Mul,        Op::Neg,
                         Op::Minimum, Op::Maximum, Op::BitwiseAnd, Op::BitwiseXor,
                         Op::Eq,      Op::Ne,      Op::ShiftRight, Op::Where,
                         Op::Lt,      Op::Le,      Op::Gt,         Op::Ge};
  return std::ranges::find(kOps, op) != std::end(kOps);
}

bool is_narrow(Type type) { return fissure::is_narrow(dtype_of(type, 64)); }

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), states_(kernel.registers.size()) {}

  void run() {
    check_signature();
    for (const Instruction& instruction : kernel_.body) {
      ++position_;
      check(instruction);
    }
    require(scopes_.empty(), "a scope is not closed");
  }

 private:
  enum class State : std::uint8_t { Undefined, Value, Variable, OutOfScope };

  void require(bool holds, const char* what) const {
    if (!holds) [[unlikely]] {
      fail(fmt::format("kernel: {}", what),
           position_ < 0 ? kernel_.title
                         : fmt::format("{}, instruction {}", kernel_.title, position_));
    }
  }

  void check_signature() const {
    const auto is_title = [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; };
    require(!kernel_.title.empty() && std::ranges::all_of(kernel_.title, is_title),
            "the title is not made of lower-case letters and underscores");
    require(kernel_.block_threads > 0 && kernel_.block_threads <= kMaxBlockThreads &&
                kernel_.block_threads % kWarpSize == 0,
            "a block is not 1 to 32 whole warps");
    require(kernel_.resident_blocks >= 0, "the number of resident blocks is negative");
    require(kernel_.index_bits == 32 || kernel_.index_bits == 64,
            "an index has neither 32 nor 64 bits");
    require(kernel_.cluster_blocks > 0 &&
                std::has_single_bit(static_cast<unsigned>(kernel_.cluster_blocks)),
            "a cluster's size is not a power of two");
    require(kernel_.cluster_blocks == 1 || !kernel_.cooperative,
            "a cooperative kernel has clusters");
    std::int64_t bytes = 0;
    for (const Buffer& buffer : kernel_.buffers) {
      if (buffer.space == Space::Global) bytes += sizeof(void*);
      require(buffer.space == Space::Global || buffer.elements > 0, "a shared buffer is empty");
    }
    for (const Type type : kernel_.parameters) {
      const int size = size_of(dtype_of(type, kernel_.index_bits));
      bytes = (bytes + size - 1) / size * size + size;
    }
    require(bytes <= kParameterBytes, "the parameters take too many bytes");
  }

  [[nodiscard]] Type declared(Reg reg) const {
    require(reg >= 0 && reg < std::ssize(states_), "a register is not declared");
    return kernel_.registers[reg];
  }

  [[nodiscard]] Type read(Reg reg) const {
    const Type type = declared(reg);
    require(states_[reg] == State::Value || states_[reg] == State::Variable,
            "a register is read where it is not visible");
    return type;
  }

  [[nodiscard]] Type operand(const Instruction& instruction, int position) const {
    require(position < std::ssize(instruction.operands), "the number of operands is wrong");
    return read(instruction.operands[position]);
  }

  void takes(const Instruction& instruction, std::initializer_list<Type> types) const {
    require(instruction.operands.size() == types.size(), "the number of operands is wrong");
    int position = 0;
    for (const Type type : types) {
      require(operand(instruction, position++) == type, "an operand has the wrong type");
    }
  }

  void define(Reg reg, Type type, State state = State::Value) {
    require(declared(reg) == type, "a result has the wrong type");
    require(states_[reg] == State::Undefined, "a register is defined twice");
    states_[reg] = state;
    visible_.push_back(reg);
  }

  void check_constant(const Instruction& instruction) {
    takes(instruction, {});
    const Type type = declared(instruction.result);
    const int bits = type == Type::Bool ? 1 : 8 * size_of(dtype_of(type, 64));
    require(bits == 64 || instruction.bits >> bits == 0, "a constant is wider than its type");
    define(instruction.result, type);
  }

  void check_compute(const Instruction& instruction) {
    const OpInfo& op = info(instruction.op);
    require(op.family == Family::Pointwise, "an op is not pointwise");
    const Type type = operand(instruction, op.op == Op::Where ? 1 : 0);
    if (op.op == Op::Cast) {
      const Type result = declared(instruction.result);
      takes(instruction, {type});
      require((type != Type::Index || !is_narrow(result)) &&
                  (result != Type::Index || !is_narrow(type)),
              "an index is cast to or from a narrow float");
      define(instruction.result, result);
      return;
    }
    require(type == Type::Index ? index_takes(op.op) : op.takes(static_cast<DType>(type)),
            "an op does not take the type of its operands");
    if (op.op == Op::Where) {
      takes(instruction, {Type::Bool, type, type});
    } else if (op.arity == 2) {
      takes(instruction, {type, type});
    } else {
      takes(instruction, {type});
    }
    define(instruction.result, op.gives_bool ? Type::Bool : type);
  }

  [[nodiscard]] const Buffer& buffer_in(int slot) const {
    require(slot >= 0 && slot < std::ssize(kernel_.buffers), "a buffer is not declared");
    return kernel_.buffers[slot];
  }

  void check_copy(const Instruction& instruction) const {
    const Buffer& source = buffer_in(instruction.slot);
    const Buffer& target = buffer_in(instruction.target);
    require(source.space == Space::Global && target.space == Space::Shared &&
                source.dtype == target.dtype,
            "a copy is not from global to shared memory of one dtype");
    require(instruction.width * size_of(source.dtype) >= kLeastCopyBytes,
            "a copy moves fewer than 4 bytes");
    takes(instruction, {Type::Index, Type::Index});
  }

  void check_peer_load(const Instruction& instruction) {
    const Buffer& buffer = buffer_in(instruction.slot);
    require(instruction.code == Code::Load && instruction.width == 1 &&
                instruction.predicate == kNoReg && buffer.space == Space::Shared,
            "an access to a peer is not a load of one element of shared memory");
    require(kernel_.cluster_blocks > 1, "a kernel without clusters reads from a peer");
    takes(instruction, {Type::Index, Type::Index});
    define(instruction.result, type_of(buffer.dtype));
  }

  void check_access(const Instruction& instruction) {
    if (instruction.access == Access::Peer) return check_peer_load(instruction);
    const Buffer& buffer = buffer_in(instruction.slot);
    const int width = instruction.width;
    const bool is_store = instruction.code == Code::Store;
    require(width > 0 && std::has_single_bit(static_cast<unsigned>(width)) &&
                width <= kVectorBytes / size_of(buffer.dtype),
            "a vector's width is not a power of two within 16 bytes");
    require(instruction.access == Access::Plain ||
                (is_store && width == 1 && buffer.space == Space::Global),
            "an atomic access is not a store of one element to global memory");
    const Op op = instruction.op;
    require(instruction.access != Access::Join ||
                (size_of(buffer.dtype) >= 4 &&
                 (op == Op::Add || op == Op::Maximum || op == Op::Minimum)),
            "a store joins values in a way that no atomic instruction does");
    require(!is_store || !buffer.read_only, "a store goes to a read-only buffer");
    require(instruction.predicate == kNoReg || read(instruction.predicate) == Type::Bool,
            "a predicate is not a bool");
    if (instruction.code == Code::AsyncCopy) return check_copy(instruction);
    require(std::ssize(instruction.operands) == (is_store ? 1 + width : 1),
            "the number of operands is wrong");
    require(operand(instruction, 0) == Type::Index, "an operand has the wrong type");
    if (instruction.code == Code::Prefetch) {
      return require(buffer.space == Space::Global, "a prefetch is not from global memory");
    }
    for (int element = 0; element < width; ++element) {
      if (is_store) {
        require(operand(instruction, 1 + element) == type_of(buffer.dtype),
                "an operand has the wrong type");
      } else {
        define(instruction.result + element, type_of(buffer.dtype));
      }
    }
  }

  void close_scope() {
    require(!scopes_.empty(), "an End closes no scope");
    for (; visible_.size() > scopes_.back(); visible_.pop_back()) {
      states_[visible_.back()] = State::OutOfScope;
    }
    scopes_.pop_back();
  }

  void check(const Instruction& instruction) {
    const Code code = instruction.code;
    if (code == Code::Load || code == Code::Store || code == Code::Prefetch ||
        code == Code::AsyncCopy) {
      return check_access(instruction);
    }
    require(instruction.predicate == kNoReg, "only accesses take a predicate");
    switch (code) {
      case Code::Constant:
        return check_constant(instruction);
      case Code::Parameter:
        takes(instruction, {});
        require(instruction.slot >= 0 && instruction.slot < std::ssize(kernel_.parameters),
                "a parameter is not declared");
        return define(instruction.result, kernel_.parameters[instruction.slot]);
      case Code::ThreadIndex:
      case Code::BlockIndex:
        takes(instruction, {});
        return define(instruction.result, Type::Index);
      case Code::Compute:
        return check_compute(instruction);
      case Code::Quotient:
      case Code::Residue:
        takes(instruction, {Type::Index, Type::Index});
        return define(instruction.result, Type::Index);
      case Code::MagicQuotient:
        takes(instruction, {Type::Index, Type::Index, Type::Index});
        return define(instruction.result, Type::Index);
      case Code::Philox:
        takes(instruction, {Type::I64, Type::I64, Type::I64});
        require(instruction.width == kPhiloxWords, "Philox does not give four words");
        for (int word = 0; word < kPhiloxWords; ++word)
          define(instruction.result + word, Type::I32);
        return;
      case Code::Variable:
        takes(instruction, {operand(instruction, 0)});
        return define(instruction.result, operand(instruction, 0), State::Variable);
      case Code::Assign:
        takes(instruction, {operand(instruction, 0), operand(instruction, 0)});
        return require(states_[instruction.operands[0]] == State::Variable,
                       "an assignment's target is not a variable");
      case Code::Shuffle:
        takes(instruction, {operand(instruction, 0), Type::Index});
        return define(instruction.result, operand(instruction, 0));
      case Code::Barrier:
        require(instruction.bits <= kernel_.block_threads && instruction.bits % kWarpSize == 0,
                "a barrier is not for whole warps of the block");
        return takes(instruction, {});
      case Code::ClusterBarrier:
        require(kernel_.cluster_blocks > 1, "a kernel without clusters has a cluster barrier");
        return takes(instruction, {});
      case Code::GridBarrier:
        require(kernel_.cooperative, "a kernel with a grid barrier is not cooperative");
        return takes(instruction, {});
      case Code::AwaitCopies:
        return takes(instruction, {});
      case Code::Loop:
        takes(instruction, {Type::Index, Type::Index, Type::Index});
        scopes_.push_back(visible_.size());
        return define(instruction.result, Type::Index);
      case Code::If:
        takes(instruction, {Type::Bool});
        return scopes_.push_back(visible_.size());
      default:
        takes(instruction, {});
        return close_scope();
    }
  }

  const Kernel& kernel_;
  int position_ = -1;
  std::vector<State> states_;
  std::vector<Reg> visible_;
  std::vector<std::size_t> scopes_;  // How many registers were visible when each was opened.
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace fissure::kernel
