// The shape that each op gives, and what it asks of its operands' sizes. The rules run twice: on
// what is known when the op is added, and on each call's sizes when that is planned.
//
// A Domain has a type `Size` with arithmetic and comparisons, and says of a comparison whether it
// holds, or that it can't tell. A rule refuses only what is known to be wrong.
//
//     std::optional<bool> decide(condition);    Size unknown();    Size settled(Size);
//     std::string text(Size);    void check_count(shape);    [[noreturn]] void reject(cause);
//     shape(operand), for a tensor;    value(operand), for an extent
#pragma once

#include <fissure/fusion.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/graph/op_table.h"

namespace fissure {

/// The node's operands have the ranks and kinds that its op takes, and its axes count from zero.
template <typename Domain>
class ShapeRules {
 public:
  using Size = typename Domain::Size;
  using Shape = std::vector<Size>;

  ShapeRules(const Node& node, const Domain& domain)
      : node_(node), domain_(domain), attributes_(node.attributes) {}

  Shape shape() {
    // clang-format off
    switch (node_.op) {
      case Op::Input: case Op::Constant: case Op::Size: return {};
      case FISSURE_TABLE_OPS: case Op::Where: case Op::Cast: case Op::Complex: return pointwise();
      case Op::Real: case Op::Imag: case Op::Copy: case Op::Cut: case Op::Flip: case Op::Argsort:
      case Op::Cumsum: case Op::Cumprod: case Op::Cummax: case Op::Cummin: return tensor(0);
      case Op::Permute: return permute();
      case Op::Reshape: return reshape();
      case Op::Squeeze: return squeeze();
      case Op::Broadcast: return broadcast();
      case Op::Expand: return expand();
      case Op::Slice: return slice();
      case Op::Pad: return pad();
      case Op::Cat: return cat();
      case Op::Full: case Op::Iota: case Op::Uniform: return given();
      case Op::Var: extent(1, 0); return without_axes();
      case Op::Sum: case Op::Prod: case Op::Max: case Op::Min: case Op::Mean: return without_axes();
      case Op::Argmax: case Op::Argmin: return position_of_extreme();
      case Op::IndexSelect: return with(tensor(0), attributes_[0], tensor(1)[0]);
      case Op::Gather: case Op::TakeAlongAxis: return gather();
      case Op::Scatter: case Op::ScatterAdd: case Op::ScatterMax: case Op::ScatterMin:
        return scatter();
      case Op::Matmul: return matmul();
      case Op::Linear: return linear();
      case Op::GroupedMatmul: return grouped_matmul();
      case Op::Embedding: return embedding();
      case Op::Topk: return topk();
    }
    // clang-format on
    __builtin_unreachable();
  }

  /// After a Slice or a Pad, per axis: the position in the operand at which the result starts.
  Shape starts;

 private:
  /// No size is larger, so a slice's bound past it is past any end.
  static constexpr std::int64_t kFarthest = std::int64_t{1} << 59;

  Shape pointwise() {
    Shape result;
    for (int i = 0; i < count(); ++i) {
      const Shape& shape = tensor(i);
      result.resize(std::max(result.size(), shape.size()), 1);
      for (int a = 0; a < shape.size(); ++a) result[a] = stretched(result[a], shape[a], a);
    }
    return result;
  }

  Shape permute() {
    Shape result;
    for (const std::int64_t from : attributes_) result.push_back(tensor(0)[from]);
    return result;
  }

  Shape reshape() {
    Shape result;
    std::optional<int> inferred;
    for (int i = 1; i < count(); ++i) {
      const bool infer = holds(extent(i, -1) < 0);
      if (infer && inferred) reject("only one size may be -1");
      if (infer) inferred = i - 1;
      result.push_back(infer ? 1 : domain_.settled(value(i)));
    }
    domain_.check_count(result);
    const Size whole = product(tensor(0));
    const Size part = product(result);
    if (inferred && part == 0) reject("a size of -1 is ambiguous beside a size of 0");
    Shape literals = result;
    std::erase_if(literals, [](Size size) { return !size.is_literal() || size == 0; });
    if (fails(inferred ? divides(part, whole) : equal(part, whole)) ||
        (whole.is_literal() && fails(divides(product(literals), whole)))) {
      reject("the {} elements of {} don't fit the shape {}", text(whole), text(tensor(0)),
             text(inferred ? with(result, *inferred, -1) : result));
    }
    return inferred ? with(result, *inferred, whole / part) : result;
  }

