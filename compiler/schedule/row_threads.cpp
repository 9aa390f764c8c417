#include "compiler/schedule/row_threads.h"

#include <bit>
#include <utility>

#include "compiler/cost_model.h"

namespace fissure {

using kernel::kWarpSize;

RowThreads::RowThreads(Emitter& emitter, const RowBody& rows, const RowShape& shape)
    : in_row(shape.inner ? divide(emitter.thread(), shape.row_threads).residue
                         : divide(emitter.thread(), shape.block_rows).quotient),
      row_index(shape.inner ? divide(emitter.thread(), shape.row_threads).quotient
                            : divide(emitter.thread(), shape.block_rows).residue),
      emitter_(emitter),
      rows_(rows),
      shape_(shape),
      length_(rows.body.axes[kElementAxis]),
      stride_(shape.inner ? 1 : shape.block_rows),
      in_warp_(shape.row_threads_in_warp()),
      parts_(shape.row_threads / in_warp_),
      lane_(divide(emitter.thread(), kWarpSize).residue) {}

Position RowThreads::row(Index row_block) {
  return emitter_.position(row_block * shape_.block_rows + row_index, shape_.row_strips);
}

std::vector<Position> RowThreads::elements(Index round) {
  // So many threads take their strips side by side. In a scan, what a warp has of a row is one
  // piece, and across rows so is what a thread has, which leaves few totals to exchange.
  const bool scans = rows_.body.kind == Segment::Kind::Scan;
  const int abreast = !scans ? shape_.row_threads : shape_.inner ? in_warp_ : 1;
  const auto [piece, within_piece] = divide(in_row, abreast);
  const Index first = (round * shape_.row_threads + piece * abreast) * shape_.strips + within_piece;
  std::vector<Position> positions;
  positions.reserve(shape_.strips);
  for (int strip = 0; strip < shape_.strips; ++strip) {
    positions.push_back(emitter_.position(first + Size(strip * abreast), shape_.element_strips));
  }
  return positions;
}

// Written as a multiple of the width less the row's start, so that the start cancels in an address
// and leaves its alignment evident.
Index RowThreads::head_of(const Position& row) {
  const Index start = Substitution({row.index})(*shape_.row_start);
  return divide(start + Size(shape_.width - 1), shape_.width).quotient * shape_.width - start;
}

std::vector<Strip> RowThreads::strips(const Position& row, Index round) {
  std::vector<Strip> strips;
  for (Position element : elements(round)) {
    Index head;
    if (shape_.row_start) {
      head = head_of(row);
      const Reg fits = emitter_.compute(
          Op::Le,
          {emitter_.reg(head + (element.index + Size(1)) * shape_.width), emitter_.reg(length_)});
      element = emitter_.position(emitter_.reg(element.index), emitter_.both(fits, element.valid),
                                  highest(round + Size(1)) * (shape_.strips * shape_.row_threads),
                                  shape_.element_strips);
    }
    Strip& strip = strips.emplace_back(
        strip_at(emitter_, std::array{row, element}, shape_.strip_axis(), shape_.width));
    strip.at[kElementAxis] = strip.at[kElementAxis] + head;
  }
  return strips;
}

// A row's first threads take its head, and the next ones its tail.
Strip RowThreads::edge(const Position& row, Reg wanted) {
  const int width = shape_.width;
  const Index start = Substitution({row.index})(*shape_.row_start);
  const Reg head = emitter_.reg(divide(start * -1, width).residue);
  const Index tail = Index(length_) - divide(start + length_, width).residue;
  const Reg in_head = emitter_.compute(Op::Lt, {emitter_.reg(in_row), head});
  const Reg element =
      emitter_.where(in_head, emitter_.reg(in_row),
                     emitter_.compute(Op::Sub, {emitter_.reg(tail + in_row), head}));
  const Reg valid =
      emitter_.both(wanted, emitter_.compute(Op::Lt, {element, emitter_.reg(length_)}));
  const Position position =
      emitter_.position(element, valid, length_ + shape_.row_threads, length_);
  return strip_at(emitter_, std::array{row, position}, kElementAxis, 1);
}

Reg RowThreads::leads() { return emitter_.within(in_row, 1); }

void RowThreads::prefetch(const Position& row, Index round) {
  emitter_.scheduling.planning.features.insert("reduction:prefetch");
  const int elements = shape_.strips * shape_.width * shape_.row_threads;
  for (const int id : rows_.streamed) {
    const Term& term = rows_.body.terms[id];
    if (motion_of(term.index, term.dtype, rows_.body.axes).steps[kElementAxis] != 1) continue;
    const int line = cost::kLineBytes / size_of(term.dtype);
    for (int i = 0; i * line < shape_.strips * shape_.width; ++i) {
      const Index offset = (in_row + Size(i * shape_.row_threads)) * line;
      const Position element = emitter_.position(round * elements + offset, length_);
      const Index address = Substitution({row.index, element.index})(term.index);
      const Reg wanted =
          emitter_.both(emitter_.predicate_of(address), emitter_.within(offset, elements));
      emitter_.prefetch(emitter_.global(term.buffer), emitter_.reg(address), wanted);
    }
  }
}

State RowThreads::shuffled(const State& state, Reg lane) {
  State result;
  for (const Reg field : state) result.push_back(emitter_.shuffle(field, lane));
  return result;
}

// Joins the lanes whose numbers differ in the bits from `first` up to `end`.
State RowThreads::butterfly(const Fold& fold, State state, int first, int end) {
  const Reg lane = emitter_.reg(lane_);
  for (int distance = first; distance < end; distance *= 2) {
    const Reg partner = emitter_.compute(Op::BitwiseXor, {lane, emitter_.integer(distance)});
    state = Folder(emitter_, fold).merge(state, shuffled(state, partner));
  }
  // These two merges round differently when their sides change places.
  if (first < end && (fold.combine == Combine::Deviation || fold.combine == Combine::SumExp)) {
    const Reg others = emitter_.integer(kWarpSize - 1 - (end - first));
    state = shuffled(state, emitter_.compute(Op::BitwiseAnd, {lane, others}));
  }
  return state;
}

void RowThreads::reduce(std::span<Partial> partials, std::optional<Index> turn) {
  if (partials.empty()) return;
  for (auto& [fold, states] : partials) {
    for (State& state : states) state = butterfly(*fold, state, stride_, stride_ * in_warp_);
  }
  if (parts_ > 1) reduce_across_warps(partials);
  if (shape_.cluster_blocks > 1) reduce_across_cluster(partials, turn);
}

RowThreads::Arrays RowThreads::publish(std::span<const Partial> partials, int elements, Index place,
                                       Reg writes) {
  Arrays arrays;
  for (const auto& [fold, states] : partials) {
    std::vector<int>& fields = arrays.emplace_back();
    for (const DType dtype : fields_of(*fold)) {
      const int array = emitter_.shared(dtype, std::ssize(states) * elements);
      for (std::size_t lane = 0; lane < states.size(); ++lane) {
        emitter_.store(array, emitter_.reg(place + Size(lane * elements)),
                       {&states[lane][fields.size()], 1}, writes);
      }
      fields.push_back(array);
    }
  }
  return arrays;
}

// Each thread of a warp reads its share of the parts, and shuffles do the rest.
void RowThreads::collect(std::span<Partial> partials, const Arrays& arrays, int parts,
                         const std::function<Reg(int, std::size_t, Position)>& load) {
  const int readers =
      std::min(in_warp_, static_cast<int>(std::bit_ceil(static_cast<unsigned>(parts))));
  const Index reader = divide(in_row, readers).residue;
  for (std::size_t i = 0; i < partials.size(); ++i) {
    auto& [fold, states] = partials[i];
    Folder folder(emitter_, *fold);
    for (std::size_t lane = 0; lane < states.size(); ++lane) {
      State joined;
      for (int first = 0; first < parts; first += readers) {
        const Position part = emitter_.position(reader + Size(first), parts);
        State state = folder.identity();
        for (std::size_t f = 0; f < state.size(); ++f) {
          state[f] = emitter_.where(part.valid, load(arrays[i][f], lane, part), state[f]);
        }
        joined = first == 0 ? state : folder.merge(joined, state);
      }
      states[lane] = butterfly(*fold, joined, stride_, stride_ * readers);
    }
  }
}

void RowThreads::reduce_across_warps(std::span<Partial> partials) {
  emitter_.scheduling.planning.features.insert("reduction:across-warps");
  const auto [part, within_part] = divide(in_row, in_warp_);
  const int elements = parts_ * shape_.block_rows;
  const Arrays arrays = publish(partials, elements, part * shape_.block_rows + row_index,
                                emitter_.within(within_part, 1));
  emitter_.barrier();
  ++barriers_;
  collect(partials, arrays, parts_, [&](int array, std::size_t lane, Position other) {
    return emitter_.load(
        array, emitter_.reg(other.index * shape_.block_rows + row_index + Size(lane * elements)), 1,
        other.valid);
  });
}

void RowThreads::reduce_across_cluster(std::span<Partial> partials, std::optional<Index> turn) {
  emitter_.scheduling.planning.features.insert("reduction:cluster");
  const int elements = shape_.block_rows * (turn ? 2 : 1);
  const Index place = turn.value_or(Index()) * shape_.block_rows + row_index;
  const Arrays arrays = publish(partials, elements, place, leads());
  emitter_.cluster_barrier();
  ++barriers_;
  cluster_barriers_ += turn ? 2 : 1;
  collect(partials, arrays, shape_.cluster_blocks, [&](int array, std::size_t lane, Position rank) {
    const Reg element = emitter_.reg(place + Size(lane * elements));
    return emitter_.load_from_peer(array, element, emitter_.reg(rank.index));
  });
}

RowThreads::Prefix RowThreads::scan_in_warp(const Fold& fold, Reg own) {
  Folder folder(emitter_, fold);
  const Reg nothing = folder.identity()[0];
  if (in_warp_ == 1) return {nothing, own};
  const Index rank = divide(in_row, in_warp_).residue;
  const auto from_behind = [&](Reg value, int distance) {
    const Index source = divide(lane_ + Size(kWarpSize - distance * stride_), kWarpSize).residue;
    const Reg exists = emitter_.compute(Op::Ge, {emitter_.reg(rank), emitter_.integer(distance)});
    return emitter_.where(exists, emitter_.shuffle(value, emitter_.reg(source)), nothing);
  };
  Reg running = own;
  for (int distance = 1; distance < in_warp_; distance *= 2) {
    running = folder.merge({from_behind(running, distance)}, {running})[0];
  }
  const Reg before = from_behind(running, 1);
  return {before, emitter_.shuffle(
                      running, emitter_.reg(lane_ + (Index(Size(in_warp_ - 1)) - rank) * stride_))};
}

std::vector<RowThreads::Prefix> RowThreads::scan_across_warps(const Fold& fold,
                                                              const Lanes& totals) {
  Folder folder(emitter_, fold);
  const Reg nothing = folder.identity()[0];
  std::vector<Prefix> prefixes;
  Partial own{&fold};
  for (const Reg total : totals) {
    prefixes.push_back({nothing, parts_ == 1 ? total : nothing});
    own.states.push_back({total});
  }
  if (parts_ == 1) return prefixes;

  emitter_.scheduling.planning.features.insert("scan:across-warps");
  const auto [part, rank] = divide(in_row, in_warp_);
  const int elements = parts_ * shape_.block_rows;
  const int array = publish({&own, 1}, elements, part * shape_.block_rows + row_index,
                            emitter_.within(rank, 1))[0][0];
  emitter_.barrier();
  ++barriers_;
  for (int other = 0; other < parts_; ++other) {
    const Reg is_mine = emitter_.compute(Op::Eq, {emitter_.reg(part), emitter_.integer(other)});
    for (std::size_t lane = 0; lane < totals.size(); ++lane) {
      auto& [before, total] = prefixes[lane];
      before = emitter_.where(is_mine, total, before);
      const Reg place = emitter_.reg(row_index + Size(other * shape_.block_rows + lane * elements));
      total = folder.merge({total}, {emitter_.load(array, place)})[0];
    }
  }
  return prefixes;
}

// Each exchange has arrays of its own, so with two barriers in a round, the other one already
// stands between an array's readers and its next writer.
void RowThreads::end_round() {
  const int barriers = std::exchange(barriers_, 0);
  const int cluster_barriers = std::exchange(cluster_barriers_, 0);
  if (!emitter_.in_loop()) return;
  if (cluster_barriers == 1) {
    emitter_.cluster_barrier();
  } else if (barriers == 1 && cluster_barriers == 0) {
    emitter_.barrier();
  }
}

// A block's shared memory ends with it, and its peers may still be reading there.
void RowThreads::end_kernel() {
  if (shape_.cluster_blocks > 1) emitter_.cluster_barrier();
}

}  // namespace fissure
