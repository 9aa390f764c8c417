// Edits that take one op out of the graph, or make it plainer.
#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <ranges>

#include "compiler/graph/op_table.h"
#include "fuzz/reducer/axes.h"
#include "fuzz/reducer/stand_ins.h"

namespace fissure::fuzz {
namespace {

// The middle first, then the quarters, and so on, so that a long graph is bisected.
std::vector<Value> coarse_to_fine(const std::vector<Value>& values) {
  std::vector<Value> order;
  for (std::size_t step = std::bit_floor(values.size()); step > 0; step /= 2) {
    for (std::size_t i = step; i <= values.size(); i += 2 * step) order.push_back(values[i - 1]);
  }
  return order;
}

void simplify_attributes(const Node& node, Value value, Edits& edits) {
  if (node.op == Op::Cat && node.operands.size() > 2) {
    for (const Chunk chunk : halves(node.operands.size()))
      edits.emplace_back([=](Draft& draft) { erase_chunk(draft[value].operands, chunk); });
  }
  if (node.op == Op::Linear && node.operands.size() == 3) {
    edits.emplace_back([=](Draft& draft) { draft[value].operands.pop_back(); });
  }
  const bool has_axes = node.op == Op::Slice || node.op == Op::Pad || node.op == Op::Flip ||
                        info(node.op).family == Family::Reduction;
  const std::size_t width = node.op == Op::Slice ? 2 : 1;
  for (std::size_t i = 0; has_axes && i * width < node.attributes.size(); ++i) {
    if (node.attributes.size() > width)
      edits.emplace_back([=](Draft& draft) { drop_axis_entry(draft[value], i); });
    if (node.op == Op::Slice && node.attributes[2 * i + 1] > 1) {
      edits.emplace_back([=](Draft& draft) { draft[value].attributes[2 * i + 1] = 1; });
    }
  }
}

std::optional<Op> plainer_op(const Node& node) {
  const OpInfo& row = info(node.op);
  if (row.family == Family::Pointwise && !row.gives_bool && node.op != Op::Cast && row.arity < 3) {
    return row.arity == 1 ? Op::Neg : Op::Add;
  }
  if (node.op == Op::Cut) return Op::Copy;
  if (row.family == Family::Reduction) return Op::Sum;
  if (row.family == Family::Scan) return Op::Cumsum;
  return std::nullopt;
}

}  // namespace

Edits simplify_results(const Subject& subject) {
  const Draft& best = subject.draft;
  Edits edits;
  for (std::size_t i = 0; i < best.updates.size(); ++i) {
    edits.emplace_back([=](Draft& draft) {
      draft.outputs.push_back({draft.updates[i].value});
      erase_chunk(draft.updates, {i, 1});
    });
  }
  for (std::size_t i = 0; i < best.outputs.size(); ++i) {
    if (best.outputs[i].axis_order)
      edits.emplace_back([=](Draft& draft) { draft.outputs[i].axis_order.reset(); });
  }
  return edits;
}

Edits return_earlier_values(const Subject& subject) {
  const Draft& best = subject.draft;
  Edits edits;
  for (const Value value : coarse_to_fine(subject.ops)) {
    if (best[value].is_scalar) continue;
    edits.emplace_back([=](Draft& draft) {
      draft.outputs = {{value}};
      draft.updates.clear();
      draft.unused.clear();
    });
  }
  std::vector<int> times_returned(best.nodes.size());
  for (const Output& output : best.outputs) ++times_returned[output.value.id];
  for (std::size_t i = 0; i < best.outputs.size(); ++i) {
    std::vector<Output> operands;
    for (const Value operand : best[best.outputs[i].value].operands) {
      if (!best[operand].is_scalar) operands.push_back({operand});
    }
    const auto return_instead = [&](const std::vector<Output>& outputs) {
      edits.emplace_back([=](Draft& draft) {
        draft.outputs.insert(draft.outputs.erase(draft.outputs.begin() + i), outputs.begin(),
                             outputs.end());
      });
    };
    for (const Output& operand : operands) return_instead({operand});
    // An op that is returned twice would stay, and its operands would multiply.
    const bool is_last_use = times_returned[best.outputs[i].value.id] == 1;
    if (operands.size() == 2 && is_last_use) return_instead(operands);
  }
  return edits;
}

Edits turn_values_into_inputs(const Subject& subject) {
  Edits edits;
  for (const Value value : coarse_to_fine(subject.ops)) {
    const Node& node = subject.draft[value];
    if (node.is_scalar) {
      edits.emplace_back([&subject, value](Draft& draft) { freeze(subject, draft, {value}); });
      continue;
    }
    edits.emplace_back(
        [&subject, value](Draft& draft) { turn_into_inputs(subject, draft, {value}); });
    const Node& first = subject.draft[node.operands[0]];
    if (first.op == Op::Input && info(node.op).family == Family::View) {
      edits.emplace_back(
          [&subject, value](Draft& draft) { turn_into_strided_input(subject, draft, value); });
    }
  }
  return edits;
}

// An op may be there only to make a NaN, an infinity or a zero out of ordinary data.
Edits turn_values_into_special_inputs(const Subject& subject) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  static const std::vector<Scalar> kLists[] = {{kNan},      {kNan, 1.0},  {1.0, kNan},
                                               {kInfinity}, {-kInfinity}, {0.0}};
  std::vector<bool> is_read(subject.draft.nodes.size());
  for (const Value reader : subject.ops) {
    for (const Value operand : subject.draft[reader].operands) is_read[operand.id] = true;
  }
  Edits edits;
  for (const Value value : std::views::reverse(subject.ops)) {
    const Node& node = subject.draft[value];
    if (node.is_scalar || !is_floating(node.dtype) || info(node.op).family == Family::View ||
        !is_read[value.id]) {
      continue;
    }
    for (const std::vector<Scalar>& values : kLists) {
      edits.emplace_back([&subject, value, &values](Draft& draft) {
        turn_into_inputs(subject, draft, {value});
        for (DraftCall& call : draft.calls) {
          call.storages.back().data = {.kind = corpus::Data::Kind::Values, .values = values};
        }
      });
    }
  }
  return edits;
}

