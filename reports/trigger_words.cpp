#include "reports/trigger_words.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace fissure::reports {
namespace {

struct Words {
  std::string_view property;  // With a colon at its end, any of that kind; `text` gets the rest.
  std::string_view text;
};

// Of the properties that one edit takes away, the first in this table is the reason for the rest.
constexpr Words kWords[] = {
    {"calls:other-sharing", "a later call whose inputs share memory in another way"},
    {"calls:other-sizes", "a later call with other sizes"},
    {"calls:other-strides", "a later call with other strides"},
    {"calls:other-offset", "a later call with another storage offset"},
    {"calls:other-scalar", "a later call with another scalar"},
    {"calls:invalid", "an invalid call"},
    {"calls:several", "more than one call"},
    {"op:", "`{}`"},
    {"ops:reduction", "a reduction"},
    {"ops:scan", "a scan"},
    {"ops:extreme", "a maximum or minimum"},
    {"ops:fold", "a reduction or scan"},
    {"ops:comparison", "a comparison"},
    {"ops:several-axes", "a reduction over several axes"},
    {"ops:resize", "a pad or cat"},
    {"ops:library", "an op that runs in a library"},
    {"ops:", "a {}"},
    {"update:several", "two in-place writes"},
    {"update:any", "an in-place write"},
    {"update:from-input", "an in-place write straight from an input"},
    {"update:from-itself", "an in-place write that reads its own target"},
    {"update:target-read", "another reader of the tensor that is written"},
    {"target:shared", "a written tensor that shares memory with another input"},
    {"target:permuted", "a transposed tensor to write to"},
    {"target:gaps", "a tensor with gaps to write to"},
    {"target:strided", "a non-contiguous tensor to write to"},
    {"target:offset", "a tensor with a storage offset to write to"},
    {"target:", "a {} tensor to write to"},
    {"layout:shared", "inputs that share memory"},
    {"layout:permuted", "a transposed input"},
    {"layout:expanded", "an expanded input"},
    {"layout:gaps", "an input with gaps between its elements"},
    {"layout:overlapping", "an input that overlaps itself"},
    {"layout:strided", "a non-contiguous input"},
    {"layout:offset", "an input with a storage offset"},
    {"layout:misaligned", "a misaligned input"},
    {"dtype:", "the dtype {}"},
    {"dtypes:narrow", "a float narrower than 32 bits"},
    {"dtypes:integer", "an integer dtype"},
    {"dtypes:", "a {} dtype"},
    {"data:nan", "a NaN"},
    {"data:infinite", "an infinity"},
    {"data:extreme", "a very large or small value"},
    {"size:empty", "an empty tensor"},
    {"size:rank-0", "a 0-d tensor"},
    {"size:broadcast", "broadcasting"},
    {"size:unit-axis", "an axis of size 1"},
    {"size:large", "a large tensor"},
    {"size:long-axis", "a long axis"},
    {"size:rank-3", "three axes or more"},
    {"size:rank-2", "two axes or more"},
    {"scalar:extent", "a size that is known only at the call"},
    {"scalar:host", "a 0-d tensor on the host"},
    {"scalar:", "a scalar that is known only at the call"},
    {"output:input", "an input that is returned"},
    {"output:view", "a view of an input that is returned"},
    {"output:repeated", "a tensor that is returned twice"},
    {"output:ordered", "an output with given strides"},
    {"output:updated", "a written value that is returned"},
    {"declared:symbolic", "a size that is left open"},
    {"declared:", "an input with a declared {}"},
    {"program:backward", "a backward pass"},
    {"program:requires-grad", "an input that requires a gradient"},
    {"program:no-grad", "`torch.no_grad()`"},
    {"program:parameter", "a parameter"},
    {"program:", "{}"},
    {"style:shapes=dynamic", "dynamic shapes"},
    {"style:shapes=automatic", "a recompilation for new shapes"},
    {"style:updates=early", "a write that comes before other ops"},
    {"style:updates=sliced", "a write through two slices"},
    {"style:", "`{}`"},
    {"keyword:", "`{}`"},
    {"argument:", "the argument `\"{}\"`"},
    {"disabled:", "`{}` switched off"},
    {"forced:", "`{}` forced"},
    {"plan:segment:several-kernels", "more than one kernel"},
    {"plan:", "a plan with `{}`"},
    {"chain:", "the order `{}`"},
};

const Words* words_for(std::string_view property) {
  return std::ranges::find_if(kWords, [&](const Words& row) {
    return row.property.ends_with(':') ? property.starts_with(row.property)
                                       : property == row.property;
  });
}

std::string phrase_of(const std::string& property) {
  const Words* row = words_for(property);
  if (row == std::end(kWords)) return property;
  return fmt::format(fmt::runtime(row->text), property.substr(row->property.size()));
}

void add_once(std::string item, std::vector<std::string>& items) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

// An aspect does not matter if it was varied, and no need is about it.
std::vector<std::string> aspects_without_effect(const Trigger& trigger) {
  struct Aspect {
    std::string_view name;
    std::vector<std::string_view> kinds;
  };
  const Aspect aspects[] = {{"the dtype", {"dtype"}},
                            {"the shape", {"size:"}},
                            {"the layout", {"layout:", "target:"}},
                            {"the data", {"data:"}}};
  std::vector<std::string> names;
  for (const Aspect& aspect : aspects) {
    const auto is_about_it = [&](const std::string& property) {
      return std::ranges::any_of(aspect.kinds,
                                 [&](auto kind) { return property.starts_with(kind); });
    };
    const auto needs_it = [&](auto& need) { return std::ranges::any_of(need, is_about_it); };
    if (std::ranges::any_of(trigger.irrelevant, is_about_it) &&
        std::ranges::none_of(trigger.needs, needs_it)) {
      names.emplace_back(aspect.name);
    }
  }
  return names;
}

}  // namespace

