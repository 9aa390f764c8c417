#include "fuzz/faults/faults.h"

#include <algorithm>

#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

const std::vector<Group>& groups() {
  static const std::vector<Group> all = {
      update_faults(),    layout_faults(),       vector_faults(), resize_faults(),
      index_faults(),     broadcast_faults(),    cache_faults(),  limit_faults(),
      reduction_faults(), segment_faults(),      type_faults(),   lookup_faults(),
      random_faults(),    accumulation_faults(), format_faults(), cooperation_faults()};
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

  void on_product(StageProduct product) override {
    std::visit([this](auto* made) { this->see(*made); }, product);
  }

 private:
  static void see(Request& request) {
    compilation() = {.fusion = &request.fusion, .planning = &request.planning};
  }
  void see(std::vector<Described>& inputs) {
    apply(inputs);
    compilation().inputs = inputs;
  }
  void see(std::vector<Resolved>& resolved) {
    compilation().resolved = resolved;
    apply(resolved);
  }
  void see(Graph& graph) {
    compilation().graph = &graph;
    apply(graph);
  }
  void see(Segmentation& segmentation) {
    compilation().segmentation = &segmentation;
    compilation().buffers = &segmentation.buffers;
    apply(segmentation);
  }
  static void see(const Segment& segment) {
    compilation().segment = &segment;
    compilation().segment_buffers = static_cast<int>(compilation().buffers->size());
  }
  void see(Body& body) {
    compilation().body = &body;
    apply(body);
  }
  void see(Scheduled& scheduled) {
    reveal(compilation(), scheduled);
    apply(scheduled);
  }
  static void see(kernel::Launch& /*launch*/) {}
  template <typename Product>
  void see(Product& product) {
    apply(product);
  }

  // A planning runs on one thread from its beginning to its end.
  static Compilation& compilation() {
    thread_local Compilation seen;
    return seen;
  }

  template <typename Product>
  void apply(Product& product) const {
    for (const Planted* fault : faults_) {
      using Wanted = Change<Product>;
      if (const Wanted* change = std::get_if<Wanted>(&fault->change))
        (*change)(compilation(), product);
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
