#include "compiler/segment/segments.h"

#include <algorithm>

#include "compiler/cost_model.h"
#include "compiler/segment/alignment.h"
#include "compiler/segment/memory_order.h"
#include "compiler/segment/rows.h"

namespace fissure {
namespace {

// Beside its last producer's segment, a stage tries this many of the latest.
constexpr int kLatestSegments = 4;
// A warp that crosses fewer planes than this still finds neighbours in each sector that it touches.
constexpr int kFewestPlanes = 16;

/// A segment while stages may still join it.
struct Growing {
  Segment segment;
  Touches touches;
  std::vector<Motion> motions;  // Of what it reads from memory.
  std::vector<Motion> stores;   // Of its results whose layout the caller has chosen.
  int ops = 0;
  int passes = 1;
  int columns = 0;  // Reductions across the rows.
};

class Segmenter {
 public:
  Segmenter(Planning& planning, const Graph& graph, const Aliases& aliases)
      : planning_(planning),
        graph_(graph),
        aliases_(aliases),
        places_(graph.steps.size()),
        sinks_(graph.steps.size()) {}

  Segmentation run(std::span<const Described> inputs, std::vector<Stage> stages) {
    result_.stages.assign(std::make_move_iterator(stages.begin()),
                          std::make_move_iterator(stages.end()));
    result_.homes.assign(graph_.steps.size(), -1);
    result_.stored.resize(graph_.steps.size());
    last_readers_.resize(inputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      result_.buffers.push_back(
          {DType::F32, inputs[i].tensor.shape, inputs[i].tensor.strides, inputs[i].address, i});
    }
    for (std::size_t id = 0; id < graph_.steps.size(); ++id) {
      const Step& step = graph_.steps[id];
      if (step.kind != Step::Kind::Input) continue;
      result_.homes[id] = step.input;
      result_.buffers[step.input].dtype = step.dtype;
    }
    for (const Sink& sink : graph_.sinks) {
      if (sink.step < 0) continue;
      sinks_[sink.step] = &sink;
      result_.stored[sink.step] = true;
    }
    // A scatter's result is its copy, so that is laid out as the caller wants the result.
    for (const Stage& stage : result_.stages) {
      const Step& step = graph_.steps[stage.step];
      if (step.kind == Step::Kind::Scatter) sinks_[step.operands[0]] = sinks_[stage.step];
    }

    for (const Stage& stage : result_.stages) place(stage);
    for (const Sink& sink : graph_.sinks) {
      const Dims order = sink.axis_order.value_or(other_axes({}, sink.shape.size()));
      result_.sink_buffers.push_back(sink.step >= 0 ? result_.homes[sink.step]
                                                    : new_buffer(sink.dtype, sink.shape, order));
    }
    for (Growing& growing : growing_) {
      mark_feeders(growing.segment);
      result_.segments.push_back(std::move(growing.segment));
    }
    return std::move(result_);
  }

 private:
  struct Place {
    int segment = -1;
    int member = 0;
  };

  void place(const Stage& stage) {
    const Step& step = graph_.steps[stage.step];
    const int count = static_cast<int>(growing_.size());
    int earliest = 0;
    for (const Read& read : stage.reads) earliest = std::max(earliest, places_[read.step].segment);
    // An update waits for the readers of the old values, and for whatever may run out of memory.
    if (const int target = target_of(stage); target >= 0) {
      earliest = std::max(earliest, after_libraries_);
      for (const auto& [input, overlap] : aliases_.overlapping(target)) {
        earliest = std::max(earliest, last_readers_[input]);
      }
    }

    std::string_view obstacle;
    if (!planning_.switches.on(Pass::Merge)) {
      obstacle = "merging is switched off";
    } else if (step.kind == Step::Kind::Scatter || step.kind == Step::Kind::Library) {
      obstacle = "it runs alone";
    } else {
      const Dims order = order_of(stage);
      for (int i = earliest; i < count; i = std::max(i + 1, count - kLatestSegments)) {
        const std::string_view met = join(stage, order, i);
        if (met.empty()) return;
        if (obstacle.empty()) obstacle = met;
      }
    }
    begin_segment(stage, obstacle);
  }

  void begin_segment(const Stage& stage, std::string_view obstacle) {
    const Step& step = graph_.steps[stage.step];
    Segment& segment = growing_.emplace_back().segment;
    segment.reason = obstacle;
    Member member{&stage};
    for (const Size size : domain_of(graph_, step)) {
      member.at.push_back(variable(planning_.algebra, segment.axes.size(), size));
      if (size != 1) segment.axes.push_back(size);
    }
    if (step.kind == Step::Kind::Scatter) segment.kind = Segment::Kind::Scatter;
    if (step.kind == Step::Kind::Library) {
      segment.kind = Segment::Kind::Library;
      after_libraries_ = static_cast<int>(growing_.size());
    }
    if (step.kind == Step::Kind::Reduce) member.scope = Scope::Row;
    add(std::move(member), static_cast<int>(growing_.size()) - 1);
  }

