#include <fissure/executable.h>
#include <fissure/fusion.h>
#include <fissure/options.h>

#include <map>
#include <set>
#include <string>

#include "case_format/spelling.h"
#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"
#include "fuzz/faults/faults.h"
#include "python/bindings/bindings.h"

namespace fissure::python {
namespace {

using NodeId = std::int32_t;
using Transforms = std::vector<std::pair<std::string, Dims>>;
using Layouts = std::map<NodeId, std::pair<Transforms, std::vector<std::optional<bool>>>>;
using Outputs = std::vector<std::pair<NodeId, std::optional<Dims>>>;

void raise(const char* type, const Error& error) {
  py::set_error(py::module_::import("fissure.errors").attr(type), error.what());
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const IndexOutOfRange& error) {
    raise("IndexOutOfRange", error);
  } catch (const UserError& error) {
    raise("UserError", error);
  } catch (const NotSupported& error) {
    raise("NotSupported", error);
  } catch (const Error& error) {
    raise("InternalError", error);
  }
}

Layout layout_from(const Layouts::mapped_type& described) {
  Layout layout;
  for (const auto& [kind, numbers] : described.first) {
    if (kind == "reorder") {
      layout.transforms.emplace_back(Reorder{numbers});
    } else if (kind == "merge") {
      layout.transforms.emplace_back(Merge{static_cast<int>(numbers.at(0))});
    } else {
      layout.transforms.emplace_back(Split{static_cast<int>(numbers.at(0)), numbers.at(1)});
    }
  }
  for (const std::optional<bool>& dense : described.second) {
    layout.contiguity.push_back(!dense   ? Contiguity::Broadcast
                                : *dense ? Contiguity::Dense
                                         : Contiguity::Free);
  }
  return layout;
}

Value copy_input(Fusion& fusion, const Node& node, const Input& input, const Layouts& layouts) {
  if (node.is_scalar) return fusion.scalar_input(node.dtype);
  if (input.on_host) return fusion.host_input(node.dtype);
  return fusion.input(node.dtype, node.shape, layout_from(layouts.at(input.value.id)));
}

/// The draft with its layouts and outputs, and which of its nodes were kept. A constant that
/// nothing uses is dropped, and so is an op if it is among `droppable`, or if that is none.
std::pair<Fusion, std::vector<bool>> finish(const Fusion& draft, const Layouts& layouts,
                                            const Outputs& outputs,
                                            const std::optional<std::set<NodeId>>& droppable) {
  const std::span<const Node> nodes = draft.nodes();
  std::vector<bool> kept(nodes.size());
  for (const auto& [id, order] : outputs) kept.at(id) = true;
  for (const Update& update : draft.updates()) kept[update.value.id] = true;
  for (NodeId id = nodes.size(); id-- > 0;) {
    const Op op = nodes[id].op;
    if (op == Op::Input || (op != Op::Constant && droppable && !droppable->contains(id))) {
      kept[id] = true;
    }
    if (!kept[id]) continue;
    for (const Value operand : nodes[id].operands) kept[operand.id] = true;
  }

  Fusion fusion;
  std::vector<Value> renamed(nodes.size());
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (!kept[id]) continue;
    const Node& node = nodes[id];
    if (node.op == Op::Input) {
      renamed[id] = copy_input(fusion, node, draft.inputs()[fusion.inputs().size()], layouts);
    } else if (node.op == Op::Constant) {
      renamed[id] = fusion.constant(node.constant, node.dtype);
    } else {
      std::vector<Value> operands = node.operands;
      for (Value& operand : operands) operand = renamed[operand.id];
      renamed[id] = fusion.apply(node.op, std::move(operands), node.attributes,
                                 node.op == Op::Cast ? std::optional(node.dtype) : std::nullopt);
    }
  }
  for (const auto& [target, value] : draft.updates()) {
    fusion.update(renamed[target.id], renamed[value.id]);
  }
  for (const auto& [id, order] : outputs) fusion.output(renamed[id], order);
  return {std::move(fusion), std::move(kept)};
}

NodeId apply(Fusion& fusion, std::string_view op, const std::vector<NodeId>& operands,
             Dims attributes, const std::optional<std::string>& dtype) {
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const NodeId id : operands) values.push_back({id});
  return fusion
      .apply(op_from(op), std::move(values), std::move(attributes),
             dtype ? std::optional(dtype_from(*dtype)) : std::nullopt)
      .id;
}

Options make_options(std::set<std::string> disabled, std::set<std::string> forced,
                     const std::optional<Dims>& device, bool verify,
                     const std::vector<std::string>& planted) {
  Options options{.disabled = std::move(disabled), .forced = std::move(forced), .verify = verify};
  if (!planted.empty()) options.hook = faults::plant(planted);
  if (device) {
    std::size_t next = 0;
    corpus::visit_device_fields(options.device.emplace(), [&](auto name, auto& field, auto) {
      field = device->at(next);
      if (field != device->at(next++)) refuse("device: {} is out of range", name);
    });
  }
  return options;
}

std::vector<std::string_view> dtypes_taken(const OpInfo& op) {
  std::vector<std::string_view> names;
  for (const DTypeInfo& row : kDTypeTable) {
    if (op.takes(row.dtype)) names.push_back(row.name);
  }
  return names;
}

void bind_graph(py::module_& module) {
  py::class_<OpInfo>(module, "OpInfo")
      .def_readonly("name", &OpInfo::name)
      .def_readonly("arity", &OpInfo::arity)
      .def_readonly("gives_bool", &OpInfo::gives_bool)
      .def_property_readonly("pointwise",
                             [](const OpInfo& op) { return op.family == Family::Pointwise; })
      .def_property_readonly("dtypes", &dtypes_taken);
  module.def("ops", [] { return std::vector(all_ops().begin(), all_ops().end()); });
  module.def("convert", [](Scalar value, std::string_view dtype) {
    return held_as(value, dtype_from(dtype));
  });

  using Name = std::string_view;
  py::class_<Fusion>(module, "Fusion")
      .def(py::init())
      .def("input", [](Fusion& f, Name dtype,
                       Dims shape) { return f.input(dtype_from(dtype), std::move(shape)).id; })
      .def("host_input", [](Fusion& f, Name dtype) { return f.host_input(dtype_from(dtype)).id; })
      .def("scalar_input",
           [](Fusion& f, Name dtype) { return f.scalar_input(dtype_from(dtype)).id; })
      .def("constant", [](Fusion& f, Scalar value,
                          Name dtype) { return f.constant(value, dtype_from(dtype)).id; })
      .def("apply", &apply)
      .def("update", [](Fusion& f, NodeId target, NodeId value) { f.update({target}, {value}); })
      .def("shape", [](const Fusion& f, NodeId id) { return f[Value{id}].shape; })
      .def("is_scalar", [](const Fusion& f, NodeId id) { return f[Value{id}].is_scalar; })
      .def("finish", &finish);

  py::class_<Options>(module, "Options").def(py::init(&make_options));
}

}  // namespace

Op op_from(std::string_view name) {
  const std::optional<Op> op = op_named(name);
  if (!op) refuse("there is no op named '{}'", name);
  return *op;
}

DType dtype_from(std::string_view name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) refuse("there is no dtype named '{}'", name);
  return *dtype;
}

}  // namespace fissure::python

PYBIND11_MODULE(_C, module) {
  using namespace fissure::python;
  py::register_local_exception_translator(&translate);
  bind_graph(module);
  bind_executable(module);
  bind_cases(module);
  bind_kernels(module);
}
