#include "fuzz/program/undefined.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/index.h>
#include <ATen/ops/real.h>
#include <ATen/ops/result_type.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <cmath>

#include "fuzz/program/eager.h"
#include "oracles/memory.h"

namespace fissure::fuzz {
namespace {

using at::Tensor;

void require(bool holds, const char* otherwise) {
  if (!holds) throw Undefined(otherwise);
}

bool among(std::string_view name, std::initializer_list<std::string_view> names) {
  if (name.ends_with('_')) name.remove_suffix(1);
  return std::ranges::find(names, name) != names.end();
}

bool everywhere(const Tensor& mask) { return mask.all().item<bool>(); }

Tensor as_doubles(const Tensor& x) {
  return (x.is_complex() ? at::view_as_real(x.resolve_conj()) : x).to(at::kDouble);
}

oracles::View view_of(const Tensor& x) {
  const auto* alike = std::ranges::find(kDTypeTable, x.itemsize(), &DTypeInfo::bytes);
  return {0, alike->dtype, x.sizes().vec(), x.strides().vec(), x.storage_offset()};
}

bool share_memory(const Tensor& a, const Tensor& b) {
  return a.is_alias_of(b) && oracles::share_memory(view_of(a), view_of(b));
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.const_data_ptr() == b.const_data_ptr() && a.dtype() == b.dtype() &&
         a.sizes() == b.sizes() && a.strides() == b.strides();
}

bool are_distinct(const Tensor& x) { return std::get<0>(at::_unique(x)).numel() == x.numel(); }

Tensor positions_in(const Tensor& x) { return at::arange(x.numel(), at::kLong).view(x.sizes()); }

std::vector<Tensor> tensors_in(const c10::IValue& value) {
  if (value.isTensor()) return {value.toTensor()};
  std::vector<Tensor> tensors;
  if (!value.isList()) return tensors;
  for (const c10::IValue& item : value.toListRef()) {
    if (item.isTensor()) tensors.push_back(item.toTensor());
  }
  return tensors;
}

// None if the op has no such parameter.
c10::IValue argument(const OperatorCall& call, const std::string& name) {
  const std::optional<int> position = call.schema.argumentIndexWithName(name);
  return position ? call.arguments[*position] : c10::IValue();
}

Tensor tensor_or_number(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : at::scalar_to_tensor(value.toScalar());
}

bool is_integer(c10::ScalarType dtype) { return c10::isIntegralType(dtype, /*includeBool=*/false); }

// Integers wrap, and the wider floats overflow to an infinity.
void require_in_range(const Tensor& x, c10::ScalarType dtype, bool is_python_number = false) {
  const bool is_real = x.is_floating_point() || x.is_complex();
  if (!(is_integer(dtype) && (is_real || is_python_number)) && !c10::isFloat8Type(dtype)) return;
  const bool is_signed = dtype != at::kByte;
  const int bits = (8 * static_cast<int>(c10::elementSize(dtype))) - (is_signed ? 1 : 0);
  const double end = is_integer(dtype)           ? std::ldexp(1, bits)
                     : dtype == at::kFloat8_e5m2 ? 57345
                                                 : 449;
  const Tensor values = as_doubles(x);
  require(everywhere(values.lt(end).logical_and(values.ge(is_signed ? -end : 0))),
          "a cast out of range");
}

// Eager goes through the elements in no promised order, so an op may read only the element that it
// is about to write.
void require_separate_writes(const OperatorCall& call) {
  const bool is_elementwise =
      call.is_pointwise || call.name == "copy_" || call.name.starts_with("_foreach");
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const c10::Argument& parameter = call.schema.arguments()[i];
    // Batch norm's schema does not tell that it updates its statistics.
    const bool is_written = parameter.alias_info() != nullptr
                                ? parameter.alias_info()->isWrite()
                                : parameter.name().starts_with("running_") &&
                                      argument(call, "training") != c10::IValue(false);
    if (!is_written) continue;
    const std::vector<Tensor> targets = tensors_in(call.arguments[i]);
    for (std::size_t t = 0; t < targets.size(); ++t) {
      require(!overlaps_itself(targets[t]), "a write through a view that overlaps itself");
      for (std::size_t j = 0; j < call.arguments.size(); ++j) {
        const std::vector<Tensor> others = tensors_in(call.arguments[j]);
        const bool in_step = call.arguments[j].isList() == call.arguments[i].isList();
        for (std::size_t o = 0; o < others.size(); ++o) {
          if ((j == i && o == t) || !share_memory(targets[t], others[o])) continue;
          require(is_elementwise && in_step && o == t && is_same_view(targets[t], others[o]),
                  "a write to memory that the op also reads");
        }
      }
    }
  }
}

void require_single_stores(const OperatorCall& call) {
  // These write through a view of a copy that keeps any strides but those of an expansion.
  if (among(call.name,
            {"as_strided_scatter", "diagonal_scatter", "select_scatter", "slice_scatter"})) {
    const Tensor base = call.arguments[0].toTensor();
    require(std::ranges::count(base.strides(), 0) > 0 || !overlaps_itself(base),
            "a write through a view that overlaps itself");
  }
  if (call.name == "as_strided_scatter") {
    const oracles::View window{.sizes = argument(call, "size").toIntVector(),
                               .strides = argument(call, "stride").toIntVector()};
    require(window.sizes.size() != window.strides.size() || !oracles::repeats_elements(window),
            "a write through a view that overlaps itself");
  }
  if (!among(call.name, {"index_put", "put", "index_copy", "scatter"})) return;
  const c10::IValue accumulates = argument(call, "accumulate");
  if ((accumulates.isBool() && accumulates.toBool()) || !argument(call, "value").isNone()) return;
  const Tensor positions = positions_in(call.arguments[0].toTensor());
  const c10::IValue index = argument(call, "index");
  const Tensor stored = index.isNone()
                            ? at::index(positions, argument(call, "indices").toOptionalTensorList())
                        : call.name.starts_with("put") ? positions.take(index.toTensor())
                        : call.name.starts_with("scatter")
                            ? positions.gather(argument(call, "dim").toInt(), index.toTensor())
                            : index.toTensor();
  require(are_distinct(stored), "a plain store to a repeated index");
}

std::optional<double> float_step_of_integers(const OperatorCall& call) {
  if (call.name != "arange") return std::nullopt;
  const c10::IValue dtype = argument(call, "dtype");
  const c10::IValue out = argument(call, "out");
  const c10::IValue step = argument(call, "step");
  const bool gives_integers = out.isTensor() ? is_integer(out.toTensor().scalar_type())
                                             : dtype.isInt() && is_integer(dtype.toScalarType());
  return gives_integers && step.isDouble() ? std::optional(step.toDouble()) : std::nullopt;
}

void require_sound_integers(const OperatorCall& call) {
  require(!float_step_of_integers(call), "integers in steps of a float");
  const bool shifts = among(call.name, {"bitwise_left_shift", "bitwise_right_shift"});
  const bool divides = among(call.name, {"div", "floor_divide", "remainder", "fmod"});
  if (!shifts && !divides && !among(call.name, {"pow", "gcd", "lcm"})) return;
  const Tensor a = tensor_or_number(call.arguments[0]);
  const Tensor b = tensor_or_number(call.arguments[1]);
  if (!c10::isIntegralType(a.scalar_type(), true) || !c10::isIntegralType(b.scalar_type(), true))
    return;
  const auto bits = 8 * static_cast<int>(std::min(a.itemsize(), b.itemsize()));
  if (shifts) {
    require(everywhere(b.ge(0).logical_and(b.lt(bits - 1))),
            "a shift by a negative count, or past the width");
  } else if (call.name.starts_with("pow")) {
    require(everywhere(b.ge(0)), "an integer to a negative power");
  } else {
    require(everywhere(as_doubles(a).gt(-std::ldexp(1, bits - 1))) &&
                everywhere(as_doubles(b).gt(-std::ldexp(1, bits - 1))),
            "the least integer has no opposite");
  }
}

// Which of equal elements is chosen shows in the indices, and in the gradient.
void require_no_ties(const OperatorCall& call) {
  if (!among(call.name, {"sort", "argsort", "msort", "topk", "kthvalue", "median", "nanmedian",
                         "mode", "cummax", "cummin"})) {
    return;
  }
  const Tensor x = call.arguments[0].toTensor();
  const c10::IValue stable = argument(call, "stable");
  const c10::IValue dim = argument(call, "dim");
  const bool gives_indices =
      call.name == "argsort" || (call.reads_all_results && call.schema.returns().size() > 1);
  if ((stable.isBool() && stable.toBool()) || (!gives_indices && !x.requires_grad()) ||
      x.dim() == 0)
    return;
  const std::int64_t axis = dim.isInt() ? dim.toInt() : 0;
  require(everywhere(std::get<0>(as_doubles(x).sort(axis)).diff(1, axis).gt(0)),
          "the order of ties");
}

void require_sorted_boundaries(const OperatorCall& call) {
  if (!among(call.name, {"searchsorted", "bucketize"})) return;
  const Tensor x = as_doubles(call.arguments[call.name == "bucketize" ? 1 : 0].toTensor());
  require(x.dim() > 0 && everywhere(x.diff().ge(0)) && !x.isnan().any().item<bool>(),
          "boundaries that are not sorted");
}

// No op promises the sign or the payload of a NaN.
void require_no_nan(const c10::IValue& value) {
  require(everywhere(as_doubles(tensor_or_number(value)).isnan().logical_not()),
          "the bits of a NaN");
}

bool reinterprets(const OperatorCall& call) {
  return among(call.name, {"view", "view_copy"}) && !argument(call, "dtype").isNone();
}

}  // namespace

