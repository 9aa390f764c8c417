#include "fuzz/generator/side_by_side.h"

#include <algorithm>

#include "fuzz/generator/draft.h"

namespace fissure::fuzz {
namespace {

void append(corpus::Program part, corpus::Program& whole) {
  const int first = whole.unused_variable();
  const auto move = [&](int& variable) { variable += variable == corpus::kIgnored ? 0 : first; };
  for (corpus::ProgramInput& input : part.inputs) move(whole.inputs.emplace_back(input).variable);
  for (corpus::Statement& statement : part.statements) {
    corpus::for_each_operand(statement, [&](corpus::Operand& operand) { move(operand.variable); });
    std::ranges::for_each(statement.results, move);
    whole.statements.push_back(std::move(statement));
  }
  for (const int output : part.outputs) move(whole.outputs.emplace_back(output));
  for (corpus::Gradient& gradient : part.backward)
    move(whole.backward.emplace_back(gradient).output);
}

void append(Draft part, Draft& whole) {
  if (part.program) append(*part.program, whole.program ? *whole.program : whole.program.emplace());
  const auto first = static_cast<std::int32_t>(whole.nodes.size());
  const auto moved = [&](Value value) { return Value{value.id + first}; };
  for (DraftNode& node : part.nodes) {
    std::ranges::transform(node.operands, node.operands.begin(), moved);
    if (node.op == Op::Input)
      node.arguments.resize(whole.calls.size(), corpus::Argument(node.arguments.back()));
    for (std::size_t call = 0; call < node.arguments.size(); ++call) {
      if (auto* tensor = std::get_if<corpus::TensorArgument>(&node.arguments[call]))
        tensor->storage += static_cast<int>(whole.calls[call].storages.size());
    }
    whole.nodes.push_back(std::move(node));
  }
  for (const auto& [value, order] : part.outputs) whole.outputs.push_back({moved(value), order});
  for (const auto& [target, value] : part.updates)
    whole.updates.push_back({moved(target), moved(value)});
  for (std::size_t call = 0; call < whole.calls.size(); ++call) {
    const DraftCall& own = part.calls[std::min(call, part.calls.size() - 1)];
    std::ranges::copy(own.storages, std::back_inserter(whole.calls[call].storages));
  }
}

}  // namespace

corpus::Case side_by_side(std::span<const corpus::Case> cases) {
  Draft whole{.style = cases.front().style};
  for (const corpus::Case& one : cases)
    whole.calls.resize(std::max(whole.calls.size(), one.calls.size()));
  for (const corpus::Case& one : cases) append(draft_of(one), whole);
  return assemble(whole);
}

}  // namespace fissure::fuzz
