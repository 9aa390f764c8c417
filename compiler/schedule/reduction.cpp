// A block makes one pass over its rows for each reduction that waits for another, and a last one
// for what is stored at every point. A row that is held is loaded once for all of them.
//
// Where blocks must join their results (a split row, or a reduction across the rows), each stores
// its state, and a second kernel reduces those in a fixed order: the same call gives the same bits.
#include <algorithm>

#include "compiler/schedule/row_threads.h"
#include "compiler/schedule/schedulers.h"
#include "compiler/schedule/vectors.h"

namespace fissure {
namespace {

constexpr int kMostResidentBlocks = 16;
constexpr int kCacheLineBytes = 128;

void schedule_rows(Scheduling& scheduling, const RowBody& rows);

class ReductionKernel {
 public:
  ReductionKernel(Scheduling& scheduling, const Body& body, const RowShape& shape)
      : scheduling_(scheduling),
        body_(body),
        shape_(shape),
        passes_(passes_of(body)),
        emitter_(scheduling, body.folds[0].partial ? "combine" : "reduction", shape.threads()),
        threads_(emitter_, shape, body.axes[kElementAxis]) {}

  void emit() {
    const bool has_columns = columns_of(body_) > 0;
    if (shape_.transient) {
      for (const int id : row_loads())
        emitter_.set_transient(emitter_.global(body_.terms[id].buffer));
    }
    if (has_columns) {
      emit_with_columns();
    } else if (shape_.splits) {
      begin_second_kernel(Scope::Row, *shape_.splits);
      emitter_.for_each_block(shape_.row_blocks() * *shape_.splits, [&](Index block) {
        const auto [split, row_block] = divide(block, shape_.row_blocks());
        emit_rows(row_block, emitter_.bind(emitter_.reg(split), *shape_.splits));
      });
    } else {
      emitter_.for_each_block(shape_.row_blocks(), [&](Index block) { emit_rows(block, {}); });
    }
    emitter_.deliver();
    if (!second_) return;
    for (const auto& [fold, buffers] : state_buffers_) {
      for (const int buffer : buffers) scheduling_.written.erase(buffer);
    }
    schedule_rows(scheduling_, *second_);
  }

 private:
  [[nodiscard]] std::int64_t resident_blocks() const {
    return std::int64_t{shape_.resident_blocks} * scheduling_.planning.device.multiprocessors;
  }

  /// A few blocks stay resident and take rows in turn, carrying the columns in registers.
  void emit_with_columns() {
    emitter_.set_resident_blocks(std::min(shape_.resident_blocks, kMostResidentBlocks));
    const Size blocks = min_of(
        shape_.row_blocks(), std::min(resident_blocks(), scheduling_.planning.device.grid_blocks));
    begin_second_kernel(Scope::Column, blocks * shape_.block_rows);
    const Index block = emitter_.launch(blocks);
    for (const Fold& fold : body_.folds) {
      if (fold.scope != Scope::Column) continue;
      std::vector<State>& states = columns_[&fold];
      states.resize(shape_.strips * shape_.width);
      for (State& state : states) state = Folder(emitter_, fold).accumulator();
    }
    emitter_.for_each(block, shape_.row_blocks(), blocks,
                      [&](Index row_block) { emit_rows(row_block, {}); });

    const Index part = block * shape_.block_rows + threads_.row_index;
    const std::vector<Position> elements = threads_.elements({});
    for (const Fold& fold : body_.folds) {
      if (fold.scope != Scope::Column) continue;
      for (int i = 0; i < shape_.strips; ++i) {
        store_states(fold, std::span(columns_[&fold]).subspan(i * shape_.width, shape_.width), part,
                     elements[i].index * shape_.width, elements[i].valid);
      }
    }
  }

  void emit_rows(Index row_block, Index split) {
    const Position row = threads_.row(row_block);
    std::vector<Strip> held;
    if (shape_.held) {
      held = threads_.strips(row, {});
      if (shape_.row_start) held.push_back(threads_.edge(row));
      // What the later passes load is in flight during the first.
      evaluate(emitter_, body_, row_loads(), held);
      if (shape_.prefetches) prefetch(threads_.row(row_block + Size(resident_blocks())));
    }

    std::unordered_map<int, Lanes> results;
    for (int pass = 0; pass < passes_; ++pass) {
      std::vector<Partial> partials =
          shape_.held ? sweep(pass, results, held) : stream(pass, results, row, split);
      threads_.reduce(partials);
      for (const auto& [fold, states] : partials) {
        if (shape_.splits) {
          store_states(*fold, states, split, row.index * std::ssize(states),
                       emitter_.both(row.valid, threads_.leads()));
          continue;
        }
        Lanes& lanes = results[fold->result];
        for (const State& state : states) lanes.push_back(Folder(emitter_, *fold).result(state));
      }
    }
    if (!shape_.splits) store_rows(row, std::move(results));
    threads_.end_round();
  }

