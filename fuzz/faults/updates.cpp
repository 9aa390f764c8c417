// Faults in in-place updates and aliased outputs.
#include <algorithm>

#include "compiler/segment/hazards.h"
#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

void store_densely(Compilation& compilation, Body& body) {
  for (const Member& member : compilation.segment->members) {
    const int home = compilation.segmentation->homes[member.stage->step];
    const Buffer& target = (*compilation.buffers)[home];
    if (target.input < 0) continue;
    for (Term& term : body.terms) {
      if (term.kind != Term::Kind::Store || term.buffer != home) continue;
      term.index = flatten(position_of(*compilation.graph, member), target.shape);
    }
  }
}

template <const std::string_view& kOverlooked>
void overlook(Compilation& /*compilation*/, UpdateHazard& hazard) {
  if (hazard.reason == kOverlooked) hazard.reason = {};
}

void drop_updates_without_arithmetic(Compilation& /*compilation*/, Graph& graph) {
  std::erase_if(graph.sinks, [&](const Sink& sink) {
    if (sink.target < 0) return false;
    const Step* source = &graph.steps[graph.steps[sink.step].operands[0]];
    while (source->kind == Step::Kind::View) source = &graph.steps[source->operands[0]];
    return source->kind == Step::Kind::Input;
  });
}

void drop_misaligned_updates(Compilation& compilation, Graph& graph) {
  std::erase_if(graph.sinks, [&](const Sink& sink) {
    return sink.target >= 0 &&
           !ask(divides(kernel::kVectorBytes, compilation.inputs[sink.target].address),
                Topic::Alignment);
  });
}

bool is_no_op(const Compilation& compilation, const Node& node) {
  if (node.op == Op::Copy) return true;
  if (node.op == Op::Cast) return node.dtype == compilation.node(node.operands[0]).dtype;
  if (node.op != Op::Mul && node.op != Op::Add) return false;
  const Node& other = compilation.node(node.operands[1]);
  return other.op == Op::Constant &&
         to_bits(other.constant, other.dtype) == to_bits(node.op == Op::Mul, other.dtype);
}

void return_no_ops_as_inputs(Compilation& compilation, Aliases& aliases) {
  for (std::size_t i = 0; i < aliases.outputs.size(); ++i) {
    const Output& output = compilation.fusion->outputs()[i];
    const Node& node = compilation.node(output.value);
    if (aliases.outputs[i].input >= 0 || output.axis_order || !is_no_op(compilation, node) ||
        compilation.node(node.operands[0]).op != Op::Input) {
      continue;
    }
    aliases.outputs[i] = {input_number(*compilation.fusion, node.operands[0]), /*is_input=*/true};
  }
}

void return_each_value_once(Compilation& /*compilation*/, Returned& returned) {
  std::set<std::pair<int, void*>> seen;
  std::erase_if(returned.results, [&](const Result& result) {
    const bool is_whole = result.is_input || (result.input < 0 && result.tensor.data != nullptr);
    return is_whole && !seen.emplace(result.input, result.tensor.data).second;
  });
}

}  // namespace

Group update_faults() {
  return {
      "updates",
      {{"inplace-dense-strides",
        "An update is stored with the strides of a fresh buffer, not those of its target.",
        store_densely},
       {"update-under-broadcast",
        "An update overwrites elements that other threads still read through a broadcast.",
        overlook<kBroadcastReader>},
       {"update-under-shifted-read",
        "An update is fused with a read of its target at other indices.", overlook<kOtherElement>},
       {"update-before-later-reader",
        "An update is written before a later kernel has read the old values.",
        overlook<kLaterReader>},
       {"update-under-overlapping-input",
        "An update is fused with a read of another input that overlaps its target.",
        overlook<kOverlappingReader>},
       {"view-update-skipped",
        "An update from an input, or a view of one, counts as view-only and never runs.",
        drop_updates_without_arithmetic},
       {"misaligned-update-lost",
        "An update of a misaligned input goes to an aligned copy that is never copied back.",
        drop_misaligned_updates},
       {"no-op-returns-input", "A copy of an input, x * 1 or x + 0 is returned as that input.",
        return_no_ops_as_inputs},
       {"outputs-by-value", "A tensor that is returned twice is listed once.",
        return_each_value_once}}};
}

}  // namespace fissure::faults
