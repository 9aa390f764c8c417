// Writes a case as text, leaving out whatever the parser would assume.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "case_format/data.h"
#include "case_format/line.h"
#include "case_format/program_text.h"
#include "case_format/spelling.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"

namespace fissure::corpus {
namespace {

using Words = std::vector<std::string>;

// Reads back as the same alternative of Scalar, with the same value.
std::string spell_exactly(const Scalar& value) {
  std::string text = std::visit([](auto x) { return fmt::format("{}", x); }, value);
  if (std::holds_alternative<double>(value) && text.find_first_of(".en") == std::string::npos) {
    text += ".0";
  }
  return text;
}

// The fewest digits that give the same element of the dtype.
std::string spell_element(const Scalar& value, DType dtype) {
  dtype = part_of(dtype);
  const Bits bits = to_bits(value, dtype);
  const Scalar element = from_bits(bits, dtype);
  if (!is_floating(dtype)) return spell_exactly(element);
  const double real = std::get<double>(element);
  const bool is_plain = !std::isfinite(real) || (real == std::trunc(real) && std::abs(real) < 1e9);
  for (int digits = 1; digits <= 9 && !is_plain && dtype != DType::F64; ++digits) {
    const std::string text = fmt::format("{:.{}g}", real, digits);
    double shorter = 0;
    std::from_chars(text.data(), text.data() + text.size(), shorter);
    if (to_bits(shorter, dtype) == bits) return fmt::format("{}", shorter);
  }
  return fmt::format("{}", real);
}

template <typename Range>
std::string bracketed(const Range& items) {
  return fmt::format("[{}]", fmt::join(items, ", "));
}

// Every `period`-th item, from `first` on.
template <typename T>
std::vector<T> every(const std::vector<T>& items, std::size_t first, std::size_t period) {
  std::vector<T> chosen;
  for (std::size_t i = first; i < items.size(); i += period) chosen.push_back(items[i]);
  return chosen;
}

std::string spell_type(const Node& node) {
  Words sizes;
  for (const std::int64_t size : node.shape) {
    sizes.push_back(size == kSymbolic ? "?" : std::to_string(size));
  }
  return fmt::format("{}{}", name_of(node.dtype), bracketed(sizes));
}

std::string spell_layout(const Layout& layout, int rank) {
  if (rank > 0 && layout == Layout::contiguous(rank)) return " contiguous";
  std::string text;
  for (const Transform& transform : layout.transforms) {
    if (const auto* split = std::get_if<Split>(&transform)) {
      text += fmt::format(" split({}, {})", split->axis, split->factor);
    } else if (const auto* merge = std::get_if<Merge>(&transform)) {
      text += fmt::format(" merge({})", merge->axis);
    } else {
      text += fmt::format(" reorder({})", fmt::join(std::get<Reorder>(transform).order, ", "));
    }
  }
  std::vector<std::string_view> flags;
  flags.reserve(layout.contiguity.size());
  for (const Contiguity flag : layout.contiguity) {
    flags.push_back(kContiguityNames[static_cast<int>(flag)]);
  }
  return flags.empty() ? text : text + " contiguity=" + bracketed(flags);
}

std::string spell_data(const Storage& storage) {
  const Data& data = storage.data;
  Words items;
  if (data.kind == Data::Kind::Values) {
    for (const Scalar& value : data.values) items.push_back(spell_element(value, storage.dtype));
  } else {
    items = {fmt::format("{}", data.low), fmt::format("{}", data.high)};
    if (data.seed != 0) items.push_back(fmt::format("seed={}", data.seed));
  }
  return fmt::format("{}({})", kRecipeNames[static_cast<int>(data.kind)], fmt::join(items, ", "));
}

class Printer {
 public:
  explicit Printer(const Case& test_case) : case_(test_case), fusion_(test_case.fusion) {}

  std::string print() {
    print_comment();
    write("fissure {}\n\n", version());
    case_.program ? print_program(*case_.program) : print_fusion();
    print_options();
    for (const Call& call : case_.calls) print_call(call);
    write("\nend\n");
    return std::move(text_);
  }

