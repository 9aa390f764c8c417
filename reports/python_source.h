// The pieces that the Python scripts of a case are put together from.
#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "case_format/case.h"

namespace fissure::reports::python {

using Words = std::vector<std::string>;

enum class Dialect : std::uint8_t { Fissure, NvFuser };

/// Defines `nvfuser_fusion(fd)`.
std::string definition(const corpus::Case& test_case, Dialect dialect);

/// The case's style under that key, or nothing.
inline std::string style_of(const corpus::Case& test_case, const std::string& key) {
  return test_case.style.contains(key) ? test_case.style.at(key) : "";
}

/// A literal that gives this element of the dtype.
std::string number(const Scalar& value, DType dtype);

/// A literal for what a Max or a Min gives over no elements.
std::string identity(const Node& node);

/// What both PyTorch and nvFuser call the op, as a rule.
std::string_view function_name(Op op);

/// "torch.float32".
std::string torch_dtype(DType dtype);

/// "T3" for a tensor and "S3" for a scalar, by node. Constants get none.
Words value_names(const Fusion& fusion);

std::optional<std::int64_t> constant_extent(const Fusion& fusion, Value extent);

/// The widths of a Pad in torch's order, from the last axis, given its operands' spellings.
Words pad_widths(const Node& node, const Words& operands, const char* skipped = "0");

template <typename Range>
std::string list(const Range& items) {
  return fmt::format("[{}]", fmt::join(items, ", "));
}

template <typename Range>
std::string tuple(const Range& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

/// The statements of a function.
class Body {
 public:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += "    " + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  [[nodiscard]] std::string text() const { return text_.empty() ? "    pass\n" : text_; }

 private:
  std::string text_;
};

}  // namespace fissure::reports::python
