#include "fuzz/generator/mutation.h"

#include <fissure/error.h>

#include <algorithm>

#include "case_format/data.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/call_shapes.h"
#include "fuzz/generator/data.h"
#include "fuzz/generator/placement.h"
#include "fuzz/generator/side_by_side.h"

namespace fissure::fuzz {
namespace {

// No edit checks what it does: the mutant is assembled and checked as a whole.
class Mutator {
 public:
  Mutator(Choices& choices, const Swarm& swarm, const corpus::Case& parent)
      : draft(draft_of(parent)), choices_(choices), swarm_(swarm) {}

  void mutate() {
    const Value chosen{static_cast<std::int32_t>(choices_.below(std::ssize(draft.nodes)))};
    if (draft[chosen].is_scalar) return;
    const int kind = choices_.weighted({3, 3, 2, 2, 1});
    if (kind == 0) return draft[chosen].op == Op::Input ? move_input(chosen) : swap_op(chosen);
    if (kind == 1) return return_more(chosen);
    if (kind == 2) return rewire(chosen);
    if (kind == 3) return restyle();
    draft.outputs.push_back({chosen});
  }

  // A later op reads an earlier value of the same type, which is how two parents are joined.
  void rewire(Value reader) {
    if (draft[reader].operands.empty()) return;
    Value& operand = draft[reader].operands[choices_.below(std::ssize(draft[reader].operands))];
    std::vector<Value> alike;
    for (std::int32_t id = 0; id < reader.id; ++id) {
      const Node& node = draft.nodes[id];
      if (!node.is_scalar && node.dtype == draft[operand].dtype &&
          node.rank() == draft[operand].rank())
        alike.push_back({id});
    }
    if (!alike.empty() && !draft[operand].is_scalar) operand = choices_.one_of(alike);
  }

  Draft draft;

 private:
  Op any_op(Family family) {
    std::vector<Op> ops;
    for (const OpInfo& row : all_ops()) {
      if (row.family == family && swarm_.allows(row.op)) ops.push_back(row.op);
    }
    if (ops.empty()) throw UserError("the target has no such op");
    return choices_.one_of(ops);
  }

  void swap_op(Value value) {
    const Family family = info(draft[value].op).family;
    if (family == Family::Pointwise || family == Family::Reduction || family == Family::Scan)
      draft[value].op = any_op(family);
  }

  void return_more(Value value) {
    const Family family =
        choices_.one_of({Family::Pointwise, Family::Pointwise, Family::Reduction, Family::Scan});
    DraftNode node{{.op = any_op(family), .operands = {value}}};
    if (family != Family::Pointwise)
      node.attributes = {choices_.below(std::max(draft[value].rank(), 1))};
    if (family == Family::Pointwise && choices_.percent(50)) node.operands.push_back(value);
    draft.outputs.push_back({draft.add(std::move(node))});
  }

  void move_input(Value input) {
    DraftNode& node = draft[input];
    if (node.on_host) return;
    node.layout = {};
    const Placement placement =
        draw_placement(choices_, swarm_, node.rank(), draft.is_updated(input));
    for (std::size_t call = 0; call < draft.calls.size(); ++call) {
      auto* tensor = std::get_if<corpus::TensorArgument>(&node.arguments[call]);
      if (tensor == nullptr || std::ssize(tensor->sizes) != node.rank()) continue;
      const int number = tensor->storage;
      *tensor = place(placement, tensor->sizes);
      tensor->storage = number;
      corpus::Storage& storage = draft.calls[call].storages[number];
      storage.elements = std::max(storage.elements, corpus::storage_needed(*tensor));
      // Integers may be indices.
      const bool is_bare =
          storage.data.kind == corpus::Data::Kind::Values && storage.data.values.empty();
      if (is_floating(storage.dtype) || is_bare)
        storage.data =
            draw_data(choices_, draw_flavour(choices_, swarm_), 3, storage.dtype, Role::Any, 0);
    }
  }

  void restyle() {
    draft.options = draw_options(choices_, swarm_);
    for (const auto& [key, values] : swarm_.settings.styles)
      draft.style[key] = choices_.one_of(values);
  }

  Choices& choices_;
  const Swarm& swarm_;
};

}  // namespace

std::optional<corpus::Case> mutate_fusion(Choices& choices, std::span<const corpus::Case> parents,
                                          const GeneratorSettings& settings) {
  constexpr int kTries = 60;
  std::vector<corpus::Case> valid(parents.begin(), parents.end());
  for (corpus::Case& parent : valid)
    std::erase_if(parent.calls, [](auto& call) { return call.must_refuse; });
  std::erase_if(valid,
                [](auto& parent) { return parent.calls.empty() || parent.fusion.nodes().empty(); });
  if (valid.empty()) return std::nullopt;
  corpus::Case mutant = side_by_side(valid);
  mutant.options = valid[0].options;
  const Swarm swarm = draw_swarm(choices, settings);
  const auto wanted = choices.between(1, 4) * std::ssize(valid);
  int made = 0;
  for (int tries = 0; tries < kTries && made < wanted; ++tries) {
    try {
      Mutator mutator(choices, swarm, mutant);
      const auto nodes = static_cast<std::int32_t>(mutator.draft.nodes.size());
      if (valid.size() > 1 && choices.percent(40)) {
        mutator.rewire({static_cast<std::int32_t>(choices.between(nodes / 2, nodes - 1))});
      } else {
        mutator.mutate();
      }
      corpus::Case changed = assemble(mutator.draft);
      const auto is_valid = [&](const corpus::Call& call) {
        return is_valid_call(changed.fusion, call);
      };
      if (changed.fusion.op_count() > settings.max_ops ||
          !std::ranges::all_of(changed.calls, is_valid) ||
          corpus::print_case(changed) == corpus::print_case(mutant)) {
        continue;
      }
      mutant = std::move(changed);
      ++made;
    } catch (const UserError&) {
      continue;
    }
  }
  return made > 0 ? std::optional(mutant) : std::nullopt;
}

}  // namespace fissure::fuzz