  /// Gives what stands in the way, or nothing once the stage has joined.
  std::string_view join(const Stage& stage, const Dims& order, int number) {
    const Growing& growing = growing_[number];
    const Segment::Kind kind = growing.segment.kind;
    if (kind == Segment::Kind::Scatter || kind == Segment::Kind::Library) {
      return "the segment before it runs alone";
    }
    if (growing.ops + stage.ops > planning_.kernel_ops) return "the kernel would be too long";
    std::string_view obstacle;
    const MemoryOrders orders{order, memory_order(growing.motions, growing.segment.axes.size())};
    for (Indices& at : alignments(planning_.algebra, graph_, stage, growing.segment,
                                  growing.touches, orders, target_of(stage) >= 0)) {
      Member member{&stage, std::move(at)};
      const std::string_view met = fit(member, number);
      if (met.empty()) {
        planning_.features.insert("segment:merged");
        add(std::move(member), number);
        return {};
      }
      if (obstacle.empty()) obstacle = met;
    }
    return obstacle.empty() ? "no earlier segment has its axes" : obstacle;
  }

  /// Of its domain, in memory: as its target lies if it is an update, else as most of what it
  /// reads.
  [[nodiscard]] Dims order_of(const Stage& stage) const {
    const Step& step = graph_.steps[stage.step];
    const Sizes& domain = domain_of(graph_, step);
    std::vector<Motion> motions;
    if (const int target = target_of(stage); target >= 0) {
      const Index address =
          dot(variables(planning_.algebra, domain), result_.buffers[target].strides);
      motions.push_back(motion_of(address, step.dtype, domain));
    } else if (step.kind != Step::Kind::Library) {
      for (const Read& read : stage.reads) {
        const Buffer& buffer = result_.buffers[result_.homes[read.step]];
        motions.push_back(motion_of(dot(read.at, buffer.strides), buffer.dtype, domain));
      }
    }
    return memory_order(motions, domain.size());
  }

  /// Of the reads that the member would add to the segment's.
  [[nodiscard]] std::vector<Motion> new_reads(const Member& member, int number) const {
    std::vector<Motion> motions;
    Substitution onto_segment(member.at);
    for (const Read& read : member.stage->reads) {
      if (places_[read.step].segment == number) continue;
      const Buffer& buffer = result_.buffers[result_.homes[read.step]];
      motions.push_back(motion_of(onto_segment(dot(read.at, buffer.strides)), buffer.dtype,
                                  growing_[number].segment.axes));
    }
    return motions;
  }

  /// Sets the member's scope and pass, or gives what stands in the way.
  std::string_view fit(Member& member, int number) {
    Growing& growing = growing_[number];
    const Segment& segment = growing.segment;
    const Step& step = graph_.steps[member.stage->step];
    const std::size_t rank = segment.axes.size();
    const Dims covered = axes_in(member.at);
    const Dims kept = other_axes(segment.reduced, rank);
    if (covered.size() != rank) {
      if (segment.kind != Segment::Kind::Reduce || !step.axes.empty() ||
          (covered != kept && (covered != segment.reduced || growing.columns == 0))) {
        return "no earlier segment has its axes";
      }
      member.scope = covered == kept ? Scope::Row : Scope::Column;
    }

    if (would_transpose_in_rows(member, number))
      return "a reduction or scan would have to transpose";

    Substitution onto_segment(member.at);
    for (const Read& read : member.stage->reads) {
      if (places_[read.step].segment != number) continue;
      const Step& source = graph_.steps[read.step];
      const Member& producer = segment.members[places_[read.step].member];
      if (source.kind == Step::Kind::Copy && source.op == Op::Cut) return "it reads a cut";
      if (!std::ranges::equal(onto_segment(read.at), position_of(graph_, producer), same) ||
          (producer.scope != member.scope && member.scope != Scope::Full)) {
        return "it reads elements that other threads compute";
      }
      if (producer.scope == Scope::Column && member.scope != Scope::Column) {
        return "it reads a reduction across blocks";
      }
      member.pass =
          std::max(member.pass, producer.pass + (source.kind == Step::Kind::Reduce ? 1 : 0));
    }

    if (member.scope == Scope::Full && member.pass >= growing.passes &&
        !passes_stay_together(planning_, rows_of(growing, segment.reduced))) {
      return "it reads a reduction that is better split among blocks";
    }
    return step.axes.empty() ? std::string_view() : fit_axes(member, growing);
  }

