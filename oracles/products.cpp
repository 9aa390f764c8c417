#include "oracles/products.h"

#include <ATen/Context.h>

#include "oracles/real_rules.h"

namespace fissure::oracles {
namespace {

int f32_operand_bits() {
  int bits = 0;
  for (const auto backend : {at::Float32Backend::CUDA, at::Float32Backend::MKLDNN}) {
    const auto precision = at::globalContext().float32Precision(backend, at::Float32Op::MATMUL);
    if (precision == at::Float32Precision::BF16) return format_of(DType::BF16).precision;
    if (precision == at::Float32Precision::TF32) bits = format_of(DType::F16).precision;
  }
  return bits;
}

}  // namespace

DotProduct::DotProduct(DType dtype)
    : dtype_(dtype), operand_bits_(dtype == DType::F32 ? f32_operand_bits() : 0) {}

Bound DotProduct::factor(const Bound& x) const {
  Bound result = with_flushed(x, dtype_);
  if (operand_bits_ == 0 || !x.has_numbers()) return result;
  // Libraries differ on whether they round or truncate.
  for (const double end : {x.lower(), x.upper()}) {
    if (end == 0 || std::isinf(end)) continue;
    const int exponent = std::ilogb(std::max(std::fabs(end), format_of(dtype_).normal));
    const double step = std::ldexp(1.0, exponent + 1 - operand_bits_);
    result.include(round_to(std::floor(end / step) * step, dtype_));
    result.include(round_to(std::ceil(end / step) * step, dtype_));
  }
  return result;
}

Bound DotProduct::operator()(const Line& a, const Line& b, const Bound* bias) const {
  RealSum sum(dtype_);
  for (std::size_t k = 0; k < a.size(); ++k) {
    sum.add(with_flushed(real::mul(factor(a[k]), factor(b[k]), {dtype_}), dtype_));
  }
  if (bias != nullptr) sum.add(with_flushed(*bias, dtype_));
  return with_flushed(sum.result(), dtype_);
}

}  // namespace fissure::oracles
