#include "compiler/schedule/shared_rows.h"

#include "compiler/schedule/vectors.h"

namespace fissure {

SharedRows::SharedRows(Emitter& emitter, const RowBody& rows, const RowShape& shape)
    : emitter_(emitter), body_(rows.body), shape_(shape) {
  const std::int64_t elements =
      std::int64_t{shape.shared_rounds} * shape.strips * shape.width * shape.threads();
  for (const int id : rows.streamed) arrays_[id] = emitter.shared(body_.terms[id].dtype, elements);
}

int SharedRows::lanes_together(DType dtype) const {
  return std::min(shape_.width, kernel::kVectorBytes / size_of(dtype));
}

// Neighbouring threads have neighbouring vectors, so that no two meet in a bank.
Reg SharedRows::place(DType dtype, Index round, int number, int lane) {
  const int together = lanes_together(dtype);
  const Index vector =
      (round * shape_.strips + Size(number)) * (shape_.width / together) + Size(lane / together);
  return emitter_.reg((vector * shape_.threads() + emitter_.thread()) * together +
                      Size(lane % together));
}

void SharedRows::fill(std::span<const Strip> strips, Index round) {
  for (int number = 0; number < std::ssize(strips); ++number) {
    for (const auto& [id, array] : arrays_)
      fill(body_.terms[id], array, strips[number], number, round);
  }
}

void SharedRows::fill(const Term& term, int array, const Strip& strip, int number, Index round) {
  ElementSet set;
  std::vector<const ElementSet::Element*> lanes(strip.width);
  for (int lane = 0; lane < strip.width; ++lane) {
    lanes[lane] = &set.at(term.buffer, Substitution(strip.at_lane(lane))(term.index));
  }
  // A copy can't reorder, repeat or realign elements. Then they pass through registers.
  std::vector<std::pair<int, int>> copies;  // The first lane, and how many.
  int copied = 0;
  set.for_each_run(emitter_.scheduling, [&](std::span<ElementSet::Element* const> run) {
    const auto first = std::ranges::find(lanes, run[0]);
    const int lane = static_cast<int>(first - lanes.begin());
    const int count = static_cast<int>(run.size());
    if (count * size_of(term.dtype) < kernel::kLeastCopyBytes || lane % count != 0 ||
        !std::equal(run.begin(), run.end(), first)) {
      return;
    }
    copies.emplace_back(lane, count);
    copied += count;
  });
  if (copied == strip.width) {
    emitter_.scheduling.planning.features.insert("reduction:async-copy");
    for (const auto& [lane, count] : copies) {
      const Reg predicate = ElementSet::predicate_of(emitter_, *lanes[lane], strip.valid);
      const Reg element = emitter_.reg(lanes[lane]->address);
      emitter_.async_copy(emitter_.global(term.buffer), element, array,
                          place(term.dtype, round, number, lane), count, predicate);
    }
    return;
  }
  set.load(emitter_, strip.valid);
  const int together = lanes_together(term.dtype);
  for (int lane = 0; lane < strip.width; lane += together) {
    Lanes values;
    for (int i = 0; i < together; ++i) values.push_back(lanes[lane + i]->reg);
    emitter_.store(array, place(term.dtype, round, number, lane), values);
  }
}

void SharedRows::supply(Strip& strip, int number, Index round) {
  for (const auto& [id, array] : arrays_) {
    const DType dtype = body_.terms[id].dtype;
    const int together = lanes_together(dtype);
    Lanes& values = strip.values[id] = {};
    for (int lane = 0; lane < strip.width; lane += together) {
      const Reg first = emitter_.load(array, place(dtype, round, number, lane), together);
      for (int i = 0; i < together; ++i) values.push_back(first + i);
    }
  }
}

}  // namespace fissure