bool overlaps_itself(const Tensor& x) { return oracles::repeats_elements(view_of(x)); }

void require_no_trap(const OperatorCall& call) {
  // Eager truncates such a step, and then divides by it.
  const double step = float_step_of_integers(call).value_or(1);
  require(step == 0 || std::abs(step) >= 1, "integers in steps of a float");
  if (!among(call.name, {"div", "divide"})) return;
  const c10::IValue rounding = argument(call, "rounding_mode");
  if (!rounding.isString() || rounding.toStringView() != "trunc") return;
  const Tensor a = tensor_or_number(call.arguments[0]);
  const Tensor b = tensor_or_number(call.arguments[1]);
  const c10::ScalarType dtype = at::result_type(a, b);
  if (dtype != at::kInt && dtype != at::kLong) return;
  const std::int64_t least = dtype == at::kInt ? INT32_MIN : INT64_MIN;
  require(everywhere(a.to(dtype).ne(least).logical_or(b.to(dtype).ne(-1))),
          "the least integer has no opposite");
}

void require_defined(const OperatorCall& call) {
  if (!call.changes_only_the_view) require_separate_writes(call);
  require_no_ties(call);
  const at::NoGradGuard no_grad;
  require_single_stores(call);
  require_sound_integers(call);
  require_sorted_boundaries(call);
  if (among(call.name, {"copysign"})) require_no_nan(call.arguments[1]);
  if (call.name == "signbit" || reinterprets(call)) require_no_nan(call.arguments[0]);
  require(call.name.find("empty") == std::string_view::npos, "memory that nothing has written");
}

