#include "oracles/bounds.h"

#include <utility>

#include "compiler/graph/op_table.h"
#include "oracles/lines.h"
#include "oracles/pointwise.h"
#include "oracles/real_rules.h"

namespace fissure::oracles {
namespace {

constexpr std::size_t kWorthRecycling = 1 << 16;

/// An index with wider bounds is taken for any in its line, which keeps the work linear.
constexpr std::int64_t kWidestIndex = 64;

/// The strides that stretch a row-major tensor to a rank, with new axes in front.
Dims stretching_strides(const Dims& sizes, std::size_t rank) {
  Dims strides = row_major_strides(sizes);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - sizes.size(), 0);
  return strides;
}

Dims offsets_of(const Dims& sizes, const Dims& strides) {
  Dims offsets;
  offsets.reserve(element_count(sizes));
  for_each_offset(sizes, strides, 0, [&](std::int64_t offset) { offsets.push_back(offset); });
  return offsets;
}

/// The elements of a row-major tensor in an order that has the given ascending axes innermost.
View with_innermost(const Dims& sizes, const Dims& axes) {
  View view = {.sizes = sizes, .strides = row_major_strides(sizes)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    for (Dims* dims : {&view.sizes, &view.strides}) {
      const auto axis = dims->begin() + axes[i] - i;
      std::rotate(axis, axis + 1, dims->end());
    }
  }
  return view;
}

/// A pointwise operand, by the positions of the result.
struct Reader {
  Bounds stretched;
  const Bound* first = nullptr;
  std::size_t step = 0;
  const Bound& operator[](std::size_t i) const { return first[i * step]; }
};

class Walk {
 public:
  Walk(const Fusion& fusion, const Reference& reference, const Contract& contract)
      : fusion_(fusion), reference_(reference), contract_(contract) {}

  CallBounds run(const Inputs& inputs) {
    const std::vector<Value> results = results_of(fusion_);
    const std::vector<int> last_use = last_uses(fusion_, results);
    values_.resize(fusion_.nodes().size());
    follows_max_.resize(values_.size());
    for (value_ = {0}; value_.id < values_.size(); ++value_.id) {
      is_result_ = last_use[value_.id] == values_.size();
      Bounds& bounds = values_[value_.id];
      bounds = info(node().op).family == Family::Leaf ? leaf(inputs) : op();
      if (is_floating(node().dtype)) loosen(bounds);
      follows_max_[value_.id] =
          node().op == Op::Max ||
          std::ranges::any_of(node().operands, [&](Value x) { return follows_max_[x.id]; });
      // Only a sum of exp(x - max(x)) may be rescaled, however that is spelled.
      if (node().op == Op::Exp && follows_max_[value_.id]) {
        for (Bound& bound : bounds) bound.exponential = true;
      }
      for (const Value operand : node().operands) {
        if (last_use[operand.id] == value_.id) recycle(std::move(values_[operand.id]));
      }
    }
    for (const Value result : results)
      call_.results.try_emplace(result, std::move(values_[result.id]));
    return std::move(call_);
  }

 private:
  [[nodiscard]] const Node& node() const { return fusion_[value_]; }
  [[nodiscard]] const Dims& sizes() const { return reference_.sizes(value_); }
  [[nodiscard]] std::size_t count() const { return element_count(sizes()); }
  [[nodiscard]] const Bounds& operand(int i) const { return values_[node().operands[i].id]; }
  [[nodiscard]] DType dtype_of(int i) const { return fusion_[node().operands[i]].dtype; }
  [[nodiscard]] const Dims& sizes_of(int i) const { return reference_.sizes(node().operands[i]); }

  /// Touching fresh memory costs as much as computing bounds, so what is done with is used again.
  void recycle(Bounds bounds) const {
    if (bounds.capacity() >= kWorthRecycling) spare_.push_back(std::move(bounds));
  }

  [[nodiscard]] Bounds with_room(std::size_t count) const {
    Bounds result;
    if (count >= kWorthRecycling && !spare_.empty()) {
      result = std::move(spare_.back());
      spare_.pop_back();
      result.clear();
    }
    result.reserve(count);
    return result;
  }

  [[nodiscard]] Bounds picked(const Bounds& from, const Dims& sizes, const Dims& strides) const {
    Bounds result = with_room(element_count(sizes));
    for_each_offset(sizes, strides, 0, [&](std::int64_t at) { result.push_back(from[at]); });
    return result;
  }

