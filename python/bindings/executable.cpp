#include <ATen/ops/scalar_tensor.h>
#include <fissure/torch.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/python_variable.h>

#include <array>

#include "compiler/check.h"
#include "compiler/runtime/inspect.h"
#include "compiler/torch/plain.h"
#include "oracles/torch.h"
#include "python/bindings/bindings.h"

namespace fissure::python {
namespace {

using Arguments = std::vector<TorchArgument>;

/// (input, axis, other input, its axis), or (input, axis, -1, size): sizes that must be equal.
using SizeCheck = std::array<std::int64_t, 4>;

bool is_sequence(py::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

bool is_number(py::handle object, const char* kind) {
  return py::isinstance(object, py::module_::import("numbers").attr(kind));
}

TorchArgument argument_from(py::handle object, std::size_t position) {
  if (!PyFloat_Check(object.ptr()) && !PyLong_Check(object.ptr()) &&
      THPVariable_Check(object.ptr())) {
    const at::Tensor& tensor = THPVariable_Unpack(object.ptr());
    require_plain(tensor, position);
    return tensor;
  }
  if (const std::optional<Scalar> scalar = scalar_from(object)) return *scalar;
  if (is_number(object, "Complex")) {
    const Py_complex number = PyComplex_AsCComplex(object.ptr());
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    return at::scalar_tensor(c10::complex<double>(number.real, number.imag), at::kComplexDouble);
  }
  throw py::type_error(fmt::format("input {} must be a tensor or a number, not {}", position,
                                   Py_TYPE(object.ptr())->tp_name));
}

/// A nested list stands for its entries, as a vector's are passed.
Arguments arguments_from(py::handle inputs) {
  if (!is_sequence(inputs)) {
    throw py::type_error(
        fmt::format("inputs must be a list or a tuple, not {}", Py_TYPE(inputs.ptr())->tp_name));
  }
  Arguments arguments;
  arguments.reserve(PySequence_Fast_GET_SIZE(inputs.ptr()));
  for (py::ssize_t i = 0; i < PySequence_Fast_GET_SIZE(inputs.ptr()); ++i) {
    const auto item = py::reinterpret_borrow<py::object>(PySequence_Fast_GET_ITEM(inputs.ptr(), i));
    if (!is_sequence(item)) {
      arguments.push_back(argument_from(item, arguments.size()));
      continue;
    }
    for (const py::handle entry : item) arguments.push_back(argument_from(entry, arguments.size()));
  }
  return arguments;
}

std::optional<at::Device> device_from(py::handle device) {
  if (device.is_none()) return std::nullopt;
  return at::Device(py::str(py::module_::import("torch").attr("device")(
      PyLong_Check(device.ptr()) ? py::str("cuda:{}").format(device) : device)));
}

py::list list_of(std::vector<at::Tensor> tensors) {
  py::list list(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    PyObject* tensor = THPVariable_Wrap(std::move(tensors[i]));
    if (tensor == nullptr) throw py::error_already_set();
    PyList_SET_ITEM(list.ptr(), i, tensor);
  }
  return list;
}

/// Runs `work` without the GIL. torch's errors, such as its OutOfMemoryError, keep their types.
template <typename Work>
auto unlocked(Work work) {
  try {
    const py::gil_scoped_release release;
    return work();
  } catch (const c10::Error&) {
    torch::translate_exception_to_python(std::current_exception());
    throw py::error_already_set();
  }
}

/// -1 where the argument has no such axis, which is for the compiler to complain of.
std::int64_t size_at(const Arguments& arguments, std::int64_t input, std::int64_t axis) {
  const auto* tensor =
      input < arguments.size() ? std::get_if<at::Tensor>(&arguments[input]) : nullptr;
  return tensor != nullptr && axis < tensor->dim() ? tensor->sizes()[axis] : -1;
}

/// The compiler stretches a size of 1, and refuses any other difference by itself.
void check_sizes(const Arguments& arguments, const std::vector<SizeCheck>& checks) {
  for (const auto& [input, axis, other, other_axis] : checks) {
    const std::int64_t a = size_at(arguments, input, axis);
    const std::int64_t b = other < 0 ? other_axis : size_at(arguments, other, other_axis);
    if (a == b || a < 0 || b < 0 || (a != 1 && b != 1)) continue;
    refuse(
        "dimension {} of input {} has size 1 and is paired with a size of {}, but only a dimension "
        "that is declared as 1 broadcasts",
        a == 1 ? axis : other_axis, a == 1 ? input : other, a * b);
  }
}

class TorchExecutable {
 public:
  TorchExecutable(Fusion fusion, Options options, std::vector<SizeCheck> checks,
                  std::optional<int> seed_position)
      : executable_(std::move(fusion), std::move(options)),
        checks_(std::move(checks)),
        seed_position_(seed_position) {}

  py::list execute(py::handle inputs, py::handle device) {
    const Arguments arguments = checked(inputs, device);
    const std::optional<at::Device> where = device_from(device);
    return list_of(unlocked([&] { return fissure::execute(executable_, arguments, where); }));
  }

  /// The outputs, and what is wrong with the call, if anything. The right refusal is rethrown.
  std::pair<py::list, std::optional<std::string>> judge(py::handle inputs, py::handle device) {
    const Arguments arguments = checked(inputs, device);
    const std::optional<at::Device> where = device_from(device);
    std::vector<at::Tensor> outputs;
    std::exception_ptr thrown;
    const auto run = [&] {
      try {
        return outputs = fissure::execute(executable_, arguments, where, IndexCheck::Immediate);
      } catch (...) {
        thrown = std::current_exception();
        throw;
      }
    };
    const auto [verdict, unjudged] =
        unlocked([&] { return oracles::judge_call(executable_.fusion(), arguments, run); });
    if (verdict.failure) return {py::list(), oracles::describe(*verdict.failure)};
    if (thrown) std::rethrow_exception(thrown);
    if (!unjudged.empty() &&
        PyErr_WarnFormat(PyExc_RuntimeWarning, 2,
                         "not judged: %s; the bits are not eager's, and the bounds are too wide or "
                         "too costly to tell",
                         fmt::format("{}", fmt::join(unjudged, ", ")).c_str()) != 0) {
      throw py::error_already_set();
    }
    return {list_of(std::move(outputs)), std::nullopt};
  }

  py::list execute_checked(py::handle inputs, py::handle device) {
    const Arguments arguments = checked(inputs, device);
    const std::optional<at::Device> where = device_from(device);
    return list_of(unlocked(
        [&] { return fissure::execute(executable_, arguments, where, IndexCheck::Immediate); }));
  }

  std::pair<std::string, std::vector<std::string>> explain(py::handle inputs, py::handle device) {
    const Arguments arguments = checked(inputs, device, /*draws=*/false);
    const std::optional<at::Device> where = device_from(device);
    Explanation explanation =
        unlocked([&] { return fissure::explain(executable_, arguments, where); });
    return {std::move(explanation.text), std::move(explanation.kernels)};
  }

  /// For each output: its buffer, whether it is that input, dtype, sizes, strides and offset.
  py::list planned_outputs(py::handle inputs) {
    std::vector<Argument> arguments;
    for (const TorchArgument& argument : checked(inputs, py::none(), /*draws=*/false)) {
      if (const auto* x = std::get_if<at::Tensor>(&argument)) {
        arguments.emplace_back(TensorRef{x->data_ptr(), from_torch(x->scalar_type()),
                                         x->sizes().vec(), x->strides().vec()});
      } else {
        arguments.emplace_back(std::get<Scalar>(argument));
      }
    }
    py::list outputs;
    for (const PlannedOutput& y : outputs_for(executable_, arguments)) {
      outputs.append(
          py::make_tuple(y.buffer, y.is_input, name_of(y.dtype), y.sizes, y.strides, y.offset));
    }
    return outputs;
  }

  void check_indices(py::handle device) {
    const at::Device where = device_from(device).value_or(at::kCPU);
    unlocked([&] { executable_.check_indices(TorchContext(where).place()); });
  }

 private:
  /// With a seed among them, if the fusion takes one. A call that is only planned `draws` none.
  Arguments checked(py::handle inputs, py::handle device, bool draws = true) const {
    Arguments arguments = arguments_from(inputs);
    if (seed_position_) {
      const Fusion& fusion = executable_.fusion();
      if (arguments.size() + 1 != fusion.inputs().size()) {
        refuse("the fusion has {} inputs, but the call has {} arguments",
               fusion.inputs().size() - 1, arguments.size());
      }
      const auto seed = arguments.emplace(arguments.begin() + *seed_position_, Scalar());
      const at::Device where = device_of(fusion, arguments, device_from(device));
      *seed = unlocked([&] {
        return draws ? draw_seed(where)
                     : at::scalar_tensor(0, at::TensorOptions(at::kLong).device(where));
      });
    }
    check_sizes(arguments, checks_);
    return arguments;
  }

  Executable executable_;
  std::vector<SizeCheck> checks_;
  std::optional<int> seed_position_;  // Of an input that the caller does not pass.
};

py::list evaluate(const Fusion& fusion, py::handle inputs) {
  const Arguments arguments = arguments_from(inputs);
  return list_of(unlocked([&] { return oracles::evaluate(fusion, arguments); }));
}

}  // namespace

std::optional<Scalar> scalar_from(py::handle object) {
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyIndex_Check(object.ptr())) {
    const std::int64_t number = PyLong_AsLongLong(object.ptr());
    if (number == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
    return number;
  }
  if (is_number(object, "Real")) return object.cast<double>();
  return std::nullopt;
}

void bind_executable(py::module_& module) {
  py::class_<TorchExecutable>(module, "Executable")
      .def(py::init<Fusion, Options, std::vector<SizeCheck>, std::optional<int>>(),
           py::arg("fusion"), py::arg("options"), py::arg("checks"),
           py::arg("seed_position") = py::none(), py::call_guard<py::gil_scoped_release>())
      .def("execute", &TorchExecutable::execute, py::arg("inputs"), py::arg("device") = py::none())
      .def("execute_checked", &TorchExecutable::execute_checked)
      .def("judge", &TorchExecutable::judge)
      .def("explain", &TorchExecutable::explain)
      .def("planned_outputs", &TorchExecutable::planned_outputs)
      .def("check_indices", &TorchExecutable::check_indices);
  module.def("evaluate", &evaluate);
  module.def("check_sizes", [](py::handle inputs, const std::vector<SizeCheck>& checks) {
    check_sizes(arguments_from(inputs), checks);
  });
}

}  // namespace fissure::python
