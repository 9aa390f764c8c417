#include "fuzz/generator/generator.h"

#include "case_format/data.h"
#include "fuzz/generator/calls.h"
#include "fuzz/generator/data.h"
#include "fuzz/generator/placement.h"
#include "fuzz/generator/steps.h"

namespace fissure::fuzz {

corpus::Case generate(Choices& choices, const GeneratorSettings& settings) {
  Swarm swarm = draw_swarm(choices, settings);
  const bool has_invalid_call = swarm.has(Trait::InvalidCalls) && settings.max_calls > 1;
  if (has_invalid_call) swarm.calls = std::min(swarm.calls, settings.max_calls - 1);

  Builder builder(choices, swarm);
  builder.draft.options = draw_options(choices, swarm);
  for (const auto& [key, values] : settings.styles)
    builder.draft.style[key] = choices.one_of(values);
  grow_graph(builder);
  add_calls(builder);
  corpus::Case result = assemble(builder.draft);
  if (has_invalid_call) add_near_valid_call(choices, result);
  return result;
}

corpus::Case generate(std::uint64_t seed, std::uint64_t index, const GeneratorSettings& settings) {
  Choices choices = Choices::seeded(seed, index);
  return generate(choices, settings);
}

corpus::Case generate_from_bytes(std::span<const std::uint8_t> bytes) {
  Choices choices = Choices::from_bytes(bytes);
  return generate(choices);
}

corpus::Call generate_tensor(Choices& choices, const GeneratorSettings& settings) {
  const Swarm swarm = draw_swarm(choices, settings);
  const int rank = choices.percent(8) ? 0 : swarm.rank;
  const Dims sizes = sizes_in(draw_shape(choices, swarm, rank, swarm.elements), 0);
  const corpus::TensorArgument tensor = place(draw_placement(choices, swarm, rank, false), sizes);
  const DType dtype = swarm.dtypes[0];
  const corpus::Data data =
      draw_data(choices, draw_flavour(choices, swarm), 3, dtype, Role::Any, 0);
  return {{{dtype, corpus::storage_needed(tensor), data}}, {tensor}};
}

}  // namespace fissure::fuzz
