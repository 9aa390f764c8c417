#include "compiler/segment/hazards.h"

#include "compiler/hook.h"
#include "compiler/segment/memory_order.h"

namespace fissure {
namespace {

struct Reader {
  int segment;
  const Member* member;
  const Read* read;
};

/// Why the member can't write its target, or nothing.
std::string_view hazard_of(const Graph& graph, const Aliases& aliases, const Segmentation& plan,
                           const std::vector<std::vector<Reader>>& readers, int segment,
                           const Member& writer) {
  const int target = plan.homes[writer.stage->step];
  const Index written = dot(writer.at, plan.buffers[target].strides);
  for (const auto& [input, overlap] : aliases.overlapping(target)) {
    for (const auto& [number, member, read] : readers[input]) {
      if (number < segment) continue;
      if (number > segment) return kLaterReader;
      if (overlap != Overlap::Identical) return kOverlappingReader;
      const bool reduces = graph.steps[member->stage->step].kind == Step::Kind::Reduce;
      const Scope scope = reduces || member->feeds_full ? Scope::Full : member->scope;
      if (scope != writer.scope || (!reduces && member->scope != scope)) return kBroadcastReader;
      const Index address = dot(Substitution(member->at)(read->at), plan.buffers[input].strides);
      if (!same(address, written)) {
        return address.terms().size() < written.terms().size() ? kBroadcastReader : kOtherElement;
      }
    }
  }
  return {};
}

/// Sends the step to new memory, and gives the segment that copies it to its target.
Segment defer(Planning& planning, Graph& graph, Segmentation& plan, int step) {
  const int target = plan.homes[step];
  const Buffer buffer = plan.buffers[target];
  const Indices own = variables(planning.algebra, buffer.shape);
  const Motion motion = motion_of(dot(own, buffer.strides), buffer.dtype, buffer.shape);
  plan.homes[step] = static_cast<int>(plan.buffers.size());
  plan.buffers.push_back({buffer.dtype, buffer.shape,
                          dense_strides(buffer.shape, memory_order({&motion, 1}, own.size()))});

  Step copy = graph.steps[step];
  copy.operands = {step};
  graph.steps.push_back(std::move(copy));
  plan.homes.push_back(target);
  plan.stored.push_back(true);
  const int id = static_cast<int>(graph.steps.size()) - 1;
  Member member{&plan.stages.emplace_back(Stage{id, "a deferred update", 1, {{step, own}}})};
  Segment segment;
  for (const Size size : buffer.shape) {
    member.at.push_back(variable(planning.algebra, segment.axes.size(), size));
    if (size != 1) segment.axes.push_back(size);
  }
  segment.members.push_back(std::move(member));
  return segment;
}

}  // namespace

void defer_hazards(Planning& planning, Graph& graph, const Aliases& aliases,
                   Segmentation& segmentation) {
  std::vector<std::vector<Reader>> readers(segmentation.buffers.size());
  for (int number = 0; number < segmentation.segments.size(); ++number) {
    for (const Member& member : segmentation.segments[number].members) {
      for (const Read& read : member.stage->reads) {
        const Step& source = graph.steps[read.step];
        if (source.kind == Step::Kind::Input)
          readers[source.input].push_back({number, &member, &read});
      }
    }
  }

  std::vector<Segment> copies;
  for (int number = 0; number < segmentation.segments.size(); ++number) {
    for (const Member& member : segmentation.segments[number].members) {
      const int step = member.stage->step;
      if (segmentation.buffers[segmentation.homes[step]].input < 0) continue;
      UpdateHazard hazard{planning.switches.on(Pass::InPlace)
                              ? hazard_of(graph, aliases, segmentation, readers, number, member)
                              : "writing in place is switched off"};
      planning.hook.show(hazard);
      planning.features.insert(hazard.reason.empty() ? "update:direct" : "update:deferred");
      if (hazard.reason.empty()) continue;
      copies.push_back(defer(planning, graph, segmentation, step));
      copies.back().reason = hazard.reason;
    }
  }
  segmentation.segments.insert(segmentation.segments.end(), copies.begin(), copies.end());
}

}  // namespace fissure