  Shape squeeze() {
    for (const std::int64_t a : attributes_) {
      if (fails(equal(tensor(0)[a], 1)))
        reject("axis {} has size {}, and must have 1", a, text(tensor(0)[a]));
    }
    return without_axes();
  }

  Shape broadcast() {
    Shape result = tensor(0);
    for (const std::int64_t a : attributes_) result.insert(result.begin() + a, 1);
    return result;
  }

  Shape expand() {
    Shape result = tensor(0);
    for (int a = 0; a < result.size(); ++a) {
      const Size size = extent(1 + a, -1);
      if (holds(size < 0)) continue;
      if (result[a] != 1 && fails(equal(result[a], size))) {
        reject("axis {} has size {}, and only a size of 1 can become {}", a, text(result[a]),
               text(size));
      }
      if (result[a] == 1 || size.is_literal()) result[a] = size;
    }
    return result;
  }

  /// A bound may be an end of the i64 range, where adding to it would overflow.
  Size position(Size bound, Size size) {
    if (holds(bound >= 0)) {
      return fails(bound < kFarthest) ? size : either(bound < size, bound, size);
    }
    if (!holds(bound < 0)) return domain_.unknown();
    return fails(bound >= -kFarthest) ? 0 : either(bound + size >= 0, bound + size, 0);
  }

  Shape slice() {
    Shape result = tensor(0);
    starts.resize(result.size(), 0);
    for (int i = 0; i < attributes_.size(); i += 2) {
      Size& size = result[attributes_[i]];
      const Size start = starts[attributes_[i]] = position(value(1 + i), size);
      const Size span = position(value(2 + i), size) - start;
      size = fails(span > 0) ? 0 : (span - 1) / attributes_[i + 1] + 1;
    }
    return result;
  }

  Shape pad() {
    Shape result = tensor(0);
    starts.resize(result.size(), 0);
    for (int i = 0; i < attributes_.size(); ++i) {
      Size& size = result[attributes_[i]];
      const Size before = value(2 + 2 * i);
      const Size after = value(3 + 2 * i);
      for (const Size width : {before, after}) {
        if (!width.is_literal()) continue;
        if (fails(width >= -kFarthest) || fails(width <= kFarthest))
          reject("the width {} is past the limit of 2^59", text(width));
        if (size.is_literal() && fails(size + width >= 0)) crops_too_much(i, size);
      }
      if (fails(size + min_of(before, 0) + min_of(after, 0) >= 0)) crops_too_much(i, size);
      starts[attributes_[i]] = before * -1;
      size = size + before + after;
    }
    return result;
  }

  [[noreturn]] void crops_too_much(int i, Size size) const {
    reject("axis {} has size {}, so the widths {} and {} crop too much", attributes_[i], text(size),
           text(value(2 + 2 * i)), text(value(3 + 2 * i)));
  }

  Shape cat() {
    Shape result = tensor(0);
    for (int i = 1; i < count(); ++i) {
      for (int a = 0; a < result.size(); ++a) {
        result[a] =
            a == attributes_[0] ? result[a] + tensor(i)[a] : matched(result[a], tensor(i)[a], a);
      }
    }
    return result;
  }

  Shape given() {
    Shape result;
    for (int i = *first_size_operand(node_.op); i < count(); ++i) result.push_back(extent(i, 0));
    return result;
  }

  Shape position_of_extreme() {
    if (tensor(0)[attributes_[0]] == 0) reject("axis {} is empty", attributes_[0]);
    return without_axes();
  }

  Shape gather() {
    Shape result = tensor(1);
    for (int a = 0; a < result.size(); ++a) {
      if (a == attributes_[0]) continue;
      if (node_.op == Op::Gather) {
        index_fits(0, a);
      } else {
        result[a] = stretched(tensor(0)[a], result[a], a);
      }
    }
    return result;
  }

  Shape scatter() {
    for (int a = 0; a < tensor(0).size(); ++a) {
      if (a != attributes_[0]) index_fits(0, a);
      if (!tensor(2).empty()) index_fits(2, a);
    }
    return tensor(0);
  }

  Shape matmul() {
    const Shape& a = tensor(0);
    const Shape& b = tensor(1);
    contract(a.back(), b[b.size() - std::min<int>(b.size(), 2)]);
    const int batch = std::max<int>(std::max(a.size(), b.size()), 2) - 2;
    Shape result(batch, 1);
    for (const Shape* shape : {&a, &b}) {
      const int own = std::max<int>(shape->size(), 2) - 2;
      for (int i = 0, at = batch - own; i < own; ++i, ++at) {
        result[at] = stretched(result[at], (*shape)[i], at);
      }
    }
    if (a.size() > 1) result.push_back(a[a.size() - 2]);
    if (b.size() > 1) result.push_back(b.back());
    return result;
  }

