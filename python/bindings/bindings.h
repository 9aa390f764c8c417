// The extension module fissure._C. It mirrors the C++ library, with ops and dtypes by name and
// values by number; everything that is particular to nvFuser's interface is written in Python.
#pragma once

#include <fissure/op.h>
#include <fissure/types.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string_view>

namespace fissure::python {

namespace py = pybind11;

void bind_executable(py::module_& module);
void bind_cases(py::module_& module);
void bind_kernels(py::module_& module);

/// These throw UserError for an unknown name.
Op op_from(std::string_view name);
DType dtype_from(std::string_view name);

/// A bool, an integer or a real number, of Python or of NumPy. Raises OverflowError past 64 bits.
std::optional<Scalar> scalar_from(py::handle object);

}  // namespace fissure::python

// pybind11's own caster takes the first alternative that will do, so True and 1 would become 1.0.
template <>
struct pybind11::detail::type_caster<fissure::Scalar> {
  PYBIND11_TYPE_CASTER(fissure::Scalar, const_name("bool | int | float"));

  bool load(handle source, bool /*convert*/) {
    const std::optional<fissure::Scalar> scalar = fissure::python::scalar_from(source);
    if (scalar) value = *scalar;
    return scalar.has_value();
  }

  static handle cast(const fissure::Scalar& scalar, return_value_policy, handle) {
    return std::visit([](auto number) { return pybind11::cast(number).release(); }, scalar);
  }
};
