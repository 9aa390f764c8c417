#include "oracles/op_bounds.h"

#include <map>
#include <numeric>

#include "compiler/graph/op_table.h"
#include "oracles/pointwise.h"
#include "oracles/products.h"

namespace fissure::oracles {
namespace {

/// A sort holds its whole line, which counts as this many steps for each element.
constexpr int kStepsPerSorted = 64;

/// The strides that stretch a row-major tensor to a rank, with new axes in front.
Dims stretching_strides(const Dims& sizes, std::size_t rank) {
  Dims strides = row_major_strides(sizes);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - sizes.size(), 0);
  return strides;
}

class Site {
 public:
  Site(CallBounds& call, Value value, const Positions& positions)
      : call_(call),
        contract_(call.contract),
        value_(value),
        node_(call.fusion[value]),
        sizes_(call.reference.sizes(value)),
        positions_(positions) {}

  Bounds bounds() {
    switch (info(node_.op).family) {
      case Family::Leaf:
        return leaf();
      case Family::Pointwise:
        return pointwise();
      case Family::Copy:
        return *operand(0, positions_);
      case Family::View:
        return *operand(0, viewed());
      case Family::Resize:
        return node_.op == Op::Pad ? padded() : joined();
      case Family::Factory:
        return made();
      case Family::Reduction:
        return reduced();
      case Family::Scan:
        return scanned();
      case Family::Lookup:
        return node_.op == Op::Scatter ? scattered() : looked_up();
      case Family::Library:
        break;
    }
    if (node_.op == Op::Embedding) return looked_up();
    return node_.op == Op::Argsort || node_.op == Op::Topk ? sorted() : multiplied();
  }

 private:
  [[nodiscard]] DType dtype_of(int i) const { return call_.fusion[node_.operands[i]].dtype; }
  [[nodiscard]] const Dims& sizes_of(int i) const {
    return call_.reference.sizes(node_.operands[i]);
  }
  SharedBounds operand(int i, const Positions& positions) {
    return call_.at(node_.operands[i], positions);
  }
  Bound scalar(int i) { return operand(i, Positions(0, 1))->front(); }

  /// The elements of an operand that the mapping gives, in its order.
  Line line_of(int i, Mapping mapping) {
    const std::int64_t length = element_count(mapping.sizes);
    return {static_cast<std::size_t>(length),
            [this, i, mapping = std::move(mapping)](std::int64_t first, std::int64_t count) {
              return operand(i, mapping(Positions(first, count)));
            }};
  }

  /// The line along the axis that has the coordinates of a position of the result.
  Line line_through(int i, std::int64_t position, std::int64_t axis, std::int64_t length) {
    const Dims strides = stretching_strides(sizes_of(i), sizes_.size());
    return line_of(i, {{length}, {strides[axis]}, Mapping{sizes_, strides}(position)});
  }

  template <typename Element>
  [[nodiscard]] Bounds tabulated(Element element) const {
    Bounds result;
    result.reserve(positions_.size());
    for (std::size_t i = 0; i < positions_.size(); ++i) result.push_back(element(i));
    return result;
  }

  /// Calls `bound(start, wanted, into)` for each line along the axis that has some of the
  /// positions, with its first position and the ascending places in it that are wanted.
  template <typename BoundLine>
  Bounds by_lines(std::int64_t axis, BoundLine bound) {
    const std::int64_t step = row_major_strides(sizes_)[axis];
    std::vector<std::array<std::int64_t, 3>> order(positions_.size());
    for (std::int64_t i = 0; i < order.size(); ++i) {
      const std::int64_t place = positions_[i] / step % sizes_[axis];
      order[i] = {positions_[i] - place * step, place, i};
    }
    std::ranges::sort(order);
    Bounds result(order.size());
    for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
      Dims wanted;
      for (; end < order.size() && order[end][0] == order[first][0]; ++end) {
        wanted.push_back(order[end][1]);
      }
      Bounds into(wanted.size());
      bound(order[first][0], wanted, into);
      for (std::size_t i = first; i < end; ++i) result[order[i][2]] = into[i - first];
    }
    return result;
  }

  Bounds leaf() {
    if (node_.is_scalar) {
      return Bounds(positions_.size(), load(call_.reference.elements(value_).data(), node_.dtype));
    }
    const View view = *call_.reference.in_input(value_);
    const std::byte* start = call_.inputs.buffers[view.buffer].data();
    const Positions offsets = Mapping{view.sizes, view.strides, view.offset}(positions_);
    const int size = size_of(node_.dtype);
    return tabulated([&](std::size_t i) { return load(start + offsets[i] * size, node_.dtype); });
  }

