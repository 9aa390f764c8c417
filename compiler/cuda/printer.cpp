#include "compiler/cuda/printer.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "compiler/cuda/cooperation.h"
#include "compiler/cuda/hash.h"
#include "compiler/cuda/spelling.h"
#include "compiler/cuda/vector.h"

namespace fissure::cuda {
namespace {

using kernel::Code;
using kernel::Instruction;
using kernel::Reg;
using kernel::Space;
using kernel::Type;

// Beyond this, CUDA takes shared memory only as one array whose size the launch gives.
constexpr int kMostStaticSharedBytes = 48 * 1024;

// Index arithmetic never overflows, and plain signed operators tell NVRTC so. The other ops on
// Index are spelled as they are for integers. {0}, {1} and {2} are the first, middle and last
// operand.
std::string_view index_spelling(Op op) {
  constexpr std::pair<Op, std::string_view> kSpellings[] = {
      {Op::Add, "{0} + {2}"}, {Op::Sub, "{0} - {2}"},         {Op::Mul, "{0} * {2}"},
      {Op::Neg, "-{0}"},      {Op::ShiftRight, "{0} >> {2}"}, {Op::Where, "{0} ? {1} : {2}"}};
  for (const auto& [listed, spelling] : kSpellings) {
    if (listed == op) return spelling;
  }
  return {};
}

/// Whether a load of read-only memory follows a store or a barrier in straight code. ptxas moves it
/// up only if it is non-coherent (`.nc`), but then also above the wait for earlier kernels. So a
/// kernel has either such loads, or that wait.
bool has_late_loads(const kernel::Kernel& kernel) {
  std::vector<bool> fenced{false};  // For each open block.
  for (const Instruction& instruction : kernel.body) {
    const Code code = instruction.code;
    if (code == Code::If || code == Code::Loop) fenced.push_back(false);
    if (code == Code::End) fenced.pop_back();
    if (code == Code::Store || code == Code::Barrier || code == Code::ClusterBarrier)
      fenced.back() = true;
    if (code == Code::Load && fenced.back() && kernel.buffers[instruction.slot].read_only)
      return true;
  }
  return false;
}

class Printer {
 public:
  explicit Printer(const kernel::Kernel& kernel)
      : kernel_(kernel),
        index_(cuda_type(dtype(Type::Index))),
        awaits_(!kernel.cooperative && !has_late_loads(kernel)),
        values_(kernel.registers.size()) {}

  Source run() {
    if (awaits_) line("{};", await_earlier_kernels(helpers_));
    for (const Instruction& instruction : kernel_.body) print(instruction);

    std::string rest = fmt::format("({}) {{\n", fmt::join(parameters(), ","));
    for (const auto& [name, definition] : helpers_) {
      rest += fmt::format("  const auto {} = {};\n", name, definition);
    }
    const int shared_bytes = static_cast<int>(kernel::shared_bytes(kernel_));
    const bool is_dynamic = shared_bytes > kMostStaticSharedBytes;
    rest += fmt::format("{}\n{}}}\n", shared_arrays(is_dynamic), body_);

    std::string attributes = kernel_.resident_blocks == 0
                                 ? fmt::format("__launch_bounds__({})", kernel_.block_threads)
                                 : fmt::format("__launch_bounds__({}, {})", kernel_.block_threads,
                                               kernel_.resident_blocks);
    if (kernel_.cluster_blocks > 1) {
      attributes += fmt::format(" __cluster_dims__({}, 1, 1)", kernel_.cluster_blocks);
    }
    const std::string name =
        fmt::format("{}_{:016x}", kernel_.title, stable_hash(attributes + rest));
    return {name, fmt::format("extern \"C\" __global__ void {} {}{}", attributes, name, rest),
            is_dynamic ? shared_bytes : 0, kernel_.cluster_blocks, awaits_};
  }

 private:
  [[nodiscard]] std::string shared_arrays(bool is_dynamic) const {
    std::string text = is_dynamic ? "  extern __shared__ uint4 dynamic[];\n" : "";
    std::int64_t offset = 0;
    for (int slot = 0; slot < std::ssize(kernel_.buffers); ++slot) {
      const kernel::Buffer& buffer = kernel_.buffers[slot];
      if (buffer.space != Space::Shared) continue;
      const std::string_view type = cuda_type(buffer.dtype);
      text += is_dynamic
                  ? fmt::format("  {0}* const {1} = ({0}*)(dynamic + {2});  // [{3}]\n", type,
                                buffer_name(slot), offset / kernel::kVectorBytes, buffer.elements)
                  : fmt::format("  __shared__ __align__({}) {} {}[{}];\n", kernel::kVectorBytes,
                                type, buffer_name(slot), buffer.elements);
      offset += kernel::shared_bytes(buffer.dtype, buffer.elements);
    }
    return text;
  }

  [[nodiscard]] DType dtype(Type type) const { return kernel::dtype_of(type, kernel_.index_bits); }
  [[nodiscard]] DType dtype(Reg reg) const { return dtype(kernel_.registers[reg]); }

