#include <fmt/format.h>

#include "fuzz/triage/properties.h"

namespace fissure::fuzz {

void add_program_properties(const corpus::Program& program, Properties& properties) {
  using corpus::Operand;
  const auto add = [&](bool holds, std::string_view property) {
    if (holds) properties.emplace(property);
  };
  add(!program.backward.empty(), "program:backward");
  std::set<int> inputs;
  for (const corpus::ProgramInput& input : program.inputs) {
    inputs.insert(input.variable);
    add(input.requires_grad, "program:requires-grad");
    add(input.is_parameter, "program:parameter");
  }
  std::set<int> returned;
  for (const int output : program.outputs) {
    add(inputs.contains(output), "output:input");
    add(!returned.insert(output).second, "output:repeated");
  }
  int writes = 0;
  for (const corpus::Statement& statement : program.statements) {
    add(statement.no_grad, "program:no-grad");
    add(statement.autocast.has_value(), "program:autocast");
    if (corpus::writes_in_place(statement)) {
      add(true, "update:any");
      add(++writes > 1, "update:several");
    }
    for (const corpus::Keyword& keyword : statement.keywords)
      add(true, fmt::format("keyword:{}({}=)", corpus::op_name(statement), keyword.name));
    corpus::for_each_operand(statement, [&](const Operand& operand) {
      if (operand.kind == Operand::Kind::Number) add_number(operand.number, properties);
      add(operand.kind == Operand::Kind::Word, "argument:" + operand.text);
      add(operand.kind == Operand::Kind::Size || operand.kind == Operand::Kind::Shape,
          "scalar:extent");
    });
  }
}

}  // namespace fissure::fuzz
