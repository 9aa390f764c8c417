#include "fuzz/triage/form.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "case_format/program_text.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/draft.h"
#include "fuzz/triage/properties.h"
#include "reports/summary.h"

namespace fissure::fuzz {
namespace {

// A digest of all that each node is computed from, in which no name or position counts.
std::vector<std::string> shapes_of(const Draft& draft) {
  std::vector<std::string> shapes;
  for (const DraftNode& node : draft.nodes) {
    std::string text =
        fmt::format("{} {} {} {} {}", info(node.op).name, name_of(node.dtype), node.shape,
                    node.attributes, corpus::python_number(node.constant));
    for (const Value operand : node.operands) text += shapes[operand.id];
    for (const corpus::Argument& argument : node.arguments) {
      if (const auto* tensor = std::get_if<corpus::TensorArgument>(&argument))
        text += fmt::format("{}{}{}", tensor->sizes, tensor->strides, tensor->offset);
    }
    shapes.push_back(reports::digest(text));
  }
  return shapes;
}

// Sorts the results, and numbers the nodes in the order in which those need them.
void sort_graph(Draft& draft) {
  const std::vector<std::string> shapes = shapes_of(draft);
  std::ranges::sort(draft.updates, {}, [&](const Update& update) {
    return std::tie(shapes[update.value.id], shapes[update.target.id], update.target);
  });
  std::ranges::sort(draft.outputs, {}, [&](const Output& output) {
    return std::tie(shapes[output.value.id], output.axis_order, output.value);
  });
  std::vector<Value*> roots;
  for (Update& update : draft.updates) roots.insert(roots.end(), {&update.target, &update.value});
  for (Output& output : draft.outputs) roots.push_back(&output.value);
  for (Value& value : draft.unused) roots.push_back(&value);

  std::vector<DraftNode> sorted;
  std::map<Value, Value> numbers;
  for (Value* root : roots) {
    for (std::vector<Value> path = {*root}; !path.empty();) {
      const std::vector<Value>& operands = draft[path.back()].operands;
      const auto next =
          std::ranges::find_if(operands, [&](Value v) { return !numbers.contains(v); });
      if (next != operands.end()) {
        path.push_back(*next);
        continue;
      }
      if (numbers.emplace(path.back(), Value{static_cast<int>(sorted.size())}).second) {
        for (Value& operand : sorted.emplace_back(draft[path.back()]).operands)
          operand = numbers.at(operand);
      }
      path.pop_back();
    }
    *root = numbers.at(*root);
  }
  draft.nodes = std::move(sorted);
}

}  // namespace

std::string form_of(const corpus::Case& test_case) {
  corpus::Case bare = test_case;
  // A program's statements run in order, and any of them may write. An invalid call may lack an
  // argument.
  if (!bare.program && std::ranges::none_of(bare.calls, &corpus::Call::must_refuse)) {
    Draft draft = draft_of(bare);
    sort_graph(draft);
    bare = assemble(draft);
  }
  bare.comment.clear();
  Properties data;
  for (corpus::Call& call : bare.calls) {
    for (corpus::Storage& storage : call.storages) add_data(std::exchange(storage.data, {}), data);
  }
  const std::string text = fmt::format("{}{}", corpus::print_case(bare), data);
  // Thirty-two bits are few for what may silence a finding.
  return reports::digest(text) + reports::digest(std::string(text.rbegin(), text.rend()));
}

}  // namespace fissure::fuzz
