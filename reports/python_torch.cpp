// A fusion as a function of plain PyTorch. Scalars are Python numbers; an op on them goes through
// tensors of rank 0 wherever Python's own arithmetic could round or wrap differently.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/op_table.h"
#include "reports/python_repro.h"
#include "reports/python_source.h"

namespace fissure::reports {
namespace python {
namespace {

const std::map<Op, std::string_view> kOperators = {{Op::Add, "+"}, {Op::Sub, "-"}, {Op::Mul, "*"},
                                                   {Op::Eq, "=="}, {Op::Ne, "!="}, {Op::Lt, "<"},
                                                   {Op::Le, "<="}, {Op::Gt, ">"},  {Op::Ge, ">="}};

/// By name, for what torch lacks, or traps on.
const std::map<std::string_view, std::string_view> kHelpers = {
    {"div", R"(def div(a, b):
    trap = (b == 0) | (b.long() == -1)
    return torch.where(trap, a * b, torch.div(a, b.masked_fill(trap, 1), rounding_mode="trunc"))
)"},
    {"fmod", R"(def fmod(a, b):
    return torch.where(b == 0, a, torch.fmod(a, b.masked_fill((b == 0) | (b.long() == -1), 1)))
)"},
    {"remainder", R"(def remainder(a, b):
    return torch.where(b == 0, a, torch.remainder(a, b.masked_fill((b == 0) | (b.long() == -1), 1)))
)"},
    {"logical_shift_right", R"(def logical_shift_right(a, b):
    return torch.where(b == 0, a, (a >> 1 & torch.iinfo(a.dtype).max) >> b - 1)
)"},
    {"uniform", R"(def uniform(scale, seed, offset, shape):
    """Philox4x32-10 on the counters (0, offset), (1, offset) and so on."""
    double, n = scale.dtype == torch.float64, torch.Size(shape).numel()
    halves = lambda x: (x & 0xFFFFFFFF, x >> 32 & 0xFFFFFFFF)
    counter = torch.arange((n * (1 + double) + 3) // 4, device=device)
    (a, b), (c, d), (k0, k1) = halves(counter), halves(offset + 0 * counter), halves(seed)
    for r in range(10):
        (low_a, high_a), (low_c, high_c) = halves(a * 0xD2511F53), halves(c * 0xCD9E8D57)
        a, c = high_c ^ b ^ halves(k0 + r * 0x9E3779B9)[0], high_a ^ d ^ halves(k1 + r * 0xBB67AE85)[0]
        b, d = low_c, low_a
    w = torch.stack([a, b, c, d], 1).flatten()
    whole = (w[::2] >> 5 << 26 | w[1::2] >> 6) if double else w >> 8
    return whole[:n].to(scale.dtype).reshape(shape) / 2 ** (53 if double else 24) * scale
)"},
    {"grouped_matmul", R"(def grouped_matmul(a, b, ends):
    y = a.new_zeros(*(ends.shape if a.ndim == b.ndim else ()), a.size(-2), b.size(-1))
    start = 0
    for g, end in enumerate(ends.tolist()):
        s = slice(start, start := max(start, end))
        if b.ndim == 3:
            y[s] = a[s] @ b[g]
        elif a.ndim == 3:
            y[:, s] = a[g] @ b[:, s]
        else:
            y[g] = a[:, s] @ b[s]
    return y
)"},
    {"gcd", R"(def gcd(a, b):
    return torch.gcd(a, b).abs()
)"},
    {"erfcinv", R"(def erfcinv(x):
    return (torch.special.ndtri(x.double() / 2) / -(2**0.5)).to(x.dtype)
)"}};

/// Sizes are far from overflow, and so is a little arithmetic on them and on numbers below this.
constexpr std::int64_t kSmall = 1 << 15;

class Printer {
 public:
  explicit Printer(const corpus::Case& test_case)
      : case_(test_case),
        fusion_(test_case.fusion),
        names_(value_names(fusion_)),
        readable_(names_),
        viewed_input_(names_.size(), -1),
        is_small_(names_.size()) {}

  std::string print() {
    Words parameters;
    for (const Input& input : fusion_.inputs()) {
      const std::string& name = names_[input.value.id];
      viewed_input_[input.value.id] = parameters.size();
      parameters.push_back(name);
      if (input.on_host) readable_[input.value.id] = name + ".to(device)";
    }
    for (std::size_t id = 0; id < names_.size(); ++id) {
      const Node& node = fusion_.nodes()[id];
      is_small_[id] = stays_small(node);
      if (info(node.op).family == Family::View && !saved_.contains(node.operands[0])) {
        viewed_input_[id] = viewed_input_[node.operands[0].id];
      }
      if (info(node.op).family == Family::Leaf) continue;
      if (print_early_update(Value{static_cast<std::int32_t>(id)})) continue;
      body_.line("{} = {}", names_[id], is_small_[id] ? plain_arithmetic(node) : expression(node));
    }
    print_results();

    std::string text;
    for (const std::string_view helper : helpers_)
      text += fmt::format("{}\n\n", kHelpers.at(helper));
    return fmt::format("{}def fusion({}):\n{}", text, fmt::join(parameters, ", "), body_.text());
  }

 private:
  /// Under the styles "early" and "sliced", the value of an update is written to its target as soon
  /// as it is computed, and later ops read it from there.
  bool print_early_update(Value value) {
    const std::string style = style_of(case_, "updates");
    if (style != "early" && style != "sliced") return false;
    const auto update = std::ranges::find(fusion_.updates(), value, &Update::value);
    if (update == fusion_.updates().end()) return false;
    // A view of an input is left for last, since the views of it must stay views of that input.
    Value root = value;
    while (info(fusion_[root].op).family == Family::View) root = fusion_[root].operands[0];
    if (fusion_[root].op == Op::Input) return false;

    const Node& node = fusion_[value];
    const std::string& target = names_[update->target.id];
    const std::string& name = names_[value.id];
    const bool in_place =
        style == "early" && std::set{Op::Add, Op::Sub, Op::Mul}.contains(node.op) &&
        node.operands[0] == update->target && !may_be_overwritten(node.operands[1]);
    if (!in_place) body_.line("{} = {}", name, expression(node));
    if (written_.empty()) save_what_is_read_after(value);
    if (in_place) {
      body_.line("{}.{}_({})", target, info(node.op).name, bare(node.operands[1]));
    } else if (style == "sliced" && node.rank() > 0) {
      for (const auto part : {"::2", "1::2"})
        body_.line("{0}[..., {2}] = {1}[..., {2}]", target, name, part);
    } else {
      body_.line("{}.copy_({})", target, name);
    }
    readable_[value.id] = target;
    written_.insert(update->target);
    return true;
  }

  void save_what_is_read_after(Value last) {
    std::set<Value> read;
    for (const Node& node : fusion_.nodes().subspan(last.id + 1)) {
      read.insert(node.operands.begin(), node.operands.end());
    }
    for (const Update& update : fusion_.updates()) read.insert(update.value);
    for (const Output& output : fusion_.outputs()) {
      if (fusion_[output.value].op != Op::Input) read.insert(output.value);
    }
    for (const Value value : read) {
      if (!may_be_overwritten(value)) continue;
      const std::string copy = "old_" + names_[value.id];
      body_.line("{} = {}.clone()", copy, std::exchange(readable_[value.id], copy));
      saved_.insert(value);
    }
  }

  /// Every read of an old value comes before the first write.
  void print_results() {
    Words outputs;
    for (const auto& [value, order] : fusion_.outputs()) {
      const std::span updates = fusion_.updates();
      const auto update = std::ranges::find(updates, value, &Update::value);
      const bool is_input = fusion_[value].op == Op::Input;
      std::string output = names_[value.id];
      if (!is_input && update != updates.end()) {
        output = names_[update->target.id];
      } else if (order || (!is_input && may_be_overwritten(value))) {
        output = fmt::format("out{}", outputs.size());
        body_.line("{} = {}{}", output, bare(value), order ? in_order(*order) : ".clone()");
      } else if (!is_input) {
        output = bare(value);
      }
      outputs.push_back(output);
    }
    Words values;
    for (const auto& [target, value] : fusion_.updates()) {
      values.push_back(bare(value));
      if (!may_be_overwritten(value)) continue;
      values.back() = "new_" + names_[target.id];
      body_.line("{} = {}.clone()", values.back(), bare(value));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Value target = fusion_.updates()[i].target;
      if (!written_.contains(target)) body_.line("{}.copy_({})", names_[target.id], values[i]);
    }
    body_.line("return {}", list(outputs));
  }

  static std::string in_order(const Dims& order) {
    constexpr std::string_view kDense = ".clone(memory_format=torch.contiguous_format)";
    if (std::ranges::is_sorted(order)) return std::string(kDense);
    Dims inverse(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
    return fmt::format(".permute{}{}.permute{}", tuple(order), kDense, tuple(inverse));
  }

  /// Whether the value is an input, or a view of one, in a storage that some call updates.
  [[nodiscard]] bool may_be_overwritten(Value value) const {
    const int input = viewed_input_[value.id];
    if (input < 0 || fusion_[value].is_scalar || saved_.contains(value)) return false;
    return std::ranges::any_of(fusion_.updates(), [&](const Update& update) {
      const int target = viewed_input_[update.target.id];
      return target == input || std::ranges::any_of(case_.calls, [&](const corpus::Call& call) {
               return !call.must_refuse &&
                      std::get<corpus::TensorArgument>(call.arguments[input]).storage ==
                          std::get<corpus::TensorArgument>(call.arguments[target]).storage;
             });
    });
  }

  [[nodiscard]] bool stays_small(const Node& node) const {
    if (node.dtype != DType::I64 || !node.is_scalar) return false;
    if (node.op == Op::Constant) {
      const std::int64_t value = std::get<std::int64_t>(node.constant);
      return value > -kSmall && value < kSmall;
    }
    const auto is_factor = [&](Value v) {
      return is_small_[v.id] && (node.op != Op::Mul || fusion_[v].op != Op::Mul);
    };
    return node.op == Op::Size || (std::set{Op::Add, Op::Sub, Op::Mul}.contains(node.op) &&
                                   std::ranges::all_of(node.operands, is_factor));
  }

  [[nodiscard]] std::string plain_arithmetic(const Node& node) const {
    const std::string x = bare(node.operands[0]);
    if (node.op == Op::Size) return fmt::format("{}.size({})", x, node.attributes[0]);
    return fmt::format("{} {} {}", x, kOperators.at(node.op), bare(node.operands[1]));
  }

  [[nodiscard]] std::string bare(Value value) const {
    const Node& node = fusion_[value];
    if (node.op == Op::Constant) return number(node.constant, node.dtype);
    return readable_[value.id] +
           (widens_ && is_fp8(node.dtype) && !node.is_scalar ? ".float()" : "");
  }

  [[nodiscard]] std::string tensor(Value value, bool on_device = true) const {
    const Node& node = fusion_[value];
    if (!node.is_scalar) return bare(value);
    // As a scalar input is rounded.
    const bool saturates = node.dtype == DType::F8E4M3 && node.op == Op::Input;
    return fmt::format(
        "torch.tensor({}, dtype={}{}){}",
        saturates ? fmt::format("min(max({}, -448), 448)", bare(value)) : bare(value),
        torch_dtype(node.dtype), on_device ? ", device=device" : "",
        widens_ && is_fp8(node.dtype) ? ".float()" : "");
  }

  [[nodiscard]] std::string index(Value value) const {
    return bare(value) + (fusion_[value].dtype == DType::I64 ? "" : ".long()");
  }

  std::string pointwise(const Node& node) {
    const Node& first = fusion_[node.operands[0]];
    if (!node.is_scalar && kOperators.contains(node.op) && first.dtype != DType::Bool) {
      return fmt::format("{} {} {}", bare(node.operands[0]), kOperators.at(node.op),
                         bare(node.operands[1]));
    }
    Words operands;
    for (const Value operand : node.operands) operands.push_back(tensor(operand, !node.is_scalar));
    if (node.op == Op::Cast) {
      if (is_complex(first.dtype) && node.dtype == DType::Bool) return operands[0] + " != 0";
      const bool takes_part = is_complex(first.dtype) && !is_complex(node.dtype);
      if (takes_part) operands[0] += ".real";
      // Whether torch saturates depends on its version.
      if (node.dtype == DType::F8E4M3) operands[0] += ".float().clamp(-448, 448)";
      return fmt::format("{}.to({}{})", operands[0], torch_dtype(node.dtype),
                         first.dtype == node.dtype || takes_part ? ", copy=True" : "");
    }
    const std::string_view name =
        node.op == Op::Silu ? "nn.functional.silu" : function_name(node.op);
    const bool helped =
        kHelpers.contains(name) && (is_integer(node.dtype) || node.op == Op::Erfcinv);
    if (helped) helpers_.insert(name);
    return fmt::format("{}{}({})", helped ? "" : "torch.", name, fmt::join(operands, ", "));
  }

  /// torch has few kernels for 8-bit floats, so they are moved as the floats that they stand for.
  std::string expression(const Node& node) {
    const Family family = info(node.op).family;
    const bool stays = (family == Family::View && node.op != Op::Flip) || family == Family::Copy ||
                       node.op == Op::Cast;
    if (!is_fp8(node.dtype) || stays) return spelled(node);
    widens_ = true;
    const std::string text = spelled(node);
    widens_ = false;
    return node.is_scalar ? text : fmt::format("{}.to({})", text, torch_dtype(node.dtype));
  }

  std::string spelled(const Node& node) {
    Words operands;
    for (const Value operand : node.operands) operands.push_back(bare(operand));
    const std::string& x = operands[0];
    const std::string sizes = tuple(Words(operands.begin() + 1, operands.end()));
    const Dims& attributes = node.attributes;
    const std::string axes = tuple(attributes);
    const std::int64_t axis = attributes.empty() ? 0 : attributes[0];
    const std::string_view name = info(node.op).name;
    const std::string kept = is_integer(node.dtype) && node.dtype != DType::I64
                                 ? fmt::format(", dtype={}", torch_dtype(node.dtype))
                                 : "";
    const std::string_view direction =
        attributes.size() == 2 && attributes[1] != 0 ? "True" : "False";

    switch (node.op) {
      case FISSURE_TABLE_OPS:
      case Op::Where:
      case Op::Cast:
      case Op::Complex:
        return pointwise(node) + (node.is_scalar ? ".item()" : "");
      case Op::Real:
      case Op::Imag:
        return fmt::format("{}.{}.clone()", x, name);
      case Op::Size:
        return plain_arithmetic(node);
      case Op::Uniform:
        helpers_.insert(name);
        return fmt::format("uniform({}, {}, {}, {})", tensor(node.operands[0]), operands[1],
                           operands[2], tuple(Words(operands.begin() + 3, operands.end())));
      case Op::GroupedMatmul:
        helpers_.insert(name);
        return fmt::format("{}({})", name, fmt::join(operands, ", "));
      case Op::ScatterAdd:
      case Op::ScatterMax:
      case Op::ScatterMin:
        return accumulated(node, operands);
      case Op::Copy:
      case Op::Cut:
        return x + ".clone()";
      case Op::Reshape:
        if (style_of(case_, "reshape") == "view" && viewed_input_[node.operands[0].id] < 0) {
          return fmt::format("{}.contiguous().view({})", x, sizes);
        }
        [[fallthrough]];
      case Op::Expand:
        return fmt::format("{}.{}({})", x, name, sizes);
      case Op::Broadcast:
      case Op::Slice:
        return subscripted(node, operands);
      case Op::Pad:
        return pad(node, operands);
      case Op::Cat:
        return fmt::format("torch.cat({}, {})", list(operands), axis);
      case Op::Full:
        return fmt::format("{}.repeat({})", tensor(node.operands[0]), sizes);
      case Op::Iota:
        return fmt::format("torch.arange({}, device=device)", x);
      case Op::Sum:
        return fmt::format("{}.sum({}{})", x, axes, kept);
      case Op::Prod: {
        std::string product = x;
        for (std::size_t i = 0; i < attributes.size(); ++i) {
          product += fmt::format(".prod({}{})", attributes[i] - i, kept);
        }
        return product;
      }
      case Op::Max:
      case Op::Min:
        return extreme(node, x);
      case Op::Var:
        return fmt::format("{}.var({}, correction={})", x, axes, operands[1]);
      case Op::Argmax:
      case Op::Argmin:
        return fmt::format("{}.{}({})", x, name, axis);
      case Op::Cumsum:
      case Op::Cumprod:
        return fmt::format("{}.{}({}{})", x, name, axis, kept);
      case Op::Cummax:
      case Op::Cummin:
        return fmt::format("{}.{}({}).values", x, name, axis);
      case Op::IndexSelect:
      case Op::Gather:
        return fmt::format("{}.{}({}, {})", x, name, axis, index(node.operands[1]));
      case Op::TakeAlongAxis:
        return fmt::format("{}.take_along_dim({}, {})", x, index(node.operands[1]), axis);
      case Op::Scatter:
        return fmt::format("{}.scatter({}, {}, {})", x, axis, index(node.operands[1]), operands[2]);
      case Op::Matmul:
        return fmt::format("{} @ {}", x, operands[1]);
      case Op::Linear:
        return fmt::format("torch.nn.functional.linear({})", fmt::join(operands, ", "));
      case Op::Embedding:
        return fmt::format("torch.nn.functional.embedding({}, {})", operands[1], x);
      case Op::Argsort:
        return fmt::format("{}.argsort(dim={}, descending={}, stable=True)", x, axis, direction);
      case Op::Topk:
        return fmt::format("{}.topk({}, {}, largest={}).indices", x, operands[1], axis, direction);
      case Op::Input:
      case Op::Constant:
      case Op::Permute:
      case Op::Squeeze:
      case Op::Flip:
      case Op::Mean:
        break;
    }
    return fmt::format("{}.{}({})", x, name, axes);
  }

  [[nodiscard]] std::string accumulated(const Node& node, const Words& operands) const {
    std::string source = tensor(node.operands[2]);
    if (fusion_[node.operands[2]].is_scalar) {
      source +=
          fmt::format("{}.expand({}.shape)",
                      is_complex(node.dtype) ? fmt::format(".to({})", torch_dtype(node.dtype)) : "",
                      operands[1]);
    }
    const std::string arguments =
        fmt::format("{}, {}, {}", node.attributes[0], index(node.operands[1]), source);
    if (node.op == Op::ScatterAdd) return fmt::format("{}.scatter_add({})", operands[0], arguments);
    return fmt::format("{}.scatter_reduce({}, \"{}\")", operands[0], arguments,
                       node.op == Op::ScatterMax ? "amax" : "amin");
  }

  static std::string subscripted(const Node& node, const Words& operands) {
    Words subscripts;
    const Dims& attributes = node.attributes;
    for (std::size_t i = 0; i < attributes.size(); i += node.op == Op::Slice ? 2 : 1) {
      subscripts.resize(attributes[i], ":");
      if (node.op == Op::Broadcast) {
        subscripts.emplace_back("None");
        continue;
      }
      subscripts.push_back(fmt::format("{}:{}", operands[1 + i], operands[2 + i]));
      if (attributes[i + 1] != 1) subscripts.back() += fmt::format(":{}", attributes[i + 1]);
    }
    return operands[0] + (subscripts.empty() ? "[...]" : list(subscripts));
  }

  [[nodiscard]] std::string pad(const Node& node, const Words& operands) const {
    const std::string widths = list(pad_widths(node, operands));
    const Value fill = node.operands[1];
    // torch takes the fill as a double, and refuses one that the dtype would have to round to inf.
    if (fusion_[fill].op == Op::Constant && (node.dtype != DType::I64 || is_small_[fill.id])) {
      return fmt::format("torch.nn.functional.pad({}, {}, value={})", operands[0], widths,
                         operands[1]);
    }
    return fmt::format(
        "torch.where(torch.nn.functional.pad(torch.ones_like({0}, dtype=torch.bool), {1}), "
        "torch.nn.functional.pad({0}, {1}), {2})",
        operands[0], widths, tensor(fill));
  }

  /// Over no elements torch raises, where a fusion gives the identity.
  [[nodiscard]] std::string extreme(const Node& node, const std::string& x) const {
    const std::string axes = tuple(node.attributes);
    std::string plain = fmt::format("{}.a{}({})", x, info(node.op).name, axes);
    const Dims& shape = fusion_[node.operands[0]].shape;
    if (std::ranges::all_of(node.attributes, [&](auto a) { return shape[a] > 0; })) return plain;
    return fmt::format("{0} if {1}.numel() else {1}.new_full({1}.sum({2}).shape, {3})", plain, x,
                       axes, identity(node));
  }

  const corpus::Case& case_;
  const Fusion& fusion_;
  Words names_;
  Words readable_;                 // What an op reads a value as.
  std::vector<int> viewed_input_;  // The input that a value is, or is a view of; else -1.
  std::vector<bool> is_small_;
  std::set<Value> saved_;    // Read from a copy, since an early update may have overwritten them.
  std::set<Value> written_;  // The targets of early updates.
  std::set<std::string_view> helpers_;
  bool widens_ = false;  // An op on 8-bit floats is being spelled.
  Body body_;
};

}  // namespace
}  // namespace python

std::string torch_function(const corpus::Case& test_case) {
  return python::Printer(test_case).print();
}

}  // namespace fissure::reports
