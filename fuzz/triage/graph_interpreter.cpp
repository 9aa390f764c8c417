#include "fuzz/triage/graph_interpreter.h"

#include <cmath>
#include <numeric>

#include "case_format/data.h"

namespace fissure::fuzz {
namespace {

// A few tenths of a second.
constexpr int kMostEvaluations = 1 << 20;

struct Unknown {};

double as_real(Bits bits, DType dtype) {
  return std::visit([](auto value) { return static_cast<double>(value); }, from_bits(bits, dtype));
}

std::int64_t as_integer(Bits bits, DType dtype) {
  return std::visit([](auto value) { return static_cast<std::int64_t>(value); },
                    from_bits(bits, dtype));
}

Bits apply(LaneFunction function, std::array<Bits, 3> operands) {
  Bits result = 0;
  function(&result, operands.data(), &operands[1], &operands[2], 1);
  return result;
}

// A NaN beats any number, and of equals the first wins.
std::size_t position_of_extreme(const std::vector<double>& values, bool is_largest) {
  const auto rank = [&](double value) {
    return std::pair(std::isnan(value), std::isnan(value) ? 0 : is_largest ? value : -value);
  };
  return std::ranges::max_element(values, {}, rank) - values.begin();
}

Bits fold(Combine combine, const std::vector<Bits>& elements, DType from, DType to) {
  std::vector<double> values;
  values.reserve(elements.size());
  for (const Bits bits : elements) values.push_back(as_real(bits, from));
  const auto sum_of = [&](auto term) {
    return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(), term);
  };
  const double sum = sum_of(std::identity());
  const auto wrapping = [&](std::uint64_t total, auto join) {
    for (const Bits bits : elements) total = join(total, as_integer(bits, from));
    return to_bits(static_cast<std::int64_t>(total), to);
  };
  switch (combine) {
    case Combine::Sum:
      return is_floating(to) ? to_bits(sum, to) : wrapping(0, std::plus<std::uint64_t>());
    case Combine::Prod:
      return is_floating(to)
                 ? to_bits(std::reduce(values.begin(), values.end(), 1.0, std::multiplies()), to)
                 : wrapping(1, std::multiplies<std::uint64_t>());
    case Combine::Max:
    case Combine::Min:
      return elements[position_of_extreme(values, combine == Combine::Max)];
    case Combine::Argmax:
    case Combine::Argmin:
      return position_of_extreme(values, combine == Combine::Argmax);
    case Combine::Deviation: {
      const double mean = sum / static_cast<double>(values.size());
      return to_bits(sum_of([&](double x) { return (x - mean) * (x - mean); }), to);
    }
    case Combine::SumExp:
      break;
  }
  const double largest = values[position_of_extreme(values, /*is_largest=*/true)];
  return to_bits(sum_of([&](double x) { return std::exp(x - largest); }), to);
}

class Interpreter {
 public:
  Interpreter(const Graph& graph, std::span<const Buffer> buffers, const corpus::Call& call)
      : graph_(graph), buffers_(buffers), call_(call) {
    for (const corpus::Storage& storage : call.storages)
      storages_.push_back(corpus::as_parts(storage));
  }

  Bits value(int id, const Dims& at) {
    if (++evaluations_ > kMostEvaluations) throw Unknown();
    const Step& step = graph_.steps[id];
    switch (step.kind) {
      case Step::Kind::Input:
        return load(step, at);
      case Step::Kind::Uniform:
        return step.size.hint();
      case Step::Kind::Position:
        return evaluate_at(step.map[0], at);
      case Step::Kind::Compute:
        return compute(step, at);
      case Step::Kind::View:
        return value(step.operands[0], evaluate_at(step.map, at));
      case Step::Kind::Select: {
        const std::int64_t position = evaluate_at(step.map[0], at);
        return value(step.operands[position >= 0 && position < step.size.hint() ? 0 : 1], at);
      }
      case Step::Kind::Gather:
        return value(step.operands[0], looked_up(step, at));
      case Step::Kind::Reduce:
      case Step::Kind::Scan:
        return reduce(step, at);
      case Step::Kind::Copy:
        return value(step.operands[0], at);
      case Step::Kind::Scatter:
        return scatter(step, at);
      case Step::Kind::Random:
      case Step::Kind::Library:
        break;
    }
    throw Unknown();
  }

