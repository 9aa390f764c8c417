#include "compiler/segment/stages.h"

#include <algorithm>

#include "compiler/cost_model.h"
#include "compiler/graph/op_table.h"

namespace fissure {
namespace {

// A GPU issues about this many instructions in the time that it moves a byte.
constexpr int kInstructionsPerByte = 10;
// Reading a stored value costs about this much even from a cache.
constexpr int kInstructionsPerRead = 4;
// These bound what one step adds to the kernels, and so keep compile time linear.
constexpr std::size_t kMostEvaluations = 8;
constexpr std::size_t kMostViewEvaluations = 32;
constexpr int kHeaviestIndex = 48;

struct Demand {
  int stage;
  Indices at;
  bool operator==(const Demand&) const = default;
};

bool is_leaf(const Step& step) { return step.operands.empty(); }

bool is_strided(const Step& step) {
  return step.kind == Step::Kind::View && std::ranges::all_of(step.map, [](Index index) {
           return std::ranges::all_of(index.terms(), [](const Linear::Summand& term) {
             return term.atom->kind == Atom::Kind::Variable && assume(term.coefficient >= 0);
           });
         });
}

class StageFinder {
 public:
  StageFinder(Planning& planning, const Graph& graph)
      : planning_(planning),
        graph_(graph),
        reasons_(graph.steps.size()),
        costs_(graph.steps.size()),
        demands_(graph.steps.size()) {}

  std::vector<Stage> run() {
    for (const Sink& sink : graph_.sinks) {
      if (sink.step >= 0) reasons_[sink.step] = sink.target < 0 ? "an output" : "an update";
    }
    estimate_costs();
    for (int id = static_cast<int>(graph_.steps.size()); id-- > 0;) {
      if (!demands_[id].empty() || !reasons_[id].empty()) visit(id);
      demands_[id] = {};
    }
    std::ranges::reverse(stages_);
    return std::move(stages_);
  }

 private:
  /// Of one evaluation. A step's users share its cost.
  struct Cost {
    double instructions = 0;
    double bytes = 0;
  };

  static std::string_view reason_of_kind(const Step& step) {
    // clang-format off
    switch (step.kind) {
      case Step::Kind::Reduce: return "a reduction";
      case Step::Kind::Scan: return "a scan";
      case Step::Kind::Scatter: return "a scatter";
      case Step::Kind::Library: return "a library op";
      case Step::Kind::Copy: return "a cut";
      default: return {};
    }
    // clang-format on
  }

  void estimate_costs() {
    std::vector<int> users(graph_.steps.size());
    for (const Step& step : graph_.steps) {
      for (const int operand : step.operands) ++users[operand];
    }
    for (std::size_t id = 0; id < graph_.steps.size(); ++id) {
      const Step& step = graph_.steps[id];
      if (step.kind == Step::Kind::Input || !reason_of_kind(step).empty() ||
          !reasons_[id].empty()) {
        costs_[id].bytes = size_of(step.dtype);
        users[id] = 1;
        continue;
      }
      Cost& cost = costs_[id];
      if (step.kind == Step::Kind::Compute) cost.instructions = info(step.op).cost;
      if (step.kind == Step::Kind::Random) cost.instructions = info(Op::Uniform).cost;
      for (const int operand : step.operands) {
        // What is broadcast comes from a cache.
        const bool grows =
            step.kind == Step::Kind::View &&
            product_of(step.shape).hint() > product_of(graph_.steps[operand].shape).hint();
        cost.instructions += costs_[operand].instructions / users[operand];
        cost.bytes += grows ? 0 : costs_[operand].bytes / users[operand];
      }
      cost.instructions = std::min<double>(cost.instructions, planning_.kernel_ops * 8);
      cost.bytes = std::min<double>(cost.bytes, planning_.kernel_ops);
    }
  }

  [[nodiscard]] bool storing_pays(int id) const {
    const Step& step = graph_.steps[id];
    const Size elements = product_of(step.shape);
    const auto readers = std::ssize(demands_[id]);
    Size evaluations;
    for (const Demand& demand : demands_[id]) {
      evaluations =
          evaluations + product_of(domain_of(graph_, graph_.steps[stages_[demand.stage].step]));
    }
    if (evaluations == elements) return false;
    const auto work = static_cast<std::int64_t>(costs_[id].instructions);
    const auto traffic = static_cast<std::int64_t>(costs_[id].bytes * kInstructionsPerByte);
    const Size repeated = evaluations * work + elements * (readers * traffic);
    const Size stored =
        evaluations * kInstructionsPerRead +
        elements * (work + traffic + (1 + readers) * size_of(step.dtype) * kInstructionsPerByte) +
        cost::launch_bytes(planning_.device) * kInstructionsPerByte;
    return ask(stored < repeated, Topic::Cost);
  }

