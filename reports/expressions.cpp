#include "reports/expressions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "case_format/program_text.h"
#include "compiler/graph/op_table.h"
#include "reports/python_source.h"

namespace fissure::reports {
namespace {

// An operand that is longer becomes "...".
constexpr std::size_t kLongestOperand = 44;

struct Subexpression : Expression {
  bool is_compound = false;

  [[nodiscard]] std::string argument() const {
    return text.size() > kLongestOperand ? "..." : text;
  }
  [[nodiscard]] std::string operand() const {
    return is_compound || text.size() > kLongestOperand ? '(' + argument() + ')' : text;
  }
};

Subexpression input_term(Expressions& all) {
  constexpr std::string_view kLetters = "xyzw";
  const std::size_t position = all.inputs.size();
  all.inputs.push_back(position < kLetters.size() ? std::string(1, kLetters[position])
                                                  : fmt::format("x{}", position));
  return {{all.inputs.back(), {static_cast<int>(position)}}};
}

std::string_view operator_of(Op op) {
  static const std::map<Op, std::string_view> kOperators = {
      {Op::Add, "+"}, {Op::Sub, "-"}, {Op::Mul, "*"},   {Op::Div, "/"},
      {Op::Lt, "<"},  {Op::Le, "<="}, {Op::Gt, ">"},    {Op::Ge, ">="},
      {Op::Eq, "=="}, {Op::Ne, "!="}, {Op::Matmul, "@"}};
  return kOperators.contains(op) ? kOperators.at(op) : "";
}

std::string spell(const Node& node, std::span<const Subexpression> operands) {
  const std::string first = operands[0].operand();
  if (const std::string_view symbol = operator_of(node.op); !symbol.empty())
    return fmt::format("{} {} {}", first, symbol, operands[1].operand());
  if (node.op == Op::Neg) return '-' + first;
  if (node.op == Op::Cast) return fmt::format("{}.to({})", first, python::torch_dtype(node.dtype));
  if (node.op == Op::Slice) return first + "[...]";
  if (node.op == Op::Broadcast) return fmt::format("{}.unsqueeze({})", first, node.attributes[0]);
  const Family family = info(node.op).family;
  if (family == Family::Copy) return first + ".clone()";
  std::vector<std::string> arguments;
  for (const Subexpression& operand : operands) arguments.push_back(operand.argument());
  const std::string_view name = python::function_name(node.op);
  if (node.op == Op::Pad) return fmt::format("pad({}, ...)", arguments[0]);
  if (node.op == Op::Cat) return fmt::format("cat([{}])", fmt::join(arguments, ", "));
  if (node.op == Op::Where || family == Family::Factory || family == Family::Lookup)
    return fmt::format("{}({})", name, fmt::join(arguments, ", "));
  arguments.erase(arguments.begin(), node.op == Op::Var ? arguments.end() : arguments.begin() + 1);
  for (const std::int64_t attribute : node.attributes)
    arguments.push_back(std::to_string(attribute));
  return fmt::format("{}.{}({})", first, name, fmt::join(arguments, ", "));
}

Expressions of_fusion(const Fusion& fusion) {
  Expressions all;
  std::vector<Subexpression> terms;
  for (const Node& node : fusion.nodes()) {
    Subexpression term;
    std::vector<Subexpression> operands;
    for (const Value operand : node.operands)
      term.reads.merge(std::set(operands.emplace_back(terms[operand.id]).reads));
    if (node.op == Op::Input) {
      term = input_term(all);
    } else if (node.op == Op::Constant) {
      term.text = std::visit([](auto value) { return fmt::format("{}", value); }, node.constant);
    } else {
      term.text = spell(node, operands);
      term.is_compound = !operator_of(node.op).empty() || node.op == Op::Neg;
    }
    terms.push_back(std::move(term));
  }
  for (const Output& output : fusion.outputs()) all.outputs.push_back(terms[output.value.id]);
  for (const Update& update : fusion.updates()) {
    const Subexpression& target = terms[update.target.id];
    const Subexpression& value = terms[update.value.id];
    all.writes.push_back({fmt::format("{}.copy_({})", target.text, value.argument()), value.reads,
                          *target.reads.begin()});
  }
  return all;
}

// Puts each variable's own expression in the place of its name.
Subexpression inlined(const std::string& text, const std::map<std::string, Subexpression>& named) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  Subexpression term;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + 1;
    while (is_word(text[at]) && end < text.size() && is_word(text[end])) ++end;
    const auto found = named.find(text.substr(at, end - at));
    if (found == named.end()) {
      term.text += text.substr(at, end - at);
      continue;
    }
    const bool is_argument = end < text.size() && (text[end] == ',' || text[end] == ')');
    term.text += is_argument ? found->second.argument() : found->second.operand();
    term.reads.merge(std::set(found->second.reads));
  }
  return term;
}

Expressions of_program(const corpus::Program& program) {
  using Form = corpus::Statement::Form;
  const corpus::ProgramText text(program);
  Expressions all;
  std::map<std::string, Subexpression> named;
  for (const corpus::ProgramInput& input : program.inputs)
    named[text.name(input.variable)] = input_term(all);
  for (const corpus::Statement& statement : program.statements) {
    const bool assigns = statement.form == Form::Store || statement.form == Form::Augmented;
    Subexpression term =
        inlined(assigns ? text.python(statement) : text.expression(statement), named);
    term.is_compound = statement.form == Form::Operator;
    if (corpus::writes_in_place(statement)) all.writes.push_back(term);
    for (const int result : statement.results) {
      if (result != corpus::kIgnored) named[text.name(result)] = term;
    }
  }
  for (const int output : program.outputs) all.outputs.push_back(named[text.name(output)]);
  return all;
}

}  // namespace

Expressions expressions_of(const corpus::Case& test_case) {
  return test_case.program ? of_program(*test_case.program) : of_fusion(test_case.fusion);
}

}  // namespace fissure::reports
