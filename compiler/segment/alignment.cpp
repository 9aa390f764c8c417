#include "compiler/segment/alignment.h"

#include <algorithm>
#include <numeric>

namespace fissure {
namespace {

constexpr std::size_t kMostAnchors = 3;

/// If `flat` counts through `elements` once, as the digits of a number do: their axes, the most
/// significant first.
std::optional<Dims> digits_of(Index flat, Size elements) {
  std::vector<Linear::Summand> terms(flat.terms().begin(), flat.terms().end());
  std::ranges::sort(terms, {}, [](const Linear::Summand& term) { return term.coefficient.hint(); });
  Dims digits;
  Size place = 1;
  for (const auto& [atom, coefficient] : terms) {
    if (atom->kind != Atom::Kind::Variable || atom->variable >= kFirstDataVariable ||
        !assume(equal(coefficient, place))) {
      return std::nullopt;
    }
    digits.insert(digits.begin(), atom->variable);
    place = place * atom->extent;
  }
  return flat.offset == 0 && assume(equal(place, elements)) ? std::optional(digits) : std::nullopt;
}

/// Lets `flat` count through the given axes of `domain`.
void spread(Index flat, const Sizes& domain, const Dims& axes, Indices& at) {
  Sizes shape;
  for (const std::int64_t axis : axes) shape.push_back(domain[axis]);
  const Indices parts = unflatten(flat, shape);
  for (std::size_t i = 0; i < axes.size(); ++i) at[axes[i]] = parts[i];
}

/// Lays the domain's axes `from` over the segment's axes `onto`, if they hold as many elements.
bool lay_over(Algebra& algebra, const Sizes& domain, const Dims& from, const Segment& segment,
              const Dims& onto, Indices& at) {
  const Indices own = variables(algebra, segment.axes);
  Sizes shape;
  Indices digits;
  for (const std::int64_t axis : onto) {
    shape.push_back(segment.axes[axis]);
    digits.push_back(own[axis]);
  }
  if (!assume(equal(product_of(pick_axes(domain, from, true)), product_of(shape)))) return false;
  spread(flatten(digits, shape), domain, from, at);
  return true;
}

}  // namespace

Dims axes_in(std::span<const Index> indices) {
  std::set<std::int64_t> axes;
  for (const Index index : indices) {
    for_each_atom(index, [&](const Atom& atom) {
      if (atom.kind == Atom::Kind::Variable) axes.insert(atom.variable);
    });
  }
  return {axes.begin(), axes.end()};
}

Dims other_axes(const Dims& axes, std::size_t rank) {
  Dims all(rank);
  std::iota(all.begin(), all.end(), 0);
  return pick_axes(all, axes, false);
}

std::vector<Indices> alignments(Algebra& algebra, const Graph& graph, const Stage& stage,
                                const Segment& segment, const Touches& touches,
                                const MemoryOrders& orders, bool unrelated_too) {
  const Sizes& domain = domain_of(graph, graph.steps[stage.step]);
  const std::size_t rank = segment.axes.size();
  std::vector<const Read*> shared;
  for (const Read& read : stage.reads) {
    if (touches.contains(read.step)) shared.push_back(&read);
  }
  std::ranges::sort(shared, {}, [&](const Read* read) {
    return std::pair{-product_of(graph.steps[read->step].shape).hint(), read};
  });

  std::vector<Indices> found;
  for (const Read* read : shared) {
    const Sizes& shape = graph.steps[read->step].shape;
    const Touch& touch = touches.lower_bound(read->step)->second;
    const Index theirs = flatten(touch.at, shape);
    const auto digits = digits_of(flatten(read->at, shape), product_of(shape));
    if (!digits || (!touch.computed && !digits_of(theirs, product_of(shape)))) continue;
    Indices at(domain.size());
    spread(theirs, domain, *digits, at);
    const Dims rest = other_axes(*digits, domain.size());
    if (product_of(pick_axes(domain, rest, true)) == 1 ||
        lay_over(algebra, domain, rest, segment, other_axes(axes_in({&theirs, 1}), rank), at)) {
      found.push_back(std::move(at));
    }
    if (found.size() == kMostAnchors) break;
  }
  if (!unrelated_too && shared.empty()) return found;
  // Equal shapes lie axis on axis. Others follow memory, or one of the two would leap about in it.
  Sizes sizes = domain;
  std::erase(sizes, Size(1));
  const bool is_alike = std::ranges::equal(sizes, segment.axes, {}, &Size::hint, &Size::hint);
  if (Indices at(domain.size());
      lay_over(algebra, domain, is_alike ? other_axes({}, domain.size()) : orders.stage, segment,
               is_alike ? other_axes({}, rank) : orders.segment, at)) {
    found.push_back(std::move(at));
  }
  return found;
}

}  // namespace fissure
