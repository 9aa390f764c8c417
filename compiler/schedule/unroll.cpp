#include "compiler/schedule/unroll.h"

#include <algorithm>

#include "compiler/cost_model.h"
#include "compiler/segment/alignment.h"
#include "compiler/segment/rows.h"

namespace fissure {
namespace {

// About as many loads as a thread should have in flight.
constexpr int kShortRow = 16;
// A window of 7 x 7 or 8 x 8 is still better than threads that each find one line of it.
constexpr int kLargestWindow = 64;
// With each strip of 8 elements, this many terms still compile quickly.
constexpr int kMostTerms = 320;

Op join_of(Combine combine) {
  constexpr std::array kJoins{Op::Add, Op::Mul, Op::Maximum, Op::Minimum};
  return kJoins.at(static_cast<int>(combine));
}

// Each copy may need parameters of its own, so a plan that is short of those unrolls less too.
bool may_unroll(const Planning& planning, const Body& body, std::int64_t copies) {
  const auto is_plain = [](const Fold& fold) {
    return fold.combine <= Combine::Min && fold.scope == Scope::Row;
  };
  // The conditions of a check would be lost where they are never met.
  const auto is_conditional = [](const Term& term) {
    return term.kind == Term::Kind::Check && term.index.linear != nullptr;
  };
  return (body.kind == Segment::Kind::Map || body.kind == Segment::Kind::Reduce) &&
         copies * std::ssize(body.terms) <= std::min(kMostTerms, planning.kernel_ops) &&
         std::ranges::all_of(body.folds, is_plain) &&
         std::ranges::none_of(body.terms, is_conditional);
}

/// Makes a body whose every point stands for the given points of the old one.
class Cloner {
 public:
  Cloner(Algebra& algebra, const Body& old, Body axes, const std::vector<Indices>& points)
      : old_(old),
        body_(std::move(axes)),
        clones_(points.size(), std::vector<int>(old.terms.size())) {
    for (std::size_t copy = 0; copy < points.size(); ++copy) {
      at_.emplace_back(points[copy], [this, &algebra, copy](const Atom& atom) {
        return variable(algebra,
                        kFirstDataVariable + clones_[copy][atom.variable - kFirstDataVariable],
                        atom.extent);
      });
    }
  }

  Body run() {
    std::vector<int> roots;
    for (int id = 0; id < std::ssize(old_.terms); ++id) {
      if (old_.terms[id].kind == Term::Kind::Store) roots.push_back(id);
    }
    for (const Fold& fold : old_.folds) roots.insert(roots.end(), {fold.values[0], fold.result});
    for (const int id : terms_behind(old_, roots)) {
      const auto fold = std::ranges::find(old_.folds, id, &Fold::result);
      const int result = fold != old_.folds.end() ? clone(*fold) : -1;
      for (std::size_t copy = 0; copy < at_.size(); ++copy) {
        clones_[copy][id] = result >= 0 ? result : clone(old_.terms[id], copy);
      }
    }
    return std::move(body_);
  }

 private:
  int clone(Term term, std::size_t copy) {
    for (int& operand : term.operands) operand = clones_[copy][operand];
    for (int& check : term.checks) check = clones_[copy][check];
    term.index = at_[copy](term.index);
    if (body_.kind == Segment::Kind::Map) term.scope = Scope::Full;
    if (term.kind == Term::Kind::Select) {
      const Size low = lowest(term.index);
      const Size high = highest(term.index);
      if (assume(high < 0) || assume(low >= term.size)) return term.operands[1];
      if ((high < term.size).hinted() && assume(low >= 0) && assume(high < term.size))
        return term.operands[0];
    }
    return add_once(body_, known_, std::move(term));
  }

  int clone(Fold fold) {
    std::vector<int> values;
    values.reserve(2 * clones_.size());
    for (const std::vector<int>& clones : clones_) values.push_back(clones[fold.values[0]]);
    for (std::size_t i = 0; i + 1 < values.size(); i += 2) {
      values.push_back(add_once(body_, known_,
                                {.kind = Term::Kind::Compute,
                                 .dtype = fold.dtype,
                                 .op = join_of(fold.combine),
                                 .operands = {values[i], values[i + 1]}}));
    }
    if (body_.kind == Segment::Kind::Map) return values.back();
    body_.terms.push_back(old_.terms[fold.result]);
    fold.values = {values.back()};
    fold.result = static_cast<int>(body_.terms.size()) - 1;
    body_.folds.push_back(fold);
    return fold.result;
  }

