#include "compiler/schedule/vectors.h"

#include <algorithm>
#include <bit>

namespace fissure {
namespace {

constexpr int kWidest = 8;

bool aligned(const Buffer& buffer, Index address, int width) {
  const int bytes = size_of(buffer.dtype);
  return std::ranges::all_of(address.terms(),
                             [&](const Linear::Summand& term) {
                               return ask(divides(width, term.coefficient), Topic::Alignment);
                             }) &&
         ask(divides(width * bytes, buffer.address + address.offset * bytes), Topic::Alignment);
}

void note_width(Planning& planning, std::size_t width) {
  static constexpr std::array<std::string_view, 4> kFeatures{"vector:1", "vector:2", "vector:4",
                                                             "vector:8"};
  planning.features.insert(kFeatures[std::countr_zero(width)]);
}

/// Per element, in the 128-byte transactions of a warp, each access counting two more for its
/// issue.
double cost_of(const Scheduling& scheduling, const Body& body, std::span<const int> accesses,
               int axis, int width) {
  constexpr double kIssue = 2;
  constexpr double kAddressing = 4;
  Algebra& algebra = scheduling.planning.algebra;
  Sizes vectors = body.axes;
  vectors[axis] = vectors[axis] / width;
  std::array<ElementSet, 2> sets;
  for (int lane = 0; lane < width; ++lane) {
    Indices at = variables(algebra, vectors);
    at[axis] = at[axis] * width + Size(lane);
    Substitution substitute(std::move(at));
    for (const int id : accesses) {
      const Term& term = body.terms[id];
      sets[term.kind == Term::Kind::Store ? 1 : 0].at(term.buffer, substitute(term.index));
    }
  }
  double cost = kAddressing;
  for (ElementSet& set : sets) {
    set.for_each_run(scheduling, [&](std::span<ElementSet::Element* const> run) {
      const DType dtype = scheduling.buffers[run[0]->buffer].dtype;
      const std::int64_t step = vectors[axis].hint() > 1
                                    ? motion_of(run[0]->address, dtype, vectors).steps[axis]
                                    : std::ssize(run);
      // Loads of one sector meet in the L1 cache, but each store of a part of it goes on to L2.
      const bool is_partial_store = &set == &sets[1] && step > std::ssize(run);
      cost += kIssue + std::clamp<double>(static_cast<double>(step) * size_of(dtype) / 4, 1, 32) *
                           (is_partial_store ? 2 : 1);
    });
  }
  return cost / width;
}

}  // namespace

ElementSet::Element& ElementSet::at(int buffer, Index address) {
  const std::array<std::int64_t, 4> key{
      buffer, address.linear != nullptr ? address.linear->id : 0,
      address.offset.is_literal() ? 0 : address.offset.polynomial->id, address.offset.literal};
  return elements_.try_emplace(key, Element{buffer, address}).first->second;
}

void ElementSet::for_each_run(const Scheduling& scheduling,
                              const std::function<void(std::span<Element* const>)>& visit) {
  std::vector<Element*> sorted;
  sorted.reserve(elements_.size());
  for (auto& [key, element] : elements_) sorted.push_back(&element);
  const bool vectorize = scheduling.planning.switches.on(Pass::Vectorize);
  for (std::span<Element* const> rest = sorted; !rest.empty();) {
    const Element& first = *rest[0];
    const Buffer& buffer = scheduling.buffers[first.buffer];
    int width = vectorize ? std::min(kernel::kVectorBytes / size_of(buffer.dtype), kWidest) : 1;
    const auto fits = [&] {
      return width <= rest.size() && rest[width - 1]->buffer == first.buffer &&
             rest[width - 1]->address == first.address + Size(width - 1) &&
             aligned(buffer, first.address, width);
    };
    while (width > 1 && !fits()) width /= 2;
    visit(rest.first(width));
    rest = rest.subspan(width);
  }
}

Reg ElementSet::predicate_of(Emitter& emitter, const Element& first, Reg valid) {
  return emitter.both(emitter.predicate_of(first.address),
                      emitter.read_only(emitter.global(first.buffer)) ? kNoReg : valid);
}

void ElementSet::load(Emitter& emitter, Reg valid) {
  for_each_run(emitter.scheduling, [&](std::span<Element* const> run) {
    const int slot = emitter.global(run[0]->buffer);
    const Reg predicate = predicate_of(emitter, *run[0], valid);
    Reg next = emitter.load(slot, emitter.reg(run[0]->address), run.size(), predicate);
    for (Element* element : run) element->reg = next++;
    note_width(emitter.scheduling.planning, run.size());
  });
}

void ElementSet::store(Emitter& emitter, Reg valid, kernel::Access access, Op joins) {
  for_each_run(emitter.scheduling, [&](std::span<Element* const> run) {
    std::vector<Reg> values;
    for (const Element* element : run) values.push_back(element->reg);
    emitter.store(emitter.global(run[0]->buffer), emitter.reg(run[0]->address), values, valid,
                  access, joins);
    note_width(emitter.scheduling.planning, run.size());
  });
}

int choose_width(const Scheduling& scheduling, const Body& body, std::span<const int> accesses,
                 int axis, bool has_tail) {
  const Switches& switches = scheduling.planning.switches;
  if (!switches.on(Pass::Vectorize) || accesses.empty()) return 1;
  int smallest = kernel::kVectorBytes;
  for (const int id : accesses) smallest = std::min(smallest, size_of(body.terms[id].dtype));
  const Size extent = body.axes[axis];
  int width = std::min(kernel::kVectorBytes / smallest, kWidest);
  while (width > 1 && !ask(has_tail ? extent >= width : divides(width, extent), Topic::Alignment)) {
    width /= 2;
  }
  if (switches.forced(Pass::Vectorize) || width == 1) return width;
  int best = 1;
  double least = cost_of(scheduling, body, accesses, axis, 1);
  for (; width > 1; width /= 2) {
    const double cost = cost_of(scheduling, body, accesses, axis, width);
    if (cost < least) {
      best = width;
      least = cost;
    } else if (best != 1) {
      break;
    }
  }
  return best;
}

}  // namespace fissure
