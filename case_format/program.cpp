#include "case_format/program.h"

#include <algorithm>
#include <array>
#include <map>

namespace fissure::corpus {
namespace {

constexpr std::array<std::string_view, std::size(kDTypeTable)> kTorchNames = {
    "float64", "float32", "float16", "bfloat16",      "int64",       "int32",     "bool",
    "int16",   "int8",    "uint8",   "float8_e4m3fn", "float8_e5m2", "complex64", "complex128"};

std::string_view operator_name(const Statement& statement) {
  static const std::map<std::string_view, std::string_view> kNames = {{"+", "add"},
                                                                      {"-", "sub"},
                                                                      {"*", "mul"},
                                                                      {"/", "div"},
                                                                      {"//", "floor_divide"},
                                                                      {"%", "remainder"},
                                                                      {"**", "pow"},
                                                                      {"@", "matmul"},
                                                                      {"&", "bitwise_and"},
                                                                      {"|", "bitwise_or"},
                                                                      {"^", "bitwise_xor"},
                                                                      {"~", "bitwise_not"},
                                                                      {"<<", "bitwise_left_shift"},
                                                                      {">>", "bitwise_right_shift"},
                                                                      {"==", "eq"},
                                                                      {"!=", "ne"},
                                                                      {"<", "lt"},
                                                                      {"<=", "le"},
                                                                      {">", "gt"},
                                                                      {">=", "ge"}};
  return statement.name == "-" && statement.operands.size() == 1 ? "neg"
                                                                 : kNames.at(statement.name);
}

// The name without its module and overload, and with its trailing underscore.
std::string_view bare_name(std::string_view name) {
  for (const std::string_view module : {"torch.ops.aten.", "torch.ops.", "torch.", "F."}) {
    if (!name.starts_with(module)) continue;
    name.remove_prefix(module.size());
    return module == "torch.ops.aten." ? name.substr(0, name.find('.')) : name;
  }
  return name;
}

}  // namespace

Operand Operand::of_dims(const Dims& dims) {
  Operand list{.kind = Kind::List};
  for (const std::int64_t value : dims) list.items.push_back(of_integer(value));
  return list;
}

Operand Operand::of_dtype(DType dtype) {
  return {.kind = Kind::Constant, .text = "torch." + std::string(torch_name(dtype))};
}

int Program::unused_variable() const {
  int last = -1;
  for (const ProgramInput& input : inputs) last = std::max(last, input.variable);
  for (const Statement& statement : statements) {
    for (const int result : statement.results) last = std::max(last, result);
  }
  return last + 1;
}

std::vector<int> variables_read(const Statement& statement) {
  std::vector<int> variables;
  for_each_operand(statement, [&](const Operand& operand) {
    if (operand.kind == Operand::Kind::Variable) variables.push_back(operand.variable);
  });
  return variables;
}

std::string op_name(const Statement& statement) {
  using Form = Statement::Form;
  if (statement.form == Form::Subscript) return "getitem";
  if (statement.form == Form::Store) return "setitem";
  if (statement.form == Form::Operator || statement.form == Form::Augmented)
    return std::string(operator_name(statement));
  std::string_view name = bare_name(statement.name);
  if (name.ends_with('_')) name.remove_suffix(1);
  return std::string(name);
}

bool writes_in_place(const Statement& statement) {
  using Form = Statement::Form;
  const auto directs = [](const Keyword& keyword) {
    return keyword.name == "out" || keyword.name == "inplace";
  };
  return statement.form == Form::Augmented || statement.form == Form::Store ||
         bare_name(statement.name).ends_with('_') ||
         std::ranges::any_of(statement.keywords, directs);
}

std::string_view torch_name(DType dtype) { return kTorchNames.at(static_cast<int>(dtype)); }

std::optional<DType> dtype_with_torch_name(std::string_view name) {
  const auto* found = std::ranges::find(kTorchNames, name);
  if (found == kTorchNames.end()) return std::nullopt;
  return static_cast<DType>(found - kTorchNames.begin());
}

}  // namespace fissure::corpus