  Bounds made() {
    if (node_.op == Op::Iota) {
      return tabulated([&](std::size_t i) { return Bound::integer(positions_[i]); });
    }
    return Bounds(positions_.size(), node_.op == Op::Full
                                         ? scalar(0)
                                         : Bound::integer(sizes_of(0)[node_.attributes[0]]));
  }

  /// A pointwise operand, by the positions of the result.
  struct Reader {
    SharedBounds bounds;
    std::size_t step = 0;
    const Bound& operator[](std::size_t i) const { return (*bounds)[i * step]; }
  };

  Reader stretched(int i) {
    if (element_count(sizes_of(i)) == 1) return {operand(i, Positions(0, 1)), 0};
    if (sizes_of(i) == sizes_) return {operand(i, positions_), 1};
    const Mapping mapping = {sizes_, stretching_strides(sizes_of(i), sizes_.size())};
    return {operand(i, mapping(positions_)), 1};
  }

  Bounds pointwise() {
    static const SharedBounds unused = std::make_shared<Bounds>(1, Bound{0, 0});
    Reader in[3] = {{}, {unused}, {}};
    for (int i = 0; i < node_.operands.size(); ++i) in[i] = stretched(i);
    Bounds result = pointwise_of(in);
    if (contract_.defines_integer_edges) return result;
    // The branch that `where` does not take has no say.
    const std::size_t read = node_.op == Op::Where ? 1 : node_.operands.size();
    for (const Reader& reader : std::span(in).first(read)) {
      for (std::size_t i = 0; i < result.size(); ++i) {
        if (reader[i].undefined) result[i] = undefined(node_.dtype);
      }
    }
    return result;
  }

  [[nodiscard]] Bounds pointwise_of(const Reader (&in)[3]) const {
    if (node_.op == Op::Where) {
      return tabulated([&](std::size_t i) {
        if (in[0][i].is_point()) return in[in[0][i].low != 0 ? 1 : 2][i];
        return Bound(in[1][i]).include(in[2][i]);
      });
    }
    const DType from = dtype_of(0);
    if (node_.op == Op::Cast) {
      return tabulated([&](std::size_t i) { return cast(in[0][i], from, node_.dtype, contract_); });
    }
    Contract contract = contract_;
    // A softmax may multiply by its sum's reciprocal.
    if (node_.op == Op::Div && call_.follows_max(node_.operands[1]))
      contract.rounds_divisions = false;
    const PointwiseRule rule(node_.op, from, contract);
    return tabulated([&](std::size_t i) { return rule(in[0][i], in[1][i]); });
  }

  /// The operand's positions.
  Positions viewed() {
    const Dims& from = sizes_of(0);
    const Dims& attributes = node_.attributes;
    if (node_.op == Op::Reshape || node_.op == Op::Squeeze || node_.op == Op::Broadcast) {
      return positions_;
    }
    const Dims strides = stretching_strides(from, from.size());
    Mapping mapping = {sizes_, strides};
    for (std::size_t i = 0; i < attributes.size(); i += node_.op == Op::Slice ? 2 : 1) {
      const std::int64_t axis = attributes[i];
      if (node_.op == Op::Permute) {
        mapping.strides[i] = strides[axis];
      } else if (node_.op == Op::Flip) {
        mapping.offset += (from[axis] - 1) * strides[axis];
        mapping.strides[axis] = -strides[axis];
      } else {
        const std::int64_t start = scalar(1 + i).low;
        mapping.offset +=
            std::max<std::int64_t>(start < 0 ? start + from[axis] : start, 0) * strides[axis];
        mapping.strides[axis] *= std::min(attributes[i + 1], from[axis]);
      }
    }
    return mapping(positions_);
  }

