// A block makes one pass over its rows for each reduction that waits for another, and a last one
// for what is stored at every point. A row that stays in registers or in shared memory, if need be
// in those of a whole cluster, is loaded once for all of them.
//
// Where other blocks must join their results (a split row, or a reduction across the rows), each
// stores its state, and a second kernel reduces those in a fixed order: the same call gives the
// same bits. launches.h puts a grid barrier between the two where that pays.
#include <algorithm>

#include "compiler/cost_model.h"
#include "compiler/schedule/row_threads.h"
#include "compiler/schedule/schedulers.h"
#include "compiler/schedule/shared_rows.h"
#include "compiler/schedule/vectors.h"

namespace fissure {
namespace {

void schedule_rows(Scheduling& scheduling, const RowBody& rows);

class ReductionKernel {
 public:
  ReductionKernel(Scheduling& scheduling, const RowBody& rows, const RowShape& shape)
      : scheduling_(scheduling),
        rows_(rows),
        body_(rows.body),
        shape_(shape),
        passes_(passes_of(body_)),
        emitter_(scheduling, body_.folds[0].partial ? "combine" : "reduction", shape.threads()),
        threads_(emitter_, rows, shape) {
    if (shape.residence == Residence::Shared) shared_.emplace(emitter_, rows, shape);
  }

  void emit() {
    if (shape_.transient) {
      for (const int id : rows_.streamed)
        emitter_.set_transient(emitter_.global(body_.terms[id].buffer));
    }
    // A cluster starts only once all its blocks have room, so their registers must be as estimated.
    // Left alone, ptxas gives a kernel that joins states too few to have its loads in flight.
    if (shape_.cluster_blocks > 1 || body_.folds[0].partial)
      emitter_.set_resident_blocks(shape_.resident_blocks);
    if (columns_of(body_) > 0) {
      emit_with_columns();
    } else if (shape_.splits) {
      begin_second_kernel(Scope::Row, *shape_.splits);
      emitter_.for_each_block(shape_.row_blocks() * *shape_.splits, [&](Index block) {
        const auto [split, row_block] = divide(block, shape_.row_blocks());
        emit_rows(row_block, emitter_.bind(emitter_.reg(split), *shape_.splits));
      });
    } else {
      emitter_.for_each_cluster(shape_.row_blocks(), shape_.cluster_blocks,
                                [&](Index row_block, Index rank) { emit_rows(row_block, rank); });
    }
    threads_.end_kernel();
    emitter_.deliver(shape_.registers);
    if (!second_) return;
    for (const auto& [fold, buffers] : state_buffers_) {
      for (const int buffer : buffers) scheduling_.written.erase(buffer);
    }
    schedule_rows(scheduling_, *second_);
  }

 private:
  using Results = std::unordered_map<int, Lanes>;

  [[nodiscard]] std::int64_t resident_clusters() const {
    return cost::resident_clusters(scheduling_.planning.device, shape_.resident_blocks,
                                   shape_.cluster_blocks);
  }

  /// A few blocks stay resident and take rows in turn, carrying the columns in registers.
  void emit_with_columns() {
    emitter_.set_resident_blocks(shape_.resident_blocks);
    const Size clusters = min_of(
        shape_.row_blocks(), std::min(resident_clusters(), scheduling_.planning.device.grid_blocks /
                                                               shape_.cluster_blocks));
    begin_second_kernel(Scope::Column, clusters * shape_.block_rows);
    const Division place = emitter_.launch_clusters(clusters, shape_.cluster_blocks);
    const Index rank = place.residue;
    for (const Fold& fold : body_.folds) {
      if (fold.scope != Scope::Column) continue;
      std::vector<State>& states = columns_[&fold];
      states.resize(shape_.strips * shape_.width);
      for (State& state : states) state = Folder(emitter_, fold).accumulator();
    }

    if (shared_) {
      shared_->fill(threads_.strips(threads_.row(place.quotient), rank), {});
      emitter_.await_copies(1);
    }
    const Reg last_turn = emitter_.mutable_copy(emitter_.integer(1));
    emitter_.for_each(place.quotient, shape_.row_blocks(), clusters, [&](Index row_block) {
      const Reg turn = emitter_.compute(Op::BitwiseXor, {last_turn, emitter_.integer(1)});
      emitter_.assign(last_turn, turn);
      turn_ = emitter_.bind(turn, 2);
      if (shared_) {
        shared_->fill(threads_.strips(threads_.row(row_block + clusters), rank),
                      Index(Size(1)) - *turn_);
        emitter_.await_copies(1);
      }
      emit_rows(row_block, rank);
    });
    if (shared_) emitter_.await_copies();

    const Index part = place.quotient * shape_.block_rows + threads_.row_index;
    const std::vector<Position> elements = threads_.elements(rank);
    for (const Fold& fold : body_.folds) {
      if (fold.scope != Scope::Column) continue;
      for (int i = 0; i < shape_.strips; ++i) {
        store_states(fold, std::span(columns_[&fold]).subspan(i * shape_.width, shape_.width), part,
                     elements[i].index * shape_.width, elements[i].valid);
      }
    }
  }