 private:
  Bits load(const Step& step, const Dims& at) {
    const Dims strides = hints_of(buffers_[step.input].strides);
    const std::int64_t position =
        std::inner_product(at.begin(), at.end(), strides.begin(), first_part_of(call_, step.input));
    const corpus::Storage& storage =
        storages_[std::get<corpus::TensorArgument>(call_.arguments[step.input]).storage];
    if (position < 0 || position >= storage.elements) throw Unknown();
    return to_bits(corpus::element_at(storage, position), step.dtype);
  }

  Bits compute(const Step& step, const Dims& at) {
    std::array<Bits, 3> operands{};
    for (std::size_t i = 0; i < step.operands.size(); ++i)
      operands[i] = value(step.operands[i], at);
    if (step.op == Op::Copy) return operands[0];
    const DType from = graph_.steps[step.operands.back()].dtype;
    return apply(
        step.op == Op::Cast ? cast_function(from, step.dtype) : lane_function(step.op, from),
        operands);
  }

  Dims looked_up(const Step& step, Dims at) {
    const std::int64_t index =
        as_integer(value(step.operands[1], at), graph_.steps[step.operands[1]].dtype);
    if (index < 0 || index >= step.size.hint()) throw Unknown();
    at.push_back(index);
    return evaluate_at(step.map, at);
  }

  // An element of a scan is the reduction of those up to it.
  Bits reduce(const Step& step, const Dims& at) {
    const bool is_scan = step.kind == Step::Kind::Scan;
    const Dims domain = hints_of(domain_of(graph_, step));
    const Dims extents = is_scan ? Dims{at[step.axes[0]] + 1} : pick_axes(domain, step.axes, true);
    const Dims kept = is_scan ? pick_axes(at, step.axes, false) : at;
    std::vector<Bits> elements;
    for (std::int64_t i = 0; i < corpus::element_count(extents); ++i) {
      const Dims within = point_at(i, extents);
      Dims point;
      auto next_within = within.begin();
      auto next_kept = kept.begin();
      for (std::int64_t axis = 0; axis < std::ssize(domain); ++axis)
        point.push_back(std::ranges::count(step.axes, axis) > 0 ? *next_within++ : *next_kept++);
      elements.push_back(value(step.operands[0], point));
    }
    return fold(step.combine, elements, graph_.steps[step.operands[0]].dtype, step.dtype);
  }

  Bits scatter(const Step& step, const Dims& at) {
    Bits result = value(step.operands[0], at);
    const Dims domain = hints_of(domain_of(graph_, step));
    for (std::int64_t i = 0; i < corpus::element_count(domain); ++i) {
      const Dims point = point_at(i, domain);
      if (looked_up(step, point) != at) continue;
      const Bits source = value(step.operands[2], point);
      result = step.op == Op::Copy ? source
                                   : apply(lane_function(step.op, step.dtype), {result, source});
    }
    return result;
  }

  const Graph& graph_;
  std::span<const Buffer> buffers_;
  const corpus::Call& call_;
  std::vector<corpus::Storage> storages_;
  int evaluations_ = 0;
};

}  // namespace

std::int64_t evaluate_at(Index index, std::span<const std::int64_t> point) {
  return evaluate(index, [&](const Atom& atom) { return point[atom.variable]; });
}

Dims evaluate_at(std::span<const Index> indices, std::span<const std::int64_t> point) {
  Dims values;
  for (const Index index : indices) values.push_back(evaluate_at(index, point));
  return values;
}

Dims hints_of(std::span<const Size> sizes) {
  Dims hints;
  for (const Size size : sizes) hints.push_back(size.hint());
  return hints;
}

Dims point_at(std::int64_t position, const Dims& shape) {
  Dims point(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    point[axis] = position % shape[axis];
  return point;
}

std::int64_t first_part_of(const corpus::Call& call, int input) {
  const auto& tensor = std::get<corpus::TensorArgument>(call.arguments[input]);
  return tensor.offset * (is_complex(call.storages[tensor.storage].dtype) ? 2 : 1);
}

std::optional<Scalar> interpret(const Graph& graph, std::span<const Buffer> buffers,
                                const corpus::Call& call, int step, const Dims& at) {
  try {
    return from_bits(Interpreter(graph, buffers, call).value(step, at), graph.steps[step].dtype);
  } catch (const Unknown&) {
    return std::nullopt;
  }
}

}  // namespace fissure::fuzz