  /// Only a pointwise kernel transposes through shared memory. In any other, each element would
  /// take a sector of its own, which costs more than reading the operands a second time.
  bool would_transpose_in_rows(const Member& member, int number) {
    const Growing& growing = growing_[number];
    const Sizes& axes = growing.segment.axes;
    const bool has_rows = growing.segment.kind != Segment::Kind::Map;
    if (axes.size() < 2 || (!has_rows && graph_.steps[member.stage->step].axes.empty()))
      return false;
    std::vector<Motion> all = growing.motions;
    all.insert(all.end(), growing.stores.begin(), growing.stores.end());
    const auto transposes = [&] {
      const Dims order = memory_order(all, axes.size());
      return std::ranges::any_of(all, [&](const Motion& motion) {
        // What is broadcast widely comes from a cache, and so do a few planes.
        if (!crosses(motion, order.back()) || 2 * motion.bytes < product_of(axes).hint())
          return false;
        const Dims planes(std::ranges::find(order, motion.fastest) + 1, order.end());
        return product_of(pick_axes(axes, planes, true)).hint() >= kFewestPlanes;
      });
    };
    if (has_rows && transposes()) return false;
    std::ranges::copy(new_reads(member, number), std::back_inserter(all));
    if (const std::optional<Motion> store = chosen_store(member, axes)) all.push_back(*store);
    return transposes() &&
           ask(product_of(axes) * cost::kSectorBytes >= cost::launch_bytes(planning_.device),
               Topic::Cost);
  }

  [[nodiscard]] std::optional<Motion> chosen_store(const Member& member, const Sizes& axes) const {
    const Step& step = graph_.steps[member.stage->step];
    const Sink* sink = sinks_[member.stage->step];
    if (sink == nullptr || (sink->target < 0 && !sink->axis_order) ||
        step.kind == Step::Kind::Scatter || step.kind == Step::Kind::Library) {
      return std::nullopt;
    }
    const Sizes strides = sink->target >= 0 ? result_.buffers[sink->target].strides
                                            : dense_strides(step.shape, *sink->axis_order);
    return motion_of(dot(position_of(graph_, member), strides), step.dtype, axes);
  }

  /// For a reduction or scan.
  std::string_view fit_axes(Member& member, Growing& growing) {
    Segment& segment = growing.segment;
    const Step& step = graph_.steps[member.stage->step];
    const bool reduces = step.kind == Step::Kind::Reduce;
    const Indices along = pick_axes(member.at, step.axes, true);
    const Dims reduced = axes_in(along);
    const Dims kept = other_axes(reduced, segment.axes.size());
    const bool ordered = !reduces || gives_position(step.combine);
    if (axes_in(pick_axes(member.at, step.axes, false)) != kept ||
        (ordered && (reduced.size() != 1 || along[0].weight() != 1))) {
      return "its rows cut across the segment's axes";
    }
    if (reduces) member.scope = Scope::Row;
    if (segment.kind == Segment::Kind::Map) return {};
    if (reduces != (segment.kind == Segment::Kind::Reduce)) return "scans and reductions don't mix";
    if (reduced == segment.reduced) return {};
    if (!reduces || kept != segment.reduced || ordered) return "it runs along other axes";

    if (takes_columns(planning_, rows_of(growing, segment.reduced), growing.columns + 1)) {
      member.scope = Scope::Column;
      return {};
    }
    // The reductions so far may be the ones to run across the rows.
    int reductions = 0;
    for (const Member& other : segment.members) {
      const Step& theirs = graph_.steps[other.stage->step];
      if (theirs.kind != Step::Kind::Reduce) continue;
      if (gives_position(theirs.combine)) {
        return "it runs along other axes";
      }
      ++reductions;
    }
    if (growing.columns > 0 || growing.passes > 1 || member.pass > 0 ||
        !takes_columns(planning_, rows_of(growing, reduced), reductions)) {
      return "rows and columns can't be reduced together here";
    }
    for (Member& other : segment.members) {
      if (other.scope == Scope::Row) other.scope = Scope::Column;
    }
    segment.reduced = reduced;
    growing.columns = reductions;
    return {};
  }

  static Rows rows_of(const Growing& growing, const Dims& reduced) {
    const Sizes& axes = growing.segment.axes;
    return rows_in(axes, reduced, memory_order(growing.motions, axes.size()));
  }

