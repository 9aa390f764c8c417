#include <algorithm>

#include "case_format/body.h"
#include "case_format/data.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"
#include "fuzz/reducer/edits.h"
#include "fuzz/reducer/stand_ins.h"
#include "fuzz/triage/variations.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using corpus::TensorArgument;

void retype(Draft& draft, DType from, DType to) {
  for (DraftNode& node : draft.nodes) {
    if (node.dtype != from) continue;
    node.dtype = to;
    node.constant = held_as(node.constant, to);
    for (corpus::Argument& argument : node.arguments) {
      if (auto* scalar = std::get_if<Scalar>(&argument)) *scalar = held_as(*scalar, to);
    }
  }
  for (DraftCall& call : draft.calls) {
    for (corpus::Storage& storage : call.storages) {
      if (storage.dtype == from) storage = {to, storage.elements, converted(storage.data, to)};
    }
  }
}

// For each property of a dtype, these have one that shares it and one that lacks it.
std::vector<DType> others_like(DType dtype) {
  if (is_complex(dtype)) return {DType::C64, DType::C128, DType::F32};
  if (is_narrow(dtype)) return {DType::F16, DType::BF16, DType::F32};
  return {DType::F32, DType::F64, DType::I32, DType::I64};
}

std::vector<Op> others_like(Op op) {
  const OpInfo& row = info(op);
  if (op == Op::Maximum || op == Op::Minimum) return {Op::Maximum, Op::Minimum, Op::Add};
  if (row.family == Family::Reduction || row.family == Family::Scan)
    return {Op::Sum, Op::Max, Op::Min, Op::Argmax, Op::Argmin, Op::Cumsum, Op::Cummax, Op::Prod};
  if (is_scatter(op)) return {Op::Scatter, Op::ScatterAdd, Op::ScatterMax};
  if (row.family == Family::Lookup) return {Op::Gather, Op::TakeAlongAxis};
  if (row.family == Family::Copy) return {Op::Copy, Op::Cut, Op::Neg};
  if (row.family != Family::Pointwise || op == Op::Where) return {};
  if (row.arity == 1) return {Op::Neg, Op::Abs, Op::Copy, Op::IsNan};
  return {Op::Add, Op::Mul, Op::Lt, Op::Ge};
}

// Keeps the order of the axes in memory, and their gaps, and those that are expanded.
void resize(TensorArgument& tensor, const Dims& sizes) {
  std::int64_t old_span = 1;
  std::int64_t span = 1;
  for (const int axis : innermost_first(tensor)) {
    std::int64_t& stride = tensor.strides[axis];
    if (stride == 0) continue;
    const std::int64_t gap = tensor.sizes[axis] > 1 ? stride - old_span : 0;
    old_span = std::max(old_span, stride * tensor.sizes[axis]);
    stride = std::max<std::int64_t>(span + gap, 1);
    span = stride * std::max<std::int64_t>(sizes[axis], 1);
  }
  tensor.sizes = sizes;
}

void replace_size(Draft& draft, std::int64_t from, std::int64_t to) {
  for (DraftNode& node : draft.nodes) {
    if (node.op != Op::Input) continue;
    std::ranges::replace(node.shape, from, to);
    for_each_tensor(node, [&](std::size_t, TensorArgument& tensor) {
      Dims sizes = tensor.sizes;
      std::ranges::replace(sizes, from, to);
      resize(tensor, sizes);
    });
  }
}

void add_last_axis(Draft& draft) {
  for (DraftNode& node : draft.nodes) {
    if (node.op == Op::Permute) node.attributes.push_back(std::ssize(node.attributes));
    if (node.op != Op::Input || node.is_scalar || node.on_host) continue;
    node.shape.push_back(2);
    node.layout = {};
    for_each_tensor(node, [](std::size_t, TensorArgument& tensor) {
      for (std::int64_t& stride : tensor.strides) stride *= 2;
      tensor.sizes.push_back(2);
      tensor.strides.push_back(1);
    });
  }
  for (Output& output : draft.outputs) {
    if (output.axis_order) output.axis_order->push_back(std::ssize(*output.axis_order));
  }
}

void vary_op(const Subject& subject, Value value, Edits& edits) {
  const Node& node = subject.draft[value];
  for (const Op other : others_like(node.op)) {
    edits.emplace_back([=](Draft& draft) {
      draft[value].op = other;
      draft[value].operands.resize(info(other).arity);
    });
  }
  const bool is_unary = info(node.op).family == Family::Pointwise && node.operands.size() == 1;
  if (is_unary) {
    edits.emplace_back([=](Draft& draft) {
      draft[value].op = Op::Add;
      draft[value].operands.push_back(draft[value].operands[0]);
    });
  }
}