  /// Memory would stand idle while a block reduces, so it starts the loads of its successor.
  void prefetch(const Position& row) {
    scheduling_.planning.features.insert("reduction:prefetch");
    for (const int id : row_loads()) {
      const Term& term = body_.terms[id];
      if (motion_of(term.index, term.dtype, body_.axes).steps[kElementAxis] != 1) continue;
      const int line = kCacheLineBytes / size_of(term.dtype);
      for (int i = 0; i * line < shape_.strips * shape_.width; ++i) {
        const Position element = emitter_.position(
            (threads_.in_row + Size(i * shape_.row_threads)) * line, body_.axes[kElementAxis]);
        const Index address = Substitution({row.index, element.index})(term.index);
        emitter_.prefetch(emitter_.global(term.buffer), emitter_.reg(address),
                          emitter_.predicate_of(address));
      }
    }
  }

  /// The loads that no other row shares.
  [[nodiscard]] std::vector<int> row_loads() const {
    std::vector<int> loads = full_accesses(body_);
    std::erase_if(loads, [&](int id) {
      const Term& term = body_.terms[id];
      return term.kind != Term::Kind::Load || !term.checks.empty() ||
             motion_of(term.index, term.dtype, body_.axes).steps[kRowAxis] == 0;
    });
    return loads;
  }

  /// One pass over some strips. It gives the states of the pass's reductions along the row.
  std::vector<Partial> sweep(int pass, const std::unordered_map<int, Lanes>& results,
                             std::span<Strip> strips) {
    std::vector<int> roots;
    if (pass == passes_ - 1) roots = stores_of(body_, Scope::Full);
    for (const Fold& fold : body_.folds) {
      if (fold.pass == pass) roots.insert(roots.end(), fold.values.begin(), fold.values.end());
    }
    for (Strip& strip : strips) {
      for (const auto& [term, lanes] : results)
        strip.values[term] = shape_.inner ? Lanes(strip.width, lanes[0]) : lanes;
    }
    // What rows share comes from a cache, and would only take up registers if it were loaded ahead.
    const std::size_t together = shape_.held ? 1 : strips.size();
    for (std::size_t i = 0; i < strips.size(); i += together) {
      evaluate(emitter_, body_, roots, strips.subspan(i, together));
    }

    std::vector<Partial> partials;
    for (const Fold& fold : body_.folds) {
      if (fold.pass != pass) continue;
      const bool is_column = fold.scope == Scope::Column;
      std::vector<std::vector<Item>> items(is_column      ? shape_.strips * shape_.width
                                           : shape_.inner ? 1
                                                          : shape_.width);
      for (std::size_t i = 0; i < strips.size(); ++i) {
        for (int lane = 0; lane < strips[i].width; ++lane) {
          Item item{.valid = strips[i].valid, .position = strips[i].at_lane(lane)[kElementAxis]};
          for (const int value : fold.values)
            item.values.push_back(strips[i].values.at(value)[lane]);
          items[(i * shape_.width + lane) % items.size()].push_back(std::move(item));
        }
      }
      Folder folder(emitter_, fold);
      std::vector<State> states;
      states.reserve(items.size());
      for (const auto& group : items) states.push_back(folder.gather(group));
      if (!is_column) {
        partials.push_back({&fold, std::move(states)});
        continue;
      }
      for (std::size_t i = 0; i < states.size(); ++i)
        folder.accumulate(columns_[&fold][i], states[i]);
    }
    return partials;
  }

  std::vector<Partial> stream(int pass, const std::unordered_map<int, Lanes>& results,
                              const Position& row, Index split) {
    std::vector<Partial> totals;
    for (const Fold& fold : body_.folds) {
      if (fold.pass != pass) continue;
      totals.push_back({&fold, std::vector<State>(shape_.inner ? 1 : shape_.width)});
      for (State& state : totals.back().states) state = Folder(emitter_, fold).accumulator();
    }
    const auto add = [&](std::vector<Strip> strips) {
      const std::vector<Partial> partials = sweep(pass, results, strips);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        for (std::size_t lane = 0; lane < totals[i].states.size(); ++lane) {
          Folder(emitter_, *totals[i].fold)
              .accumulate(totals[i].states[lane], partials[i].states[lane]);
        }
      }
    };
    if (shape_.row_start) add({threads_.edge(row, emitter_.within(split, 1))});
    const Size rounds = shape_.rounds();
    emitter_.for_each(split, rounds, shape_.splits.value_or(1), [&](Index round) {
      // A pass starts where the one before it ended, which is what the caches still hold.
      if (pass % 2 == 1) round = emitter_.bind(emitter_.reg(Index(rounds - 1) - round), rounds);
      add(threads_.strips(row, round));
    });
    return totals;
  }

