#include "reports/target_repro.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "reports/python_program.h"
#include "reports/python_source.h"

namespace fissure::reports {
namespace {

namespace expect = oracles::expect;
using oracles::FailureKind;
using python::Arrays;

/// Statements around the failing call.
struct Check {
  std::string before;
  std::string after;
  int storage = -1;  // That they name.
  std::set<std::string> imports;
};

std::string exact(const Scalar& value) {
  const bool is_real = std::holds_alternative<double>(value);
  return python::number(value, is_real ? DType::F64 : DType::I64);
}

std::string condition(const oracles::Mismatch::Element& element, Check& check) {
  python::Words alternatives;
  if (element.allowed) {
    const auto& [low, high] = *element.allowed;
    std::string within = exact(low) == exact(high)
                             ? "got == " + exact(low)
                             : fmt::format("{} <= got <= {}", exact(low), exact(high));
    // Python's comparisons don't tell the zeros apart.
    if (exact(low) == "0.0" || exact(high) == "-0.0") {
      const bool is_zero = element.actual == "0" || element.actual == "-0";
      if (is_zero)
        within += fmt::format(" and math.copysign(1, got) {} 0", exact(low) == "0.0" ? '>' : '<');
      if (is_zero) check.imports.insert("import math");
    }
    alternatives.push_back(within);
  }
  if (element.nan_allowed) {
    alternatives.emplace_back("math.isnan(got)");
    check.imports.insert("import math");
  }
  return fmt::format("{}", fmt::join(alternatives, " or "));
}

Check check_values(const oracles::Mismatch& mismatch) {
  // "output 1" is outputs[1].
  const std::size_t space = mismatch.tensor.find(' ');
  const std::string tensor =
      fmt::format("{}s[{}]", mismatch.tensor.substr(0, space), mismatch.tensor.substr(space + 1));
  Check check;
  for (const oracles::Mismatch::Element& element : mismatch.examples) {
    const std::string place = element.index.empty() ? tensor : tensor + python::list(element.index);
    check.after += fmt::format("got = {0}.item()\nassert {1}, f\"{0} is {{got}}\"\n", place,
                               condition(element, check));
  }
  return check;
}

/// Gives the statements that check an expectation.
class Checker {
 public:
  Checker(Arrays arrays, const corpus::Call& call, const oracles::Failure& failure)
      : arrays_(arrays), call_(call), why_(fmt::format("{:?}", failure.message)) {}

  Check operator()(std::monostate /*none*/) const { return {}; }

  Check operator()(const expect::OutputCount& e) const {
    return asserting(fmt::format("len(outputs) == {}", e.count));
  }

  Check operator()(const expect::OutputType& e) const {
    return asserting(fmt::format("outputs[{0}].dtype == {1} and outputs[{0}].shape == {2}",
                                 e.output, python::dtype_in(arrays_, e.dtype),
                                 python::tuple(e.sizes)));
  }

  Check operator()(const expect::Strides& e) const {
    return asserting(has_strides(e.output, e.strides));
  }

  Check operator()(const expect::WithinStorage& e) const {
    return {.after = fmt::format("y = outputs[{}]\n"
                                 "last = y.storage_offset() + sum((n - 1) * step for n, step in "
                                 "zip(y.shape, y.stride()))\n"
                                 "assert last < y.untyped_storage().nbytes() // y.itemsize, {}\n",
                                 e.output, why_)};
  }

  Check operator()(const expect::LiesAt& e) const {
    const char* address = is_torch() ? "data_ptr()" : "ctypes.data";
    return asserting(fmt::format("outputs[{0}].{1} == storage{2}[{3}:].{1} and {4}", e.output,
                                 address, e.storage, e.offset, has_strides(e.output, e.strides)),
                     e.storage);
  }

  Check operator()(const expect::OutsideStorage& e) const {
    return asserting(apart(e.output, fmt::format("storage{}", e.storage)), e.storage);
  }

  Check operator()(const expect::Apart& e) const {
    return asserting(apart(e.output, fmt::format("outputs[{}]", e.other)));
  }

  Check operator()(const expect::Unchanged& e) const {
    const std::int64_t at = e.byte / size_of(call_.storages.at(e.storage).dtype);
    const std::string bits = fmt::format("storage{}[{}:{}].view({}.uint8).tolist()", e.storage, at,
                                         at + 1, is_torch() ? "torch" : "np");
    return {.before = fmt::format("before = {}\n", bits),
            .after = fmt::format("assert {} == before, \"storage{}[{}] was written\"\n", bits,
                                 e.storage, at),
            .storage = e.storage};
  }

