#include "oracles/structure.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "compiler/graph/op_table.h"

namespace fissure::oracles {
namespace {

template <typename... Args>
Failure failure(FailureKind kind, const expect::Any& expectation,
                fmt::format_string<Args...> message, Args&&... args) {
  return {.kind = kind,
          .message = fmt::format(message, std::forward<Args>(args)...),
          .expectation = expectation};
}

/// A rule for outputs that is broken, or with no `why`, none.
struct Breach {
  const char* why = nullptr;
  std::optional<View> place;  // Where the output belongs, if that is in an input.
};

Breach unless(bool right, const char* why, std::optional<View> place = std::nullopt) {
  return right ? Breach() : Breach{why, std::move(place)};
}

std::string listed(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

/// For views of equal sizes, which are not empty.
bool same_strides(const View& a, const Dims& strides) {
  for (std::size_t axis = 0; axis < a.sizes.size(); ++axis) {
    if (a.sizes[axis] != 1 && a.strides[axis] != strides[axis]) return false;
  }
  return true;
}

bool same_elements(const View& a, const View& b) {
  return a.buffer == b.buffer && a.offset == b.offset && same_strides(a, b.strides);
}

Dims dense_strides(const Dims& sizes, const Dims& order) {
  Dims strides(sizes.size());
  std::int64_t stride = 1;
  for (const auto axis : std::views::reverse(order)) {
    strides[axis] = std::exchange(stride, stride * sizes[axis]);
  }
  return strides;
}

Dims dense_but_for_expansions(const View& view, const Dims& order) {
  Dims stored = view.sizes;
  for (std::size_t axis = 0; axis < stored.size(); ++axis) {
    if (view.strides[axis] == 0) stored[axis] = 1;
  }
  Dims strides = dense_strides(stored, order);
  for (std::size_t axis = 0; axis < stored.size(); ++axis) {
    if (view.strides[axis] == 0) strides[axis] = 0;
  }
  return strides;
}

class AliasRules {
 public:
  AliasRules(const Fusion& fusion, const Inputs& inputs, const Reference& reference,
             const Contract& contract)
      : fusion_(fusion),
        inputs_(inputs),
        reference_(reference),
        contract_(contract),
        targets_(update_targets(fusion, reference)) {}

  /// What a value is a view of, or the value itself.
  [[nodiscard]] Value root_of(Value value) const {
    while (is_view(value)) value = fusion_[value].operands[0];
    return value;
  }

  /// Views of one value may. A copy of an updated input may also stand for the update's value.
  [[nodiscard]] bool may_share(Value a, Value b) const {
    const std::set<Value> roots = {root_of(a), root_of(b)};
    const auto links_them = [&](const Update& update) {
      return roots == std::set{update.target, root_of(update.value)};
    };
    return roots.size() == 1 ||
           (!contract_.copies_updated_views && std::ranges::any_of(fusion_.updates(), links_them));
  }

  [[nodiscard]] bool in_an_input(const View& view) const {
    return view.buffer < inputs_.buffers.size();
  }

  /// The rules for outputs, in their order.
  [[nodiscard]] Breach breach(const Output& output, const View& actual) const {
    const Value value = output.value;
    const bool shares = in_an_input(actual);
    if (fusion_[value].op == Op::Input) {
      const View input = *reference_.in_input(value);
      return unless(shares ? same_elements(actual, input) : !contract_.shares_views,
                    "is a returned input, and must be that input", input);
    }
    if (is_updates_value(value)) {
      std::optional<View> target;
      for (std::size_t i = 0; i < targets_.size(); ++i) {
        if (fusion_.updates()[i].value != value) continue;
        if (same_elements(actual, targets_[i])) return {};
        target = targets_[i];
      }
      return unless(!contract_.copies_updated_views,
                    "is the value of an update, and must be its target", target);
    }
    if (output.axis_order && !contract_.materializes_outputs) return {};
    if (output.axis_order) return unless(!shares, "has an axis order, and must be a new tensor");
    for (Value base = value; is_view(base);) {
      base = fusion_[base].operands[0];
      if (is_updates_value(base) && fusion_[root_of(base)].op != Op::Input) return {};
      if (is_updates_value(base) && !(shares && views_updated_memory(value))) return {};
    }
    const Value root = root_of(value);
    if (fusion_[root].op != Op::Input) {
      return unless(!shares || !contract_.separates_results, "must share no storage with an input");
    }
    return breach_by_view(value, root, actual);
  }

 private:
  [[nodiscard]] Breach breach_by_view(Value value, Value root, const View& actual) const {
    const View input = *reference_.in_input(root);
    const std::optional<View> expected = reference_.in_input(value);
    if (!in_an_input(actual)) {
      const bool on_host =
          std::any_of(fusion_.inputs().begin(), fusion_.inputs().end(),
                      [&](const Input& in) { return in.value == root && in.on_host; });
      const bool promised = contract_.shares_views &&
                            (contract_.shares_views_beside_updates || targets_.empty()) &&
                            expected && !on_host && !is_updated(input);
      return unless(!promised, "is a view of an input, and must share its storage", expected);
    }
    if (contract_.copies_updated_views && is_updated(actual)) {
      return {"is a view of memory that an update touches, and must be a copy"};
    }
    // It may lie where an update has put the same values.
    const auto has_its_values = [&](const Update& update) {
      return root_of(update.value) == root &&
             reference_.in_input(update.target)->buffer == actual.buffer;
    };
    if (!contract_.separates_results && std::ranges::any_of(fusion_.updates(), has_its_values))
      return {};
    return unless(expected ? same_elements(actual, *expected) : actual.buffer == input.buffer,
                  "is a view of an input, and lies elsewhere in the inputs' memory", expected);
  }

  [[nodiscard]] bool is_view(Value value) const {
    return info(fusion_[value].op).family == Family::View;
  }

  [[nodiscard]] bool is_updates_value(Value value) const {
    return std::any_of(fusion_.updates().begin(), fusion_.updates().end(),
                       [&](const Update& update) { return update.value == value; });
  }

  [[nodiscard]] bool is_updated(const View& view) const {
    return std::any_of(targets_.begin(), targets_.end(),
                       [&](const View& target) { return share_memory(view, target); });
  }

  [[nodiscard]] bool views_updated_memory(Value value) const {
    const std::optional<View> view = reference_.in_input(value);
    return view && is_updated(*view);
  }

  const Fusion& fusion_;
  const Inputs& inputs_;
  const Reference& reference_;
  const Contract& contract_;
  std::vector<View> targets_;
};

std::optional<Failure> check_guard_bands(const Inputs& inputs, const CallResult& run) {
  if (run.guard_bytes == 0) return std::nullopt;
  const std::vector<std::byte> intact(run.guard_bytes, *run.poison);
  for (std::size_t i = 0; i < run.buffers.size(); ++i) {
    const Bytes buffer = run.buffers[i];
    const bool before =
        std::memcmp(buffer.data() - intact.size(), intact.data(), intact.size()) != 0;
    if (before || std::memcmp(buffer.data() + buffer.size(), intact.data(), intact.size()) != 0) {
      const std::size_t given = inputs.buffers.size();
      return failure(FailureKind::Clobbered, {}, "memory {} {} {}, of {} bytes, was written",
                     before ? "before" : "after", i < given ? "storage" : "allocation",
                     i < given ? i : i - given, buffer.size());
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<View> update_targets(const Fusion& fusion, const Reference& reference) {
  std::vector<View> targets;
  for (const Update& update : fusion.updates())
    targets.push_back(*reference.in_input(update.target));
  return targets;
}

std::optional<Failure> check_shapes(const Fusion& fusion, const Reference& reference,
                                    const CallResult& run, const Contract& contract) {
  if (run.outputs.size() != fusion.outputs().size()) {
    return failure(FailureKind::WrongShape, expect::OutputCount{fusion.outputs().size()},
                   "there are {} outputs instead of {}", run.outputs.size(),
                   fusion.outputs().size());
  }
  for (std::size_t i = 0; i < run.outputs.size(); ++i) {
    const View& actual = run.outputs[i];
    const Output& output = fusion.outputs()[i];
    const DType dtype = fusion[output.value].dtype;
    const Dims& sizes = reference.sizes(output.value);
    if (actual.dtype != dtype || actual.sizes != sizes) {
      return failure(FailureKind::WrongShape, expect::OutputType{i, dtype, sizes},
                     "output {} is {}{} instead of {}{}", i, name_of(actual.dtype),
                     listed(actual.sizes), name_of(dtype), listed(sizes));
    }
    if (element_count(sizes) == 0) continue;
    if (actual.buffer < 0 || actual.buffer >= run.buffers.size() ||
        !fits(actual, run.buffers[actual.buffer].size())) {
      return failure(FailureKind::WrongLayout, expect::WithinStorage{i},
                     "output {}, with sizes {} and strides {}, doesn't lie within a buffer", i,
                     listed(sizes), listed(actual.strides));
    }
    if (!output.axis_order) continue;
    const Dims dense = contract.materializes_outputs
                           ? dense_strides(sizes, *output.axis_order)
                           : dense_but_for_expansions(actual, *output.axis_order);
    if (!same_strides(actual, dense)) {
      return failure(FailureKind::WrongLayout, expect::Strides{i, dense},
                     "output {} has strides {} instead of {}", i, listed(actual.strides),
                     listed(dense));
    }
  }
  return std::nullopt;
}

std::optional<Failure> check_aliases(const Fusion& fusion, const Inputs& inputs,
                                     const Reference& reference, const Contract& contract,
                                     const CallResult& run) {
  const AliasRules rules(fusion, inputs, reference, contract);
  const auto outputs = fusion.outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const View& actual = run.outputs[i];
    if (element_count(actual.sizes) == 0) continue;
    if (const auto [why, place] = rules.breach(outputs[i], actual); why != nullptr) {
      expect::Any expectation = expect::OutsideStorage{i, actual.buffer};
      if (place) expectation = expect::LiesAt{i, place->buffer, place->offset, place->strides};
      return failure(FailureKind::WrongAlias, expectation, "output {} {}", i, why);
    }
    if (rules.in_an_input(actual) || !contract.separates_results) continue;
    for (std::size_t j = 0; j < i; ++j) {
      if (share_memory(actual, run.outputs[j]) &&
          !rules.may_share(outputs[i].value, outputs[j].value)) {
        return failure(FailureKind::WrongAlias, expect::Apart{i, j},
                       "outputs {} and {} are different values, and share memory", j, i);
      }
    }
  }
  return std::nullopt;
}

std::optional<Failure> check_untouched(const Inputs& inputs, std::span<const View> targets,
                                       const CallResult& run) {
  for (std::size_t i = 0; i < inputs.buffers.size(); ++i) {
    const Bytes before = inputs.buffers[i];
    Bytes after = run.buffers[i];
    std::vector<std::byte> restored;
    for (const View& target : targets) {
      if (target.buffer != i) continue;
      if (restored.empty()) restored.assign(after.begin(), after.end());
      after = restored;
      const int size = size_of(target.dtype);
      for_each_offset(target, [&](std::int64_t offset) {
        std::memcpy(&restored[offset * size], &before[offset * size], size);
      });
    }
    if (before.empty() || std::memcmp(before.data(), after.data(), before.size()) == 0) continue;
    const auto at =
        std::mismatch(before.begin(), before.end(), after.begin()).first - before.begin();
    return failure(FailureKind::Clobbered, expect::Unchanged{static_cast<int>(i), at},
                   "byte {} of storage {} changed, and no update may write it", at, i);
  }
  return check_guard_bands(inputs, run);
}

}  // namespace fissure::oracles