Edits bypass_ops(const Subject& subject) {
  constexpr int kFurthest = 4;  // Along first operands, which also undoes pairs such as two casts.
  const Draft& best = subject.draft;
  Edits edits;
  for (const Value value : std::views::reverse(subject.ops)) {
    for (Value other : best[value].operands) {
      for (int depth = 0; depth < kFurthest && best[other].is_scalar == best[value].is_scalar;
           ++depth) {
        edits.emplace_back([=](Draft& draft) { replace_uses(draft, value, other); });
        if (best[other].operands.empty()) break;
        other = best[other].operands[0];
      }
    }
  }
  return edits;
}

Edits simplify_operands(const Subject& subject) {
  const Draft& best = subject.draft;
  std::map<std::pair<DType, Dims>, std::vector<Value>> alike;
  for (const Value input : subject.inputs) {
    if (!best[input].is_scalar) alike[{best[input].dtype, best[input].shape}].push_back(input);
  }
  std::vector<bool> is_updated(best.nodes.size());
  for (const Update& update : best.updates) is_updated[update.target.id] = true;
  Edits edits;
  for (const Value input : subject.inputs) {
    if (best[input].is_scalar) {
      edits.emplace_back([&subject, input](Draft& draft) { freeze(subject, draft, {input}); });
      continue;
    }
    const std::vector<Value>& twins = alike[{best[input].dtype, best[input].shape}];
    if (is_updated[input.id] || twins.size() < 2) continue;
    edits.emplace_back([input, twin = twins[twins[0] == input ? 1 : 0]](Draft& draft) {
      replace_uses(draft, input, twin);
    });
  }
  for (const Value value : subject.ops) {
    const Node& node = best[value];
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node& operand = best[node.operands[i]];
      const bool is_data = info(node.op).family == Family::Pointwise ||
                           (node.op == Op::Pad && i == 1) || (node.op == Op::Full && i == 0) ||
                           (is_scatter(node.op) && i == 2) || node.op == Op::Complex ||
                           (node.op == Op::Uniform && i < 3);
      const auto set_to = [&](std::int64_t number) {
        edits.emplace_back([=, dtype = part_of(operand.dtype)](Draft& draft) {
          const Value constant = draft.add_constant(number, dtype);
          draft[value].operands[i] = constant;
        });
      };
      const auto* whole = std::get_if<std::int64_t>(&operand.constant);
      if (is_data) {
        set_to(1);
      } else if (operand.op == Op::Constant && whole != nullptr && *whole != 0 &&
                 (node.op == Op::Pad || node.op == Op::Slice || node.op == Op::Var)) {
        set_to(0);
        if (*whole / 2 != 0) set_to(*whole > 0 ? 1 : -1);
      }
    }
    simplify_attributes(node, value, edits);
  }
  return edits;
}

Edits simplify_ops(const Subject& subject) {
  Edits edits;
  for (const Value value : subject.ops) {
    const std::optional<Op> plainer = plainer_op(subject.draft[value]);
    if (!plainer || plainer == subject.draft[value].op) continue;
    edits.emplace_back([=](Draft& draft) {
      draft[value].op = *plainer;
      draft[value].operands.resize(info(*plainer).arity);
    });
  }
  return edits;
}

}  // namespace fissure::fuzz