  void add(Member member, int number) {
    Growing& growing = growing_[number];
    Segment& segment = growing.segment;
    const Stage& stage = *member.stage;
    const Step& step = graph_.steps[stage.step];
    const bool reduces = step.kind == Step::Kind::Reduce;
    if ((reduces || step.kind == Step::Kind::Scan) && segment.kind == Segment::Kind::Map) {
      segment.kind = reduces ? Segment::Kind::Reduce : Segment::Kind::Scan;
      segment.reduced = axes_in(pick_axes(member.at, step.axes, true));
    }
    if (reduces && member.scope == Scope::Column) ++growing.columns;
    if (reduces || member.scope == Scope::Full) {
      growing.passes = std::max(growing.passes, member.pass + 1);
    }
    growing.ops += stage.ops + 1;

    if (step.kind != Step::Kind::Library)
      std::ranges::copy(new_reads(member, number), std::back_inserter(growing.motions));
    Substitution onto_segment(member.at);
    for (const Read& read : stage.reads) {
      const Buffer& buffer = result_.buffers[result_.homes[read.step]];
      if (buffer.input >= 0)
        last_readers_[buffer.input] = std::max(last_readers_[buffer.input], number);
      if (places_[read.step].segment != number) result_.stored[read.step] = true;
      if (step.kind == Step::Kind::Library || places_[read.step].segment == number) continue;
      growing.touches.emplace(read.step, Touch{onto_segment(read.at)});
    }
    if (const auto store = chosen_store(member, segment.axes)) growing.stores.push_back(*store);
    result_.homes[stage.step] = home_for(stage);
    growing.touches.emplace(stage.step, Touch{position_of(graph_, member), true});
    places_[stage.step] = {number, static_cast<int>(segment.members.size())};
    segment.members.push_back(std::move(member));
  }

  /// New memory lies as most of what it is computed from does, unless the caller says otherwise.
  int home_for(const Stage& stage) {
    const Step& step = graph_.steps[stage.step];
    const Sink* sink = sinks_[stage.step];
    if (step.kind == Step::Kind::Scatter) return result_.homes[step.operands[0]];
    if (target_of(stage) >= 0) return sink->target;
    if (sink != nullptr && sink->axis_order) {
      return new_buffer(step.dtype, step.shape, *sink->axis_order);
    }
    Dims order = order_of(stage);
    if (step.kind == Step::Kind::Reduce) {
      const Dims kept = other_axes(step.axes, order.size());
      std::erase_if(order,
                    [&](std::int64_t axis) { return !std::ranges::binary_search(kept, axis); });
      for (std::int64_t& axis : order) axis = std::ranges::lower_bound(kept, axis) - kept.begin();
    }
    if (sink != nullptr && sink->has_parts) {
      std::erase(order, std::ssize(order) - 1);
      order.push_back(std::ssize(order));
    }
    return new_buffer(step.dtype, step.shape, order);
  }

  int new_buffer(DType dtype, const Sizes& shape, const Dims& order) {
    result_.buffers.push_back({dtype, shape, dense_strides(shape, order)});
    return static_cast<int>(result_.buffers.size()) - 1;
  }

  [[nodiscard]] int target_of(const Stage& stage) const {
    return sinks_[stage.step] != nullptr ? sinks_[stage.step]->target : -1;
  }

  void mark_feeders(Segment& segment) const {
    for (auto member = segment.members.rbegin(); member != segment.members.rend(); ++member) {
      const int step = member->stage->step;
      const bool reduces = graph_.steps[step].kind == Step::Kind::Reduce;
      if (!reduces && member->scope != Scope::Full && !member->feeds_full) continue;
      for (const Read& read : member->stage->reads) {
        if (places_[read.step].segment != places_[step].segment) continue;
        segment.members[places_[read.step].member].feeds_full = true;
      }
    }
  }

  Planning& planning_;
  const Graph& graph_;
  const Aliases& aliases_;
  Segmentation result_;
  std::vector<Growing> growing_;
  std::vector<Place> places_;       // Per step.
  std::vector<const Sink*> sinks_;  // Per step.
  std::vector<int> last_readers_;   // Per input: a segment.
  int after_libraries_ = 0;
};

}  // namespace

Segmentation segment(Planning& planning, const Graph& graph, std::span<const Described> inputs,
                     const Aliases& aliases, std::vector<Stage> stages) {
  return Segmenter(planning, graph, aliases).run(inputs, std::move(stages));
}

Indices position_of(const Graph& graph, const Member& member) {
  const Step& step = graph.steps[member.stage->step];
  return step.kind == Step::Kind::Reduce ? pick_axes(member.at, step.axes, false) : member.at;
}

}  // namespace fissure