  [[nodiscard]] std::string buffer_name(int slot) const {
    return fmt::format("{}{}", kernel_.buffers[slot].space == Space::Global ? "global" : "shared",
                       slot);
  }

  [[nodiscard]] std::vector<std::string> parameters() const {
    std::vector<std::string> all;
    for (int slot = 0; slot < std::ssize(kernel_.buffers); ++slot) {
      const kernel::Buffer& buffer = kernel_.buffers[slot];
      if (buffer.space != Space::Global) continue;
      all.push_back(fmt::format("\n    {}{}* {} /* {} */", buffer.read_only ? "const " : "",
                                cuda_type(buffer.dtype), buffer_name(slot), name_of(buffer.dtype)));
    }
    for (std::size_t slot = 0; slot < kernel_.parameters.size(); ++slot) {
      all.push_back(
          fmt::format("\n    {} arg{}", cuda_type(dtype(kernel_.parameters[slot])), slot));
    }
    return all;
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> text, Args&&... args) {
    // The indentation is bounded so that the text grows linearly with the kernel.
    constexpr int kDeepest = 16;
    body_.append(2 * std::min(depth_, kDeepest), ' ');
    fmt::format_to(std::back_inserter(body_), text, std::forward<Args>(args)...);
    body_ += '\n';
  }

  // Names count up as they are printed, so the numbering of registers does not show in the text.
  std::string new_name(char kind) { return fmt::format("{}{}", kind, names_++); }

  const std::string& name(Reg reg) {
    constexpr std::string_view kKinds = "dfhhlnpnnnhhi";  // By Type: h is a narrow float, p a bool.
    static_assert(kKinds.size() == static_cast<std::size_t>(Type::Index) + 1);
    return values_[reg] = new_name(kKinds[static_cast<int>(kernel_.registers[reg])]);
  }

  void define(Reg reg, std::string_view value) {
    line("const {} {} = {};", cuda_type(dtype(reg)), name(reg), value);
  }

  std::string compute(const Instruction& instruction, std::vector<std::string> operands) {
    const Type type = kernel_.registers[instruction.operands.back()];
    if (may_compare(instruction.op, dtype(instruction.result))) {
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (!constants_.contains(instruction.operands[i]))
          operands[i] = without_range(operands[i], dtype(type), helpers_);
      }
    }
    if (instruction.op == Op::Cast) {
      return cast(operands[0], dtype(type), dtype(instruction.result), helpers_);
    }
    if (instruction.op == Op::Exp2 && instruction.bits == kernel::kMayFlush)
      return flushed_exp2(operands[0], helpers_);
    if (type == Type::Index && !index_spelling(instruction.op).empty()) {
      return fmt::format(fmt::runtime(index_spelling(instruction.op)), operands.front(),
                         operands[operands.size() / 2], operands.back());
    }
    return pointwise(instruction.op, dtype(type), operands, helpers_);
  }

  void load(const Instruction& instruction, std::string_view index) {
    const kernel::Buffer& buffer = kernel_.buffers[instruction.slot];
    const bool predicated = instruction.predicate != kernel::kNoReg;
    const std::string array = buffer_name(instruction.slot);
    const std::string guard = predicated ? values_[instruction.predicate] : "";
    if (instruction.access == kernel::Access::Peer) {
      return define(instruction.result,
                    fmt::format("*({}*){}", cuda_type(buffer.dtype),
                                peer_address(fmt::format("{} + {}", array, index),
                                             values_[instruction.operands[1]], helpers_)));
    }
    if (buffer.space == Space::Shared && instruction.width == 1) {
      const std::string element = fmt::format("{}[{}]", array, index);
      return define(instruction.result,
                    predicated ? fmt::format("{} ? {} : 0", guard, element) : element);
    }

    const Vector vector(buffer.dtype, instruction.width);
    const std::string loaded = new_name('v');
    if (buffer.space == Space::Global) {
      line("const {} {} = {}({} + {}{}{});", vector.type(), loaded,
           vector.global_load(buffer, awaits_ || !buffer.read_only, predicated, helpers_), array,
           index, predicated ? ", " : "", guard);
    } else if (predicated) {
      line("{} {} = {{}};", vector.type(), loaded);
      line("if ({}) {} = *({}*)({} + {});", guard, loaded, vector.type(), array, index);
    } else {
      line("const {0} {1} = *({0}*)({2} + {3});", vector.type(), loaded, array, index);
    }
    for (int i = 0; i < instruction.width; ++i) {
      values_[instruction.result + i] = vector.element(loaded, i);
    }
  }