std::string in_a_row(const std::vector<std::string>& items) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} and {}", fmt::join(std::span(items).first(items.size() - 1), ", "),
                     items.back());
}

std::vector<std::string> main_needs(const Trigger& trigger) {
  std::vector<std::string> needs;
  for (const std::set<std::string>& need : trigger.needs) {
    // A need in the compiler's own IRs is also there in the case's terms, if it has any.
    const auto is_of_ir = [](const std::string& name) { return name.starts_with("ir:"); };
    if (!need.empty() && std::ranges::none_of(need, is_of_ir))
      add_once(*std::ranges::min_element(need, {}, words_for), needs);
  }
  std::ranges::sort(needs, {}, [](auto& need) { return std::pair(words_for(need), need); });
  return needs;
}

std::vector<std::string> conditions_of(const Trigger& trigger) {
  std::vector<std::string> conditions;
  for (const std::string& need : main_needs(trigger)) {
    const auto starts = [&](std::string_view kind) { return need.starts_with(kind); };
    if (std::ranges::any_of(std::array{"calls:", "target:", "layout:", "dtype",
                                       "data:", "size:empty", "style:shapes", "program:"},
                            starts)) {
      add_once(phrase_of(need), conditions);
    }
  }
  return conditions;
}

std::string trigger_sentence(const Trigger& trigger) {
  if (!trigger.is_learned()) return {};
  std::vector<std::string> phrases;
  for (const std::string& need : main_needs(trigger)) add_once(phrase_of(need), phrases);
  std::string sentence =
      phrases.empty() ? "It needs no particular op or input" : "It needs " + in_a_row(phrases);
  if (const std::vector<std::string> idle = aspects_without_effect(trigger); !idle.empty()) {
    sentence += fmt::format("; {} {} not matter", in_a_row(idle), idle.size() > 1 ? "do" : "does");
  }
  return sentence + '.';
}

}  // namespace fissure::reports
