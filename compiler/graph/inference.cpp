#include "compiler/graph/inference.h"

#include <algorithm>
#include <utility>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/shape_rules.h"
#include "compiler/graph/static_size.h"

namespace fissure {
namespace {

/// What the shape rules know when an op is added.
class StaticDomain {
 public:
  using Size = StaticSize;

  StaticDomain(const Fusion& fusion, const Node& node) : fusion_(fusion), node_(node) {
    for (const Value operand : node.operands) {
      std::vector<Size>& shape = shapes_.emplace_back();
      for (const std::int64_t size : fusion[operand].shape) {
        shape.push_back(is_known(size) ? Size(size) : Size());
      }
    }
  }

  static Dims dims_of(const std::vector<Size>& shape) {
    Dims dims;
    for (const Size size : shape) dims.push_back(size.value.value_or(kSymbolic));
    return dims;
  }

  static std::optional<bool> decide(std::optional<bool> answer) { return answer; }
  static Size unknown() { return {}; }
  static Size settled(Size size) { return size; }
  static std::string text(Size size) { return size.value ? std::to_string(*size.value) : "?"; }
  void check_count(const std::vector<Size>& shape) const {
    check_shape_limits(info(node_.op).name, dims_of(shape));
  }
  [[noreturn]] void reject(const std::string& cause) const {
    refuse("{}: {}", info(node_.op).name, cause);
  }
  [[nodiscard]] const std::vector<Size>& shape(int i) const { return shapes_[i]; }
  [[nodiscard]] Size value(int i) const {
    const std::optional<std::int64_t> known = known_extent(fusion_, node_.operands[i]);
    return known ? Size(*known) : Size();
  }

 private:
  const Fusion& fusion_;
  const Node& node_;
  std::vector<std::vector<Size>> shapes_;
};

/// The number, kinds, dtypes and ranks of an op's operands, and its attributes.
class Signature {
 public:
  Signature(const Fusion& fusion, Node& node)
      : fusion_(fusion), node_(node), row_(info(node.op)), attributes_(node.attributes) {}

  void check() {
    if (row_.family == Family::Leaf) reject("it is not an operation; Fusion has a method for it");
    if (count() < row_.arity) reject("needs {} operands, but has {}", row_.arity, count());
    const DType data = operand(node_.op == Op::Where ? 1 : 0).dtype;
    if (!row_.takes(data)) {
      reject("does not take {}; cast it to {} first", name_of(data),
             row_.takes(DType::F32) && data != DType::Bool ? "f32"
             : row_.takes(DType::I64)                      ? "i64"
             : row_.takes(DType::F32)                      ? "f32"
                                                           : "c64");
    }
    if (node_.op != Op::Cast) node_.dtype = row_.gives_bool ? DType::Bool : data;
    if (node_.op == Op::Abs) node_.dtype = part_of(data);
    check_operands();
  }

 private:
  void check_operands() {
    // clang-format off
    switch (node_.op) {
      case Op::Input: case Op::Constant: return;
      case FISSURE_TABLE_OPS: case Op::Where: case Op::Cast: case Op::Complex: return pointwise();
      case Op::Real: case Op::Imag: node_.dtype = part_of(node_.dtype); [[fallthrough]];
      case Op::Copy: case Op::Cut: expect(1, 0); tensor(0); return;
      case Op::Permute: return permute();
      case Op::Reshape: expect(count(), 0); tensor(0); return extents_from(1);
      case Op::Squeeze: case Op::Flip: expect(1); return axis_set(rank());
      case Op::Broadcast: return broadcast();
      case Op::Expand: expect(1 + rank(), 0); return extents_from(1);
      case Op::Slice: return slice();
      case Op::Pad: return pad();
      case Op::Cat: return cat();
      case Op::Size: node_.is_scalar = true; [[fallthrough]];
      case Op::Argmax: case Op::Argmin: node_.dtype = DType::I64; [[fallthrough]];
      case Op::Cumsum: case Op::Cumprod: case Op::Cummax: case Op::Cummin:
        expect(1, 1); return axis();
      case Op::Full: expect(count(), 0); scalar(0); return extents_from(1);
      case Op::Iota: expect(1, 0); return extents_from(0);
      case Op::Uniform: return uniform();
      case Op::Sum: case Op::Prod: case Op::Max: case Op::Min: case Op::Mean: case Op::Var:
        return reduction();
      case Op::IndexSelect: expect(2, 1); axis(); return index(1, 1);
      case Op::Gather: case Op::TakeAlongAxis: expect(2, 1); axis(); return index(1, rank());
      case Op::Scatter: case Op::ScatterAdd: case Op::ScatterMax: case Op::ScatterMin:
        return scatter();
      case Op::Matmul: return matmul();
      case Op::Linear: return linear();
      case Op::GroupedMatmul: return grouped_matmul();
      case Op::Embedding: expect(2, 0); tensor(0, 2); return index(1, operand(1).rank());
      case Op::Argsort: case Op::Topk: return sort();
    }
    // clang-format on
  }