  const Body& old_;
  Body body_;
  std::vector<std::vector<int>> clones_;  // By copy and old term.
  std::vector<Substitution> at_;          // By copy.
  KeyMap<int> known_;
};

/// Cuts each axis into so many pieces, and gives a point one element of each piece.
Body unroll_by(Algebra& algebra, const Body& body, const Dims& factors) {
  Body shrunk{body.kind};
  std::vector<Indices> points(1);
  for (int axis = 0; axis < std::ssize(body.axes); ++axis) {
    const Size piece = settle(body.axes[axis] / factors[axis]);
    const Index own = variable(algebra, shrunk.axes.size(), piece);
    if (piece != 1 && std::ranges::count(body.reduced, axis) > 0)
      shrunk.reduced.push_back(std::ssize(shrunk.axes));
    if (piece != 1) shrunk.axes.push_back(piece);
    std::vector<Indices> longer;
    for (const Indices& point : points) {
      for (std::int64_t i = 0; i < factors[axis]; ++i)
        longer.emplace_back(point).push_back(own + piece * i);
    }
    points = std::move(longer);
  }
  if (shrunk.reduced.empty()) shrunk.kind = Segment::Kind::Map;
  const Body unrolled = Cloner(algebra, body, shrunk, points).run();
  // A second copy leaves out the branches that no selection takes any more.
  return Cloner(algebra, unrolled, shrunk, {variables(algebra, shrunk.axes)}).run();
}

bool has_short_rows(Planning& planning, const Body& body) {
  const Size length = product_of(pick_axes(body.axes, body.reduced, true));
  if (body.kind != Segment::Kind::Reduce || length.hint() > kLargestWindow ||
      !may_unroll(planning, body, length.hint()))
    return false;
  // A length that may change would need a kernel for each value.
  return planning.switches.use(Pass::Unroll, [&] {
    if (!length.is_literal()) return false;
    const std::vector<int> accesses = full_accesses(body);
    const Rows rows = rows_in(body.axes, body.reduced,
                              memory_order(motions_of(body, accesses), body.axes.size()));
    int bytes = 1;
    for (const int id : accesses) bytes = std::max(bytes, size_of(body.terms[id].dtype));
    const bool is_window = !rows.run.empty() && rows.run.size() < body.reduced.size();
    // Threads that each read more than a sector of their own touch too many lines at once.
    return (is_window || length.literal <= kShortRow) &&
           product_of(pick_axes(body.axes, rows.run, true)).literal * bytes <= cost::kSectorBytes;
  });
}

/// An axis on whose two halves a selection differs, or -1.
int halved_axis(const Body& body) {
  for (const Term& term : body.terms) {
    if (term.kind != Term::Kind::Select || term.index.weight() != 1 || term.index.offset != 0)
      continue;
    const auto& [atom, coefficient] = term.index.terms()[0];
    const int axis = atom->variable;
    if (coefficient == 1 && axis < kFirstDataVariable &&
        (body.kind == Segment::Kind::Map || std::ranges::count(body.reduced, axis) > 0) &&
        assume(equal(body.axes[axis], term.size * 2))) {
      return axis;
    }
  }
  return -1;
}

}  // namespace

Body unroll(Planning& planning, Body body) {
  if (!planning.switches.on(Pass::Unroll)) return body;
  if (has_short_rows(planning, body)) {
    Dims factors(body.axes.size(), 1);
    for (const std::int64_t axis : body.reduced) {
      factors[axis] = body.axes[axis].hint();
      assume(equal(body.axes[axis], factors[axis]), Topic::Size);
    }
    planning.features.insert("unroll:reduction");
    planning.explain([] { return "  its rows are short, so one thread takes each"; });
    body = unroll_by(planning.algebra, body, factors);
  }
  for (int axis = 0; may_unroll(planning, body, 2) && (axis = halved_axis(body)) >= 0;) {
    Dims factors(body.axes.size(), 1);
    factors[axis] = 2;
    planning.features.insert("unroll:halves");
    planning.explain(
        [] { return "  a thread takes its elements from both halves of a cat or pad"; });
    body = unroll_by(planning.algebra, body, factors);
  }
  return body;
}

}  // namespace fissure
