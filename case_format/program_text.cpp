#include "case_format/program_text.h"

#include <fmt/ranges.h>

#include <cmath>

namespace fissure::corpus {

using Kind = Operand::Kind;
using Form = Statement::Form;

std::string python_number(const Scalar& value) {
  if (const bool* truth = std::get_if<bool>(&value)) return *truth ? "True" : "False";
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  const double real = std::get<double>(value);
  if (std::isnan(real)) return R"(float("nan"))";
  if (std::isinf(real)) return fmt::format(R"(float("{}"))", real);
  const std::string text = fmt::format("{}", real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

ProgramText::ProgramText(const Program& program) {
  for (const ProgramInput& input : program.inputs)
    names_.emplace(input.variable, fmt::format("x{}", names_.size()));
  int results = 0;
  for (const Statement& statement : program.statements) {
    for (const int result : statement.results)
      names_[result] = result == kIgnored ? "_" : fmt::format("t{}", results++);
  }
}

std::string ProgramText::joined(const std::vector<Operand>& items) const {
  std::vector<std::string> words;
  words.reserve(items.size());
  for (const Operand& item : items) words.push_back(operand(item));
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string ProgramText::operand(const Operand& operand) const {
  const std::vector<Operand>& items = operand.items;
  const auto bound = [&](int i) {
    return items[i].kind == Kind::None ? "" : this->operand(items[i]);
  };
  switch (operand.kind) {
    case Kind::None:
      return "None";
    case Kind::Variable:
      return name(operand.variable);
    case Kind::Number:
      return python_number(operand.number);
    case Kind::Complex:
      return fmt::format("complex({})", joined(items));
    case Kind::Word:
      return fmt::format("\"{}\"", operand.text);
    case Kind::Constant:
    case Kind::Role:
      return operand.text;
    case Kind::List:
      return fmt::format("[{}]", joined(items));
    case Kind::Tuple:
      return fmt::format("({}{})", joined(items), items.size() == 1 ? "," : "");
    case Kind::Slice:
      return fmt::format("{}:{}{}{}", bound(0), bound(1), bound(2).empty() ? "" : ":", bound(2));
    case Kind::Ellipsis:
      return "...";
    case Kind::Size:
      return fmt::format("{}.size({})", joined(items), python_number(operand.number));
    case Kind::Shape:
      return joined(items) + ".shape";
  }
  return {};
}

std::string ProgramText::expression(const Statement& statement) const {
  const std::vector<Operand>& operands = statement.operands;
  const std::string first = operands.empty() ? "" : operand(operands[0]);
  const auto arguments = [&](int skipped) {
    std::string text = joined({operands.begin() + skipped, operands.end()});
    for (const auto& [keyword, value] : statement.keywords)
      text += fmt::format("{}{}={}", text.empty() ? "" : ", ", keyword, operand(value));
    return text;
  };
  const auto element = [&] {
    return fmt::format("{}[{}]", first,
                       operands[1].items.empty() ? "()" : joined(operands[1].items));
  };
  switch (statement.form) {
    case Form::Function:
      return fmt::format("{}({})", statement.name, arguments(0));
    case Form::Method:
      return fmt::format("{}.{}({})", first, statement.name, arguments(1));
    case Form::Attribute:
      return fmt::format("{}.{}", first, statement.name);
    case Form::Operator: {
      const bool binds_tighter = statement.name == "**" || operands.size() == 1;
      const std::string left = binds_tighter && first.starts_with('-') ? '(' + first + ')' : first;
      if (operands.size() == 1) return statement.name + left;
      return fmt::format("{} {} {}", left, statement.name, operand(operands[1]));
    }
    case Form::Augmented:
      return fmt::format("{} {}= {}", first, statement.name, operand(operands[1]));
    case Form::Subscript:
      return element();
    case Form::Store:
      return fmt::format("{} = {}", element(), operand(operands[2]));
  }
  return {};
}

std::string ProgramText::assignment(const Statement& statement, bool with_types) const {
  if (statement.results.empty()) return expression(statement);
  std::vector<std::string> targets;
  for (const int result : statement.results) {
    targets.push_back(name(result));
    if (!with_types || statement.types.empty()) continue;
    const auto& [dtype, sizes] = statement.types.at(targets.size() - 1);
    targets.back() += fmt::format(": {}[{}]", name_of(dtype), fmt::join(sizes, ", "));
  }
  return fmt::format("{}{} = {}", fmt::join(targets, ", "),
                     statement.unpacks && targets.size() == 1 ? "," : "", expression(statement));
}

std::string ProgramText::python(const Statement& statement) const {
  return assignment(statement, /*with_types=*/false);
}

std::string ProgramText::line(const Statement& statement) const {
  std::vector<std::string> contexts;
  if (statement.no_grad) contexts.emplace_back("no_grad");
  if (statement.autocast)
    contexts.push_back(fmt::format("autocast({})", name_of(*statement.autocast)));
  const std::string text = assignment(statement, /*with_types=*/true);
  return contexts.empty() ? text : fmt::format("with {}: {}", fmt::join(contexts, ", "), text);
}

}  // namespace fissure::corpus