void require_defined_result(const OperatorCall& call, const c10::IValue& result) {
  if (!result.isTensor() || !result.toTensor().defined()) return;
  const at::NoGradGuard no_grad;
  const c10::ScalarType dtype = result.toTensor().scalar_type();
  if (reinterprets(call)) {
    require(dtype != at::kBool, "a bool that may be neither 0 nor 1");
    return require_no_nan(result);
  }
  const bool casts =
      !argument(call, "dtype").isNone() || call.name.ends_with("_scatter") ||
      among(call.name, {"type_as", "copy", "fill", "masked_fill", "index_fill", "_foreach_copy"});
  const bool takes_only_the_shape = call.name.ends_with("_like") || call.name.starts_with("new_");
  const std::vector<Tensor> first = tensors_in(call.arguments[0]);
  // A comparison converts a number to the dtype of its tensor.
  const c10::ScalarType compared =
      dtype == at::kBool && !first.empty() ? first[0].scalar_type() : dtype;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const c10::IValue& value = call.arguments[i];
    const c10::Argument& parameter = call.schema.arguments()[i];
    c10::TypePtr type = parameter.type();
    if (type->kind() == c10::TypeKind::OptionalType) type = type->containedType(0);
    const bool is_number = value.isTensor()
                               ? value.toTensor().unsafeGetTensorImpl()->is_wrapped_number()
                               : type->kind() == c10::TypeKind::NumberType && value.isScalar() &&
                                     value != parameter.default_value().value_or(c10::IValue());
    if (is_number) {
      require_in_range(tensor_or_number(value), compared, /*is_python_number=*/true);
    } else if (value.isTensor() && casts && !takes_only_the_shape) {
      require_in_range(value.toTensor(), dtype);
    }
  }
}

void require_defined_store(const Tensor& x, at::ArrayRef<at::indexing::TensorIndex> indices,
                           const Tensor& source) {
  const at::NoGradGuard no_grad;
  const bool is_view = std::ranges::none_of(indices, &at::indexing::TensorIndex::is_tensor);
  const Tensor target = is_view ? at::indexing::get_item(x, indices) : x;
  require(!overlaps_itself(x), "a write through a view that overlaps itself");
  require(!share_memory(target, source) || (is_view && is_same_view(target, source)),
          "a write to memory that the op also reads");
  for (const at::indexing::TensorIndex& index : indices)
    require(!index.is_tensor() || !share_memory(x, index.tensor()), "a write to its own index");
  require(is_view || (source.numel() == 1 && !source.requires_grad()) ||
              are_distinct(at::indexing::get_item(positions_in(x), indices)),
          "a plain store to a repeated index");
  require_in_range(source, x.scalar_type(), /*is_python_number=*/source.dim() == 0);
}

}  // namespace fissure::fuzz