  /// Its operand is no larger, and so is the better one to store.
  [[nodiscard]] bool only_moves(const Step& step) const {
    return step.kind == Step::Kind::View || step.kind == Step::Kind::Select ||
           (step.kind == Step::Kind::Compute && step.op == Op::Cast &&
            size_of(step.dtype) > size_of(graph_.steps[step.operands[0]].dtype));
  }

  std::string_view reason_to_store(int id) {
    const Step& step = graph_.steps[id];
    if (step.kind == Step::Kind::Input) return {};
    if (!reasons_[id].empty()) return reasons_[id];
    if (is_leaf(step) || !reason_of_kind(step).empty()) return reason_of_kind(step);
    const auto cut = [&](std::string_view feature, std::string_view reason) {
      planning_.features.insert(feature);
      return reason;
    };
    // Storing a view saves no work, so views are cut last.
    const bool is_view = step.kind == Step::Kind::View;
    if (demands_[id].size() > (only_moves(step) ? kMostViewEvaluations : kMostEvaluations)) {
      return cut("cut:evaluations", "read at too many places");
    }
    for (const Demand& demand : demands_[id]) {
      int weight = 0;
      for (const Index index : demand.at) weight += index.weight();
      if (weight > kHeaviestIndex) return cut("cut:index", "read at too intricate an index");
      if (stages_[demand.stage].ops > planning_.kernel_ops * (is_view ? 3 : 2) / 3) {
        return cut("cut:length", "its reader is long enough");
      }
    }
    if (is_view) return {};
    if (planning_.switches.use(Pass::Inline, [&] { return !storing_pays(id); })) return {};
    return cut("cut:cost", planning_.switches.on(Pass::Inline) ? "cheaper to store than to repeat"
                                                               : "inlining is switched off");
  }

  void visit(int id) {
    const Step& step = graph_.steps[id];
    const std::string_view reason = reason_to_store(id);
    if (step.kind == Step::Kind::Input || !reason.empty()) {
      for (Demand& demand : demands_[id]) {
        stages_[demand.stage].reads.push_back({id, std::move(demand.at)});
      }
      demands_[id].clear();
    }
    if (!reason.empty()) {
      stages_.push_back({id, reason});
      if (step.kind == Step::Kind::Library) return want_in_memory(step);
      demands_[id] = {{static_cast<int>(stages_.size()) - 1,
                       variables(planning_.algebra, domain_of(graph_, step))}};
    }
    for (const Demand& demand : demands_[id]) pass_on(step, demand);
  }

  /// A library op reads any strided view as it lies.
  void want_in_memory(const Step& step) {
    for (int operand : step.operands) {
      Indices at = variables(planning_.algebra, graph_.steps[operand].shape);
      while (is_strided(graph_.steps[operand])) {
        at = Substitution(at)(graph_.steps[operand].map);
        operand = graph_.steps[operand].operands[0];
      }
      if (reasons_[operand].empty()) reasons_[operand] = "read by a library op";
      stages_.back().reads.push_back({operand, std::move(at)});
    }
  }

  void pass_on(const Step& step, const Demand& demand) {
    for (std::size_t i = 0; i < step.operands.size(); ++i) {
      Demand next = demand;
      if (i == 0 && step.kind == Step::Kind::Scatter) {
        // It is ordered after its copy, whose elements it does not read.
        next.at.assign(step.shape.size(), Index());
      } else if (i == 0 && (step.kind == Step::Kind::View || step.kind == Step::Kind::Gather)) {
        if (step.kind == Step::Kind::Gather) {
          next.at.push_back(variable(planning_.algebra, next_data_variable_++, step.size));
        }
        next.at = Substitution(std::move(next.at))(step.map);
      }
      // Past the limit the operand is stored, and a repeated read does no harm.
      auto& demands = demands_[step.operands[i]];
      const auto searched = std::min(demands.size(), kMostViewEvaluations + 1);
      if (std::find(demands.end() - searched, demands.end(), next) != demands.end()) continue;
      ++stages_[demand.stage].ops;
      demands.push_back(std::move(next));
    }
  }

  Planning& planning_;
  const Graph& graph_;
  std::vector<std::string_view> reasons_;  // Per step, where it is known ahead.
  std::vector<Cost> costs_;
  std::vector<std::vector<Demand>> demands_;
  std::vector<Stage> stages_;
  int next_data_variable_ = kFirstDataVariable;
};

}  // namespace

std::vector<Stage> find_stages(Planning& planning, const Graph& graph) {
  return StageFinder(planning, graph).run();
}

}  // namespace fissure
