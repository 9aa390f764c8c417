#include "fuzz/generator/draft.h"

#include <algorithm>
#include <utility>

namespace fissure::fuzz {
namespace {

Value add_input(Fusion& fusion, const DraftNode& node) {
  if (node.is_scalar) return fusion.scalar_input(node.dtype);
  if (node.on_host) return fusion.host_input(node.dtype);
  return fusion.input(node.dtype, node.shape, node.layout);
}

corpus::Call assemble_call(const Draft& draft, std::size_t index, const std::vector<int>& inputs) {
  const DraftCall& source = draft.calls[index];
  corpus::Call call{.must_refuse = source.must_refuse};
  std::vector<int> renumbered(source.storages.size(), -1);
  for (const int id : inputs) {
    call.arguments.push_back(draft.nodes[id].arguments[index]);
    auto* tensor = std::get_if<corpus::TensorArgument>(&call.arguments.back());
    if (tensor == nullptr) continue;
    if (renumbered[tensor->storage] < 0) {
      renumbered[tensor->storage] = static_cast<int>(call.storages.size());
      call.storages.push_back(source.storages[tensor->storage]);
    }
    tensor->storage = renumbered[tensor->storage];
  }
  return call;
}

corpus::Case assemble_program(const Draft& draft) {
  corpus::Case result{.comment = draft.comment, .style = draft.style, .program = draft.program};
  corpus::Program& program = *result.program;
  std::set<int> used(program.outputs.begin(), program.outputs.end());
  for (const corpus::Statement& statement : program.statements) {
    for (const int variable : corpus::variables_read(statement)) used.insert(variable);
  }
  program.inputs.clear();
  std::vector<int> inputs;
  for (int id = 0; id < std::ssize(draft.nodes); ++id) {
    const corpus::ProgramInput& input = draft.program->inputs.at(id);
    if (!used.contains(input.variable)) continue;
    program.inputs.emplace_back(input).dtype = draft.nodes[id].dtype;
    inputs.push_back(id);
  }
  for (std::size_t call = 0; call < draft.calls.size(); ++call)
    result.calls.push_back(assemble_call(draft, call, inputs));
  return result;
}

}  // namespace

Value Draft::add(DraftNode node) {
  nodes.push_back(std::move(node));
  return {static_cast<std::int32_t>(nodes.size() - 1)};
}

Value Draft::add_constant(Scalar value, DType dtype) {
  return add({{.op = Op::Constant, .dtype = dtype, .is_scalar = true, .constant = value}});
}

int Draft::add_program_input(corpus::ProgramInput input, std::vector<corpus::Argument> arguments) {
  add({{.op = Op::Input, .dtype = input.dtype, .is_scalar = input.is_number}});
  nodes.back().arguments = std::move(arguments);
  return program->inputs.emplace_back(input).variable;
}

bool Draft::is_updated(Value input) const {
  return std::ranges::find(updates, input, &Update::target) != updates.end();
}

Draft draft_of(const corpus::Case& test_case) {
  const Fusion& fusion = test_case.fusion;
  Draft draft{.outputs = {fusion.outputs().begin(), fusion.outputs().end()},
              .updates = {fusion.updates().begin(), fusion.updates().end()},
              .options = test_case.options,
              .style = test_case.style,
              .comment = test_case.comment};
  for (const Node& node : fusion.nodes()) draft.nodes.push_back({node});
  for (const corpus::Call& call : test_case.calls) {
    draft.calls.push_back({call.storages, call.must_refuse});
  }
  if (test_case.program) {
    draft.program = test_case.program;
    for (const corpus::ProgramInput& input : std::exchange(draft.program->inputs, {})) {
      std::vector<corpus::Argument> arguments;
      arguments.reserve(test_case.calls.size());
      for (const corpus::Call& call : test_case.calls)
        arguments.push_back(call.arguments.at(draft.nodes.size()));
      draft.add_program_input(input, std::move(arguments));
    }
    return draft;
  }
  for (std::size_t i = 0; i < fusion.inputs().size(); ++i) {
    const Input& input = fusion.inputs()[i];
    DraftNode& node = draft[input.value];
    node.layout = input.layout;
    node.on_host = input.on_host;
    for (const corpus::Call& call : test_case.calls) node.arguments.push_back(call.arguments.at(i));
  }
  const std::vector<bool> live = live_nodes(draft);
  for (int id = 0; id < std::ssize(live); ++id) {
    if (!live[id] && draft.nodes[id].op != Op::Constant) draft.unused.push_back({id});
  }
  return draft;
}

std::vector<bool> live_nodes(const Draft& draft) {
  std::vector<bool> live(draft.nodes.size());
  for (const Output& output : draft.outputs) live[output.value.id] = true;
  for (const Update& update : draft.updates) live[update.target.id] = live[update.value.id] = true;
  for (const Value value : draft.unused) live[value.id] = true;
  for (std::size_t id = live.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const Value operand : draft.nodes[id].operands) live[operand.id] = true;
  }
  return live;
}

corpus::Case assemble(const Draft& draft) {
  if (draft.program) return assemble_program(draft);
  corpus::Case result{.comment = draft.comment, .options = draft.options, .style = draft.style};
  Fusion& fusion = result.fusion;
  const std::vector<bool> live = live_nodes(draft);
  std::vector<Value> renumbered(live.size());
  std::vector<int> inputs;
  for (int id = 0; id < std::ssize(live); ++id) {
    if (!live[id] || draft.nodes[id].op != Op::Input) continue;
    renumbered[id] = add_input(fusion, draft.nodes[id]);
    inputs.push_back(id);
  }
  for (int id = 0; id < std::ssize(live); ++id) {
    const DraftNode& node = draft.nodes[id];
    if (!live[id] || node.op == Op::Input || node.op == Op::Constant) continue;
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) {
      const DraftNode& source = draft[operand];
      operands.push_back(source.op == Op::Constant ? fusion.constant(source.constant, source.dtype)
                                                   : renumbered[operand.id]);
    }
    renumbered[id] = fusion.apply(node.op, std::move(operands), node.attributes,
                                  node.op == Op::Cast ? std::optional(node.dtype) : std::nullopt);
  }
  for (const Update& update : draft.updates) {
    fusion.update(renumbered[update.target.id], renumbered[update.value.id]);
  }
  for (const Output& output : draft.outputs) {
    fusion.output(renumbered[output.value.id], output.axis_order);
  }
  for (std::size_t call = 0; call < draft.calls.size(); ++call) {
    result.calls.push_back(assemble_call(draft, call, inputs));
  }
  return result;
}

}  // namespace fissure::fuzz
