#include "compiler/passes/graph.h"

#include <limits>

#include "compiler/check.h"

namespace fissure {
namespace {

void verify_shape(const Sizes& a, const Sizes& b) {
  ensure(std::ranges::equal(a, b, {}, &Size::hint, &Size::hint),
         "graph: an operand has the wrong shape");
}

/// The map names an element of `shape` at both ends of every variable's range.
void verify_map(const Indices& map, const Sizes& shape) {
  ensure(map.size() == shape.size(), "graph: a map has the wrong rank");
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    for (const bool last : {false, true}) {
      const std::int64_t at = evaluate(
          map[axis], [last](const Atom& atom) { return last ? atom.extent.hint() - 1 : 0; });
      ensure(at >= 0 && at < shape[axis].hint(), "graph: a map leaves its operand");
    }
  }
}

}  // namespace

std::string_view name_of(Combine combine) {
  static constexpr std::array<std::string_view, 8> kNames{
      "sum", "prod", "max", "min", "argmax", "argmin", "welford", "online-softmax"};
  return kNames[static_cast<int>(combine)];
}

Bits identity_of(Combine combine, DType dtype) {
  if (combine == Combine::Sum || combine == Combine::Prod) {
    return to_bits(combine == Combine::Prod, dtype);
  }
  const bool lowest = combine == Combine::Max;
  if (dtype == DType::Bool) return lowest ? 0 : 1;
  // A cast to an integer saturates.
  return to_bits((lowest ? -1 : 1) * std::numeric_limits<double>::infinity(), dtype);
}

const Sizes& domain_of(const Graph& graph, const Step& step) {
  if (step.kind == Step::Kind::Reduce) return graph.steps[step.operands[0]].shape;
  return step.kind == Step::Kind::Scatter ? graph.steps[step.operands[1]].shape : step.shape;
}

void verify(const Graph& graph) {
  for (int id = 0; id < graph.steps.size(); ++id) {
    const Step& step = graph.steps[id];
    ensure(product_of(step.shape).hint() > 0, "graph: a step is empty");
    ensure(!is_complex(step.dtype), "graph: a step is complex");
    for (const int operand : step.operands) {
      ensure(operand >= 0 && operand < id, "graph: an operand comes after its user");
    }
    const auto shape_of = [&](std::size_t i) { return graph.steps[step.operands[i]].shape; };
    switch (step.kind) {
      case Step::Kind::View:
      case Step::Kind::Gather:
      case Step::Kind::Scatter:
        verify_map(step.map, shape_of(0));
        for (std::size_t i = 1; i < step.operands.size(); ++i) {
          verify_shape(shape_of(i), domain_of(graph, step));
        }
        break;
      case Step::Kind::Reduce:
        verify_shape(pick_axes(shape_of(0), step.axes, false), step.shape);
        break;
      case Step::Kind::Library:
        break;
      case Step::Kind::Input:
      case Step::Kind::Uniform:
      case Step::Kind::Position:
      case Step::Kind::Random:
      case Step::Kind::Compute:
      case Step::Kind::Select:
      case Step::Kind::Scan:
      case Step::Kind::Copy:
        for (std::size_t i = 0; i < step.operands.size(); ++i)
          verify_shape(shape_of(i), step.shape);
    }
  }
}

}  // namespace fissure