void vary_results(const Subject& subject, Edits& edits) {
  const auto negated = [](Draft& draft, Value value) {
    return draft.add({{.op = Op::Neg, .operands = {value}}});
  };
  for (std::size_t i = 0; i < subject.draft.updates.size(); ++i) {
    edits.emplace_back(
        [=](Draft& draft) { draft.updates[i].value = negated(draft, draft.updates[i].value); });
  }
  for (std::size_t i = 0; i < subject.draft.outputs.size(); ++i) {
    edits.emplace_back(
        [=](Draft& draft) { draft.outputs[i].value = negated(draft, draft.outputs[i].value); });
  }
}

}  // namespace

void apply_each(const Subject& subject, const Edits& edits, std::vector<Case>& edited) {
  for (const Edit& edit : edits) {
    try {
      Draft draft = subject.draft;
      edit(draft);
      Case test_case = assemble(draft);
      if (fit_calls(test_case)) edited.push_back(std::move(test_case));
    } catch (const UserError&) {
      continue;  // The edit does not suit this case.
    }
  }
}

void add_graph_removals(const Case& test_case, std::vector<Case>& edited) {
  const Subject subject(test_case);
  Edits edits = simplify_dtypes(subject);
  if (test_case.program) return apply_each(subject, edits, edited);
  edits.emplace_back([](Draft& draft) {
    for (const Update& update : std::exchange(draft.updates, {}))
      draft.outputs.push_back({update.value});
  });
  edits.emplace_back([](Draft& draft) {
    for (Output& output : draft.outputs) output.axis_order.reset();
  });
  edits.emplace_back([](Draft& draft) {
    for (DraftNode& node : draft.nodes) node.layout = {};
  });
  edits.emplace_back([](Draft& draft) {
    for (DraftNode& node : draft.nodes) {
      for_each_tensor(node,
                      [&](std::size_t, TensorArgument& tensor) { node.shape = tensor.sizes; });
    }
  });
  edits.emplace_back([&](Draft& draft) {
    std::vector<Value> scalars = subject.inputs;
    std::erase_if(scalars, [&](Value input) { return !draft[input].is_scalar; });
    freeze(subject, draft, scalars);
  });
  for (const std::int64_t size : {0, 1})
    edits.emplace_back([=](Draft& draft) { replace_size(draft, size, 2); });
  std::map<Op, std::vector<Value>> by_op;
  for (const Value value : subject.ops) {
    if (!subject.draft[value].is_scalar) by_op[subject.draft[value].op].push_back(value);
  }
  for (const auto& entry : by_op) {
    edits.emplace_back([&](Draft& draft) {
      // What the op read is still computed, since that may hold another bug.
      for (const Value value : entry.second) {
        const Value operand = draft[value].operands[0];
        if (!draft[operand].is_scalar && draft[operand].op != Op::Input &&
            draft[operand].op != entry.first)
          draft.outputs.push_back({operand});
      }
      turn_into_inputs(subject, draft, entry.second);
    });
  }
  apply_each(subject, edits, edited);
}

void add_with_longer_axes(const Case& test_case, std::vector<Case>& edited) {
  constexpr std::int64_t kMostElements = 1 << 12;
  const Subject subject(test_case);
  std::set<std::int64_t, std::greater<>> sizes;
  for (const DraftNode& node : subject.draft.nodes) {
    for_each_tensor(node, [&](std::size_t, const TensorArgument& tensor) {
      std::ranges::copy_if(tensor.sizes, std::inserter(sizes, sizes.end()),
                           [](std::int64_t size) { return size > 1; });
    });
  }
  if (sizes.empty() || subject.elements > kMostElements) return;
  // Odd sizes, and then sizes that keep what a vector divides.
  for (const std::int64_t more : {1, 0}) {
    const Edit lengthen = [&](Draft& draft) {
      for (const std::int64_t size : sizes)
        replace_size(draft, size, ((4 - 2 * more) * size) + more);
    };
    apply_each(subject, {lengthen}, edited);
  }
}

void add_graph_variations(const Case& test_case, std::vector<Case>& edited) {
  const Subject subject(test_case);
  if (corpus::op_count(test_case) > kFewOps) return;
  std::set<DType> dtypes;
  std::set<std::int64_t> sizes;
  Edits edits;
  if (!test_case.program) edits.emplace_back(add_last_axis);
  for (const DraftNode& node : subject.draft.nodes) {
    if (!node.is_scalar) dtypes.insert(node.dtype);
    for_each_tensor(node, [&](std::size_t, const TensorArgument& tensor) {
      sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
    });
  }
  for (const DType from : dtypes) {
    for (const DType to : others_like(from))
      edits.emplace_back([=](Draft& draft) { retype(draft, from, to); });
  }
  for (const std::int64_t size : sizes) {
    for (const std::int64_t other : {std::int64_t{2}, size + 1, (4 * size) + 1})
      edits.emplace_back([=](Draft& draft) { replace_size(draft, size, other); });
  }
  for (const Value value : subject.ops) vary_op(subject, value, edits);
  vary_results(subject, edits);
  apply_each(subject, edits, edited);
}

}  // namespace fissure::fuzz
