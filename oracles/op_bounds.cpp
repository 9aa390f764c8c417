#include "oracles/op_bounds.h"

#include <map>
#include <numeric>

#include "compiler/graph/op_table.h"
#include "oracles/complex_rules.h"
#include "oracles/pointwise.h"
#include "oracles/products.h"
#include "oracles/random.h"
#include "oracles/real_rules.h"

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

constexpr std::int64_t kLongestKeptLine = std::int64_t{1} << 23;

class Site {
 public:
  Site(CallBounds& call, Value value, const Positions& positions, int part)
      : call_(call),
        contract_(call.contract),
        value_(value),
        node_(call.fusion[value]),
        sizes_(call.reference.sizes(value)),
        positions_(positions),
        part_(part),
        dtype_(part_of(node_.dtype)) {}

  Bounds bounds() {
    // clang-format off
    switch (node_.op) {
      case Op::Input: case Op::Constant: return leaf();
      case FISSURE_TABLE_OPS: return has_parts(0) ? complex_arithmetic() : pointwise();
      case Op::Where: return pointwise();
      case Op::Cast: return has_parts(0) || part_ == 1 ? complex_cast() : pointwise();
      case Op::Real: case Op::Imag: return *operand(0, positions_, node_.op == Op::Real ? 0 : 1);
      case Op::Complex: return copied(stretched(part_));
      case Op::Copy: case Op::Cut: case Op::Reshape: case Op::Squeeze: case Op::Broadcast:
        return *operand(0, positions_);
      case Op::Permute: case Op::Expand: case Op::Slice: case Op::Flip: return *operand(0, viewed());
      case Op::Pad: return padded();
      case Op::Cat: return joined();
      case Op::Size: return Bounds(positions_.size(), Bound::integer(sizes_of(0)[node_.attributes[0]]));
      case Op::Full: return Bounds(positions_.size(), scalar(0));
      case Op::Iota: return tabulated([&](std::size_t i) { return Bound::integer(positions_[i]); });
      case Op::Uniform: return drawn();
      case Op::Sum: case Op::Prod: case Op::Max: case Op::Min: case Op::Mean: case Op::Var:
      case Op::Argmax: case Op::Argmin: return reduced();
      case Op::Cumsum: case Op::Cumprod: case Op::Cummax: case Op::Cummin: return scanned();
      case Op::IndexSelect: case Op::Gather: case Op::TakeAlongAxis: case Op::Embedding:
        return looked_up();
      case Op::Scatter: case Op::ScatterAdd: case Op::ScatterMax: case Op::ScatterMin:
        return scattered();
      case Op::Matmul: case Op::Linear: return multiplied();
      case Op::GroupedMatmul: return multiplied_in_groups();
      case Op::Argsort: case Op::Topk: break;
    }
    // clang-format on
    return sorted();
  }

 private:
  [[nodiscard]] DType dtype_of(int i) const {
    return part_of(call_.fusion[node_.operands[i]].dtype);
  }
  [[nodiscard]] const Dims& sizes_of(int i) const {
    return call_.reference.sizes(node_.operands[i]);
  }
  [[nodiscard]] bool has_parts(int i) const {
    return is_complex(call_.fusion[node_.operands[i]].dtype);
  }