 private:
  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  [[nodiscard]] int version() const {
    int needed = case_.program ? 2 : format_version(case_.options);
    for (const Node& node : fusion_.nodes()) {
      needed = std::max({needed, format_version(node.op), format_version(node.dtype)});
    }
    for (const Call& call : case_.calls) {
      for (const Storage& storage : call.storages)
        needed = std::max(needed, format_version(storage.dtype));
    }
    return needed;
  }

  void print_comment() {
    std::string_view rest = case_.comment;
    rest = rest.substr(0, rest.find_last_not_of(" \t\r\n") + 1);
    while (!rest.empty()) {
      std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
      rest.remove_prefix(line.size());
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
      line = line.substr(0, line.find_last_not_of(" \t") + 1);
      write("#{}{}\n", line.empty() ? "" : " ", line);
    }
  }

  void print_program(const Program& program) {
    const ProgramText text(program);
    write("program\n");
    for (const ProgramInput& input : program.inputs) {
      write("{} = {}input {}{}{}\n", text.name(input.variable), input.is_number ? "scalar_" : "",
            name_of(input.dtype), input.is_parameter ? " parameter" : "",
            input.requires_grad ? " requires_grad" : "");
      input_dtypes_.push_back(input.dtype);
    }
    for (const Statement& statement : program.statements) write("{}\n", text.line(statement));
    for (const int output : program.outputs) write("output {}\n", text.name(output));
    for (const auto& [output, values, transposed] : program.backward) {
      write("backward {} values({}){}\n", text.name(output), fmt::join(values, ", "),
            transposed ? " transposed" : "");
    }
  }

  void print_fusion() {
    int inputs = 0;
    int ops = 0;
    for (const Node& node : fusion_.nodes()) {
      if (node.op == Op::Constant) {
        names_.emplace_back();
      } else if (node.op == Op::Input) {
        names_.push_back(fmt::format("x{}", inputs));
        print_input(node, fusion_.inputs()[inputs++]);
      } else {
        names_.push_back(fmt::format("{}{}", node.is_scalar ? 's' : 't', ops++));
        print_op(node);
      }
    }
    for (const Update& update : fusion_.updates()) {
      write("update {} = {}\n", names_[update.target.id], names_[update.value.id]);
    }
    for (const Output& output : fusion_.outputs()) {
      write("output {}{}\n", names_[output.value.id],
            output.axis_order ? " order=" + bracketed(*output.axis_order) : "");
    }
  }

  void print_input(const Node& node, const Input& input) {
    input_dtypes_.push_back(node.dtype);
    if (node.is_scalar || input.on_host) {
      write("{} = {}_input {}\n", names_.back(), input.on_host ? "host" : "scalar",
            name_of(node.dtype));
    } else {
      write("{} = input {}{}\n", names_.back(), spell_type(node),
            spell_layout(input.layout, node.rank()));
    }
  }

  [[nodiscard]] Words spell_operands(const Node& node) const {
    std::vector<std::optional<DType>> named;
    for (const Value operand : node.operands) {
      const Node& source = fusion_[operand];
      named.push_back(source.op == Op::Constant ? std::nullopt : std::optional(source.dtype));
    }
    Words words;
    for (const Value operand : node.operands) {
      const Node& source = fusion_[operand];
      const std::optional<DType> implied = implied_dtype(node.op, named, words.size());
      if (source.op != Op::Constant) {
        words.push_back(names_[operand.id]);
      } else if (implied == source.dtype) {
        words.push_back(spell_element(source.constant, source.dtype));
      } else if (!implied && natural_dtype(source.constant) == source.dtype) {
        words.push_back(spell_exactly(source.constant));
      } else {
        words.push_back(fmt::format("{}({})", name_of(source.dtype),
                                    spell_element(source.constant, source.dtype)));
      }
    }
    return words;
  }

