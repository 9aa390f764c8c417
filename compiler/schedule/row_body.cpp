#include "compiler/schedule/row_body.h"

#include <algorithm>

#include "compiler/segment/rows.h"

namespace fissure {
namespace {

std::vector<int> streamed_loads(const Scheduling& scheduling, const Body& body) {
  // What is read this often is read from a cache most of the time.
  constexpr double kReuse = 4;
  const auto points = static_cast<double>(product_of(body.axes).hint());
  std::vector<int> loads = full_accesses(body);
  std::erase_if(loads, [&](int id) {
    const Term& term = body.terms[id];
    if (term.kind != Term::Kind::Load || !term.checks.empty()) return true;
    const double touched = motion_of(term.index, term.dtype, body.axes).bytes / size_of(term.dtype);
    const auto existing =
        static_cast<double>(product_of(scheduling.buffers[term.buffer].shape).hint());
    return touched < points || existing * kReuse <= points;
  });
  return loads;
}

}  // namespace

RowBody in_rows(const Scheduling& scheduling, const Body& body) {
  Planning& planning = scheduling.planning;
  const Dims order = memory_order(motions_of(body, full_accesses(body)), body.axes.size());
  const Rows rows = rows_in(body.axes, body.reduced, order);
  const bool in_groups = rows.is_interleaved && passes_of(body) == 1 && columns_of(body) == 0 &&
                         planning.switches.on(Pass::Split);
  std::array<Dims, 2> groups;
  for (const std::int64_t axis : order) {
    const bool is_along = std::ranges::count(body.reduced, axis) > 0 &&
                          (!in_groups || std::ranges::count(rows.run, axis) == 0);
    groups[is_along ? kElementAxis : kRowAxis].push_back(axis);
  }
  return {merge_axes(planning.algebra, body, groups),
          (!rows.run.empty() && !in_groups) || columns_of(body) > 0,
          streamed_loads(scheduling, body),
          in_groups ? product_of(pick_axes(body.axes, rows.run, true)) : 1};
}

int passes_of(const Body& body) {
  if (body.kind == Segment::Kind::Scan) return 1;
  const std::vector<int> stored = terms_behind(body, stores_of(body, Scope::Full));
  int passes = 1;
  for (const Fold& fold : body.folds) {
    passes =
        std::max(passes, fold.pass + (std::ranges::binary_search(stored, fold.result) ? 2 : 1));
  }
  return passes;
}

std::vector<int> roots_of_pass(const Body& body, int pass) {
  std::vector<int> roots;
  if (pass == passes_of(body) - 1) roots = stores_of(body, Scope::Full);
  for (const Fold& fold : body.folds) {
    if (fold.pass == pass) roots.insert(roots.end(), fold.values.begin(), fold.values.end());
  }
  return roots;
}

int columns_of(const Body& body) {
  return static_cast<int>(std::ranges::count(body.folds, Scope::Column, &Fold::scope));
}

}  // namespace fissure
