#include "fuzz/speed/floor.h"

#include <algorithm>
#include <ranges>

#include "case_format/data.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/call_shapes.h"

namespace fissure::fuzz {
namespace {

// An H100 issues 30e12 instructions in the second in which it moves 3e12 bytes. Cards with slower
// memory issue more for each byte, so this floor is lenient there.
constexpr double kInstructionsPerByte = 10;

// Memory is read and written in sectors, however little of one is wanted.
constexpr double kSectorBytes = 32;

// Philox takes ten rounds of two wide multiplications for four numbers.
constexpr double kInstructionsPerDraw = 25;

double count_of(const Concrete& value) {
  return value.is_scalar ? 0 : static_cast<double>(corpus::element_count(value.sizes));
}

// Doubles have no fast transcendental functions, and 64-bit integers no instructions of their own.
double width_factor(DType dtype) {
  return (size_of(part_of(dtype)) == 8 ? 4 : 1) * (is_complex(dtype) ? 4 : 1);
}

// The bytes of memory that `needed` elements of a tensor lie in.
double bytes_touched(const corpus::TensorArgument& tensor, DType dtype, double needed) {
  double distinct = 1;
  double step = kSectorBytes;
  for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    if (tensor.sizes[axis] == 1 || tensor.strides[axis] == 0) continue;
    distinct *= static_cast<double>(tensor.sizes[axis]);
    step = std::min(step, static_cast<double>(tensor.strides[axis] * size_of(dtype)));
  }
  const auto span = static_cast<double>(corpus::storage_needed(tensor) - tensor.offset);
  return std::min(std::min(needed, distinct) * step, span * size_of(dtype));
}

class Estimate {
 public:
  Estimate(const Fusion& fusion, const corpus::Call& call)
      : fusion_(fusion), call_(call), values_(call_shapes(fusion, call)), needed_(values_.size()) {}

  Floor floor() {
    for (const Output& output : fusion_.outputs()) {
      if (output.axis_order || !is_view_of_input(output.value)) write(output.value);
    }
    for (const Update& update : fusion_.updates()) write(update.value);
    for (const int id : std::views::iota(0, static_cast<int>(values_.size())) | std::views::reverse)
      visit(Value{id});
    for (std::size_t i = 0; i < fusion_.inputs().size(); ++i) {
      const Value input = fusion_.inputs()[i].value;
      if (const auto* tensor = std::get_if<corpus::TensorArgument>(&call_.arguments[i]))
        traffic_ += bytes_touched(*tensor, fusion_[input].dtype, needed_[input.id]);
    }
    return {traffic_, instructions_ / kInstructionsPerByte};
  }

 private:
  // A reshape or a flip may have to copy.
  [[nodiscard]] bool is_view_of_input(Value value) const {
    const Node* node = &fusion_[value];
    while (info(node->op).family == Family::View && node->op != Op::Reshape && node->op != Op::Flip)
      node = &fusion_[node->operands[0]];
    return node->op == Op::Input;
  }

  void need(Value value, double elements) {
    needed_[value.id] = std::min(needed_[value.id] + elements, count_of(values_[value.id]));
  }

  void write(Value value) {
    const double count = count_of(values_[value.id]);
    need(value, count);
    traffic_ += count * size_of(fusion_[value].dtype);
  }

  // Passes what is needed of a node on to its operands, and counts its own work.
  void visit(Value value) {
    const Node& node = fusion_[value];
    const double needed = needed_[value.id];
    if (needed == 0 || node.operands.empty() || node.op == Op::Size) return;
    const Value first = node.operands[0];
    const double all_of_first = count_of(values_[first.id]);
    const DType dtype = fusion_[first].dtype;
    const double width = std::max(width_factor(dtype), width_factor(node.dtype));
    const auto need_of_each = [&](double elements) {
      for (const Value operand : node.operands) need(operand, elements);
    };
    switch (info(node.op).family) {
      case Family::Leaf:
        break;
      case Family::View:
        // What a slice skips may lie in the same sectors as what it takes.
        need(first, node.op == Op::Slice ? needed * kSectorBytes / size_of(dtype) : needed);
        break;
      case Family::Copy:
        if (node.op == Op::Cut) traffic_ += 2 * needed * size_of(dtype);
        need(first, needed);
        break;
      case Family::Pointwise:
      case Family::Parts:
      case Family::Resize:
      case Family::Factory:
        instructions_ +=
            needed * width * (node.op == Op::Uniform ? kInstructionsPerDraw : info(node.op).cost);
        need_of_each(needed);
        break;
      case Family::Reduction:
      case Family::Scan:
        instructions_ += all_of_first * width * std::max(info(node.op).cost, 1);
        need(first, all_of_first);
        break;
      case Family::Lookup: {
        const bool scatters = is_scatter(node.op);
        const double moved = scatters ? count_of(values_[node.operands[1].id]) : needed;
        // Each index of these picks a whole slice, which is read in order.
        const bool is_by_slice = node.op == Op::Embedding || node.op == Op::IndexSelect;
        const double picks = is_by_slice ? count_of(values_[node.operands[1].id]) : moved;
        traffic_ += std::min(picks, moved) * kSectorBytes * (scatters ? 2 : 1);
        need_of_each(scatters ? std::max(all_of_first, moved) : needed);
        break;
      }
      case Family::Library:
        instructions_ += width * library_instructions(node, count_of(values_[value.id]));
        need_of_each(corpus::kMaxElements);
    }
  }

  [[nodiscard]] double library_instructions(const Node& node, double results) const {
    const Concrete& first = values_[node.operands[0].id];
    if (node.op != Op::Argsort && node.op != Op::Topk)
      return results * static_cast<double>(first.sizes.back());
    // A radix sort moves each key and its index once for each byte of the key.
    const double key = size_of(first.dtype);
    return count_of(first) * 2 * (key + sizeof(std::int64_t)) * key * kInstructionsPerByte;
  }

  const Fusion& fusion_;
  const corpus::Call& call_;
  std::vector<Concrete> values_;
  std::vector<double> needed_;  // How many elements of each value the results depend on, at most.
  double traffic_ = 0;
  double instructions_ = 0;
};

}  // namespace

Floor floor_of(const Fusion& fusion, const corpus::Call& call) {
  return Estimate(fusion, call).floor();
}

}  // namespace fissure::fuzz
