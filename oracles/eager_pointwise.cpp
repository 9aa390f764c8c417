#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/real.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/special_ndtri.h>

#include <numbers>

#include "oracles/eager.h"
#include "oracles/pointwise.h"

namespace fissure::oracles {
namespace {

using at::Tensor;

Tensor call_by_name(std::string_view name, const std::vector<Tensor>& operands) {
  const std::size_t dot = std::min(name.find('.'), name.size());
  const std::string base = "aten::" + std::string(name.substr(0, dot));
  const std::string overload(name.substr(std::min(dot + 1, name.size())));
  const c10::OperatorHandle op =
      c10::Dispatcher::singleton().findSchemaOrThrow(base.c_str(), overload.c_str());
  std::vector<c10::IValue> stack(operands.begin(), operands.end());
  const auto& parameters = op.schema().arguments();
  while (stack.size() < parameters.size()) {
    stack.push_back(*parameters[stack.size()].default_value());
  }
  op.callBoxed(stack);
  return stack[0].toTensor();
}

Tensor saturating_cast(const Tensor& x, DType to) {
  const Bound range = anything(to);
  const Tensor wide = x.to(at::kDouble);
  const Tensor above = wide.ge(static_cast<double>(range.high));
  const Tensor below = wide.lt(static_cast<double>(range.low));
  return wide.masked_fill(above.logical_or(below).logical_or(wide.isnan()), 0)
      .to(to_torch(to))
      .masked_fill(above, range.high)
      .masked_fill(below, range.low);
}

/// libtorch raises on a divisor of 0, and the processor traps on the lowest integer over -1.
Tensor integer_division(Op op, const Tensor& a, const Tensor& b) {
  const Tensor by_zero = b.eq(0);
  const Tensor masked = b.is_signed() ? by_zero.logical_or(b.eq(-1)) : by_zero;
  const Tensor divisor = b.masked_fill(masked, 1);
  if (op == Op::Div) return a.mul(b).where(masked, a.div(divisor, "trunc"));
  return a.where(by_zero, op == Op::Fmod ? a.fmod(divisor) : a.remainder(divisor));
}

Tensor logical_shift_right(const Tensor& a, const Tensor& count) {
  if (!a.is_signed()) return a.bitwise_right_shift(count);
  const int bits = 8 * a.element_size();
  const Tensor copies_of_sign = count.neg().add(bits);
  const Tensor mask = a.new_full({}, -1).bitwise_left_shift(copies_of_sign).bitwise_not();
  return a.bitwise_right_shift(count).bitwise_and(
      mask.masked_fill(count.lt(0).logical_or(count.ge(bits)), 0));
}

Tensor cast(const Tensor& x, DType to) {
  if (x.is_complex() && to == DType::Bool) return x.ne(0);
  if (x.is_complex() && !is_complex(to)) return cast(at::real(x), to);
  if (x.is_floating_point() && is_integer(to)) return saturating_cast(x, to);
  // Whether libtorch saturates depends on its version.
  if (to == DType::F8E4M3) {
    return x.to(at::kFloat).clamp(-format_of(to).largest, format_of(to).largest).to(to_torch(to));
  }
  return x.to(to_torch(to), /*non_blocking=*/false, /*copy=*/true);
}

}  // namespace

Tensor eager_scalar(Scalar value, DType dtype) {
  const Tensor exact = std::visit(
      [](auto x) { return at::scalar_tensor(x, c10::CppTypeToScalarType<decltype(x)>::value); },
      value);
  return exact.scalar_type() == to_torch(dtype) ? exact : cast(exact, dtype);
}

Tensor eager_pointwise(const Node& node, const std::vector<Tensor>& operands) {
  const Tensor& x = operands[0];
  if (node.op == Op::Where) return operands[1].where(x, operands[2]);
  if (node.op == Op::Cast) return cast(x, node.dtype);
  if (node.op == Op::Erfcinv) {
    return at::special_ndtri(x.to(at::kDouble).div(2)).div(-std::numbers::sqrt2).to(x.dtype());
  }
  if (node.op == Op::Gcd) return x.gcd(operands[1]).abs();
  if (node.op == Op::LogicalShiftRight) return logical_shift_right(x, operands[1]);
  const bool divides = node.op == Op::Div || node.op == Op::Fmod || node.op == Op::Remainder;
  if (divides && is_integer(node.dtype)) return integer_division(node.op, x, operands[1]);
  return call_by_name(aten_name(node.op), operands);
}

}  // namespace fissure::oracles