  void pointwise() {
    expect(row_.arity, 0);
    const int first = node_.op == Op::Where ? 1 : 0;
    if (first == 1 && operand(0).dtype != DType::Bool) {
      reject("the condition is {}, and must be bool", name_of(operand(0).dtype));
    }
    const Dims* shape = nullptr;
    for (int i = 0; i < count(); ++i) {
      if (i > first) same_dtype(first, i);
      if (operand(i).is_scalar) continue;
      if (shape != nullptr && tensor(i).size() != shape->size()) {
        reject("the shapes {} and {} differ in rank; broadcast the lower one first",
               describe_shape(*shape), describe_shape(tensor(i)));
      }
      shape = &tensor(i);
    }
    if (node_.op == Op::Complex) node_.dtype = node_.dtype == DType::F32 ? DType::C64 : DType::C128;
    node_.is_scalar = shape == nullptr;
    if (node_.is_scalar && is_complex(node_.dtype)) {
      reject("a complex value is a tensor; make one of a scalar with full");
    }
  }

  void permute() {
    expect(1);
    attributes_ = checked_permutation(row_.name, attributes_, rank());
  }

  void broadcast() {
    expect(1);
    check_shape_limits(row_.name, Dims(rank() + attributes_.size(), 1));
    axis_set(rank() + attributes_.size());
  }

  void slice() {
    if (attributes_.size() % 2 != 0) reject("needs an axis and a step for each range");
    expect(1 + attributes_.size());
    tensor(0);
    for (int i = 0; i < attributes_.size(); i += 2) {
      ascending_axis(i, 2);
      if (attributes_[i + 1] < 1) {
        reject("the step on axis {} is {}, and must be above 0", attributes_[i],
               attributes_[i + 1]);
      }
    }
    extents_from(1);
  }

  void pad() {
    expect(2 + 2 * attributes_.size());
    tensor(0);
    scalar(1);
    same_dtype(0, 1);
    for (int i = 0; i < attributes_.size(); ++i) ascending_axis(i, 1);
    extents_from(2);
  }

  void cat() {
    expect(count(), 1);
    axis();
    for (int i = 1; i < count(); ++i) {
      same_dtype(0, i);
      tensor(i, rank());
    }
  }

  void uniform() {
    expect(count(), 0);
    scalar(0);
    for (const int i : {1, 2}) {
      if (operand(i).dtype != DType::I64 || operand(i).rank() != 0) {
        reject("the {} must be an i64 scalar or tensor of rank 0", i == 1 ? "seed" : "offset");
      }
    }
    extents_from(3);
  }

  void reduction() {
    expect(row_.arity);
    extents_from(1);
    axis_set(rank());
    if (attributes_.empty()) reject("needs at least one axis");
  }

  void scatter() {
    expect(3, 1);
    axis();
    index(1, rank());
    same_dtype(0, 2);
    if (!operand(2).is_scalar) tensor(2, rank());
  }

  void matmul() {
    expect(2, 0);
    same_dtype(0, 1);
    if (tensor(0).empty() || tensor(1).empty()) reject("an operand has rank 0");
  }

  void linear() {
    expect(std::min(count(), 3), 0);
    for (int i = 1; i < count(); ++i) same_dtype(0, i);
    if (tensor(0).empty()) reject("the input has rank 0");
    tensor(1, 2);
    if (count() == 3) tensor(2, 1);
  }

  void grouped_matmul() {
    expect(3, 0);
    same_dtype(0, 1);
    index(2, 1);
    const int other = static_cast<int>(tensor(1).size());
    if (std::min(rank(), other) != 2 || std::max(rank(), other) > 3) {
      reject("the ranks are {} and {}; one must be 2, and the other 2 or 3", rank(), other);
    }
  }