  /// Of a complex operand, by default the part that is being bounded.
  SharedBounds operand(int i, const Positions& positions, std::optional<int> part = std::nullopt) {
    // The scalar of a pad or a scatter has no imaginary part.
    const bool is_fill = (node_.op == Op::Pad && i == 1) || (is_scatter(node_.op) && i == 2);
    if (is_fill && part_ == 1 && !has_parts(i))
      return std::make_shared<Bounds>(positions.size(), Bound::real(0));
    return call_.at(node_.operands[i], positions, has_parts(i) ? part.value_or(part_) : 0);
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
      const std::int64_t start = order[first][0];
      // A line that is read piece by piece would be gone through again for each piece.
      CallBounds::KeptLine& last = call_.last_line(value_, part_);
      if (last.start != start) {
        last = {start};
      } else if (last.bounds.empty() && sizes_[axis] <= kLongestKeptLine) {
        Dims all(sizes_[axis]);
        std::iota(all.begin(), all.end(), 0);
        Bounds whole(all.size());
        bound(start, all, whole);
        last.bounds = std::move(whole);
      }
      Bounds into(wanted.size());
      if (last.bounds.empty()) bound(start, wanted, into);
      for (std::size_t i = first; i < end; ++i) {
        result[order[i][2]] = last.bounds.empty() ? into[i - first] : last.bounds[order[i][1]];
      }
    }
    return result;
  }

  Bounds leaf() {
    if (node_.is_scalar) {
      return Bounds(positions_.size(), load(call_.reference.elements(value_).data(), dtype_));
    }
    const View view = *call_.reference.in_input(value_);
    const std::byte* start = call_.inputs.buffers[view.buffer].data() + part_ * size_of(dtype_);
    const Positions offsets = Mapping{view.sizes, view.strides, view.offset}(positions_);
    const int size = size_of(node_.dtype);
    return tabulated([&](std::size_t i) { return load(start + offsets[i] * size, dtype_); });
  }

  Bounds drawn() {
    const Bound scale = scalar(0);
    const Bound seed = scalar(1);
    const Bound offset = scalar(2);
    const PointwiseRule times(Op::Mul, dtype_, contract_);
    return tabulated([&](std::size_t i) {
      if (!seed.is_point() || !offset.is_point()) return times(Bound::real(0).include(1.0), scale);
      return times(Bound::real(UniformStream(seed.low, offset.low, dtype_, positions_[i]).next()),
                   scale);
    });
  }

  /// A pointwise operand, by the positions of the result.
  struct Reader {
    SharedBounds bounds;
    std::size_t step = 0;
    const Bound& operator[](std::size_t i) const { return (*bounds)[i * step]; }
  };

  Reader stretched(int i, std::optional<int> part = std::nullopt) {
    if (element_count(sizes_of(i)) == 1) return {operand(i, Positions(0, 1), part), 0};
    if (sizes_of(i) == sizes_) return {operand(i, positions_, part), 1};
    const Mapping mapping = {sizes_, stretching_strides(sizes_of(i), sizes_.size())};
    return {operand(i, mapping(positions_), part), 1};
  }

  [[nodiscard]] Bounds copied(const Reader& from) const {
    return tabulated([&](std::size_t i) { return from[i]; });
  }

  Bounds complex_arithmetic() {
    const int last = static_cast<int>(node_.operands.size()) - 1;
    const Reader in[] = {stretched(0, 0), stretched(0, 1), stretched(last, 0), stretched(last, 1)};
    return tabulated([&](std::size_t i) {
      if (std::ranges::any_of(in, [i](const Reader& part) { return part[i].undefined; }))
        return undefined(dtype_);
      return complex_rule(node_.op, {in[0][i], in[1][i]}, {in[2][i], in[3][i]}, dtype_of(0),
                          contract_)[part_];
    });
  }

  Bounds complex_cast() {
    if (!has_parts(0)) return Bounds(positions_.size(), Bound::real(0));
    Bounds result = pointwise();
    if (dtype_ != DType::Bool) return result;
    const Reader imaginary = stretched(0, 1);
    const PointwiseRule either(Op::Maximum, dtype_, contract_);
    return tabulated([&](std::size_t i) {
      return either(result[i], cast(imaginary[i], dtype_of(0), dtype_, contract_));
    });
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
        if (reader[i].undefined) result[i] = undefined(dtype_);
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
      return tabulated([&](std::size_t i) { return cast(in[0][i], from, dtype_, contract_); });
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
      if (defined_terms(line) < line.size()) return undefined(dtype_);
      return reduce(node_.op, line, dtype_of(0), correction, contract_);
    });
  }

  Bounds scanned() {
    const std::int64_t axis = node_.attributes[0];
    return by_lines(axis, [&](std::int64_t start, const Dims& wanted, Bounds& into) {
      const Line line = line_through(0, start, axis, wanted.back() + 1);
      scan(node_.op, line, dtype_, contract_, wanted, into);
      const std::size_t defined = defined_terms(line);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i] >= defined) into[i] = undefined(dtype_);
      }
    });
  }

  Bounds sorted() {
    const std::int64_t axis = node_.attributes[0];
    return by_lines(axis, [&](std::int64_t start, const Dims& wanted, Bounds& into) {
      const Line line = line_through(0, start, axis, sizes_of(0)[axis]);
      call_.charge(static_cast<double>(line.size()) * kStepsPerSorted);
      Bounds first(wanted.back() + 1, undefined(dtype_));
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
      if (is_bad(at)) return anything(dtype_);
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
      const Line indices = line_through(1, start, axis, length);
      const Line sources = line_through(2, start, axis, length);
      call_.may_vary |= node_.op == Op::Scatter
                            ? scatter(indices, sources, sizes_[axis], dtype_, wanted, into)
                            : scatter_joining(node_.op, indices, sources, sizes_[axis], dtype_,
                                              contract_, wanted, into);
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
    const DotProduct dot(dtype_);
    return tabulated([&](std::size_t i) {
      return dot(line_of(0, {{a.back()}, {left_step}, rows[i]}),
                 line_of(1, {{a.back()}, {right_step}, columns[i]}), has_bias ? &bias[i] : nullptr);
    });
  }

  Bounds multiplied_in_groups() {
    const Dims& a = sizes_of(0);
    const Dims& b = sizes_of(1);
    const std::int64_t rows = a[a.size() - 2];
    const std::int64_t inner = a.back();
    const std::int64_t columns = b.back();
    const std::int64_t size = b.size() == 3 ? rows : a.size() == 3 ? columns : inner;
    Dims ends = {0};  // Group g lies between entries g and g + 1.
    for (const Bound& end : line_of(2, {sizes_of(2), {1}})) {
      if (!end.is_point()) return Bounds(positions_.size(), anything(dtype_));
      ends.push_back(std::clamp(end.low, ends.back(), size));
    }
    const DotProduct dot(dtype_);
    return tabulated([&](std::size_t i) {
      const std::int64_t row = positions_[i] / columns % rows;
      const std::int64_t column = positions_[i] % columns;
      Mapping left = {{inner}, {1}, row * inner};
      Mapping right = {{inner}, {columns}, column};
      if (a.size() == b.size()) {
        const std::int64_t g = positions_[i] / columns / rows;
        left.sizes = right.sizes = {ends[g + 1] - ends[g]};
        left.offset += ends[g];
        right.offset += ends[g] * columns;
      } else {
        const auto end = std::ranges::upper_bound(ends, b.size() == 3 ? row : column);
        if (end == ends.end()) return Bound::real(0);
        const std::int64_t g = end - ends.begin() - 1;
        (b.size() == 3 ? right : left).offset += g * inner * (b.size() == 3 ? columns : rows);
      }
      return dot(line_of(0, left), line_of(1, right));
    });
  }

  CallBounds& call_;
  const Contract& contract_;
  Value value_;
  const Node& node_;
  const Dims& sizes_;
  const Positions& positions_;
  int part_;
  DType dtype_;  // Of that part.
};

}  // namespace

Bounds op_bounds(CallBounds& call, Value value, const Positions& positions, int part) {
  return Site(call, value, positions, part).bounds();
}

double terms_of(const CallBounds& call, Value value) {
  const Node& node = call.fusion[value];
  if (node.op == Op::Matmul || node.op == Op::Linear || node.op == Op::GroupedMatmul) {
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
