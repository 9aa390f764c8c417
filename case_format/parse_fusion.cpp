#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "case_format/data.h"
#include "case_format/parse_parts.h"
#include "case_format/spelling.h"
#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"

namespace fissure::corpus {
namespace {

// An allocation may have more axes than its tensor, through splits.
constexpr int kMaxAxis = 1000;

Dims read_axes(Line& line, std::string_view open = "[", std::string_view close = "]") {
  Dims axes;
  line.list(open, close, [&] { axes.push_back(line.integer("an axis", 0, kMaxAxis)); });
  return axes;
}

Contiguity read_contiguity(Line& line) {
  for (std::size_t flag = 0; flag < kContiguityNames.size(); ++flag) {
    if (line.accept(kContiguityNames[flag])) return static_cast<Contiguity>(flag);
  }
  line.unexpected("free, dense or broadcast");
}

Layout read_layout(Line& line, int rank) {
  if (line.accept("contiguous")) return Layout::contiguous(rank);
  Layout layout;
  const auto read_axis = [&] {
    line.expect("(");
    return static_cast<int>(line.integer("an axis", 0, kMaxAxis));
  };
  while (!line.at_end()) {
    if (line.accept("split")) {
      const int axis = read_axis();
      line.expect(",");
      layout.transforms.emplace_back(Split{axis, line.integer("a factor", 1, kMaxElements)});
      line.expect(")");
    } else if (line.accept("merge")) {
      layout.transforms.emplace_back(Merge{read_axis()});
      line.expect(")");
    } else if (line.accept("reorder")) {
      layout.transforms.emplace_back(Reorder{read_axes(line, "(", ")")});
    } else if (line.accept("contiguity")) {
      line.expect("=");
      line.list("[", "]", [&] { layout.contiguity.push_back(read_contiguity(line)); });
      break;
    } else {
      line.unexpected("contiguous, split, merge, reorder or contiguity");
    }
  }
  return layout;
}

bool has(const std::vector<std::string_view>& keywords, std::string_view keyword) {
  return std::ranges::find(keywords, keyword) != keywords.end();
}

template <typename T>
using Lists = std::map<std::string_view, std::vector<T>>;

// The lists of `keywords`, element by element.
template <typename T>
void interleave(const Lists<T>& lists, const std::vector<std::string_view>& keywords,
                std::vector<T>& result) {
  for (const std::string_view keyword : keywords) {
    if (!lists.contains(keyword)) refuse("'{}=' is missing", keyword);
    if (lists.at(keyword).size() != lists.at(keywords[0]).size()) {
      refuse("'{}' and '{}' must have one length", keywords[0], keyword);
    }
  }
  for (std::size_t i = 0; !keywords.empty() && i < lists.at(keywords[0]).size(); ++i) {
    for (const std::string_view keyword : keywords) result.push_back(lists.at(keyword)[i]);
  }
}

}  // namespace

struct FusionReader::Operand {
  std::optional<Value> value;  // Otherwise it is a number.
  Scalar number;
  std::optional<DType> dtype;  // If the number states it.
};

struct FusionReader::Arguments {
  std::vector<Operand> operands;
  Lists<Operand> extents;
  Lists<std::int64_t> attributes;
  std::optional<DType> dtype;
};

Scalar literal_as(const Scalar& value, DType dtype) {
  const Scalar converted = held_as(value, dtype);
  const auto real = [](const Scalar& scalar) {
    return std::visit([](auto x) { return static_cast<double>(x); }, scalar);
  };
  bool fits = is_floating(part_of(dtype)) ? std::isinf(real(converted)) == std::isinf(real(value))
                                          : real(converted) == real(value);
  // It saturates, at 448, where the next number would be 480.
  if (dtype == DType::F8E4M3 && std::abs(real(value)) > 464) fits = false;
  if (!fits) refuse("{} is not a value of {}", real(value), name_of(dtype));
  return converted;
}

void check_sizes(const Dims& sizes) {
  if (sizes.size() > kMaxRank) refuse("rank {} is past the limit of {}", sizes.size(), kMaxRank);
  Dims positive = sizes;
  std::erase_if(positive, [](std::int64_t size) { return size <= 0; });
  if (element_count(positive) > kMaxElements) {
    refuse("the sizes [{}] are past the limit of 2^40 elements", fmt::join(sizes, ", "));
  }
}

void FusionReader::read_definition(Line& line) {
  const std::string_view name = line.name();
  if (values_.contains(name)) refuse("{} is already defined", excerpt(name));
  // The later dtypes were free names before.
  if (const auto dtype = dtype_named(name); dtype && format_version(*dtype) == 1)
    refuse("{} is a dtype, and can't name a value", excerpt(name));
  line.expect("=");
  Value value;
  if (line.accept("input")) {
    value = read_input(line);
  } else if (line.accept("host_input")) {
    value = fusion_.host_input(line.dtype());
  } else if (line.accept("scalar_input")) {
    value = fusion_.scalar_input(line.dtype());
  } else {
    value = read_op(line);
  }
  values_.emplace(name, value);
  if (const Node& node = fusion_[value]; node.op == Op::Input)
    declarations_.push_back({name, node.dtype, node.is_scalar, node.shape});
}

void FusionReader::read_output(Line& line) {
  const Value value = read_value(line);
  std::optional<Dims> order;
  if (line.accept("order")) {
    line.expect("=");
    order = read_axes(line);
  }
  fusion_.output(value, order);
}

void FusionReader::read_update(Line& line) {
  const Value target = read_value(line);
  line.expect("=");
  fusion_.update(target, read_value(line));
}

Value FusionReader::read_input(Line& line) {
  const DType dtype = line.dtype();
  Dims shape;
  line.list("[", "]", [&] {
    shape.push_back(line.accept("?") ? kSymbolic : line.integer("a size", 0, kMaxElements));
  });
  check_sizes(shape);
  return fusion_.input(dtype, shape, read_layout(line, static_cast<int>(shape.size())));
}

Value FusionReader::read_op(Line& line) {
  const std::optional<Op> op = op_named(line.peek());
  if (!op || info(*op).family == Family::Leaf) {
    line.unexpected("input, host_input, scalar_input or the name of an op");
  }
  line.name();
  const Keywords& keywords = keywords_of(*op);
  Arguments arguments = read_arguments(line, *op);
  if (!keywords.extent_lists.empty() && std::ssize(arguments.operands) != keywords.positional) {
    refuse("{} takes {} operand{} before its keywords, not {}", info(*op).name, keywords.positional,
           keywords.positional == 1 ? "" : "s", arguments.operands.size());
  }
  if (*op == Op::Cast && !arguments.dtype) refuse("'dtype=' is missing");
  if (*op == Op::Slice && arguments.attributes.contains("axes")) {
    arguments.attributes.try_emplace("step", arguments.attributes["axes"].size(), 1);
  }
  Dims attributes;
  interleave(arguments.attributes, keywords.attribute_lists, attributes);
  interleave(arguments.attributes, keywords.attributes, attributes);
  interleave(arguments.extents, keywords.extent_lists, arguments.operands);

  std::vector<std::optional<DType>> named;
  named.reserve(arguments.operands.size());
  for (const Operand& operand : arguments.operands) {
    named.push_back(operand.value ? std::optional(fusion_[*operand.value].dtype) : std::nullopt);
  }
  std::vector<Value> operands;
  for (const Operand& operand : arguments.operands) {
    if (operand.value) {
      operands.push_back(*operand.value);
      continue;
    }
    const DType dtype = operand.dtype.value_or(
        implied_dtype(*op, named, operands.size()).value_or(natural_dtype(operand.number)));
    operands.push_back(fusion_.constant(literal_as(operand.number, dtype), dtype));
  }
  return fusion_.apply(*op, std::move(operands), std::move(attributes), arguments.dtype);
}

FusionReader::Arguments FusionReader::read_arguments(Line& line, Op op) const {
  const Keywords& keywords = keywords_of(op);
  Arguments arguments;
  line.list("(", ")", [&] {
    if (!line.at_assignment()) return arguments.operands.push_back(read_operand(line));
    const std::string_view keyword = line.name();
    line.expect("=");
    if (arguments.extents.contains(keyword) || arguments.attributes.contains(keyword) ||
        (keyword == "dtype" && arguments.dtype)) {
      refuse("'{}=' is given twice", keyword);
    }
    if (has(keywords.extent_lists, keyword)) {
      std::vector<Operand>& extents = arguments.extents[keyword];
      line.list("[", "]", [&] { extents.push_back(read_operand(line)); });
    } else if (has(keywords.attribute_lists, keyword)) {
      Dims& values = arguments.attributes[keyword];
      line.list("[", "]", [&] { values.push_back(line.integer()); });
    } else if (has(keywords.attributes, keyword)) {
      const bool is_flag = keyword != keywords.attributes[0];
      arguments.attributes[keyword] = {
          is_flag ? std::get<bool>(literal_as(line.number(), DType::Bool)) : line.integer()};
    } else if (op == Op::Cast && keyword == "dtype") {
      arguments.dtype = line.dtype();
    } else {
      refuse("{} has no keyword {}", info(op).name, excerpt(keyword));
    }
  });
  return arguments;
}

FusionReader::Operand FusionReader::read_operand(Line& line) const {
  if (dtype_named(line.peek()) && !values_.contains(line.peek())) {
    const DType dtype = line.dtype();
    line.expect("(");
    const Scalar number = line.number();
    line.expect(")");
    return {.number = number, .dtype = dtype};
  }
  if (line.at_name()) return {.value = read_value(line)};
  return {.number = line.number()};
}

Value FusionReader::read_value(Line& line) const {
  const std::string_view name = line.name();
  const auto found = values_.find(name);
  if (found == values_.end()) refuse("{} is not defined above this line", excerpt(name));
  return found->second;
}

}  // namespace fissure::corpus
