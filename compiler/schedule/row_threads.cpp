#include "compiler/schedule/row_threads.h"

#include <utility>

namespace fissure {

using kernel::kWarpSize;

RowThreads::RowThreads(Emitter& emitter, const RowShape& shape, Size length)
    : in_row(shape.inner ? divide(emitter.thread(), shape.row_threads).residue
                         : divide(emitter.thread(), shape.block_rows).quotient),
      row_index(shape.inner ? divide(emitter.thread(), shape.row_threads).quotient
                            : divide(emitter.thread(), shape.block_rows).residue),
      emitter_(emitter),
      shape_(shape),
      length_(length),
      stride_(shape.inner ? 1 : shape.block_rows),
      lane_(divide(emitter.thread(), kWarpSize).residue) {}

Position RowThreads::row(Index row_block) {
  return emitter_.position(row_block * shape_.block_rows + row_index, shape_.row_strips);
}

std::vector<Position> RowThreads::elements(Index round) {
  std::vector<Position> positions;
  positions.reserve(shape_.strips);
  for (int strip = 0; strip < shape_.strips; ++strip) {
    positions.push_back(
        emitter_.position((round * shape_.strips + Size(strip)) * shape_.row_threads + in_row,
                          shape_.element_strips));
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
                                  shape_.element_strips + shape_.strips * shape_.row_threads,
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

void RowThreads::reduce(std::span<Partial> partials) {
  const int span = stride_ * shape_.row_threads;
  for (auto& [fold, states] : partials) {
    for (State& state : states) state = butterfly(*fold, state, stride_, std::min(span, kWarpSize));
  }
  if (!partials.empty() && span > std::max(stride_, kWarpSize)) reduce_across_warps(partials);
}

void RowThreads::reduce_across_warps(std::span<Partial> partials) {
  emitter_.scheduling.planning.features.insert("reduction:across-warps");
  const int per_warp = std::max(kWarpSize / stride_, 1);
  const int parts = shape_.row_threads / per_warp;
  const auto [part, within_part] = divide(in_row, per_warp);
  const auto place = [&](std::size_t lane, Index of_part) {
    return emitter_.reg((of_part + Size(lane * parts)) * shape_.block_rows + row_index);
  };

  std::vector<std::vector<int>> arrays;
  const Reg writes = emitter_.within(within_part, 1);
  for (const auto& [fold, states] : partials) {
    std::vector<int>& fields = arrays.emplace_back();
    for (const DType dtype : fields_of(*fold)) {
      const int array = emitter_.shared(dtype, states.size() * parts * shape_.block_rows);
      for (std::size_t lane = 0; lane < states.size(); ++lane) {
        emitter_.store(array, place(lane, part), {&states[lane][fields.size()], 1}, writes);
      }
      fields.push_back(array);
    }
  }
  emitter_.barrier();
  ++barriers_;

  for (std::size_t i = 0; i < partials.size(); ++i) {
    auto& [fold, states] = partials[i];
    for (std::size_t lane = 0; lane < states.size(); ++lane) {
      const auto read = [&](Index of_part) {
        State state;
        for (const int array : arrays[i])
          state.push_back(emitter_.load(array, place(lane, of_part)));
        return state;
      };
      // Each thread of a warp reads its share of the parts, and shuffles do the rest.
      const int readers = std::min(per_warp, parts);
      const Index reader = divide(within_part, readers).residue;
      State state = read(reader);
      for (int next = readers; next < parts; next += readers) {
        state = Folder(emitter_, *fold).merge(state, read(reader + Size(next)));
      }
      states[lane] = butterfly(*fold, state, stride_, stride_ * readers);
    }
  }
}

RowThreads::Prefix RowThreads::scan(const Fold& fold, const State& own) {
  Folder folder(emitter_, fold);
  const Reg nothing = folder.identity()[0];
  if (shape_.row_threads == 1) return {{nothing}, own};
  const int per_warp = std::min(shape_.row_threads, kWarpSize);
  const auto [part, rank] = divide(in_row, per_warp);
  const auto from_behind = [&](Reg value, int distance) {
    const Index source = divide(lane_ + Size(kWarpSize - distance), kWarpSize).residue;
    const Reg exists = emitter_.compute(Op::Ge, {emitter_.reg(rank), emitter_.integer(distance)});
    return emitter_.where(exists, emitter_.shuffle(value, emitter_.reg(source)), nothing);
  };
  Reg running = own[0];
  for (int distance = 1; distance < per_warp; distance *= 2) {
    running = folder.merge({from_behind(running, distance)}, {running})[0];
  }
  const Reg before = from_behind(running, 1);
  const Reg total = emitter_.shuffle(running, emitter_.reg(lane_ - rank + Size(per_warp - 1)));
  const int parts = shape_.row_threads / per_warp;
  if (parts == 1) return {{before}, {total}};

  emitter_.scheduling.planning.features.insert("scan:across-warps");
  const int array = emitter_.shared(fold.dtype, parts * shape_.block_rows);
  emitter_.store(array, emitter_.reg(row_index * parts + part), {&total, 1},
                 emitter_.within(rank, 1));
  emitter_.barrier();
  ++barriers_;
  Prefix prefix{{nothing}, {nothing}};
  for (int other = 0; other < parts; ++other) {
    const Reg is_mine = emitter_.compute(Op::Eq, {emitter_.reg(part), emitter_.integer(other)});
    prefix.before = {emitter_.where(is_mine, prefix.total[0], prefix.before[0])};
    prefix.total = folder.merge(
        prefix.total, {emitter_.load(array, emitter_.reg(row_index * parts + Size(other)))});
  }
  return {folder.merge(prefix.before, {before}), prefix.total};
}

// Each exchange has arrays of its own, so with two barriers in a round, the other one already
// stands between an array's readers and its next writer.
void RowThreads::end_round() {
  if (std::exchange(barriers_, 0) == 1 && emitter_.in_loop()) emitter_.barrier();
}

}  // namespace fissure
