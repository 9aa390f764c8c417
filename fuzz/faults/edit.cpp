#include "fuzz/faults/edit.h"

#include <algorithm>

namespace fissure::faults {

std::vector<Value> values_of(const Fusion& fusion, Op op) {
  std::vector<Value> values;
  for (std::int32_t id = 0; id < std::ssize(fusion.nodes()); ++id) {
    if (fusion.nodes()[id].op == op) values.push_back({id});
  }
  return values;
}

bool is_only_returned(const Fusion& fusion, Value value) {
  return std::ranges::count(fusion.updates(), value, &Update::value) == 0 &&
         std::ranges::none_of(fusion.nodes(), [&](const Node& node) {
           return std::ranges::count(node.operands, value) > 0;
         });
}

bool is_expanded(const Compilation& compilation, Value value, int axis) {
  const Node& node = compilation.node(value);
  if (compilation.shape(value)[axis].hint() < 2) return false;
  if (node.op == Op::Expand) return compilation.shape(node.operands[0])[axis] == 1;
  return node.op == Op::Input &&
         compilation.inputs[input_number(*compilation.fusion, value)].tensor.strides[axis] == 0;
}

int insert_steps(Graph& graph, int position, std::vector<Step> steps) {
  const int count = static_cast<int>(steps.size());
  const auto renumber = [&](int& id) { id += id >= position ? count : 0; };
  for (Step& step : graph.steps) std::ranges::for_each(step.operands, renumber);
  for (Sink& sink : graph.sinks) renumber(sink.step);
  for (Step& step : steps) step.origin = graph.steps[position].origin;
  graph.steps.insert(graph.steps.begin() + position, steps.begin(), steps.end());
  return position + count;
}

void rebuild_believing(const Compilation& compilation, Body& body,
                       const std::function<void(int, Buffer&)>& believe) {
  const Segmentation& real = *compilation.segmentation;
  Segmentation believed{
      .buffers = *compilation.buffers, .homes = real.homes, .stored = real.stored};
  std::set<int> written;
  for (const Member& member : compilation.segment->members)
    written.insert(real.homes[member.stage->step]);
  for (int id = 0; id < std::ssize(believed.buffers); ++id) {
    if (!written.contains(id)) believe(id, believed.buffers[id]);
  }
  // Where it has nothing to change, a fault must not undo what another has done to the body.
  if (std::ranges::equal(believed.buffers, *compilation.buffers, {}, &Buffer::strides,
                         &Buffer::strides))
    return;
  body = body_of(*compilation.planning, *compilation.graph, believed, *compilation.segment);
}

Size hide(Compilation& compilation, Size amount) {
  const LaneFunction nothing = [](Bits* result, const Bits*, const Bits*, const Bits*,
                                  std::size_t count) { std::fill_n(result, count, 0); };
  // A call is folded unless an operand is a symbol, and every tensor's address is one.
  const auto tensor = std::ranges::find_if(
      compilation.inputs, [](const Described& input) { return !input.address.is_literal(); });
  if (tensor == compilation.inputs.end()) return amount;
  const Size zero = call(nothing, tensor->address, std::ssize(compilation.hidden));
  compilation.hidden.emplace_back(zero, amount);
  return zero;
}

void reveal(const Compilation& compilation, Scheduled& scheduled) {
  for (Size& scalar : scheduled.scalars) {
    if (scalar.is_literal()) continue;
    const Polynomial& polynomial = *scalar.polynomial;
    for (const auto& [zero, amount] : compilation.hidden) {
      for (const auto& [product, coefficient] : polynomial.terms) {
        if (product == zero.polynomial->terms[0].product) scalar = scalar + amount * coefficient;
      }
    }
  }
}

kernel::Reg add_register(kernel::Kernel& kernel, kernel::Type type) {
  kernel.registers.push_back(type);
  return static_cast<kernel::Reg>(kernel.registers.size()) - 1;
}

const kernel::Instruction& definition(const kernel::Kernel& kernel, kernel::Reg reg) {
  return *std::ranges::find_if(kernel.body, [reg](const kernel::Instruction& instruction) {
    return instruction.result != kernel::kNoReg && reg >= instruction.result &&
           reg < instruction.result + instruction.width;
  });
}

}  // namespace fissure::faults
