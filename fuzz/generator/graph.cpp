// Grows a graph by weighted steps, and chooses its outputs.
#include <ranges>

#include "compiler/graph/op_table.h"
#include "fuzz/generator/steps.h"

namespace fissure::fuzz {
namespace {

struct StepKind {
  void (*add)(Builder&, Op, Value);
  int weight;
  int least_rank;
  std::vector<Op> ops;  // One that is listed twice is twice as likely.
  bool rounds = false;  // Its results are seldom exact.
};

std::vector<Op> ops_from(Op first, Op last) {
  std::vector<Op> ops;
  for (const OpInfo& row : all_ops()) {
    if (row.op >= first && row.op <= last) ops.push_back(row.op);
  }
  return ops;
}

// So a new pointwise op needs no row: it joins the inexact functions of its arity.
std::vector<StepKind> with_unlisted_ops(std::vector<StepKind> kinds) {
  for (const OpInfo& row : all_ops()) {
    const auto lists_it = [&](auto& kind) { return std::ranges::count(kind.ops, row.op) > 0; };
    if (row.family != Family::Pointwise || row.arity > 2 || std::ranges::any_of(kinds, lists_it))
      continue;
    std::ranges::find_if(kinds, [&](const StepKind& kind) {
      return kind.rounds && kind.add == (row.arity == 1 ? unary_step : binary_step);
    })->ops.push_back(row.op);
  }
  return kinds;
}

const std::vector<StepKind>& step_kinds() {
  using enum Op;
  static const std::vector<StepKind> kinds = with_unlisted_ops({
      {binary_step, 24, 0, {Add, Add, Add, Sub, Sub, Mul, Mul, Minimum, Maximum}},
      {unary_step, 6, 0, ops_from(Abs, Trunc)},
      {unary_step, 22, 0, {}, true},
      {unary_step, 2, 0, ops_from(BitwiseNot, IsPosInf)},
      {binary_step, 8, 0, {Div, Div, Fmod, Remainder, Pow, Atan2, Nextafter}, true},
      {binary_step, 3, 0, {Div, Fmod, Remainder, Gcd}},
      {binary_step, 4, 0, ops_from(Eq, Ge)},
      {binary_step, 3, 0, ops_from(BitwiseAnd, LogicalShiftRight)},
      {where_step, 3, 0, {Where}},
      {cast_step, 6, 0, {Cast}},
      {unary_step, 7, 0, {Copy, Cut, Cut}},
      {permute_step, 12, 2, {Permute}},
      {reshape_step, 12, 0, {Reshape}},
      {view_chain_step, 12, 1, {Reshape, Reshape, Permute, Slice}},
      {squeeze_step, 4, 1, {Squeeze}},
      {broadcast_step, 4, 0, {Broadcast}},
      {expand_step, 5, 0, {Expand}},
      {slice_step, 10, 1, {Slice}},
      {windows_step, 3, 1, {Slice}},
      {flip_step, 4, 1, {Flip}},
      {pad_step, 6, 1, {Pad}},
      {cat_step, 5, 1, {Cat}},
      {factory_step, 4, 1, {Full, Full, Iota, Iota, Size}},
      {reduction_step, 14, 1, {Sum, Sum, Sum, Sum, Max, Max, Min, Min, Prod}},
      {reduction_step, 4, 1, {Mean, Var, Var}},
      {reduction_step, 2, 1, {Argmax, Argmin}},
      {normalization_step, 6, 1, {Sum, Sum, Sum, Max, Max, Min, Mean, Var}},
      {scan_step, 5, 1, {Cumsum, Cumsum, Cumsum, Cumprod, Cummax, Cummin}},
      {lookup_step, 5, 1, {IndexSelect, Gather, TakeAlongAxis}},
      {scatter_step, 2, 1, {Scatter}},
      {scatter_step, 3, 1, {ScatterAdd, ScatterAdd, ScatterMax, ScatterMin}},
      {random_step, 3, 0, {Uniform}},
      {parts_step, 3, 0, {Real, Imag, Complex, Complex}},
      {library_step, 2, 1, ops_from(Matmul, Topk)},
  });
  return kinds;
}

// Prefers the ops that need no cast.
Op draw_op(Builder& builder, const StepKind& kind, Value x) {
  const DType dtype = is_narrow(builder.dtype(x)) ? DType::F32 : builder.dtype(x);
  std::vector<int> weights;
  weights.reserve(kind.ops.size());
  for (const Op op : kind.ops) {
    weights.push_back(!builder.swarm.allows(op) ? 0 : info(op).takes(dtype) ? 4 : 1);
  }
  return kind.ops[builder.choices.weighted(weights)];
}

std::vector<int> usual_weights(const Swarm& swarm) {
  std::vector<int> weights;
  for (const StepKind& kind : step_kinds()) {
    const bool is_allowed = std::ranges::any_of(kind.ops, [&](Op op) { return swarm.allows(op); });
    weights.push_back(is_allowed ? kind.weight : 0);
  }
  return weights;
}

bool any_positive(const std::vector<int>& weights) { return std::ranges::max(weights) > 0; }

void add_steps(Builder& builder) {
  Choices& choices = builder.choices;
  const Swarm& swarm = builder.swarm;
  const std::vector<int> usual = usual_weights(swarm);
  if (!any_positive(usual)) return;
  std::vector<int> weights = usual;
  const int used_percent = choices.one_of({15, 35, 60});
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const bool is_used = !(step_kinds()[i].rounds && swarm.exact) && choices.percent(used_percent);
    weights[i] *= is_used ? choices.one_of({1, 1, 4}) : 0;
  }
  // Updates and motifs are put at steps drawn ahead, so that short graphs get them too.
  std::int64_t motif_at = swarm.has(Trait::Motifs) ? choices.below(swarm.ops / 3 + 1) : swarm.ops;
  const int suffix_percent = choices.one_of({0, 10, 35});
  const int most_tries = 3 * swarm.ops + 12;
  for (int tries = 0; builder.op_count() < swarm.ops && tries < most_tries; ++tries) {
    if (builder.op_count() >= motif_at) {
      motif_step(builder);
      motif_at = builder.op_count() + 4 + choices.below(swarm.ops);
    }
    if (!any_positive(weights) || tries == 2 * swarm.ops + 2) weights = usual;
    const StepKind& kind = step_kinds()[choices.weighted(weights)];
    builder.attempt([&] {
      const Value x = pick_tensor(builder, kind.least_rank);
      kind.add(builder, draw_op(builder, kind, x), x);
    });
    if (choices.percent(suffix_percent)) builder.attempt([&] { suffix_step(builder); });
    if (swarm.has(Trait::Updates) && choices.percent(8))
      builder.attempt([&] { update_step(builder); });
  }
  for (int tries = 0; swarm.has(Trait::Updates) && tries < 3; ++tries) {
    if (builder.draft.updates.empty() || choices.percent(12))
      builder.attempt([&] { update_step(builder); });
  }
}

void add_outputs(Builder& builder) {
  Choices& choices = builder.choices;
  const Swarm& swarm = builder.swarm;
  Draft& draft = builder.draft;
  const auto lies_in_input = [&](Value x) {
    return draft[x].op == Op::Input || std::ranges::count(draft.updates, x, &Update::value) > 0;
  };
  const auto add = [&](Value x) {
    Output output{x};
    if (swarm.has(Trait::OutputOrders) && !lies_in_input(x) && choices.percent(75)) {
      output.axis_order = choices.permutation(builder.rank(x));
      if (std::ranges::is_sorted(*output.axis_order) && choices.percent(70))
        std::ranges::reverse(*output.axis_order);
    }
    draft.outputs.insert(draft.outputs.end() - choices.below(std::ssize(draft.outputs) + 1),
                         output);
  };
  const int inner_percent = choices.one_of({0, 0, 10, 40});
  const std::vector<Value>& tensors = builder.tensors();
  for (const Value x : std::views::reverse(tensors)) {
    if (lies_in_input(x)) {
      const int percent = draft[x].op == Op::Input && !draft.is_updated(x) ? 20 : 50;
      if (swarm.has(Trait::AliasedOutputs) && choices.percent(percent)) add(x);
    } else if (builder.facts(x).is_read) {
      if (choices.percent(inner_percent)) add(x);
    } else if (!draft.outputs.empty() && choices.percent(6)) {
      draft.unused.push_back(x);
    } else {
      add(x);
    }
  }
  if (draft.outputs.empty() && draft.updates.empty()) add(tensors.back());
  if (swarm.has(Trait::AliasedOutputs) && !draft.outputs.empty() && choices.percent(40)) {
    add(choices.one_of(draft.outputs).value);
  }
}

}  // namespace

void grow_graph(Builder& builder) {
  add_steps(builder);
  if (builder.tensors().empty()) builder.input(builder.swarm.dtypes[0], {});
  add_outputs(builder);
}

}  // namespace fissure::fuzz
