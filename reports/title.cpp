#include "reports/title.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/expressions.h"
#include "reports/trigger_words.h"

namespace fissure::reports {
namespace {

using oracles::Failure;
using oracles::FailureKind;

constexpr std::size_t kMostConditions = 2;
constexpr std::size_t kLongestError = 70;

std::string code(std::string text) {
  constexpr std::size_t kLongest = 70;
  std::ranges::replace(text, '`', '\'');
  return '`' + (text.size() > kLongest ? text.substr(0, kLongest) + "..." : text) + '`';
}

// The number in "output 1", where a message or a mismatch names a tensor of that kind.
std::optional<std::size_t> number_after(const std::string& word, const Failure& failure) {
  const std::string& text = failure.mismatch ? failure.mismatch->tensor : failure.message;
  const std::size_t at = text.find(word + ' ');
  if (at == std::string::npos) return std::nullopt;
  return std::strtoul(text.c_str() + at + word.size(), nullptr, 10);
}

// The longest result or write has the most of the case in it.
std::string whole_case(const Expressions& all) {
  std::string longest;
  for (const auto* list : {&all.outputs, &all.writes}) {
    for (const Expression& one : *list) {
      if (one.text.size() > longest.size()) longest = one.text;
    }
  }
  return longest.empty() ? "A function without results" : code(longest);
}

bool needs_a_write(const Trigger& trigger) {
  return trigger.is_learned() && !trigger.irrelevant.contains("update:any");
}

std::string wrong_values(const Finding& finding, const Expressions& all) {
  const Failure& failure = finding.failure;
  if (const auto input = number_after("input", failure); input && *input < all.inputs.size()) {
    const auto write = std::ranges::find(all.writes, static_cast<int>(*input), &Expression::writes);
    return fmt::format("{} leaves wrong values in {}",
                       write == all.writes.end() ? whole_case(all) : code(write->text),
                       code(all.inputs[*input]));
  }
  if (number_after("gradient", failure)) return whole_case(all) + " has a wrong gradient";
  const auto output = number_after("output", failure);
  if (!output || *output >= all.outputs.size()) return whole_case(all) + " gives wrong values";
  const Expression& wrong = all.outputs[*output];
  if (all.writes.empty() || !needs_a_write(finding.evidence.trigger))
    return code(wrong.text) + " gives wrong values";
  // A fusion's outputs are all computed from the inputs as they came.
  const auto write = std::ranges::find_if(all.writes, [&](const Expression& one) {
    return one.writes && wrong.reads.contains(*one.writes) && wrong.text != all.inputs[*one.writes];
  });
  return write == all.writes.end()
             ? fmt::format("{} gives wrong values beside {}", code(wrong.text),
                           code(all.writes.front().text))
             : fmt::format("{} changes an earlier {}", code(write->text), code(wrong.text));
}

std::string error_of(const Failure& failure) {
  if (failure.check.find(" in a compiler: ") != std::string::npos ||
      failure.check.find(" in NVRTC: ") != std::string::npos) {
    return "generates code that does not compile";
  }
  std::string check = failure.check.substr(0, kLongestError);
  const std::size_t in = check.find(" in ");
  const bool is_exception = in != std::string::npos && check.find(' ') == in;
  return is_exception
             ? fmt::format("raises {} in {}", check.substr(0, in), code(check.substr(in + 4)))
             : "fails with " + code(check);
}

std::string what_goes_wrong(const Finding& finding, const Expressions& all) {
  const auto output = number_after("output", finding.failure);
  const bool is_about_output = output && *output < all.outputs.size();
  const std::string result = is_about_output ? code(all.outputs[*output].text) : whole_case(all);
  switch (finding.failure.kind) {
    case FailureKind::WrongValue:
      return wrong_values(finding, all);
    case FailureKind::WrongShape:
      return result + (is_about_output ? " has the wrong shape or dtype" : " gives other outputs");
    case FailureKind::WrongLayout:
      return result + " has the wrong strides";
    case FailureKind::WrongAlias:
      return result + " is aliased otherwise than in eager";
    case FailureKind::Clobbered:
      return whole_case(all) + " writes memory that it must not touch";
    case FailureKind::Unwritten:
      return result + " is left partly unwritten";
    case FailureKind::Nondeterministic:
      return result + " differs from run to run";
    case FailureKind::RefusedValid:
      return whole_case(all) + " is refused though it is valid";
    case FailureKind::AcceptedInvalid:
      return whole_case(all) + " accepts an invalid call";
    case FailureKind::InternalError:
      return whole_case(all) + ' ' + error_of(finding.failure);
    case FailureKind::DeviceFault:
      return whole_case(all) + " causes a CUDA error";
    case FailureKind::Crash:
      return whole_case(all) + " crashes the process";
    case FailureKind::Slow:
      return whole_case(all) + " is slow";
    case FailureKind::Hang:
      break;
  }
  return whole_case(all) + " hangs";
}

}  // namespace

std::string title_of(const Finding& finding) {
  const Environment& on = finding.environment;
  std::string title = what_goes_wrong(
      finding, expressions_of(corpus::parse_case(finding.reduced, "the reduced case")));
  if (on.target != "fissure") title += " under " + (on.compiler.empty() ? on.target : on.compiler);
  std::vector<std::string> conditions = conditions_of(finding.evidence.trigger);
  conditions.resize(std::min(conditions.size(), kMostConditions));
  return conditions.empty() ? title : title + ", with " + in_a_row(conditions);
}

}  // namespace fissure::reports