  void store_rows(const Position& row, std::unordered_map<int, Lanes> results) {
    const std::vector<int> stores = stores_of(body_, Scope::Row);
    if (stores.empty()) return;
    const Reg leads = threads_.leads();
    if (leads != kNoReg) emitter_.begin_if(leads);
    Strip strip =
        strip_at(emitter_, std::array{row, Position()}, kRowAxis, shape_.inner ? 1 : shape_.width);
    strip.values = std::move(results);
    evaluate(emitter_, body_, stores, {&strip, 1});
    if (leads != kNoReg) emitter_.end();
  }

  /// Sets up the kernel that joins `parts` states for each result of the scope, and then stores
  /// what the body stores in that scope.
  void begin_second_kernel(Scope scope, Size parts) {
    Algebra& algebra = scheduling_.planning.algebra;
    const Size count = body_.axes[scope == Scope::Row ? kRowAxis : kElementAxis];
    Body body{Segment::Kind::Reduce, {count, parts}, {}, body_.terms};
    const Indices own = variables(algebra, body.axes);
    Substitution rename(scope == Scope::Row ? Indices{own[kRowAxis], {}}
                                            : Indices{{}, own[kRowAxis]});
    for (Term& term : body.terms) {
      if (term.kind == Term::Kind::Store && term.scope != scope) term = {};
      term.index = rename(term.index);
      term.scope = Scope::Row;
    }
    for (const Fold& fold : body_.folds) {
      if (fold.scope != scope) continue;
      body.folds.push_back({fold.combine, fold.dtype, {}, fold.result, Scope::Row, 0, true});
      for (const DType dtype : fields_of(fold)) {
        const int buffer = static_cast<int>(scheduling_.buffers.size());
        scheduling_.buffers.push_back({dtype, {parts, count}, {count, 1}});
        scheduling_.written.insert(buffer);
        state_buffers_[&fold].push_back(buffer);
        body.folds.back().values.push_back(static_cast<int>(body.terms.size()));
        body.terms.push_back({.kind = Term::Kind::Load,
                              .dtype = dtype,
                              .index = own[kElementAxis] * count + own[kRowAxis],
                              .buffer = buffer});
      }
    }
    second_ = {std::move(body), count == 1};
  }

  void store_states(const Fold& fold, std::span<const State> states, Index part, Index first,
                    Reg valid) {
    const Index start = part * second_->body.axes[kRowAxis] + first;
    const std::vector<int>& buffers = state_buffers_.at(&fold);
    ElementSet set;
    for (std::size_t lane = 0; lane < states.size(); ++lane) {
      for (std::size_t f = 0; f < buffers.size(); ++f)
        set.at(buffers[f], start + Size(lane)).reg = states[lane][f];
    }
    set.store(emitter_, valid);
  }

  Scheduling& scheduling_;
  const Body& body_;
  const RowShape& shape_;
  int passes_;
  Emitter emitter_;
  RowThreads threads_;
  std::map<const Fold*, std::vector<State>> columns_;  // Per strip and lane.
  std::map<const Fold*, std::vector<int>> state_buffers_;
  std::optional<RowBody> second_;
};

void schedule_rows(Scheduling& scheduling, const RowBody& rows) {
  Planning& planning = scheduling.planning;
  const Body& body = rows.body;
  const RowShape shape = choose_row_shape(scheduling, rows);
  const bool combines = body.folds[0].partial;
  const bool has_columns = columns_of(body) > 0;
  if (!combines) {
    planning.features.insert(has_columns   ? "scheduler:inner-outer"
                             : shape.inner ? "scheduler:reduction-inner"
                                           : "scheduler:reduction-outer");
    if (shape.splits) planning.features.insert("reduction:split");
    if (shape.transient) planning.features.insert("reduction:transient");
    if (passes_of(body) > 1)
      planning.features.insert(shape.held ? "reduction:persistent" : "reduction:streamed");
  }
  planning.explain([&] {
    return fmt::format("  {}: {} rows; {} threads to a row, each with {} x {} elements {}{}{}",
                       combines ? "a second kernel joins the blocks' states" : "reduction takes it",
                       shape.inner ? "inner" : "outer", shape.row_threads, shape.strips,
                       shape.width, shape.held ? "held in registers" : "a round",
                       shape.splits ? "; split among blocks" : "",
                       has_columns ? "; columns are carried across rows" : "");
  });
  ReductionKernel(scheduling, body, shape).emit();
}

}  // namespace

void schedule_reduction(Scheduling& scheduling, const Body& body) {
  for (const Fold& fold : body.folds) {
    if (fold.combine == Combine::Deviation)
      scheduling.planning.features.insert("reduction:welford");
    if (fold.combine == Combine::SumExp)
      scheduling.planning.features.insert("reduction:online-softmax");
  }
  schedule_rows(scheduling, in_rows(scheduling.planning.algebra, body));
}

}  // namespace fissure
