#include "compiler/schedule/row_threads.h"
#include "compiler/schedule/schedulers.h"

namespace fissure {
namespace {

// Elements past the end need no mask: they come after all that is stored.
void scan_strip(Emitter& emitter, RowThreads& threads, const Fold& fold, bool inner,
                std::vector<State>& carries, Strip& strip) {
  Folder folder(emitter, fold);
  Lanes lanes = strip.values.at(fold.values[0]);
  if (inner) {
    for (std::size_t i = 1; i < lanes.size(); ++i)
      lanes[i] = folder.merge({lanes[i - 1]}, {lanes[i]})[0];
    const RowThreads::Prefix prefix = threads.scan(fold, {lanes.back()});
    const State before = folder.merge(carries[0], prefix.before);
    for (Reg& lane : lanes) lane = folder.merge(before, {lane})[0];
    folder.accumulate(carries[0], prefix.total);
  } else {
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      lanes[i] = folder.merge(carries[i], {lanes[i]})[0];
      emitter.assign(carries[i][0], lanes[i]);
    }
  }
  strip.values[fold.result] = std::move(lanes);
}

}  // namespace

void schedule_scan(Scheduling& scheduling, const Body& unmerged) {
  Planning& planning = scheduling.planning;
  const RowBody rows = in_rows(planning.algebra, unmerged);
  const Body& body = rows.body;
  const RowShape shape = choose_row_shape(scheduling, rows);
  planning.features.insert(shape.inner ? "scheduler:scan-inner" : "scheduler:scan-outer");
  planning.explain([&] {
    return fmt::format("  scan takes it: {} threads to a row, each with {} x {} elements a round",
                       shape.row_threads, shape.strips, shape.width);
  });

  Emitter emitter(scheduling, "scan", shape.threads());
  RowThreads threads(emitter, shape, body.axes[kElementAxis]);
  emitter.for_each_block(shape.row_blocks(), [&](Index block) {
    const Position row = threads.row(block);
    std::vector<std::vector<State>> carries;
    for (const Fold& fold : body.folds) {
      std::vector<State>& states = carries.emplace_back(shape.inner ? 1 : shape.width);
      for (State& state : states) state = Folder(emitter, fold).accumulator();
    }
    emitter.for_each({}, shape.rounds(), 1, [&](Index round) {
      std::vector<Strip> strips = threads.strips(row, round);
      for (std::size_t i = 0; i < body.folds.size(); ++i) {
        evaluate(emitter, body, body.folds[i].values, strips);
        for (Strip& strip : strips)
          scan_strip(emitter, threads, body.folds[i], shape.inner, carries[i], strip);
      }
      evaluate(emitter, body, stores_of(body, Scope::Full), strips);
      threads.end_round();
    });
  });
  emitter.deliver();
}

}  // namespace fissure