  void loosen(Bounds& bounds) const {
    if (contract_.keeps_subnormals && contract_.signs_zeros) return;
    for (Bound& bound : bounds) {
      if (!contract_.keeps_subnormals) bound = with_flushed(bound, node().dtype);
      if (!contract_.signs_zeros) bound = with_either_zero(bound);
    }
  }

  [[nodiscard]] Bounds leaf(const Inputs& inputs) const {
    const DType dtype = node().dtype;
    if (node().is_scalar) return {load(reference_.elements(value_).data(), dtype)};
    const View view = *reference_.in_input(value_);
    Bounds result = with_room(count());
    for_each_offset(view, [&](std::int64_t offset) {
      result.push_back(load(inputs.buffers[view.buffer].data() + offset * size_of(dtype), dtype));
    });
    return result;
  }

  Bounds op() {
    switch (node().op) {
      case Op::Copy:
      case Op::Cut:
      case Op::Reshape:
      case Op::Squeeze:
      case Op::Broadcast:
        return picked(operand(0), {static_cast<std::int64_t>(count())}, {1});
      case Op::Permute:
      case Op::Expand:
      case Op::Slice:
      case Op::Flip:
      case Op::Pad:
      case Op::Cat:
        return moved();
      case Op::Size:
        return {Bound::integer(sizes_of(0)[node().attributes[0]])};
      case Op::Full:
        return Bounds(count(), operand(0)[0]);
      case Op::Iota:
        return tabulated([](std::size_t i) { return Bound::integer(i); });
      case Op::IndexSelect:
      case Op::Gather:
      case Op::TakeAlongAxis:
      case Op::Embedding:
        return looked_up();
      case Op::Scatter:
        return scattered();
      case Op::Matmul:
      case Op::Linear:
        return multiplied();
      default:
        return info(node().op).family == Family::Pointwise ? pointwise() : along_lines();
    }
  }

  template <typename Element>
  [[nodiscard]] Bounds tabulated(Element element) const {
    Bounds result = with_room(count());
    for (std::size_t i = 0, end = count(); i < end; ++i) result.push_back(element(i));
    return result;
  }

  [[nodiscard]] Bounds pointwise() const {
    const Bound unused = {0, 0};
    Reader in[3] = {{}, {.first = &unused}, {}};
    for (int i = 0; i < node().operands.size(); ++i) {
      in[i] = {.first = operand(i).data(), .step = operand(i).size() != 1};
      if (operand(i).size() == 1 || sizes_of(i) == sizes()) continue;
      in[i].stretched =
          picked(operand(i), sizes(), stretching_strides(sizes_of(i), sizes().size()));
      in[i].first = in[i].stretched.data();
    }
    Bounds result = pointwise_of(in);
    if (!contract_.defines_integer_edges) {
      // The branch that `where` does not take has no say.
      const std::size_t read = node().op == Op::Where ? 1 : node().operands.size();
      for (const Reader& reader : std::span(in).first(read)) {
        for (std::size_t i = 0; i < result.size(); ++i) {
          if (reader[i].undefined) result[i] = undefined(node().dtype);
        }
      }
    }
    for (Reader& reader : in) recycle(std::move(reader.stretched));
    return result;
  }

  [[nodiscard]] Bounds pointwise_of(const Reader (&in)[3]) const {
    if (node().op == Op::Where) {
      return tabulated([&](std::size_t i) {
        if (in[0][i].is_point()) return in[in[0][i].low != 0 ? 1 : 2][i];
        return Bound(in[1][i]).include(in[2][i]);
      });
    }
    const DType from = dtype_of(0);
    const DType to = node().dtype;
    if (node().op == Op::Cast) {
      return tabulated([&](std::size_t i) { return cast(in[0][i], from, to, contract_); });
    }
    Contract contract = contract_;
    // A softmax may multiply by its sum's reciprocal.
    if (node().op == Op::Div && follows_max_[node().operands[1].id])
      contract.rounds_divisions = false;
    const PointwiseRule rule(node().op, from, contract);
    return tabulated([&](std::size_t i) { return rule(in[0][i], in[1][i]); });
  }

  [[nodiscard]] Bounds moved() const {
    Bounds joined;
    if (info(node().op).family == Family::Resize) {
      for (int i = 0; i < node().operands.size(); ++i) {
        joined.insert(joined.end(), operand(i).begin(), operand(i).end());
      }
    }
    const Bounds& from = joined.empty() ? operand(0) : joined;
    const Dims sources = reference_.sources(value_);
    return tabulated([&](std::size_t i) { return from[sources[i]]; });
  }

