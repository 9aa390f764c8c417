#include "reports/python_source.h"

#include <charconv>
#include <cmath>
#include <limits>
#include <map>

#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"

namespace fissure::reports::python {

std::string number(const Scalar& value, DType dtype) {
  dtype = part_of(dtype);
  const Bits bits = to_bits(value, dtype);
  const Scalar element = from_bits(bits, dtype);
  if (dtype == DType::Bool) return std::get<bool>(element) ? "True" : "False";
  if (is_integer(dtype)) return std::to_string(std::get<std::int64_t>(element));

  double real = std::get<double>(element);
  if (std::isnan(real)) return std::signbit(real) ? "float(\"-nan\")" : "float(\"nan\")";
  if (std::isinf(real)) return real > 0 ? "float(\"inf\")" : "float(\"-inf\")";
  if (dtype != DType::F64) {
    // torch refuses a literal past the dtype's largest value, even one that would round to it.
    const std::string digits = fmt::format("{}", static_cast<float>(real));
    double shorter = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), shorter);
    if (to_bits(shorter, dtype) == bits && std::abs(real) < 1e38) real = shorter;
  }
  const std::string text = fmt::format("{}", real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string identity(const Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (node.dtype == DType::Bool) return number(node.op == Op::Min, node.dtype);
  return number(node.op == Op::Min ? kInfinity : -kInfinity, node.dtype);
}

std::string_view function_name(Op op) {
  static const std::map<Op, std::string_view> kRenamed = {{Op::IsFinite, "isfinite"},
                                                          {Op::IsInf, "isinf"},
                                                          {Op::IsNan, "isnan"},
                                                          {Op::IsNegInf, "isneginf"},
                                                          {Op::IsPosInf, "isposinf"},
                                                          {Op::ShiftLeft, "bitwise_left_shift"},
                                                          {Op::ShiftRight, "bitwise_right_shift"}};
  return kRenamed.contains(op) ? kRenamed.at(op) : info(op).name;
}

std::string torch_dtype(DType dtype) { return fmt::format("torch.{}", corpus::torch_name(dtype)); }

Words value_names(const Fusion& fusion) {
  Words names;
  int count = 0;
  for (const Node& node : fusion.nodes()) {
    names.push_back(node.op == Op::Constant ? ""
                                            : fmt::format("{}{}", "TS"[node.is_scalar], count++));
  }
  return names;
}

std::optional<std::int64_t> constant_extent(const Fusion& fusion, Value extent) {
  const Node& node = fusion[extent];
  if (node.op != Op::Constant || !is_integer(node.dtype)) return std::nullopt;
  return std::get<std::int64_t>(node.constant);
}

Words pad_widths(const Node& node, const Words& operands, const char* skipped) {
  Words widths;
  for (std::size_t i = 0; i < node.attributes.size(); ++i) {
    const std::size_t place = 2 * (node.rank() - 1 - node.attributes[i]);
    widths.resize(std::max(widths.size(), place + 2), skipped);
    widths[place] = operands[2 + 2 * i];
    widths[place + 1] = operands[3 + 2 * i];
  }
  return widths;
}

}  // namespace fissure::reports::python