  /// Writes the operand over the result, with its first element at these coordinates.
  void overlay(Bounds& result, int i, const Dims& corner) {
    const Dims& sizes = sizes_of(i);
    const Dims strides = row_major_strides(sizes);
    Dims sources;
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < positions_.size(); ++place) {
      std::int64_t source = 0;
      bool inside = true;
      std::int64_t rest = positions_[place];
      for (std::size_t axis = sizes.size(); inside && axis-- > 0; rest /= sizes_[axis]) {
        const std::int64_t at = rest % sizes_[axis] - corner[axis];
        inside = at >= 0 && at < sizes[axis];
        source += inside ? at * strides[axis] : 0;
      }
      if (!inside) continue;
      sources.push_back(source);
      places.push_back(place);
    }
    const SharedBounds found = operand(i, Positions(std::move(sources)));
    for (std::size_t j = 0; j < places.size(); ++j) result[places[j]] = (*found)[j];
  }

  Bounds padded() {
    Dims corner(sizes_.size());
    for (int i = 0; i < node_.attributes.size(); ++i) {
      corner[node_.attributes[i]] = scalar(2 + 2 * i).low;
    }
    Bounds result(positions_.size(), scalar(1));
    overlay(result, 0, corner);
    return result;
  }

  Bounds joined() {
    const std::int64_t axis = node_.attributes[0];
    const std::int64_t step = row_major_strides(sizes_)[axis];
    Dims ends;
    for (int i = 0; i < node_.operands.size(); ++i) {
      ends.push_back((i > 0 ? ends.back() : 0) + sizes_of(i)[axis]);
    }
    std::vector<Dims> sources(ends.size());
    std::vector<Dims> places(ends.size());
    for (std::size_t place = 0; place < positions_.size(); ++place) {
      const std::int64_t row = positions_[place] / step;
      const int i = std::ranges::upper_bound(ends, row % sizes_[axis]) - ends.begin();
      const std::int64_t own =
          (row / sizes_[axis] + 1) * sizes_of(i)[axis] + row % sizes_[axis] - ends[i];
      sources[i].push_back(own * step + positions_[place] % step);
      places[i].push_back(place);
    }
    Bounds result(positions_.size());
    for (int i = 0; i < ends.size(); ++i) {
      const SharedBounds found = operand(i, Positions(std::move(sources[i])));
      for (std::size_t j = 0; j < places[i].size(); ++j) result[places[i][j]] = (*found)[j];
    }
    return result;
  }

  /// How many come before the first undefined one.
  [[nodiscard]] std::size_t defined_terms(const Line& line) const {
    std::size_t count = contract_.defines_integer_edges ? line.size() : 0;
    while (count < line.size() && !line[count].undefined) ++count;
    return count;
  }

  Bounds reduced() {
    const Dims strides = row_major_strides(sizes_of(0));
    Mapping across;
    Mapping along;
    for (std::int64_t axis = 0; axis < strides.size(); ++axis) {
      Mapping& part = std::ranges::count(node_.attributes, axis) > 0 ? along : across;
      part.sizes.push_back(sizes_of(0)[axis]);
      part.strides.push_back(strides[axis]);
    }
    const std::int64_t correction = node_.op == Op::Var ? scalar(1).low : 0;
    return tabulated([&](std::size_t i) {
      along.offset = across(positions_[i]);
      const Line line = line_of(0, along);
      if (defined_terms(line) < line.size()) return undefined(node_.dtype);
      return reduce(node_.op, line, dtype_of(0), correction, contract_);
    });
  }

  Bounds scanned() {
    const std::int64_t axis = node_.attributes[0];
    return by_lines(axis, [&](std::int64_t start, const Dims& wanted, Bounds& into) {
      const Line line = line_through(0, start, axis, wanted.back() + 1);
      scan(node_.op, line, node_.dtype, contract_, wanted, into);
      const std::size_t defined = defined_terms(line);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i] >= defined) into[i] = undefined(node_.dtype);
      }
    });
  }

  Bounds sorted() {
    const std::int64_t axis = node_.attributes[0];
    return by_lines(axis, [&](std::int64_t start, const Dims& wanted, Bounds& into) {
      const Line line = line_through(0, start, axis, sizes_of(0)[axis]);
      call_.charge(static_cast<double>(line.size()) * kStepsPerSorted);
      Bounds first(wanted.back() + 1, undefined(node_.dtype));
      if (defined_terms(line) == line.size()) {
        sort_positions(line, dtype_of(0), node_.attributes[1] != 0, node_.op == Op::Argsort, first);
      }
      for (std::size_t i = 0; i < wanted.size(); ++i) into[i] = first[wanted[i]];
    });
  }

  Bounds looked_up() {
    const std::int64_t axis = node_.op == Op::Embedding ? 0 : node_.attributes[0];
    const std::int64_t size = sizes_of(0)[axis];

    // How the result's axes move through the table and through the index.
    const std::size_t rank = sizes_.size();
    const std::int64_t step = row_major_strides(sizes_of(0))[axis];
    Dims table(rank);
    Dims index(rank);
    if (node_.op == Op::Embedding) {
      table.back() = 1;
      index = row_major_strides(sizes_of(1));
      index.push_back(0);
    } else {
      table = stretching_strides(sizes_of(0), rank);
      table[axis] = 0;
      index[axis] = 1;
      if (node_.op != Op::IndexSelect) index = stretching_strides(sizes_of(1), rank);
    }
    const SharedBounds indices = operand(1, Mapping{sizes_, index}(positions_));
    const Positions starts = Mapping{sizes_, table}(positions_);

    const auto is_bad = [&](const Bound& at) { return at.low < 0 || at.high >= size; };
    Dims sources;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Bound& at = (*indices)[i];
      if (is_bad(at) || at.high - at.low >= kWidestIndex) continue;
      for (std::int64_t j = at.low; j <= at.high; ++j) sources.push_back(starts[i] + j * step);
    }
    const SharedBounds candidates = operand(0, Positions(std::move(sources)));
    auto next = candidates->begin();
    std::map<std::int64_t, Bound> whole_lines;  // By their start.
    return tabulated([&](std::size_t i) {
      const Bound& at = (*indices)[i];
      if (is_bad(at)) return anything(node_.dtype);
      if (at.high - at.low < kWidestIndex) {
        Bound result;
        for (std::int64_t j = at.low; j <= at.high; ++j) result.include(*next++);
        return result;
      }
      const auto [whole, is_new] = whole_lines.try_emplace(starts[i]);
      if (is_new) {
        for (const Bound& x : line_of(0, {{size}, {step}, starts[i]})) whole->second.include(x);
      }
      return whole->second;
    });
  }

  /// Whether the index has a line through this position of the result.
  [[nodiscard]] bool index_covers(std::int64_t position, std::int64_t along) const {
    for (std::int64_t axis = sizes_.size(); axis-- > 0; position /= sizes_[axis]) {
      if (axis != along && position % sizes_[axis] >= sizes_of(1)[axis]) return false;
    }
    return true;
  }

  Bounds scattered() {
    const std::int64_t axis = node_.attributes[0];
    const std::int64_t step = row_major_strides(sizes_)[axis];
    return by_lines(axis, [&](std::int64_t start, const Dims& wanted, Bounds& into) {
      Dims kept = wanted;
      for (std::int64_t& place : kept) place = start + place * step;
      into = *operand(0, Positions(std::move(kept)));
      if (!index_covers(start, axis)) return;
      const std::int64_t length = sizes_of(1)[axis];
      call_.may_vary |=
          scatter(line_through(1, start, axis, length), line_through(2, start, axis, length),
                  sizes_[axis], node_.dtype, wanted, into);
    });
  }

  Bounds multiplied() {
    const Dims& a = sizes_of(0);
    const Dims& b = sizes_of(1);
    const bool has_rows = a.size() > 1;
    const bool has_columns = b.size() > 1;
    const std::size_t batch = sizes_.size() - has_rows - has_columns;

    // Both as matrices under the result's batch axes, and then as the result's axes move them.
    Dims left = stretching_strides(a, batch + 1 + has_rows);
    Dims right = stretching_strides(b, batch + 1 + has_columns);
    if (node_.op == Op::Linear) std::swap(right[batch], right[batch + 1]);
    const std::int64_t left_step = left.back();
    const std::int64_t right_step = right[batch];
    left.pop_back();
    if (has_columns) left.push_back(0);
    right.erase(right.begin() + batch);
    if (has_rows) right.insert(right.begin() + batch, 0);
    const Positions rows = Mapping{sizes_, left}(positions_);
    const Positions columns = Mapping{sizes_, right}(positions_);

    const bool has_bias = node_.operands.size() == 3;
    const Reader bias = has_bias ? stretched(2) : Reader();
    const DotProduct dot(node_.dtype);
    return tabulated([&](std::size_t i) {
      return dot(line_of(0, {{a.back()}, {left_step}, rows[i]}),
                 line_of(1, {{a.back()}, {right_step}, columns[i]}), has_bias ? &bias[i] : nullptr);
    });
  }

  CallBounds& call_;
  const Contract& contract_;
  Value value_;
  const Node& node_;
  const Dims& sizes_;
  const Positions& positions_;
};

}  // namespace

Bounds op_bounds(CallBounds& call, Value value, const Positions& positions) {
  return Site(call, value, positions).bounds();
}

double terms_of(const CallBounds& call, Value value) {
  const Node& node = call.fusion[value];
  if (node.op == Op::Matmul || node.op == Op::Linear) {
    return static_cast<double>(call.reference.sizes(node.operands[0]).back());
  }
  double terms = 1;
  if (info(node.op).family != Family::Reduction) return terms;
  for (const std::int64_t axis : node.attributes) {
    terms *= static_cast<double>(call.reference.sizes(node.operands[0])[axis]);
  }
  return terms;
}

}  // namespace fissure::oracles