  /// How many come before the first undefined one.
  [[nodiscard]] std::size_t defined_terms(Line line) const {
    if (contract_.defines_integer_edges) return line.size();
    return std::ranges::find_if(line, &Bound::undefined) - line.begin();
  }

  /// Reductions, scans and sorts.
  [[nodiscard]] Bounds along_lines() const {
    if (count() == 0) return {};
    const Node& op = node();
    const DType dtype = dtype_of(0);
    const Family family = info(op.op).family;
    const Dims axes = family == Family::Reduction ? op.attributes : Dims{op.attributes[0]};
    const View order = with_innermost(sizes_of(0), axes);
    const bool in_order = order.strides == row_major_strides(order.sizes);
    const Bounds reordered = in_order ? Bounds() : picked(operand(0), order.sizes, order.strides);
    const Bounds& lines = in_order ? operand(0) : reordered;
    if (family == Family::Reduction) {
      const std::size_t length = lines.size() / count();
      const std::int64_t correction = op.op == Op::Var ? operand(1)[0].low : 0;
      return tabulated([&](std::size_t i) {
        const Line line = Line(lines).subspan(i * length, length);
        if (defined_terms(line) < length) return undefined(op.dtype);
        return reduce(op.op, line, dtype, correction, contract_);
      });
    }
    const std::size_t length = sizes_of(0)[axes[0]];
    const std::size_t kept = sizes()[axes[0]];
    Bounds made(count());
    for (std::size_t i = 0; i * kept < made.size(); ++i) {
      const Line line = Line(lines).subspan(i * length, length);
      const std::span<Bound> into = std::span(made).subspan(i * kept, kept);
      if (family == Family::Scan) {
        scan(op.op, line, dtype, contract_, into);
        std::ranges::fill(into.subspan(defined_terms(line)), undefined(op.dtype));
      } else {
        sort_positions(line, dtype, op.attributes[1] != 0, op.op == Op::Argsort, into);
        if (defined_terms(line) < length) std::ranges::fill(into, undefined(op.dtype));
      }
    }
    Bounds result(made.size());
    auto next = made.begin();
    for_each_offset(with_innermost(sizes(), axes), [&](std::int64_t at) { result[at] = *next++; });
    return result;
  }

  /// Notes what the index operand may do to the flag. With an empty result, none of it need be
  /// read.
  void note_indices(std::int64_t size) {
    for (const Bound& index : operand(1)) {
      call_.may_meet_bad_index |= index.low < 0 || index.high >= size;
      call_.must_meet_bad_index |=
          is_result_ && (index.high < 0 || index.low >= size) && count() > 0;
    }
  }

  Bounds looked_up() {
    const std::int64_t axis = node().op == Op::Embedding ? 0 : node().attributes[0];
    const std::int64_t size = sizes_of(0)[axis];
    note_indices(size);

    // How the result's axes move through the table and through the index.
    const std::size_t rank = sizes().size();
    const std::int64_t step = row_major_strides(sizes_of(0))[axis];
    Dims table(rank);
    Dims index(rank);
    if (node().op == Op::Embedding) {
      table.back() = 1;
      index = row_major_strides(sizes_of(1));
      index.push_back(0);
    } else {
      table = stretching_strides(sizes_of(0), rank);
      table[axis] = 0;
      index[axis] = 1;
      if (node().op != Op::IndexSelect) index = stretching_strides(sizes_of(1), rank);
    }
    const Bounds indices = picked(operand(1), sizes(), index);
    const Dims starts = offsets_of(sizes(), table);
    const Bounds& values = operand(0);
    const auto any_of = [&](std::int64_t start, std::int64_t first, std::int64_t last) {
      Bound result;
      for (std::int64_t at = first; at <= last; ++at) result.include(values[start + at * step]);
      return result;
    };
    std::map<std::int64_t, Bound> whole_lines;  // By their start.
    return tabulated([&](std::size_t i) {
      const Bound& at = indices[i];
      if (at.low < 0 || at.high >= size) return anything(node().dtype);
      if (at.high - at.low < kWidestIndex) return any_of(starts[i], at.low, at.high);
      const auto [line, is_new] = whole_lines.try_emplace(starts[i]);
      if (is_new) line->second = any_of(starts[i], 0, size - 1);
      return line->second;
    });
  }

