#include "fuzz/faults/faults.h"

#include <algorithm>

#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

const std::vector<Group>& groups() {
  static const std::vector<Group> all = {
      update_faults(),    layout_faults(), vector_faults(), resize_faults(),       index_faults(),
      broadcast_faults(), cache_faults(),  limit_faults(),  reduction_faults(),    segment_faults(),
      type_faults(),      lookup_faults(), random_faults(), accumulation_faults(), format_faults()};
  return all;
}

const Planted& find(const std::string& name) {
  for (const Group& group : groups()) {
    const auto found = std::ranges::find(group.faults, name, &Planted::name);
    if (found != group.faults.end()) return *found;
  }
  refuse("there is no fault '{}'; `fissure faults` lists them", name);
}

class Planter : public Hook {
 public:
  explicit Planter(std::vector<const Planted*> faults) : faults_(std::move(faults)) {}

  void on_begin(const Fusion& fusion, std::span<const Argument> /*arguments*/) override {
    sight() = {.fusion = &fusion};
  }
  void on_inputs(const Fusion& /*fusion*/, std::vector<Described>& inputs) override {
    apply(inputs);
    sight().inputs = inputs;
  }
  void on_shapes(const Fusion& /*fusion*/, std::vector<Resolved>& resolved) override {
    sight().resolved = resolved;
    apply(resolved);
  }
  void on_aliases(const Fusion& /*fusion*/, Aliases& aliases) override { apply(aliases); }
  void on_graph(Planning& planning, const Fusion& /*fusion*/, Graph& graph) override {
    sight().planning = &planning;
    apply(graph);
  }
  void on_hazard(std::string_view& hazard) override { apply(Hazard{hazard}); }
  void on_segments(Planning& /*planning*/, const Fusion& /*fusion*/, Graph& graph,
                   Segmentation& segmentation) override {
    sight().graph = &graph;
    sight().segmentation = &segmentation;
    apply(segmentation);
  }
  void on_body(Planning& /*planning*/, const Segment& segment, Body& body,
               std::vector<Buffer>& buffers) override {
    sight().segment = &segment;
    sight().buffers = &buffers;
    sight().segment_buffers = static_cast<int>(buffers.size());
    apply(body);
  }
  void on_scheduler(std::string_view name, const Fusion& /*fusion*/, const Graph& /*graph*/,
                    const Segment& segment) override {
    sight().segment = &segment;
    apply(Choice{name});
  }
  void on_kernel(const Body& body, Scheduled& scheduled) override {
    sight().body = &body;
    reveal(sight(), scheduled);
    apply(scheduled);
  }
  void on_guards(std::vector<Guard>& guards) override { apply(guards); }
  void on_results(std::span<const Argument> arguments, std::vector<Result>& results) override {
    apply(Returned{arguments, results});
  }

 private:
  // A planning runs on one thread from its beginning to its end.
  static Sight& sight() {
    thread_local Sight seen;
    return seen;
  }

  template <typename Product>
  void apply(Product&& product) const {
    for (const Planted* fault : faults_) {
      using Wanted = Change<std::remove_reference_t<Product>>;
      if (const Wanted* change = std::get_if<Wanted>(&fault->change)) (*change)(sight(), product);
    }
  }

  std::vector<const Planted*> faults_;
};

}  // namespace

std::span<const Fault> all() {
  static const std::vector<Fault> listed = [] {
    std::vector<Fault> faults;
    for (const Group& group : groups()) {
      for (const Planted& fault : group.faults) {
        faults.push_back({fault.name, group.name, fault.summary});
      }
    }
    return faults;
  }();
  return listed;
}

std::shared_ptr<Hook> plant(const std::vector<std::string>& names) {
  std::vector<const Planted*> faults;
  for (const std::string& name : names) {
    if (std::ranges::count(faults, &find(name)) == 0) faults.push_back(&find(name));
  }
  return faults.empty() ? nullptr : std::make_shared<Planter>(std::move(faults));
}

}  // namespace fissure::faults
