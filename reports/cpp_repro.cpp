#include "reports/cpp_repro.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "case_format/speed_limit.h"
#include "case_format/spelling.h"
#include "compiler/graph/op_table.h"

namespace fissure::reports {
namespace {

using Words = std::vector<std::string>;

template <typename Range, typename Spell>
Words each(const Range& items, Spell spell) {
  Words words;
  words.reserve(items.size());
  for (const auto& item : items) words.push_back(spell(item));
  return words;
}

std::string braced(const Words& words) { return fmt::format("{{{}}}", fmt::join(words, ", ")); }

std::string number(const Scalar& value) {
  if (value == Scalar(INT64_MIN)) return "INT64_MIN";  // Its digits alone are out of range.
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr) return std::visit([](auto x) { return fmt::format("{}", x); }, value);
  const std::string sign = std::signbit(*real) ? "-" : "";
  if (!std::isfinite(*real)) return sign + (std::isnan(*real) ? "NAN" : "INFINITY");
  const std::string text = fmt::format("{}", *real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string braced(const Dims& dims) { return braced(each(dims, number)); }

std::string literal_of(const std::string& text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    literal += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return literal + '"';
}

std::string capitalized(std::string_view word) {
  return static_cast<char>(std::toupper(word[0])) + std::string(word.substr(1));
}

std::string spell(DType dtype) {
  std::string name(name_of(dtype));
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return "DType::" + (dtype == DType::Bool ? "Bool" : name);
}

std::string spell(const Transform& transform) {
  if (const auto* split = std::get_if<Split>(&transform)) {
    return fmt::format("Split{{.axis = {}, .factor = {}}}", split->axis, split->factor);
  }
  if (const auto* merge = std::get_if<Merge>(&transform)) {
    return fmt::format("Merge{{.axis = {}}}", merge->axis);
  }
  return fmt::format("Reorder{{.order = {}}}", braced(std::get<Reorder>(transform).order));
}

std::string spell(Contiguity flag) {
  return "Contiguity::" + capitalized(corpus::kContiguityNames[static_cast<int>(flag)]);
}

std::string spell(const Layout& layout, int rank) {
  if (layout == Layout::contiguous(rank)) return fmt::format("Layout::contiguous({})", rank);
  const auto list = [](auto& items) {
    return braced(each(items, [](auto& x) { return spell(x); }));
  };
  Words fields;
  if (!layout.transforms.empty()) fields.push_back(".transforms = " + list(layout.transforms));
  if (!layout.contiguity.empty()) fields.push_back(".contiguity = " + list(layout.contiguity));
  return "\n      " + braced(fields);
}

std::string spell(const corpus::Storage& storage) {
  const corpus::Data& data = storage.data;
  Words fields = {".kind = Data::Kind::" +
                  capitalized(corpus::kRecipeNames[static_cast<int>(data.kind)])};
  if (data.kind == corpus::Data::Kind::Values) {
    fields.push_back(".values = " + braced(each(data.values, number)));
  } else {
    fields.push_back(fmt::format(".low = {}, .high = {}", number(data.low), number(data.high)));
    if (data.seed != 0) fields.push_back(fmt::format(".seed = {}u", data.seed));
  }
  return fmt::format("{{{}, {}, {}}}", spell(storage.dtype), storage.elements, braced(fields));
}

std::string spell(const corpus::Argument& argument) {
  const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
  if (tensor == nullptr) return fmt::format("Scalar({})", number(std::get<Scalar>(argument)));
  return fmt::format("TensorArgument{{.storage = {}, .sizes = {}, .strides = {}{}}}",
                     tensor->storage, braced(tensor->sizes), braced(tensor->strides),
                     tensor->offset != 0 ? fmt::format(", .offset = {}", tensor->offset) : "");
}

class Writer {
 public:
  explicit Writer(const Fusion& fusion) : fusion_(fusion) {}

  std::string definition() {
    std::string text = "  Fusion f;\n";
    std::vector<bool> used(fusion_.nodes().size());
    for (const Node& node : fusion_.nodes()) {
      for (const Value operand : node.operands) used[operand.id] = true;
    }
    for (const Update& update : fusion_.updates())
      used[update.target.id] = used[update.value.id] = true;
    for (const Output& output : fusion_.outputs()) used[output.value.id] = true;

    int inputs = 0;
    int ops = 0;
    for (const Node& node : fusion_.nodes()) {
      if (node.op == Op::Constant) {
        names_.push_back(
            fmt::format("f.constant({}, {})", number(node.constant), spell(node.dtype)));
        continue;
      }
      const bool is_input = node.op == Op::Input;
      const std::string value = is_input ? input(node, fusion_.inputs()[inputs]) : op(node);
      const std::string name = is_input ? fmt::format("x{}", inputs++)
                                        : fmt::format("{}{}", node.is_scalar ? 's' : 't', ops++);
      text += used[names_.size()] ? fmt::format("  Value {} = {};\n", name, value)
                                  : fmt::format("  {};\n", value);
      names_.push_back(name);
    }
    for (const Update& update : fusion_.updates()) {
      text +=
          fmt::format("  f.update({}, {});\n", names_[update.target.id], names_[update.value.id]);
    }
    for (const Output& output : fusion_.outputs()) {
      text += fmt::format("  f.output({}{});\n", names_[output.value.id],
                          output.axis_order ? ", Dims" + braced(*output.axis_order) : "");
    }
    return text;
  }

 private:
  static std::string input(const Node& node, const Input& input) {
    if (node.is_scalar) return fmt::format("f.scalar_input({})", spell(node.dtype));
    if (input.on_host) return fmt::format("f.host_input({})", spell(node.dtype));
    const auto size = [](std::int64_t n) { return n == kSymbolic ? "kSymbolic" : number(n); };
    std::string layout = input.layout == Layout() ? "" : spell(input.layout, node.rank());
    if (!layout.empty()) layout.insert(0, layout[0] == '\n' ? "," : ", ");
    return fmt::format("f.input({}, {}{})", spell(node.dtype), braced(each(node.shape, size)),
                       layout);
  }

  [[nodiscard]] std::string op(const Node& node) const {
    return fmt::format("ops::{}(f, {})", info(node.op).name, fmt::join(arguments(node), ", "));
  }

  // In the order of the op's function in <fissure/ops.h>.
  [[nodiscard]] Words arguments(const Node& node) const {
    const Dims& attributes = node.attributes;
    Words values = each(node.operands, [&](Value value) { return names_[value.id]; });
    // For the places that take a bare number.
    Words bare = each(node.operands, [&](Value value) {
      return fusion_[value].op == Op::Constant ? number(fusion_[value].constant) : names_[value.id];
    });
    // Of two such places, one must give the dtype.
    const auto pair = [&](std::size_t first) -> Words {
      const bool second_is_bare = bare[first + 1] != values[first + 1];
      return {second_is_bare ? values[first] : bare[first], bare[first + 1]};
    };
    const std::string extents = braced(Words(bare.begin() + 1, bare.end()));
    const auto flag = [&] { return number(attributes[1] != 0); };
    Words per_axis;
    switch (node.op) {
      case Op::Cast:
        return {values[0], spell(node.dtype)};
      case Op::Where:
        return {values[0], pair(1)[0], pair(1)[1]};
      case Op::Reshape:
      case Op::Expand:
        return {values[0], extents};
      case Op::Slice:
        for (std::size_t i = 0; i < attributes.size(); i += 2) {
          per_axis.push_back(fmt::format(
              "{{.axis = {}, .start = {}, .stop = {}{}}}", attributes[i], bare[i + 1], bare[i + 2],
              attributes[i + 1] != 1 ? fmt::format(", .step = {}", attributes[i + 1]) : ""));
        }
        return {values[0], braced(per_axis)};
      case Op::Pad:
        for (std::size_t i = 0; i < attributes.size(); ++i) {
          per_axis.push_back(fmt::format("{{.axis = {}, .before = {}, .after = {}}}", attributes[i],
                                         bare[(2 * i) + 2], bare[(2 * i) + 3]));
        }
        return {values[0], braced(per_axis), bare[1]};
      case Op::Cat:
        return {braced(values), number(attributes[0])};
      case Op::Full:
        return {extents, values[0]};
      case Op::Iota:
        return bare;
      case Op::Var:
        return {values[0], braced(attributes), bare[1]};
      case Op::Uniform:
        return {braced(Words(bare.begin() + 3, bare.end())), values[0], bare[1], bare[2]};
      case Op::Scatter:
      case Op::ScatterAdd:
      case Op::ScatterMax:
      case Op::ScatterMin:
        return {values[0], values[1], bare[2], number(attributes[0])};
      case Op::Argsort:
        return {values[0], number(attributes[0]), flag()};
      case Op::Topk:
        return {values[0], bare[1], number(attributes[0]), flag()};
        // clang-format off
      case FISSURE_TABLE_OPS: case Op::Complex:
        return values.size() == 2 ? pair(0) : values;
      case Op::Permute: case Op::Squeeze: case Op::Broadcast: case Op::Flip: case Op::Sum:
      case Op::Prod: case Op::Max: case Op::Min: case Op::Mean:
        return {values[0], braced(attributes)};
      case Op::Size: case Op::Argmax: case Op::Argmin: case Op::Cumsum: case Op::Cumprod:
      case Op::Cummax: case Op::Cummin:
        return {values[0], number(attributes[0])};
      case Op::IndexSelect: case Op::Gather: case Op::TakeAlongAxis:
        return {values[0], values[1], number(attributes[0])};
      case Op::Input: case Op::Constant: case Op::Real: case Op::Imag: case Op::Copy: case Op::Cut:
      case Op::Matmul: case Op::Linear: case Op::GroupedMatmul: case Op::Embedding:
        break;
        // clang-format on
    }
    return values;
  }

  const Fusion& fusion_;
  Words names_;  // By node. A constant is made where it is used.
};

std::string options_of(const Options& options, std::span<const std::string> faults) {
  std::string text;
  const auto names = [&](std::string_view member, const std::set<std::string>& set) {
    if (!set.empty())
      text += fmt::format("  options.{} = {};\n", member, braced(each(set, literal_of)));
  };
  names("disabled", options.disabled);
  names("forced", options.forced);
  if (options.device) {
    Words fields;
    corpus::visit_device_fields(*options.device, [&](std::string_view name, auto field, int usual) {
      if (field != usual) fields.push_back(fmt::format(".{} = {}", name, field));
    });
    text += fmt::format("  options.device = DeviceDescription{};\n", braced(fields));
  }
  if (!faults.empty()) {
    text += fmt::format("  options.hook = faults::plant({});\n", braced(each(faults, literal_of)));
  }
  return text.empty() ? text : "\n  Options options;\n" + text;
}

std::string call_of(const corpus::Call& call, const std::string& name) {
  const auto lines = [](const auto& items) {
    std::string text;
    for (const auto& item : items) text += fmt::format("      {},\n", spell(item));
    return text;
  };
  return fmt::format(
      "\n  Call {0};\n  {0}.storages = {{\n{1}  }};\n  {0}.arguments = {{\n{2}  }};\n{3}", name,
      lines(call.storages), lines(call.arguments),
      call.must_refuse ? fmt::format("  {}.must_refuse = true;\n", name) : "");
}

}  // namespace

CppCheck cpp_check(const corpus::Case& test_case, std::span<const std::string> faults,
                   std::string_view device) {
  const std::string options = options_of(test_case.options, faults);
  std::string body = Writer(test_case.fusion).definition() + options;
  Words calls;
  for (const corpus::Call& call : test_case.calls) {
    calls.push_back(test_case.calls.size() == 1 ? "call" : fmt::format("call{}", calls.size()));
    body += call_of(call, calls.back());
  }
  const std::string limit =
      corpus::is_timed(test_case)
          ? fmt::format(".style = {{{{{}, {}}}}}, ", literal_of(corpus::kSpeedLimitStyle),
                        literal_of(test_case.style.at(corpus::kSpeedLimitStyle)))
          : "";
  return {body, fmt::format("fuzz::check({{.fusion = f, {}{}.calls = {}}}{})",
                            options.empty() ? "" : ".options = options, ", limit, braced(calls),
                            device == "sim"    ? ", fuzz::DeviceKind::Simulator"
                            : device == "cuda" ? ", fuzz::DeviceKind::Cuda"
                                               : "")};
}

std::string cpp_literal(const std::string& text) { return literal_of(text); }

std::string with_includes(const std::string& tests) {
  const auto has = [&](const char* word) { return tests.find(word) != std::string::npos; };
  return fmt::format(
      R"(// In a checkout of Fissure: make repro FILE=<this file>
#include <fissure/ops.h>
#include <gtest/gtest.h>

{}{}#include "fuzz/targets/check.h"

using namespace fissure;
using namespace fissure::corpus;
{})",
      has("NAN") || has("INFINITY") ? "#include <cmath>\n\n" : "",
      has("faults::plant") ? "#include \"fuzz/faults/faults.h\"\n" : "", tests);
}

std::string cpp_repro(const corpus::Case& test_case, std::span<const std::string> faults,
                      std::string_view device) {
  const CppCheck check = cpp_check(test_case, faults, device);
  return with_includes(fmt::format("\nTEST(Repro, {}) {{\n{}\n  EXPECT_EQ({}, \"\");\n}}\n",
                                   corpus::is_timed(test_case) ? "IsFastEnough" : "AgreesWithEager",
                                   check.statements, check.failure));
}

}  // namespace fissure::reports