  Shape linear() {
    contract(tensor(0).back(), tensor(1)[1]);
    const Size rows = count() == 2
                          ? tensor(1)[0]
                          : same(tensor(1)[0], tensor(2)[0], "the weight's and bias's rows");
    return with(tensor(0), tensor(0).size() - 1, rows);
  }

  Shape grouped_matmul() {
    const Shape& a = tensor(0);
    const Shape& b = tensor(1);
    contract(a.back(), b[b.size() - 2]);
    Shape result = {a[a.size() - 2], b.back()};
    if (a.size() == b.size()) {
      result.insert(result.begin(), tensor(2)[0]);
    } else {
      same(a.size() == 3 ? a[0] : b[0], tensor(2)[0], "the numbers of groups");
    }
    return result;
  }

  Shape embedding() {
    Shape result = tensor(1);
    result.push_back(tensor(0)[1]);
    return result;
  }

  Shape topk() {
    const Size size = tensor(0)[attributes_[0]];
    if (fails(extent(1, 0) <= size)) {
      reject("k is {}, but the axis has size {}", text(value(1)), text(size));
    }
    return with(tensor(0), attributes_[0], value(1));
  }

  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> cause, Args&&... args) const {
    domain_.reject(fmt::format(cause, std::forward<Args>(args)...));
  }

  [[nodiscard]] bool holds(const auto& condition) const {
    return domain_.decide(condition).value_or(false);
  }
  [[nodiscard]] bool fails(const auto& condition) const {
    return !domain_.decide(condition).value_or(true);
  }

  [[nodiscard]] Size either(const auto& condition, Size a, Size b) const {
    const std::optional<bool> answer = domain_.decide(condition);
    return !answer ? domain_.unknown() : *answer ? a : b;
  }

  [[nodiscard]] int count() const { return static_cast<int>(node_.operands.size()); }
  [[nodiscard]] const Shape& tensor(int i) const { return domain_.shape(i); }
  [[nodiscard]] Size value(int i) const { return domain_.value(i); }
  [[nodiscard]] std::string text(Size size) const { return domain_.text(size); }

  [[nodiscard]] std::string text(const Shape& shape) const {
    std::vector<std::string> sizes;
    sizes.reserve(shape.size());
    for (const Size size : shape) sizes.push_back(text(size));
    return fmt::format("[{}]", fmt::join(sizes, ", "));
  }

  Size extent(int i, int least) {
    if (fails(value(i) >= 0) && fails(value(i) >= least)) {
      reject("operand {} is {}, and must be at least {}", i, text(value(i)), least);
    }
    return value(i);
  }

  Size same(Size a, Size b, std::string_view which) {
    if (fails(equal(a, b))) reject("{} {} and {} differ", which, text(a), text(b));
    return b.is_literal() ? b : a;
  }

  Size matched(Size a, Size b, int axis, std::string_view remark = {}) {
    if (fails(equal(a, b)))
      reject("on axis {}, the sizes {} and {} differ{}", axis, text(a), text(b), remark);
    return b.is_literal() ? b : a;
  }

  Size stretched(Size a, Size b, int axis) {
    return a == 1 ? b : b == 1 ? a : matched(a, b, axis, ", and neither is 1");
  }

  void contract(Size a, Size b) { same(a, b, "the contracted sizes"); }

  void index_fits(int operand, int axis) const {
    if (fails(tensor(1)[axis] <= tensor(operand)[axis])) {
      reject("on axis {}, the index has size {}, more than the {} of operand {}", axis,
             text(tensor(1)[axis]), text(tensor(operand)[axis]), operand);
    }
  }

  static Size product(const Shape& shape) { return product_of(shape); }

  static Shape with(Shape shape, std::int64_t axis, Size size) {
    shape[axis] = size;
    return shape;
  }

  [[nodiscard]] Shape without_axes() const {
    Shape result;
    for (int a = 0; a < tensor(0).size(); ++a) {
      if (std::ranges::count(attributes_, a) == 0) result.push_back(tensor(0)[a]);
    }
    return result;
  }

  const Node& node_;
  const Domain& domain_;
  const Dims& attributes_;
};

}  // namespace fissure
