#include "fuzz/program/roles.h"

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/generator/sizes.h"
#include "fuzz/program/drawing.h"

namespace fissure::fuzz {
namespace {

using corpus::Operand;
using corpus::Statement;
using Form = Statement::Form;

bool suits(Takes takes, DType dtype) {
  if (takes == Takes::Any) return true;
  if (takes == Takes::Integer) return is_integer(dtype) || dtype == DType::Bool;
  return takes == Takes::Complex ? is_complex(dtype) : is_floating(dtype) && !is_fp8(dtype);
}

DType suitable_dtype(ProgramBuilder& builder, Takes takes) {
  std::vector<DType> dtypes = builder.swarm.dtypes;
  std::erase_if(dtypes, [&](DType dtype) { return !suits(takes, dtype); });
  if (!dtypes.empty()) return builder.choices.one_of(dtypes);
  for (const DType dtype : kAllDTypes) {
    if (suits(takes, dtype) && builder.swarm.allows(dtype)) return dtype;
  }
  refuse("no dtype that suits the op was asked for");
}

int new_subject(ProgramBuilder& builder, const Row& row) {
  const int usual = builder.choices.percent(4) ? 0 : builder.swarm.rank;
  const int rank = std::clamp(usual, row.min_rank, row.max_rank);
  const Dims sizes =
      sizes_in(draw_shape(builder.choices, builder.swarm, rank, builder.swarm.elements), 0);
  return builder.new_input(suitable_dtype(builder, row.takes), sizes);
}

// What does not suit the row is mostly made to, which keeps the program in one piece.
int adapted(ProgramBuilder& builder, const Row& row, int x) {
  Choices& choices = builder.choices;
  const auto rank = [&] { return static_cast<int>(builder.facts(x).sizes.size()); };
  // Many ops on floats also take integers and complex numbers.
  if (!suits(row.takes, builder.facts(x).dtype.value()) && !choices.percent(35))
    x = builder.append_method(x, "to", {Operand::of_dtype(suitable_dtype(builder, row.takes))});
  if (rank() > row.max_rank) {
    x = builder.append_method(x, "flatten",
                              {Operand::of_integer(0), Operand::of_integer(rank() - row.max_rank)});
  }
  while (rank() < row.min_rank) x = builder.append_method(x, "unsqueeze", {Operand::of_integer(0)});
  if (!builder.swarm.stays_finite && choices.percent(60)) return x;
  const ValueRange values = builder.range(x);
  if (row.takes == Takes::Unit && (values.low <= 0 || values.high >= 1))
    return builder.append_method(x, "sigmoid");
  if (row.takes != Takes::Positive || values.low >= 1) return x;
  if (values.low < 0) x = builder.append_method(x, "abs");
  return builder.append({Form::Operator, "+", {Operand::of_variable(x), Operand::of_integer(1)}})
      .at(0);
}

int draw_subject(ProgramBuilder& builder, const Row& row, bool in_place) {
  const auto ranks_fit = [&](const TensorFacts& x) {
    return std::ssize(x.sizes) >= row.min_rank && std::ssize(x.sizes) <= row.max_rank;
  };
  std::optional<int> x;
  if (!builder.choices.percent(6)) {
    x = builder.pick([&](const TensorFacts& one) { return ranks_fit(one) || !in_place; });
    if (x && !ranks_fit(builder.facts(*x)) && builder.choices.percent(60))
      x = builder.pick(ranks_fit);
  }
  // A write often goes to what an earlier statement has read.
  if (in_place && x && builder.choices.percent(45)) {
    const std::vector<corpus::ProgramInput>& inputs = builder.program().inputs;
    const corpus::ProgramInput& input = inputs[builder.choices.below(std::ssize(inputs))];
    if (!input.is_number && !input.requires_grad && ranks_fit(builder.facts(input.variable)))
      x = input.variable;
  }
  return x ? *x : new_subject(builder, row);
}

bool can_be_in_place(const Statement& op) {
  if (op.form == Form::Operator) {
    return op.operands.size() == 2 && op.operands[0].text == "x" && op.name != "@" &&
           corpus::op_name(op).size() > 2;  // No comparison.
  }
  if (op.name.starts_with("T.")) return has_in_place_form(op.name.substr(2));
  return op.name.starts_with("torch._foreach") && has_in_place_form(op.name);
}

void spell(Choices& choices, Statement& op, bool in_place) {
  if (op.name.starts_with("T.")) {
    op.name.erase(0, 2);
    op.form = in_place || !choices.percent(35) ? Form::Method : Form::Function;
    if (op.form == Form::Function) op.name.insert(0, "torch.");
  }
  if (!in_place || corpus::writes_in_place(op)) return;
  if (op.form == Form::Operator) {
    op.form = Form::Augmented;
  } else {
    op.name += '_';
  }
}

void draw_operands(Drawing& drawing, Statement& statement) {
  const auto is_optional = [](const Operand& operand) { return operand.text == "maybe"; };
  std::size_t needed = 0;
  for (Operand& operand : statement.operands) {
    const bool may_go = is_optional(operand);
    operand = drawing.resolve(operand);
    if (!may_go || operand.kind != Operand::Kind::None)
      needed = &operand - statement.operands.data() + 1;
  }
  statement.operands.resize(needed);
  for (corpus::Keyword& keyword : statement.keywords)
    keyword.value = drawing.resolve(keyword.value);
  std::erase_if(statement.keywords,
                [](auto& keyword) { return keyword.value.kind == Operand::Kind::None; });
  if (statement.form != Form::Subscript && statement.form != Form::Store) return;
  Operand& indices = statement.operands[1];
  if (indices.items.size() == 1 && indices.items[0].kind == Operand::Kind::Tuple)
    indices = Operand(indices.items[0]);
}

// The result goes into a tensor that is there already.
void direct_result(ProgramBuilder& builder, Statement& op) {
  const TensorFacts result = builder.try_out(op);
  const auto found = builder.pick(
      [&](const TensorFacts& y) { return y.dtype == result.dtype && y.sizes == result.sizes; });
  const int out = found && builder.choices.percent(70)
                      ? *found
                      : builder.new_input(result.dtype.value_or(DType::F32), result.sizes,
                                          std::nullopt, /*may_require_grad=*/false);
  op.keywords.push_back({"out", Operand::of_variable(out)});
}

}  // namespace

std::vector<int> append_row(ProgramBuilder& builder, const Row& row, std::optional<int> subject) {
  Choices& choices = builder.choices;
  const Statement& op = row.statements.back();
  const bool may_write = builder.swarm.has(Trait::Updates);
  if (corpus::writes_in_place(op) && !builder.swarm.allows(Trait::Updates))
    refuse("the target takes no updates");
  const bool in_place = corpus::writes_in_place(op) || (may_write && row.statements.size() == 1 &&
                                                        can_be_in_place(op) && choices.percent(50));
  if (!subject) subject = draw_subject(builder, row, in_place);
  Drawing drawing(builder, adapted(builder, row, *subject), in_place);
  std::vector<int> results;
  for (const Statement& pattern : row.statements) {
    Statement statement = pattern;
    const bool is_op = &pattern == &op;
    spell(choices, statement, is_op && in_place);
    draw_operands(drawing, statement);
    if (is_op && !in_place && may_write && statement.name.starts_with("torch.") &&
        has_out_form(statement.name) && pattern.name.starts_with("T.") && choices.percent(15)) {
      direct_result(builder, statement);
    }
    results = builder.append(std::move(statement));
    if (!is_op && results.size() != pattern.results.size()) refuse("the row wants other results");
    for (std::size_t i = 0; !is_op && i < results.size(); ++i)
      drawing.variables[pattern.results[i]] = results[i];
  }
  return results;
}

}  // namespace fissure::fuzz
