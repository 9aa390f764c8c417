#include "compiler/pipeline.h"

#include "compiler/explain.h"
#include "compiler/hook.h"
#include "compiler/passes/lower.h"
#include "compiler/runtime/plan_builder.h"
#include "compiler/schedule/unroll.h"
#include "compiler/segment/hazards.h"

namespace fissure {
namespace {

bool parameters_fit(const Scheduled& scheduled) {
  return 8 * (scheduled.buffers.size() + scheduled.scalars.size()) <= kernel::kParameterBytes;
}

std::set<int> written_by(const Body& body, const Aliases& aliases) {
  std::set<int> written;
  for (const Term& term : body.terms) {
    if (term.kind != Term::Kind::Store) continue;
    written.insert(term.buffer);
    for (const auto& [input, overlap] : aliases.overlapping(term.buffer)) written.insert(input);
  }
  return written;
}

/// False if a kernel has too many parameters.
bool compile(Planning& planning, const Fusion& fusion, std::span<const Argument> arguments,
             Plan& plan) {
  Hook& hook = planning.hook;
  hook.show(Request{fusion, planning});
  std::vector<Described> inputs = describe(planning.algebra, fusion, arguments);
  hook.show(inputs);
  std::vector<Resolved> resolved = resolve_shapes(fusion, inputs);
  hook.show(resolved);
  Aliases aliases = find_aliases(planning.algebra, fusion, arguments, inputs, resolved);
  hook.show(aliases);
  explain_aliases(planning, aliases);

  Graph graph = lower(planning, fusion, resolved, aliases);
  hook.show(graph);
  if (planning.verify) verify(graph);

  Segmentation segmentation =
      segment(planning, graph, as_parts(fusion, inputs), aliases, find_stages(planning, graph));
  defer_hazards(planning, graph, aliases, segmentation);
  hook.show(segmentation);

  const std::vector<bool> have_company = segments_with_company(planning, segmentation);
  Launches launches(planning, aliases);
  for (const Segment& segment : segmentation.segments) {
    explain_segment(planning, fusion, graph, segmentation, segment);
    if (segment.kind == Segment::Kind::Library) {
      planning.features.insert("scheduler:library");
      launches.add(*segment.members[0].stage);
      continue;
    }
    hook.show(segment);
    Body body = body_of(planning, graph, segmentation, segment);
    hook.show(body);
    body = unroll(planning, std::move(body));
    const Scheduler& scheduler = choose_scheduler(planning, body);
    hook.show(SchedulerChoice{scheduler.name});
    Scheduling scheduling{planning, segmentation.buffers, written_by(body, aliases),
                          have_company[&segment - segmentation.segments.data()]};
    scheduler.schedule(scheduling, body);
    for (Scheduled& scheduled : scheduling.kernels) {
      if (!parameters_fit(scheduled)) return false;
      hook.show(scheduled);
      if (planning.verify) kernel::verify(scheduled.kernel);
      launches.add(std::move(scheduled), product_of(segment.axes));
    }
  }
  std::vector<Work> work = launches.finish();
  if (work.size() > 1) planning.features.insert("segment:several-kernels");

  hook.show(planning.algebra.guards);
  explain_guards(planning);
  build_plan(plan, fusion, aliases, graph, segmentation, std::move(work), planning.algebra.guards);
  return true;
}

}  // namespace

std::shared_ptr<Plan> make_plan(const Fusion& fusion, const Options& options,
                                std::span<const Argument> arguments, Place place, bool explaining) {
  auto plan = std::make_shared<Plan>();
  const int device = plan->device = place.device;
  plan->deterministic = place.deterministic;
  plan->description = device == Place::kSimulator ? options.device.value_or(DeviceDescription())
                      : options.device            ? cuda::limited_to(*options.device, device)
                                                  : cuda::describe(device);
  Hook no_hook;
  for (int shrink = 1; shrink <= 64; shrink *= 4) {
    Planning planning{Switches(options), plan->description, options.hook ? *options.hook : no_hook,
                      options.verify, explaining};
    planning.kernel_ops /= shrink;
    if (place.deterministic) planning.switches.disable(Pass::Atomics);
    if (!compile(planning, fusion, arguments, *plan)) continue;
    plan->features = std::move(planning.features);
    plan->explanation = std::move(planning.explanation);
    return plan;
  }
  fail("schedule: the shortest kernel has too many parameters");
}

}  // namespace fissure