  void print_op(const Node& node) {
    const Keywords& keywords = keywords_of(node.op);
    const Words operands = spell_operands(node);
    Words words = operands;
    if (!keywords.extent_lists.empty()) words.resize(keywords.positional);
    for (std::size_t i = 0; i < keywords.attribute_lists.size(); ++i) {
      const std::string_view keyword = keywords.attribute_lists[i];
      const Dims values = every(node.attributes, i, keywords.attribute_lists.size());
      if (keyword == "step" && values == Dims(values.size(), 1)) continue;
      words.push_back(fmt::format("{}={}", keyword, bracketed(values)));
    }
    for (std::size_t i = 0; i < keywords.extent_lists.size(); ++i) {
      const Words extents = every(operands, keywords.positional + i, keywords.extent_lists.size());
      words.push_back(fmt::format("{}={}", keywords.extent_lists[i], bracketed(extents)));
    }
    for (std::size_t i = 0; i < keywords.attributes.size(); ++i) {
      const Scalar value = i == 0 ? Scalar(node.attributes[i]) : Scalar(node.attributes[i] != 0);
      words.push_back(fmt::format("{}={}", keywords.attributes[i], spell_exactly(value)));
    }
    if (node.op == Op::Cast) words.push_back(fmt::format("dtype={}", name_of(node.dtype)));
    const bool shows_shape = !node.is_scalar && info(node.op).family != Family::Pointwise &&
                             node.shape != fusion_[node.operands[0]].shape;
    write("{} = {}({}){}\n", names_.back(), info(node.op).name, fmt::join(words, ", "),
          shows_shape ? "  # " + spell_type(node) : "");
  }

  void print_options() {
    const Options& options = case_.options;
    if (!options.disabled.empty() || !options.forced.empty() || options.device ||
        !case_.style.empty()) {
      write("\n");
    }
    print_names("disable", options.disabled);
    print_names("force", options.forced);
    if (options.device) {
      write("device");
      visit_device_fields(*options.device, [&](std::string_view name, auto field, int usual) {
        if (field != usual) write(" {}={}", name, field);
      });
      write("\n");
    }
    for (const auto& [key, value] : case_.style) {
      write("style {} = {}\n", spell_text(key), spell_text(value));
    }
  }

  void print_names(std::string_view statement, const std::set<std::string>& names) {
    Words words;
    for (const std::string& name : names) words.push_back(spell_text(name));
    if (!words.empty()) write("{} {}\n", statement, fmt::join(words, ", "));
  }

  // Storages are numbered as they appear, so one that is not written inline is declared as late as
  // its number allows.
  void print_call(const Call& call) {
    write("\ncall{}\n", call.must_refuse ? " must_refuse" : "");
    std::vector<int> users(call.storages.size());
    for (const Argument& argument : call.arguments) {
      if (const auto* tensor = std::get_if<TensorArgument>(&argument)) ++users.at(tensor->storage);
    }
    int declared = 0;
    const auto declare_below = [&](std::int64_t end) {
      for (; declared < end; ++declared) {
        const Storage& storage = call.storages[declared];
        write("  m{} = storage {}[{}] {}\n", declared, name_of(storage.dtype), storage.elements,
              spell_data(storage));
      }
    };
    for (std::size_t input = 0; input < call.arguments.size(); ++input) {
      const auto* tensor = std::get_if<TensorArgument>(&call.arguments[input]);
      if (tensor == nullptr) {
        write("  x{} = {}\n", input, spell_exactly(std::get<Scalar>(call.arguments[input])));
        continue;
      }
      const Storage& storage = call.storages[tensor->storage];
      const bool is_inline = tensor->storage == declared && users[declared] == 1 &&
                             storage.elements == storage_needed(*tensor) &&
                             input < input_dtypes_.size() && storage.dtype == input_dtypes_[input];
      if (is_inline) ++declared;
      declare_below(tensor->storage + 1);
      write("  x{} = {}", input, bracketed(tensor->sizes));
      if (tensor->strides != row_major_strides(tensor->sizes)) {
        write(" strides={}", bracketed(tensor->strides));
      }
      if (tensor->offset != 0) write(" offset={}", tensor->offset);
      write(" {}\n", is_inline ? spell_data(storage) : fmt::format("in m{}", tensor->storage));
    }
    declare_below(std::ssize(call.storages));
  }

  const Case& case_;
  const Fusion& fusion_;
  Words names_;  // By node; empty for a constant, which is written where it is used.
  std::vector<DType> input_dtypes_;
  std::string text_;
};

}  // namespace

std::string print_case(const Case& test_case) { return Printer(test_case).print(); }

}  // namespace fissure::corpus