  /// `rank` says which of the blocks of a cluster or a split this is.
  void emit_rows(Index row_block, Index rank) {
    const Position row = threads_.row(row_block);
    std::vector<Strip> held;
    if (shape_.residence == Residence::Registers) {
      held = threads_.strips(row, rank);
      if (shape_.row_start) held.push_back(threads_.edge(row, emitter_.within(rank, 1)));
      // What the later passes load is in flight during the first.
      evaluate(emitter_, body_, rows_.streamed, held);
      // Memory would stand idle while a block reduces, so it starts the loads of its successor.
      if (shape_.prefetches)
        threads_.prefetch(threads_.row(row_block + Size(resident_clusters())), rank);
    } else if (shared_ && columns_.empty()) {
      for_each_round(
          rank, [&](Index round) { shared_->fill(threads_.strips(row, round), own_round(round)); });
      emitter_.await_copies();
    }

    Results results;
    for (int pass = 0; pass < passes_; ++pass) {
      std::vector<Partial> partials =
          !held.empty() ? sweep(pass, results, held) : stream(pass, results, row, rank);
      threads_.reduce(partials, turn_);
      for (const auto& [fold, states] : partials) {
        if (shape_.splits) {
          store_states(*fold, states, rank, row.index * std::ssize(states),
                       emitter_.both(row.valid, threads_.leads()));
          continue;
        }
        Lanes& lanes = results[fold->result];
        for (const State& state : states) lanes.push_back(Folder(emitter_, *fold).result(state));
      }
    }
    if (!shape_.splits) store_rows(row, rank, std::move(results));
    threads_.end_round();
  }

  void for_each_round(Index rank, const std::function<void(Index)>& body) {
    emitter_.for_each(rank, shape_.rounds(), shape_.splits.value_or(shape_.cluster_blocks), body);
  }

  /// Which of this block's rounds it is.
  [[nodiscard]] Index own_round(Index round) const {
    return divide(round, shape_.cluster_blocks).quotient;
  }

  /// One pass over the strips from number `first` of a round on. It gives the states of the pass's
  /// reductions along the row.
  std::vector<Partial> sweep(int pass, const Results& results, std::span<Strip> strips,
                             int first = 0) {
    for (Strip& strip : strips) {
      for (const auto& [term, lanes] : results)
        strip.values[term] = shape_.inner ? Lanes(strip.width, lanes[0]) : lanes;
    }
    // What rows share comes from a cache, and would only take up registers if it were loaded ahead.
    const std::size_t together = shape_.residence == Residence::Registers ? 1 : strips.size();
    const std::vector<int> roots = roots_of_pass(body_, pass);
    for (std::size_t i = 0; i < strips.size(); i += together) {
      evaluate(emitter_, body_, roots, strips.subspan(i, together));
    }

    std::vector<Partial> partials;
    for (const Fold& fold : body_.folds) {
      if (fold.pass != pass) continue;
      const bool is_column = fold.scope == Scope::Column;
      std::vector<std::vector<Item>> items(is_column ? strips.size() * shape_.width
                                                     : shape_.lanes());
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
        folder.accumulate(columns_[&fold][first * shape_.width + i], states[i]);
    }
    return partials;
  }

  /// One pass over a row that is not in registers.
  std::vector<Partial> stream(int pass, const Results& results, const Position& row, Index rank) {
    std::vector<Partial> totals;
    for (const Fold& fold : body_.folds) {
      if (fold.pass != pass || fold.scope == Scope::Column) continue;
      totals.push_back({&fold, std::vector<State>(shape_.lanes())});
      for (State& state : totals.back().states) state = Folder(emitter_, fold).accumulator();
    }
    const auto add = [&](std::vector<Strip> strips, int first = 0) {
      const std::vector<Partial> partials = sweep(pass, results, strips, first);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        for (std::size_t lane = 0; lane < totals[i].states.size(); ++lane) {
          Folder(emitter_, *totals[i].fold)
              .accumulate(totals[i].states[lane], partials[i].states[lane]);
        }
      }
    };
    if (!columns_.empty()) {
      // Each column has registers of its own, so there is no loop. Few others are live at a time.
      emitter_.forget_loads();
      std::vector<Strip> strips = threads_.strips(row, rank);
      for (int i = 0; i < shape_.strips; ++i) {
        shared_->supply(strips[i], i, *turn_);
        add({std::move(strips[i])}, i);
      }
      return totals;
    }
    if (shape_.row_start) add({threads_.edge(row, emitter_.within(rank, 1))});
    const Size rounds = shape_.rounds();
    for_each_round(rank, [&](Index round) {
      // A pass starts where the one before it ended, which is what the caches still hold.
      if (pass % 2 == 1 && !shared_) round = mirrored(round, rank, rounds);
      std::vector<Strip> strips = threads_.strips(row, round);
      for (int i = 0; shared_ && i < shape_.strips; ++i)
        shared_->supply(strips[i], i, own_round(round));
      add(std::move(strips));
    });
    return totals;
  }