 private:
  [[nodiscard]] bool is_torch() const { return arrays_ == Arrays::Torch; }

  [[nodiscard]] Check asserting(const std::string& holds, int storage = -1) const {
    return {.after = fmt::format("assert {}, {}\n", holds, why_), .storage = storage};
  }

  [[nodiscard]] std::string has_strides(std::size_t output, const Dims& strides) const {
    return fmt::format(
        "all(n == 1 or a == b{1} for n, a, b in zip(outputs[{0}].shape, outputs[{0}].{2}, {3}))",
        output, is_torch() ? "" : fmt::format(" * outputs[{}].itemsize", output),
        is_torch() ? "stride()" : "strides", python::tuple(strides));
  }

  [[nodiscard]] std::string apart(std::size_t output, const std::string& other) const {
    if (!is_torch()) return fmt::format("not np.may_share_memory(outputs[{}], {})", output, other);
    return fmt::format("outputs[{0}].{1} != {2}.{1}", output, "untyped_storage().data_ptr()",
                       other);
  }

  Arrays arrays_;
  const corpus::Call& call_;
  std::string why_;
};

Check check_for(const corpus::Case& test_case, const TargetScript& script,
                const oracles::Failure& failure) {
  if (!script.assertion.empty()) return {.after = script.assertion + '\n'};
  if (failure.mismatch) return check_values(*failure.mismatch);
  if (failure.kind == FailureKind::AcceptedInvalid)
    return {.after = fmt::format("raise AssertionError({:?})\n", failure.message)};
  if (failure.kind == FailureKind::Hang) {
    return {.before = fmt::format("faulthandler.dump_traceback_later({:.0f}, exit=True)\n",
                                  std::ceil(script.timeout)),
            .imports = {"import faulthandler"}};
  }
  // An error on the GPU may show only once that is waited for.
  const bool waits = script.device == "cuda" && script.arrays == Arrays::Torch;
  if (std::holds_alternative<std::monostate>(failure.expectation))
    return {.after = waits ? "torch.cuda.synchronize()\n" : ""};
  return std::visit(Checker(script.arrays, test_case.calls.at(failure.call), failure),
                    failure.expectation);
}

/// Moves the lines of imports at the start of `source` into the set, and gives the rest.
std::string take_imports(std::string_view source, std::set<std::string>& imports) {
  while (source.starts_with("import ") || source.starts_with("from ") || source.starts_with('\n')) {
    const std::string_view line = source.substr(0, source.find('\n'));
    if (line.ends_with('(') || line.ends_with('\\')) break;
    if (!line.empty()) imports.emplace(line);
    source.remove_prefix(std::min(line.size() + 1, source.size()));
  }
  return std::string(source);
}

}  // namespace

std::string target_repro(const corpus::Case& test_case, const TargetScript& script,
                         const std::optional<oracles::Failure>& failure) {
  Check check = failure ? check_for(test_case, script, *failure) : Check();
  std::vector<const corpus::Call*> made;
  std::string calls;
  const corpus::Program program = test_case.program.value_or(corpus::Program());
  for (const int number : script.calls) {
    const corpus::Call& call = *made.emplace_back(&test_case.calls.at(number));
    const bool fails = failure && failure->call == number;
    calls += '\n' + python::inputs(script.arrays, test_case, call, fails ? check.storage : -1);
    if (fails) calls += check.before;
    if (call.must_refuse && (!fails || failure->kind == FailureKind::Clobbered)) {
      calls += "with contextlib.suppress(ValueError):  # This call is invalid.\n    ";
      check.imports.insert("import contextlib");
    }
    if (python::draw_count(program) > 0) calls += "torch.manual_seed(0)\n";
    calls +=
        "outputs = call(*inputs)\n" + python::backward_pass(program) + (fails ? check.after : "");
  }

  take_imports(python::imports_for(script.arrays, test_case), check.imports);
  const std::string source = take_imports(script.source, check.imports);
  std::vector<std::string> imports(check.imports.begin(), check.imports.end());
  std::ranges::sort(imports, {},
                    [](auto& line) { return std::pair(line.starts_with("from "), line); });
  const bool hangs = failure && failure->kind == FailureKind::Hang;  // Perhaps as it compiles.
  return fmt::format("{}\n\ndevice = {:?}\n{}\n\n{}{}\n{}", fmt::join(imports, "\n"), script.device,
                     hangs ? check.before : "",
                     python::input_helpers(script.arrays, made) + python::backward_helper(program),
                     source, calls);
}

}  // namespace fissure::reports