  void store(const Instruction& instruction, std::span<const std::string> operands) {
    const kernel::Buffer& buffer = kernel_.buffers[instruction.slot];
    const bool predicated = instruction.predicate != kernel::kNoReg;
    const std::string array = buffer_name(instruction.slot);
    const std::string guard = predicated ? values_[instruction.predicate] : "";
    if (instruction.access == kernel::Access::Join) {
      return line("{}{};", predicated ? fmt::format("if ({}) ", guard) : "",
                  atomic_join(instruction.op, buffer.dtype, array + " + " + operands[0],
                              operands[1], helpers_));
    }
    const Vector vector(buffer.dtype, instruction.width);
    if (buffer.space == Space::Global) {
      return line("{}({} + {}, {}{}{});",
                  vector.global_store(instruction.access, predicated, helpers_), array, operands[0],
                  vector.pack(operands.subspan(1), helpers_), predicated ? ", " : "", guard);
    }
    const std::string condition = predicated ? fmt::format("if ({}) ", guard) : "";
    if (instruction.width == 1) {
      return line("{}{}[{}] = {};", condition, array, operands[0], operands[1]);
    }
    line("{}*({}*)({} + {}) = {};", condition, vector.type(), array, operands[0],
         vector.pack(operands.subspan(1), helpers_));
  }

  void prefetch(const Instruction& instruction, std::string_view index) {
    const bool predicated = instruction.predicate != kernel::kNoReg;
    line("{}({} + {}{}{});", global_prefetch(predicated, helpers_), buffer_name(instruction.slot),
         index, predicated ? ", " : "", predicated ? values_[instruction.predicate] : "");
  }

  void copy(const Instruction& instruction, std::string_view from, std::string_view to) {
    const bool predicated = instruction.predicate != kernel::kNoReg;
    line("{};", async_copy(fmt::format("{} + {}", buffer_name(instruction.target), to),
                           fmt::format("{} + {}", buffer_name(instruction.slot), from),
                           instruction.width * size_of(kernel_.buffers[instruction.slot].dtype),
                           predicated ? values_[instruction.predicate] : "", helpers_));
  }

  void print(const Instruction& instruction) {
    std::vector<std::string> x;
    x.reserve(instruction.operands.size());
    for (const Reg operand : instruction.operands) x.push_back(values_[operand]);
    const Reg result = instruction.result;
    switch (instruction.code) {
      case Code::Constant:
        values_[result] = literal(instruction.bits, dtype(result));
        constants_.insert(result);
        return;
      case Code::Parameter:
        values_[result] = fmt::format("arg{}", instruction.slot);
        return;
      case Code::ThreadIndex:
        return define(result, "threadIdx.x");
      case Code::BlockIndex:
        return define(result, "blockIdx.x");
      case Code::Compute:
        return define(result, compute(instruction, std::move(x)));
      case Code::Quotient:
        return define(result, fmt::format("(unsigned {0}){1} / {2}", index_, x[0], x[1]));
      case Code::Residue:
        return define(result, fmt::format("(unsigned {0}){1} % {2}", index_, x[0], x[1]));
      case Code::MagicQuotient:
        return define(result, fmt::format("({0}({1}, {2}) + {1}) >> {3}",
                                          kernel_.index_bits == 32 ? "__umulhi" : "__umul64hi",
                                          x[0], x[1], x[2]));
      case Code::Philox: {
        const std::string words = new_name('v');
        line("const uint4 {} = {};", words, philox(x, helpers_));
        for (int i = 0; i < instruction.width; ++i) {
          values_[result + i] = Vector(DType::I32, instruction.width).element(words, i);
        }
        return;
      }
      case Code::Variable:
        return line("{} {} = {};", cuda_type(dtype(result)), name(result), x[0]);
      case Code::Assign:
        return line("{} = {};", x[0], x[1]);
      case Code::Load:
        return load(instruction, x[0]);
      case Code::Store:
        return store(instruction, x);
      case Code::Prefetch:
        return prefetch(instruction, x[0]);
      case Code::AsyncCopy:
        return copy(instruction, x[0], x[1]);
      case Code::AwaitCopies:
        return line("{};", await_copies(static_cast<int>(instruction.bits), helpers_));
      case Code::Shuffle:
        return define(result, fmt::format("__shfl_sync(0xffffffff, {}{}, {})",
                                          size_of(dtype(result)) < 4 ? "(int)" : "", x[0], x[1]));
      case Code::Barrier:
        return line("{};", block_barrier(static_cast<int>(instruction.bits)));
      case Code::ClusterBarrier:
        return line("{};", cluster_barrier(helpers_));
      case Code::GridBarrier:
        return line("{};", grid_barrier(helpers_));
      case Code::Loop:
        // The schedulers unroll what should be, and count on the registers that this leaves.
        line("#pragma unroll 1");
        line("for ({0} {1} = {2}; {1} < {3}; {1} += {4}) {{", index_, name(result), x[0], x[1],
             x[2]);
        ++depth_;
        return;
      case Code::If:
        line("if ({}) {{", x[0]);
        ++depth_;
        return;
      case Code::End:
        --depth_;
        return line("}}");
    }
  }

  const kernel::Kernel& kernel_;
  std::string_view index_;
  bool awaits_;                      // Earlier kernels.
  std::vector<std::string> values_;  // By register: a name, a literal, or a part of a vector.
  std::unordered_set<Reg> constants_;
  Helpers helpers_;
  std::string body_;
  int depth_ = 1;
  int names_ = 0;
};

}  // namespace

Source print(const kernel::Kernel& kernel) { return Printer(kernel).run(); }

}  // namespace fissure::cuda
