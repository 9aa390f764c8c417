#include "case_format/spelling.h"

#include "case_format/case.h"
#include "compiler/graph/op_table.h"

namespace fissure::corpus {
namespace {

Keywords make_keywords(const OpInfo& row) {
  // clang-format off
  switch (row.op) {
    case Op::Input: case Op::Constant: case FISSURE_TABLE_OPS: case Op::Where: case Op::Cast:
    case Op::Real: case Op::Imag: case Op::Complex: case Op::Copy: case Op::Cut: case Op::Iota:
    case Op::Matmul: case Op::Linear: case Op::GroupedMatmul: case Op::Embedding:
      break;
    case Op::Permute:
      return {.attribute_lists = {"order"}};
    case Op::Reshape: case Op::Expand: case Op::Full: case Op::Uniform:
      return {.extent_lists = {"shape"}, .positional = *first_size_operand(row.op)};
    case Op::Squeeze: case Op::Broadcast: case Op::Flip: case Op::Sum: case Op::Prod: case Op::Max:
    case Op::Min: case Op::Mean: case Op::Var:
      return {.attribute_lists = {"axes"}};
    case Op::Slice:
      return {.attribute_lists = {"axes", "step"}, .extent_lists = {"start", "stop"},
              .positional = 1};
    case Op::Pad:
      return {.attribute_lists = {"axes"}, .extent_lists = {"before", "after"}, .positional = 2};
    case Op::Cat: case Op::Size: case Op::Argmax: case Op::Argmin: case Op::Cumsum:
    case Op::Cumprod: case Op::Cummax: case Op::Cummin: case Op::IndexSelect: case Op::Gather:
    case Op::TakeAlongAxis: case Op::Scatter: case Op::ScatterAdd: case Op::ScatterMax:
    case Op::ScatterMin:
      return {.attributes = {"axis"}};
    case Op::Argsort:
      return {.attributes = {"axis", "descending"}};
    case Op::Topk:
      return {.attributes = {"axis", "largest"}};
  }
  // clang-format on
  return {};
}

}  // namespace

const Keywords& keywords_of(Op op) {
  static const std::vector<Keywords> table = [] {
    std::vector<Keywords> rows;
    for (const OpInfo& row : all_ops()) rows.push_back(make_keywords(row));
    return rows;
  }();
  return table[static_cast<std::size_t>(op)];
}

std::optional<DType> implied_dtype(Op op, std::span<const std::optional<DType>> named,
                                   std::size_t position) {
  if (op == Op::Where && position == 0) return DType::Bool;
  if (info(op).family == Family::Pointwise || op == Op::Complex) {
    for (std::size_t i = op == Op::Where ? 1 : 0; i < named.size() && i < 3; ++i) {
      if (named[i]) return named[i];
    }
    return std::nullopt;
  }
  if ((op == Op::Pad && position == 1) || (is_scatter(op) && position == 2)) {
    return named[0] ? std::optional(part_of(*named[0])) : std::nullopt;
  }
  if ((op == Op::Full || op == Op::Uniform) && position == 0) return std::nullopt;
  return DType::I64;
}

int format_version(Op op) {
  const bool is_new = info(op).family == Family::Parts || op == Op::Uniform ||
                      (is_scatter(op) && op != Op::Scatter) || op == Op::GroupedMatmul;
  return is_new ? 2 : 1;
}

int format_version(DType dtype) { return dtype <= DType::Bool ? 1 : 2; }

int format_version(const Options& options) {
  bool is_new = false;
  for (const char* name :
       {"atomics", "cluster", "shared-rows", "unroll", "horizontal", "grid-barrier"}) {
    is_new |= options.disabled.contains(name) || options.forced.contains(name);
  }
  if (options.device) {
    constexpr int kFirstVersionFields = 7;
    int position = 0;
    visit_device_fields(*options.device, [&](std::string_view, auto field, int usual) {
      is_new |= ++position > kFirstVersionFields && field != usual;
    });
  }
  return is_new ? 2 : 1;
}

DType natural_dtype(const Scalar& value) {
  if (std::holds_alternative<double>(value)) return DType::F64;
  return std::holds_alternative<bool>(value) ? DType::Bool : DType::I64;
}

}  // namespace fissure::corpus