  void sort() {
    expect(row_.arity, 2);
    if (attributes_[1] != 0 && attributes_[1] != 1) reject("the direction must be 0 or 1");
    node_.dtype = DType::I64;
    axis();
    extents_from(1);
  }

  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> cause, Args&&... args) const {
    refuse("{}: {}", row_.name, fmt::format(cause, std::forward<Args>(args)...));
  }

  [[nodiscard]] int count() const { return static_cast<int>(node_.operands.size()); }
  [[nodiscard]] const Node& operand(int i) const { return fusion_[node_.operands[i]]; }
  [[nodiscard]] int rank() const { return static_cast<int>(tensor(0).size()); }

  void expect(std::size_t operands, std::optional<std::size_t> attributes = std::nullopt) const {
    if (count() != operands) reject("needs {} operands, but has {}", operands, count());
    if (attributes && attributes_.size() != attributes) {
      reject("needs {} attributes, but has {}", *attributes, attributes_.size());
    }
  }

  const Dims& tensor(int i, std::optional<int> rank = std::nullopt) const {
    if (operand(i).is_scalar) reject("operand {} is a scalar, and must be a tensor", i);
    if (rank && operand(i).rank() != rank) {
      reject("operand {} has rank {}, and must have {}", i, operand(i).rank(), *rank);
    }
    return operand(i).shape;
  }

  void scalar(int i) const {
    if (!operand(i).is_scalar) reject("operand {} is a tensor, and must be a scalar", i);
  }

  void extents_from(int first) const {
    for (int i = first; i < count(); ++i) {
      scalar(i);
      if (operand(i).dtype != DType::I64) {
        reject("operand {} is {}, and must be i64", i, name_of(operand(i).dtype));
      }
    }
  }

  void index(int i, int rank) const {
    if (operand(i).dtype != DType::I64 && operand(i).dtype != DType::I32) {
      reject("the index is {}, and must be i64 or i32", name_of(operand(i).dtype));
    }
    tensor(i, rank);
  }

  /// A scalar beside a complex tensor stands for a real part.
  void same_dtype(int i, int j) const {
    const bool is_fill = operand(j).is_scalar && (node_.op == Op::Pad || is_scatter(node_.op));
    if ((is_fill ? part_of(operand(i).dtype) : operand(i).dtype) != operand(j).dtype) {
      reject("operand {} is {} but operand {} is {}; cast one of them", i,
             name_of(operand(i).dtype), j, name_of(operand(j).dtype));
    }
  }

  void axis(int i = 0) { attributes_[i] = checked_axis(row_.name, attributes_[i], rank()); }

  void ascending_axis(int i, int spacing) {
    axis(i);
    if (i > 0 && attributes_[i] <= attributes_[i - spacing]) {
      reject("axis {} follows axis {}, but the axes must be distinct and ascend", attributes_[i],
             attributes_[i - spacing]);
    }
  }

  void axis_set(int rank) {
    for (std::int64_t& a : attributes_) a = checked_axis(row_.name, a, rank);
    std::ranges::sort(attributes_);
    const auto repeat = std::ranges::adjacent_find(attributes_);
    if (repeat != attributes_.end()) reject("axis {} is named twice", *repeat);
  }

  const Fusion& fusion_;
  Node& node_;
  const OpInfo& row_;
  Dims& attributes_;
};

}  // namespace

void infer(const Fusion& fusion, Node& node) {
  Signature(fusion, node).check();
  const StaticDomain domain(fusion, node);
  const std::vector<StaticSize> shape = ShapeRules(node, domain).shape();
  domain.check_count(shape);
  node.shape = StaticDomain::dims_of(shape);
}

std::optional<std::int64_t> known_extent(const Fusion& fusion, Value extent) {
  const Node& node = fusion[extent];
  if (node.op == Op::Constant && node.dtype == DType::I64) {
    return std::get<std::int64_t>(node.constant);
  }
  if (node.op != Op::Size) return std::nullopt;
  const std::int64_t size = fusion[node.operands[0]].shape[node.attributes[0]];
  return is_known(size) ? std::optional(size) : std::nullopt;
}

}  // namespace fissure
