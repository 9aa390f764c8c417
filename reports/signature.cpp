#include "reports/signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <tuple>

#include "compiler/graph/op_table.h"
#include "corpus/data.h"

namespace fissure::reports {
namespace {

using oracles::FailureKind;
using Names = std::set<std::string>;

constexpr std::string_view kWith = ", with ";
constexpr std::string_view kOps = ": ";
constexpr std::string_view kIn = " in ";
constexpr std::string_view kNoTellingOp = "plain arithmetic";

// These checks of the simulator name a mechanism, whichever scheduler's kernel breaches them.
bool is_telling(std::string_view check) {
  return check == "simulator: a data race in shared memory" ||
         check == "simulator: overflow of a 32-bit index" ||
         check == "simulator: a launch beyond the device's limits";
}

// Symptoms that say only that the generated code is wrong.
bool is_wrong_code(const oracles::Failure& failure) {
  switch (failure.kind) {
    case FailureKind::WrongValue:
    case FailureKind::Clobbered:
    case FailureKind::Unwritten:
    case FailureKind::Nondeterministic:
    case FailureKind::DeviceFault:
      return true;
    case FailureKind::RefusedValid:
      return failure.check == oracles::kFalseIndexReport;
    default:
      return failure.check.starts_with("simulator") && !is_telling(failure.check);
  }
}

Names needs_of(const Finding& finding, const Fusion& fusion, const Names& features) {
  Names needs;
  std::size_t kernels = finding.kernels.size();
  for (const Node& node : fusion.nodes()) {
    const Family family = info(node.op).family;
    if (family == Family::Reduction) {
      needs.insert("reduction");
    } else if (family == Family::Scan) {
      needs.insert("scan");
    } else if (family == Family::Lookup || node.op == Op::Embedding) {
      needs.insert("lookup");
    } else if (family == Family::Resize) {
      needs.insert("resize");
    } else if (family == Family::Library) {
      needs.emplace(info(node.op).name);
      ++kernels;
    }
  }
  constexpr std::pair<const char*, const char*> kNeeds[] = {{"alias:update", "update"},
                                                            {"alias:shared-storage", "sharing"},
                                                            {"layout:permuted", "strides"},
                                                            {"layout:gaps", "strides"},
                                                            {"layout:expanded", "strides"},
                                                            {"layout:self-overlap", "strides"},
                                                            {"layout:offset", "offset"},
                                                            {"size:0", "empty"},
                                                            {"dtype:f16", "half"},
                                                            {"dtype:bf16", "half"},
                                                            {"data:special", "special"},
                                                            {"option:device", "tiny-device"},
                                                            {"layout:output-order", "strides"}};
  for (const auto& [feature, need] : kNeeds) {
    if (features.contains(feature)) needs.insert(need);
  }
  if (kernels > 1) needs.insert("kernels");
  return needs;
}

// These decide which ops share a kernel, and so hide the bugs of many other parts.
bool only_regroups(std::string_view cure) { return cure == "merge" || cure == "inline"; }

// The reducer puts these in the place of any op that does not matter.
Names telling_ops(const Fusion& fusion) {
  Names ops;
  for (const Node& node : fusion.nodes()) {
    const bool stands_in =
        node.op == Op::Add || node.op == Op::Neg || node.op == Op::Cast || node.op == Op::Copy;
    if (info(node.op).family != Family::Leaf && !stands_in) ops.emplace(info(node.op).name);
  }
  return ops.empty() ? Names{std::string(kNoTellingOp)} : ops;
}

Names telling_ops(const Finding& finding) {
  return telling_ops(corpus::parse_case(finding.reduced, "a finding's case").fusion);
}

// The weightiest difference between the first call and this one. New sizes bring new strides along,
// and so on.
std::string_view change_before(const Finding& finding, const corpus::Case& test_case,
                               const Names& features) {
  const corpus::Call& earlier = test_case.calls.front();
  const corpus::Call& later = test_case.calls.at(finding.failure.call);
  const auto differ = [&](auto aspect) {
    return !std::ranges::equal(earlier.arguments, later.arguments, [&](auto& a, auto& b) {
      const auto* x = std::get_if<corpus::TensorArgument>(&a);
      const auto* y = std::get_if<corpus::TensorArgument>(&b);
      return x == nullptr || y == nullptr || aspect(*x) == aspect(*y);
    });
  };
  const auto same_scalar = [](const corpus::Argument& a, const corpus::Argument& b) {
    const auto* x = std::get_if<Scalar>(&a);
    const auto* y = std::get_if<Scalar>(&b);
    return x == nullptr || y == nullptr || *x == *y;
  };
  if (differ([](auto& tensor) { return tensor.sizes; })) return "sizes";
  if (!std::ranges::equal(earlier.arguments, later.arguments, same_scalar))
    return features.contains("graph:runtime-extent") ? "sizes" : "scalars";
  // Within one storage any move changes how the inputs overlap, which only matters to an update
  // that is made in place.
  const bool shares = corpus::shares_a_storage(earlier) || corpus::shares_a_storage(later);
  if (shares && std::ranges::count(finding.cures, "in-place") > 0) return "sharing";
  if (differ([](auto& tensor) { return tensor.strides; })) return "strides";
  if (shares) return "sharing";
  if (differ([](auto& tensor) { return tensor.offset; })) return "offsets";
  // A tensor on the host reaches a kernel as a scalar.
  return std::ranges::any_of(test_case.fusion.inputs(), &Input::on_host) ? "scalars" : "data";
}

// What stands before `separator`, and the list after it.
std::pair<std::string_view, Names> split(std::string_view signature, std::string_view separator) {
  const std::size_t at = signature.find(separator);
  if (at == std::string_view::npos) return {signature, {}};
  Names names;
  std::istringstream list(std::string(signature.substr(at + separator.size())));
  for (std::string name; std::getline(list, name, '+');) names.insert(name);
  return {signature.substr(0, at), names};
}

// Most single needs are common to too many bugs to tell one.
bool are_telling(const Names& needs) {
  return needs.size() > 1 || needs.contains("special") || needs.contains("empty") ||
         needs.contains("half");
}

// Whether a case with `needs` may be cured by another switch than `head` names, for the same bug.
bool cure_is_chance(std::string_view head, const Names& needs, std::string_view other_head) {
  const auto [kind, cures] = split(head, kIn);
  const auto [other_kind, other_cures] = split(other_head, kIn);
  if (kind != other_kind || other_cures.empty()) return false;
  // What needs several kernels hides behind whichever switch made them.
  if (!cures.empty()) return are_telling(needs) && needs.contains("kernels");
  // What nothing cures may still hide behind a switch in one case, most of all behind the scheduler
  // of what it needs.
  return are_telling(needs) || std::ranges::includes(needs, other_cures);
}

// A scan reduces each prefix, with a reduction's identities, accumulators and splits.
Names with_scan_as_reduction(Names needs) {
  if (needs.erase("scan") > 0) needs.insert("reduction");
  return needs;
}

bool names_ops(std::string_view signature) {
  return signature.starts_with("wrong-") && signature.find(kOps) != std::string_view::npos;
}

}  // namespace

bool names_its_bucket(const oracles::Failure& failure) {
  switch (failure.kind) {
    case FailureKind::RefusedValid:
    case FailureKind::InternalError:
    case FailureKind::Crash:
    case FailureKind::Hang:
      return !is_wrong_code(failure);
    default:
      return false;
  }
}

std::string_view signature_kind(const oracles::Failure& failure) {
  return is_wrong_code(failure) ? kWrongResult : name_of(failure.kind);
}

std::string signature_of(const Finding& finding, const corpus::Case& reduced,
                         const Names& features) {
  const oracles::Failure& failure = finding.failure;
  if (names_its_bucket(failure)) return symptom_of(failure);
  // Something was kept from an earlier call that does not fit this one, whatever the ops.
  if (failure.call > 0 && finding.minimal) {
    return fmt::format("stale plan after new {}", change_before(finding, reduced, features));
  }

  const bool has_cure = !finding.cures.empty() && !only_regroups(finding.cures.front());
  const std::string cure = has_cure ? std::string(kIn) + finding.cures.front() : "";
  const std::string head = std::string(signature_kind(failure)) + cure;
  const Names needs = needs_of(finding, reduced.fusion, features);
  // The cure of another target's bug is one of its few layers, which alone would cover all there.
  if (needs.empty() && (!has_cure || finding.environment.target != "fissure"))
    return fmt::format("{}{}{}", head, kOps, fmt::join(telling_ops(reduced.fusion), "+"));
  return needs.empty() ? head : fmt::format("{}{}{}", head, kWith, fmt::join(needs, "+"));
}

std::string ops_of(const Finding& finding) {
  return fmt::format("{}", fmt::join(telling_ops(finding), "+"));
}

bool covers(std::string_view general, std::string_view specific) {
  if (general == specific) return true;
  const bool by_ops = names_ops(general);
  // An error's own words, and a bare kind, which is all that an unreduced case has, cover no other.
  if (!by_ops && (general.find(':') != std::string_view::npos ||
                  general.find(' ') == std::string_view::npos)) {
    return false;
  }
  const std::string_view separator = by_ops ? kOps : kWith;
  const auto [head, names] = split(general, separator);
  const auto [other_head, other_names] = split(specific, separator);
  if (by_ops) {
    return head == other_head && !other_names.empty() &&
           (names.contains(std::string(kNoTellingOp)) || std::ranges::includes(other_names, names));
  }
  if (head != other_head && !cure_is_chance(head, names, other_head)) return false;
  const Names alike = with_scan_as_reduction(names);
  return alike.size() > 1 ? std::ranges::includes(with_scan_as_reduction(other_names), alike)
                          : std::ranges::includes(other_names, names);
}

bool covers(std::string_view general, const Finding& specific) {
  if (covers(general, specific.signature)) return true;
  if (!names_ops(general)) return false;
  const auto [head, ops] = split(general, kOps);
  const auto [other_head, needs] = split(specific.signature, kWith);
  // One op is too common to tell.
  return ops.size() > 1 && head == other_head && !needs.empty() &&
         std::ranges::includes(telling_ops(specific), ops);
}

bool is_more_general(std::string_view a, std::string_view b) {
  const auto rank = [](std::string_view signature) {
    return std::tuple(!signature.ends_with(kNoTellingOp), !names_ops(signature), signature.size(),
                      signature);
  };
  return rank(a) < rank(b);
}

}  // namespace fissure::reports