  /// This block's round that lies as far from its last one as `round` does from its first.
  Index mirrored(Index round, Index rank, Size rounds) {
    const int blocks = shape_.cluster_blocks;
    const Index last =
        divide(Index(rounds + (blocks - 1)) - rank, blocks).quotient * blocks - Size(blocks) + rank;
    return emitter_.bind(emitter_.reg(last + rank - round), rounds);
  }

  void store_rows(const Position& row, Index rank, Results results) {
    const std::vector<int> stores = stores_of(body_, Scope::Row);
    if (stores.empty()) return;
    const Reg leads = emitter_.both(threads_.leads(), emitter_.within(rank, 1));
    if (leads != kNoReg) emitter_.begin_if(leads);
    Strip strip = strip_at(emitter_, std::array{row, Position()}, kRowAxis, shape_.lanes());
    strip.values = std::move(results);
    evaluate(emitter_, body_, stores, {&strip, 1});
    if (leads != kNoReg) emitter_.end();
  }

  /// Sets up the kernel that joins `parts` states for each result of the scope, and then stores
  /// what the body stores in that scope.
  void begin_second_kernel(Scope scope, Size parts) {
    Algebra& algebra = scheduling_.planning.algebra;
    state_count_ = body_.axes[scope == Scope::Row ? kRowAxis : kElementAxis];
    const Size count = state_count_ / rows_.group;
    Body body{Segment::Kind::Reduce, {count, parts * rows_.group}, {}, body_.terms};
    const Indices own = variables(algebra, body.axes);
    const Index first = own[kRowAxis] * rows_.group;
    const auto [part, member] = divide(own[kElementAxis], rows_.group);
    Substitution rename(scope == Scope::Row ? Indices{first, {}} : Indices{{}, first});
    std::vector<int> loads;
    for (Term& term : body.terms) {
      if (term.kind == Term::Kind::Store && term.scope != scope) term = {};
      term.index = rename(term.index);
      term.scope = Scope::Row;
    }
    for (const Fold& fold : body_.folds) {
      if (fold.scope != scope) continue;
      body.folds.push_back({fold.combine, fold.dtype, {}, fold.result, Scope::Row, 0, true});
      for (const DType dtype : fields_of(fold)) {
        const int buffer = emitter_.scratch(dtype, parts * state_count_);
        loads.push_back(static_cast<int>(body.terms.size()));
        state_buffers_[&fold].push_back(buffer);
        body.folds.back().values.push_back(loads.back());
        body.terms.push_back({.kind = Term::Kind::Load,
                              .dtype = dtype,
                              .index = part * state_count_ + first + member,
                              .buffer = buffer});
      }
    }
    second_ = {std::move(body), count == 1 || rows_.group != 1, std::move(loads), 1,
               shape_.threads()};
  }

  void store_states(const Fold& fold, std::span<const State> states, Index part, Index first,
                    Reg valid) {
    const Index start = part * state_count_ + first;
    const std::vector<int>& buffers = state_buffers_.at(&fold);
    ElementSet set;
    for (std::size_t lane = 0; lane < states.size(); ++lane) {
      for (std::size_t f = 0; f < buffers.size(); ++f)
        set.at(buffers[f], start + Size(lane)).reg = states[lane][f];
    }
    set.store(emitter_, valid);
  }

  Scheduling& scheduling_;
  const RowBody& rows_;
  const Body& body_;
  const RowShape& shape_;
  int passes_;
  Emitter emitter_;
  RowThreads threads_;
  std::optional<SharedRows> shared_;
  std::optional<Index> turn_;  // Of a block that takes rows in turn: 0 and 1, by turns.
  Size state_count_;           // The states in each part.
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
    if (rows.group != 1) planning.features.insert("reduction:interleaved");
    if (shape.residence == Residence::Shared) {
      planning.features.insert(has_columns ? "reduction:pipelined" : "reduction:shared-rows");
    } else if (passes_of(body) > 1) {
      planning.features.insert(shape.residence == Residence::Registers ? "reduction:persistent"
                                                                       : "reduction:streamed");
    }
  }
  planning.explain([&] {
    return fmt::format("  {}: {}{}",
                       combines ? "a second kernel joins the blocks' states" : "reduction takes it",
                       to_string(shape), has_columns ? "; columns are carried across rows" : "");
  });
  ReductionKernel(scheduling, rows, shape).emit();
}

}  // namespace

void schedule_reduction(Scheduling& scheduling, const Body& body) {
  for (const Fold& fold : body.folds) {
    if (fold.combine == Combine::Deviation)
      scheduling.planning.features.insert("reduction:welford");
    if (fold.combine == Combine::SumExp)
      scheduling.planning.features.insert("reduction:online-softmax");
  }
  schedule_rows(scheduling, in_rows(scheduling, body));
}

}  // namespace fissure
