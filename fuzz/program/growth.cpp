#include "fuzz/program/growth.h"

#include <algorithm>

#include "case_format/data.h"
#include "fuzz/program/roles.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

// Adds a call that differs from the last only in its data.
void repeat_call(Draft& draft) {
  draft.calls.push_back(DraftCall(draft.calls.back()));
  for (corpus::Storage& storage : draft.calls.back().storages)
    storage.data.seed += storage.data.kind == corpus::Data::Kind::Values ? 0 : 1;
  for (DraftNode& node : draft.nodes)
    node.arguments.push_back(corpus::Argument(node.arguments.back()));
}

// Gives the last call other sizes, layouts or numbers, which a compiled graph must either serve or
// guard against.
void vary_call(Choices& choices, const ProgramSwarm& swarm, Draft& draft) {
  std::vector<corpus::Storage>& storages = draft.calls.back().storages;
  Dims sizes;
  for (const DraftNode& node : draft.nodes) {
    if (const auto* tensor = std::get_if<TensorArgument>(&node.arguments.back()))
      std::ranges::copy(tensor->sizes, std::back_inserter(sizes));
  }
  const bool resizes = swarm.has(Trait::SymbolicSizes) && !sizes.empty() && !choices.percent(25);
  const std::int64_t old_size = resizes ? choices.one_of(sizes) : -1;
  const std::int64_t new_size =
      std::max<std::int64_t>(choices.one_of<std::int64_t>({old_size + 1, 2 * old_size, old_size - 1,
                                                           old_size / 2, old_size + 7, 1}),
                             1);
  for (corpus::Storage& storage : storages) storage.elements = 0;
  for (DraftNode& node : draft.nodes) {
    auto* tensor = std::get_if<TensorArgument>(&node.arguments.back());
    if (tensor == nullptr) {
      if (choices.percent(70)) node.arguments.back() = draw_number(choices, swarm, node.dtype);
      continue;
    }
    if (std::ranges::count(tensor->sizes, old_size) > 0 || choices.percent(resizes ? 0 : 35)) {
      std::ranges::replace(tensor->sizes, old_size, new_size);
      const int storage = tensor->storage;
      const bool is_plain = tensor->offset == 0 && resizes && choices.percent(60);
      *tensor = is_plain
                    ? TensorArgument{0, tensor->sizes, corpus::row_major_strides(tensor->sizes)}
                    : place(draw_placement(choices, swarm, static_cast<int>(tensor->sizes.size()),
                                           /*written=*/true),
                            tensor->sizes);
      tensor->storage = storage;
    }
    std::int64_t& elements = storages[tensor->storage].elements;
    elements = std::max(elements, corpus::storage_needed(*tensor));
  }
}

bool is_defined(const corpus::Case& test_case) {
  return validity_of(*test_case.program, test_case.calls.back()) == Validity::Defined;
}

}  // namespace

Repertoire::Repertoire(Choices& choices, const ProgramSwarm& swarm) {
  const int percent = choices.one_of({20, 35, 60, 100});
  for (const RowFamily& family : row_families()) {
    const bool is_usual = family.weight >= 20;
    int weight = choices.percent(is_usual ? 85 : percent) ? family.weight : 0;
    if (family.name == "writes") weight = swarm.has(Trait::Updates) ? family.weight : 0;
    if (family.name == "views" && swarm.has(Trait::Updates)) weight = family.weight;
    if (family.name == "motifs" && !swarm.allows(Trait::Motifs)) weight = 0;
    weights_.push_back(weight);
  }
  weights_[0] = std::max(weights_[0], 1);
}

std::optional<std::vector<int>> Repertoire::append_any(ProgramBuilder& builder,
                                                       std::optional<int> subject) {
  constexpr int kRows = 8;
  constexpr int kTriesOfARow = 3;
  Choices& choices = builder.choices;
  for (int rows = 0; rows < kRows; ++rows) {
    const std::vector<Row>& family = row_families()[choices.weighted(weights_)].rows;
    const Row* row = !used_.empty() && choices.percent(12)
                         ? choices.one_of(used_)
                         : &family[choices.below(std::ssize(family))];
    for (int tries = 0; tries < kTriesOfARow; ++tries) {
      std::vector<int> results;
      if (!builder.attempt([&] { results = append_row(builder, *row, subject); })) continue;
      used_.push_back(row);
      return results;
    }
  }
  return std::nullopt;
}

std::optional<corpus::Case> grow_program(
    Choices& choices, const GeneratorSettings& settings,
    const std::function<void(ProgramSwarm&)>& adjust,
    const std::function<void(ProgramBuilder&, Repertoire&)>& grow) {
  constexpr int kStarts = 50;
  for (int start = 0; start < kStarts; ++start) {
    ProgramSwarm swarm = draw_program_swarm(choices, settings);
    adjust(swarm);
    Repertoire repertoire(choices, swarm);
    ProgramBuilder builder(choices, swarm);
    for (const auto& [key, values] : settings.program_styles) {
      // An empty value leaves the style out.
      if (const std::string value = choices.one_of(values); !value.empty())
        builder.draft.style[key] = value;
    }
    if (!builder.attempt([&] { grow(builder, repertoire); })) continue;
    builder.finish();
    corpus::Case result = assemble(builder.draft);
    const auto statements = std::ssize(result.program->statements);
    if (statements == 0 || statements > settings.max_ops || !is_defined(result)) continue;
    // Under a mode of torch.compile, three like calls warm up, record and replay a CUDA graph.
    const bool has_mode = builder.draft.style.contains("mode");
    const int alike = has_mode ? 3 : 1;
    // Each varied call may cost the target a compilation.
    const int varied = has_mode ? choices.weighted({1, 2, 2}) : choices.weighted({13, 5, 2});
    const int calls = std::min(settings.max_calls, alike + varied);
    for (int tries = 0; tries < 2 * calls && std::ssize(result.calls) < calls; ++tries) {
      Draft draft = draft_of(result);
      repeat_call(draft);
      if (std::ssize(result.calls) >= alike) vary_call(choices, swarm, draft);
      if (corpus::Case longer = assemble(draft); is_defined(longer)) result = std::move(longer);
    }
    return result;
  }
  return std::nullopt;
}

}  // namespace fissure::fuzz
