#include "case_format/body.h"

#include "compiler/graph/op_table.h"

namespace fissure::corpus {

int op_count(const Case& test_case) {
  return test_case.program ? static_cast<int>(test_case.program->statements.size())
                           : test_case.fusion.op_count();
}

std::vector<std::string> op_names(const Case& test_case) {
  std::vector<std::string> names;
  for (const Node& node : test_case.fusion.nodes()) {
    if (info(node.op).family != Family::Leaf) names.emplace_back(info(node.op).name);
  }
  if (!test_case.program) return names;
  for (const Statement& statement : test_case.program->statements)
    names.push_back(op_name(statement));
  return names;
}

std::set<DType> dtypes_used(const Case& test_case) {
  std::set<DType> dtypes;
  for (const Node& node : test_case.fusion.nodes()) {
    if (!node.is_scalar) dtypes.insert(node.dtype);
  }
  if (!test_case.program) return dtypes;
  for (const ProgramInput& input : test_case.program->inputs) {
    if (!input.is_number) dtypes.insert(input.dtype);
  }
  for (const Statement& statement : test_case.program->statements) {
    for_each_operand(statement, [&](const Operand& operand) {
      if (operand.kind != Operand::Kind::Constant) return;
      if (const auto dtype = dtype_with_torch_name(operand.text.substr(operand.text.find('.') + 1)))
        dtypes.insert(*dtype);
    });
  }
  return dtypes;
}

}  // namespace fissure::corpus
