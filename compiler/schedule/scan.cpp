// The threads of a row go along it in rounds. In a round each thread scans its own strips, and gets
// what comes before them from its warp, from the other warps, and from the earlier rounds.
//
// Few long rows are split: the blocks of a row take its rounds in turn, store their totals, and
// wait for each other before they read those before theirs. So every element is read once, and the
// order of the joins is fixed.
#include "compiler/schedule/row_threads.h"
#include "compiler/schedule/schedulers.h"

namespace fissure {
namespace {

class ScanKernel {
 public:
  ScanKernel(Scheduling& scheduling, const RowBody& rows, const RowShape& shape)
      : body_(rows.body),
        shape_(shape),
        splits_(shape.splits ? static_cast<int>(shape.splits->literal) : 1),
        turns_(ceil_div(shape.rounds(), splits_)),
        emitter_(scheduling, "scan", shape.threads()),
        threads_(emitter_, rows, shape) {}

  void emit() {
    if (shape_.splits) {
      emitter_.set_resident_blocks(shape_.resident_blocks);
      const auto [row_block, split] =
          divide(emitter_.launch(shape_.row_blocks() * splits_), splits_);
      emit_rows(row_block, split);
    } else {
      emitter_.for_each_block(shape_.row_blocks(), [&](Index block) { emit_rows(block, {}); });
    }
    emitter_.deliver(shape_.registers);
  }

 private:
  void emit_rows(Index row_block, Index split) {
    const Position row = threads_.row(row_block);
    std::vector<Lanes> carries;
    for (const Fold& fold : body_.folds) {
      for (Reg& carry : carries.emplace_back(shape_.lanes()))
        carry = Folder(emitter_, fold).accumulator()[0];
    }
    emitter_.for_each({}, turns_, 1, [&](Index turn) {
      const Index round = turn * splits_ + split;
      std::vector<Strip> strips = threads_.strips(row, round);
      for (std::size_t i = 0; i < body_.folds.size(); ++i) {
        evaluate(emitter_, body_, body_.folds[i].values, strips);
        if (i == 0 && shape_.prefetches) threads_.prefetch(row, round + Size(splits_));
        scan(body_.folds[i], carries[i], strips, row, round);
      }
      evaluate(emitter_, body_, stores_of(body_, Scope::Full), strips);
      threads_.end_round();
    });
  }

  Reg join(const Fold& fold, Reg a, Reg b) { return Folder(emitter_, fold).merge({a}, {b})[0]; }

  /// Neighbouring elements of one row that this thread has scanned, and what lies before them in
  /// its warp.
  struct Piece {
    int lane;
    std::vector<Reg*> elements;
    Reg before = kNoReg;
  };

  std::vector<Piece> pieces_of(const Fold& fold, std::span<Strip> strips) const {
    std::vector<Piece> pieces(shape_.inner ? strips.size() : shape_.width);
    for (std::size_t i = 0; i < strips.size(); ++i) {
      Lanes& values = strips[i].values[fold.result] = Lanes(strips[i].values.at(fold.values[0]));
      for (int lane = 0; lane < shape_.width; ++lane) {
        Piece& piece = pieces[shape_.inner ? i : lane];
        piece.lane = shape_.inner ? 0 : lane;
        piece.elements.push_back(&values[lane]);
      }
    }
    return pieces;
  }

  // Elements past the end need no mask: they come after all that is stored.
  void scan(const Fold& fold, const Lanes& carries, std::span<Strip> strips, const Position& row,
            Index round) {
    std::vector<Piece> pieces = pieces_of(fold, strips);
    Lanes totals(shape_.lanes(), kNoReg);
    for (auto& [lane, elements, before] : pieces) {
      for (std::size_t i = 1; i < elements.size(); ++i)
        *elements[i] = join(fold, *elements[i - 1], *elements[i]);
      const RowThreads::Prefix prefix = threads_.scan_in_warp(fold, *elements.back());
      const bool is_first = totals[lane] == kNoReg;
      before = is_first ? prefix.before : join(fold, totals[lane], prefix.before);
      totals[lane] = is_first ? prefix.total : join(fold, totals[lane], prefix.total);
    }
    const std::vector<RowThreads::Prefix> warps = threads_.scan_across_warps(fold, totals);
    for (int lane = 0; lane < shape_.lanes(); ++lane) totals[lane] = warps[lane].total;

    const auto carry_on = [&](const Lanes& values) {
      for (int lane = 0; lane < shape_.lanes(); ++lane)
        emitter_.assign(carries[lane], join(fold, carries[lane], values[lane]));
    };
    if (shape_.splits) carry_on(since_last_turn(fold, totals, row, round));
    for (const auto& [lane, elements, before] : pieces) {
      const Reg offset = join(fold, join(fold, carries[lane], warps[lane].before), before);
      for (Reg* element : elements) *element = join(fold, offset, *element);
    }
    if (!shape_.splits) carry_on(totals);
  }

  /// Publishes the totals of this round, and gives those of the rounds from this block's last one
  /// up to this one.
  Lanes since_last_turn(const Fold& fold, const Lanes& totals, const Position& row, Index round) {
    const Size rounds = turns_ * splits_;
    const Size rows = body_.axes[kRowAxis];
    const int slot = emitter_.global(emitter_.scratch(fold.dtype, rounds * rows));
    const auto place = [&](Index of_round, int lane) {
      return emitter_.reg(shape_.inner ? row.index * rounds + of_round
                                       : of_round * rows + row.index * shape_.width + Size(lane));
    };
    for (int lane = 0; lane < shape_.lanes(); ++lane) {
      emitter_.store(slot, place(round, lane), {&totals[lane], 1},
                     emitter_.both(row.valid, threads_.leads()));
    }
    emitter_.grid_barrier();

    Partial window{&fold};
    for (int lane = 0; lane < shape_.lanes(); ++lane) {
      std::vector<Item> items;
      for (int first = 0; first < splits_; first += shape_.row_threads) {
        const Index distance = threads_.in_row + Size(first);
        const Index earlier = round - distance - Size(1);
        const Reg valid = emitter_.both(row.valid, emitter_.both(emitter_.within(distance, splits_),
                                                                 emitter_.within(earlier, rounds)));
        items.push_back({{emitter_.load(slot, place(earlier, lane), 1, valid)}, valid});
      }
      window.states.push_back(Folder(emitter_, fold).gather(items));
    }
    threads_.reduce({&window, 1});
    Lanes joined;
    for (const State& state : window.states) joined.push_back(state[0]);
    return joined;
  }

  const Body& body_;
  const RowShape& shape_;
  const int splits_;
  const Size turns_;  // The rounds of each block.
  Emitter emitter_;
  RowThreads threads_;
};

}  // namespace

void schedule_scan(Scheduling& scheduling, const Body& body) {
  Planning& planning = scheduling.planning;
  const RowBody rows = in_rows(scheduling, body);
  const RowShape shape = choose_row_shape(scheduling, rows);
  planning.features.insert(shape.inner ? "scheduler:scan-inner" : "scheduler:scan-outer");
  if (shape.splits) planning.features.insert("scan:split");
  planning.explain([&] { return fmt::format("  scan takes it: {}", to_string(shape)); });
  ScanKernel(scheduling, rows, shape).emit();
}

}  // namespace fissure