  Bounds scattered() {
    const std::int64_t axis = node().attributes[0];
    const std::int64_t size = sizes()[axis];
    note_indices(size);
    Dims strides = row_major_strides(sizes());
    const std::int64_t step = std::exchange(strides[axis], 0);
    const Dims starts = offsets_of(sizes_of(1), strides);
    const Bounds sources =
        picked(operand(2), sizes_of(1), stretching_strides(sizes_of(2), sizes().size()));

    Bounds written(count());
    std::vector<bool> replaced(count());
    const auto write = [&](std::int64_t start, std::int64_t first, std::int64_t last,
                           const Bound& x) {
      for (std::int64_t at = first; at <= last; ++at) {
        Bound& element = written[start + at * step];
        call_.may_vary |= element.has_numbers() || element.nan;
        element.include(x);
      }
    };
    std::map<std::int64_t, Bound> whole_lines;  // What may land anywhere in them, by their start.
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Bound& index = operand(1)[i];
      const bool bad = index.low < 0 || index.high >= size;
      if (bad || index.high - index.low >= kWidestIndex) {
        whole_lines[starts[i]].include(bad ? anything(node().dtype) : sources[i]);
        call_.may_vary = true;
        continue;
      }
      write(starts[i], index.low, index.high, sources[i]);
      if (index.is_point()) replaced[starts[i] + index.low * step] = true;
    }
    for (const auto& [start, x] : whole_lines) write(start, 0, size - 1, x);
    return tabulated([&](std::size_t i) {
      return replaced[i] ? written[i] : written[i].include(operand(0)[i]);
    });
  }

  /// A library may add the products in any order, in the dtype or a wider one, and flush
  /// subnormals.
  [[nodiscard]] Bounds multiplied() const {
    const DType dtype = node().dtype;
    const Dims& a = sizes_of(0);
    const Dims& b = sizes_of(1);
    const bool has_rows = a.size() > 1;
    const bool has_columns = b.size() > 1;
    const std::size_t batch = sizes().size() - has_rows - has_columns;

    // Both as matrices under the result's batch axes, and then as the result's axes move them.
    Dims left = stretching_strides(a, batch + 1 + has_rows);
    Dims right = stretching_strides(b, batch + 1 + has_columns);
    if (node().op == Op::Linear) std::swap(right[batch], right[batch + 1]);
    const std::int64_t left_step = left.back();
    const std::int64_t right_step = right[batch];
    left.pop_back();
    if (has_columns) left.push_back(0);
    right.erase(right.begin() + batch);
    if (has_rows) right.insert(right.begin() + batch, 0);

    const Dims rows = offsets_of(sizes(), left);
    const Dims columns = offsets_of(sizes(), right);
    const auto flushed = [&](int i) {
      Bounds bounds = operand(i);
      for (Bound& bound : bounds) bound = with_flushed(bound, dtype);
      return bounds;
    };
    const Bounds x = flushed(0);
    const Bounds y = flushed(1);
    const Bounds bias = node().operands.size() == 3 ? flushed(2) : Bounds();
    return tabulated([&](std::size_t i) {
      RealSum sum(dtype);
      for (std::int64_t k = 0; k < a.back(); ++k) {
        const Bound& factor = x[rows[i] + k * left_step];
        sum.add(with_flushed(real::mul(factor, y[columns[i] + k * right_step], {dtype}), dtype));
      }
      if (!bias.empty()) sum.add(bias[i % bias.size()]);
      return with_flushed(sum.result(), dtype);
    });
  }

  const Fusion& fusion_;
  const Reference& reference_;
  const Contract& contract_;
  std::vector<Bounds> values_;     // By node, until their last use.
  std::vector<bool> follows_max_;  // By node: whether it depends on an Op::Max.
  mutable std::vector<Bounds> spare_;
  CallBounds call_;
  Value value_;  // The node at hand.
  bool is_result_ = false;
};

}  // namespace

std::optional<CallBounds> bound_call(const Fusion& fusion, const Inputs& inputs,
                                     const Reference& reference, const Contract& contract) {
  for (Value value = {0}; value.id < fusion.nodes().size(); ++value.id) {
    if (element_count(reference.sizes(value)) > kMaxBoundedElements) return std::nullopt;
  }
  return Walk(fusion, reference, contract).run(inputs);
}

}  // namespace fissure::oracles
