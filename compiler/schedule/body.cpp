#include "compiler/schedule/body.h"

#include <algorithm>

namespace fissure {
namespace {

class BodyBuilder {
 public:
  BodyBuilder(Planning& planning, const Graph& graph, const Segmentation& plan)
      : planning_(planning), graph_(graph), plan_(plan) {}

  Body run(const Segment& segment) {
    body_ = {segment.kind, segment.axes, segment.reduced};
    for (const Member& member : segment.members) {
      const int id = member.stage->step;
      const Step& step = graph_.steps[id];
      reads_.clear();
      for (const Read& read : member.stage->reads) reads_.insert(read.step);
      Indices position = position_of(graph_, member);
      std::vector<int> checks;
      int value = 0;
      if (step.kind == Step::Kind::Reduce || step.kind == Step::Kind::Scan) {
        value = fold(step, member);
      } else if (step.kind == Step::Kind::Scatter) {
        checks = {check(step, member.at)};
        position = looked_up(step, member.at, checks[0]);
        value = value_at(step.operands[2], member.at);
      } else {
        value = compute(step, member.at);
      }
      members_[id] = value;
      if (!plan_.stored[id]) continue;
      add({.kind = Term::Kind::Store,
           .dtype = step.dtype,
           .op = step.kind == Step::Kind::Scatter ? step.op : Op::Copy,
           .operands = {value},
           .checks = checks,
           .index = dot(position, plan_.buffers[plan_.homes[id]].strides),
           .buffer = plan_.homes[id],
           .scope = member.scope});
    }
    return std::move(body_);
  }

 private:
  // The depth of this recursion is bounded by the ops that a stage may have.
  int value_at(int id, const Indices& at) {
    if (const auto member = members_.find(id); member != members_.end()) return member->second;
    Key key{id};
    for (const Index index : at) append_key(key, index);
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    const Step& step = graph_.steps[id];
    const int home = plan_.homes[id];
    const int value = !reads_.contains(id) ? compute(step, at)
                                           : add({.kind = Term::Kind::Load,
                                                  .dtype = step.dtype,
                                                  .index = dot(at, plan_.buffers[home].strides),
                                                  .buffer = home});
    return values_[std::move(key)] = value;
  }

  int compute(const Step& step, const Indices& at) {
    Term term{.dtype = step.dtype, .size = step.size};
    switch (step.kind) {
      case Step::Kind::Uniform:
        return add(term);
      case Step::Kind::Copy:
        return value_at(step.operands[0], at);
      case Step::Kind::View:
        return value_at(step.operands[0], Substitution(at)(step.map));
      case Step::Kind::Gather: {
        const int checked = check(step, at);
        return add({.kind = Term::Kind::Compute,
                    .dtype = step.dtype,
                    .operands = {value_at(step.operands[0], looked_up(step, at, checked))},
                    .checks = {checked}});
      }
      case Step::Kind::Random:
        term.kind = Term::Kind::Random;
        term.index = Substitution(at)(step.map[0]);
        break;
      case Step::Kind::Position:
      case Step::Kind::Select:
        term.kind = step.kind == Step::Kind::Select ? Term::Kind::Select : Term::Kind::Position;
        term.index = Substitution(at)(step.map[0]);
        break;
      default:
        ensure(step.kind == Step::Kind::Compute, "body: a stage is computed where it is read");
        term.kind = Term::Kind::Compute;
        term.op = step.op;
    }
    for (const int operand : step.operands) term.operands.push_back(value_at(operand, at));
    return add(std::move(term));
  }

  int check(const Step& step, const Indices& at) {
    Index conditions;
    for (const Index index : at) {
      for_each_atom(index, [&](const Atom& atom) {
        if (atom.kind == Atom::Kind::Inside) conditions = conditions + index_of(&atom);
      });
    }
    return add({.kind = Term::Kind::Check,
                .dtype = DType::I64,
                .operands = {value_at(step.operands[1], at)},
                .index = conditions,
                .size = step.size});
  }

  Indices looked_up(const Step& step, Indices at, int checked) {
    at.push_back(variable(planning_.algebra, kFirstDataVariable + checked, step.size));
    return Substitution(std::move(at))(step.map);
  }

  int fold(const Step& step, const Member& member) {
    const int value = value_at(step.operands[0], member.at);
    body_.terms.push_back({.kind = Term::Kind::Result, .dtype = step.dtype});
    const int result = static_cast<int>(body_.terms.size()) - 1;
    body_.folds.push_back(
        {step.combine, body_.terms[value].dtype, {value}, result, member.scope, member.pass});
    return result;
  }

  int add(Term term) {
    for_each_atom(term.index, [&](const Atom& atom) {
      if (atom.kind == Atom::Kind::Variable && atom.variable >= kFirstDataVariable) {
        term.checks.push_back(atom.variable - kFirstDataVariable);
      }
    });
    return add_once(body_, terms_, std::move(term));
  }

  Planning& planning_;
  const Graph& graph_;
  const Segmentation& plan_;
  Body body_;
  std::set<int> reads_;         // The steps that the present member reads rather than computes.
  std::map<int, int> members_;  // Step to term.
  KeyMap<int> values_;          // Step and indices to term.
  KeyMap<int> terms_;
};

/// A quotient or residue in an address, of a bare axis by a proper divisor of its extent.
const Atom* division_of_axis(const Body& body) {
  const Atom* found = nullptr;
  for (const int id : full_accesses(body)) {
    for_each_atom(body.terms[id].index, [&](const Atom& atom) {
      if (found != nullptr || atom.kind == Atom::Kind::Inside || atom.operand.weight() != 1) return;
      const Atom* axis = atom.operand.terms()[0].atom;
      if (atom.operand == index_of(axis) && axis->variable < kFirstDataVariable &&
          atom.size.hint() > 1 && atom.size.hint() < axis->extent.hint() &&
          assume(divides(atom.size, axis->extent))) {
        found = &atom;
      }
    });
  }
  return found;
}

}  // namespace

Body body_of(Planning& planning, const Graph& graph, const Segmentation& segmentation,
             const Segment& segment) {
  return BodyBuilder(planning, graph, segmentation).run(segment);
}

int add_once(Body& body, KeyMap<int>& known, Term term) {
  Key key{static_cast<int>(term.kind), static_cast<int>(term.dtype), static_cast<int>(term.op),
          term.buffer, std::ssize(term.operands)};
  key.insert(key.end(), term.operands.begin(), term.operands.end());
  key.insert(key.end(), term.checks.begin(), term.checks.end());
  append_key(key, term.index);
  append_key(key, term.size);
  const auto [found, is_new] = known.emplace(std::move(key), body.terms.size());
  if (is_new) body.terms.push_back(std::move(term));
  return found->second;
}

std::vector<int> stores_of(const Body& body, Scope scope) {
  std::vector<int> stores;
  for (int id = 0; id < body.terms.size(); ++id) {
    if (body.terms[id].kind == Term::Kind::Store && body.terms[id].scope == scope)
      stores.push_back(id);
  }
  return stores;
}

std::vector<int> terms_behind(const Body& body, std::span<const int> roots,
                              const std::function<bool(int)>& known) {
  std::vector<bool> needed(body.terms.size());
  for (const int root : roots) needed[root] = true;
  std::vector<int> terms;
  for (int id = static_cast<int>(needed.size()); id-- > 0;) {
    if (!needed[id] || (known && known(id))) continue;
    terms.push_back(id);
    for (const int operand : body.terms[id].operands) needed[operand] = true;
    for (const int check : body.terms[id].checks) needed[check] = true;
  }
  std::ranges::reverse(terms);
  return terms;
}

std::vector<int> full_accesses(const Body& body) {
  std::vector<int> roots = stores_of(body, Scope::Full);
  for (const Fold& fold : body.folds)
    roots.insert(roots.end(), fold.values.begin(), fold.values.end());
  std::vector<int> accesses = terms_behind(body, roots);
  std::erase_if(accesses, [&](int id) { return !body.terms[id].is_access(); });
  return accesses;
}

std::vector<Motion> motions_of(const Body& body, std::span<const int> accesses) {
  std::vector<Motion> motions;
  for (const int id : accesses) {
    motions.push_back(motion_of(body.terms[id].index, body.terms[id].dtype, body.axes));
  }
  return motions;
}

Body merge_axes(Algebra& algebra, Body body, std::span<const Dims> groups) {
  Indices old_axes(body.axes.size());
  Sizes merged;
  for (const Dims& group : groups) {
    Sizes shape;
    for (const std::int64_t axis : group) shape.push_back(body.axes[axis]);
    merged.push_back(product_of(shape));
    const Indices parts = unflatten(variable(algebra, merged.size() - 1, merged.back()), shape);
    for (std::size_t i = 0; i < group.size(); ++i) old_axes[group[i]] = parts[i];
  }
  Substitution substitute(std::move(old_axes));
  for (Term& term : body.terms) term.index = substitute(term.index);
  body.axes = std::move(merged);
  body.reduced.clear();
  return body;
}

std::optional<Body> split_axes(Algebra& algebra, const Body& body) {
  // More would hardly show another fastest axis, and each one rewrites every address.
  constexpr int kMostSplits = 4;
  std::optional<Body> split;
  for (int count = 0; count < kMostSplits; ++count) {
    const Atom* division = division_of_axis(split ? *split : body);
    if (division == nullptr) break;
    if (!split) split = body;
    const int axis = division->operand.terms()[0].atom->variable;
    Sizes& axes = split->axes;
    axes[axis] = axes[axis] / division->size;
    axes.insert(axes.begin() + axis + 1, division->size);
    Indices old_axes = variables(algebra, axes);
    old_axes[axis] = old_axes[axis] * division->size + old_axes[axis + 1];
    old_axes.erase(old_axes.begin() + axis + 1);
    Substitution substitute(std::move(old_axes));
    for (Term& term : split->terms) term.index = substitute(term.index);
  }
  return split;
}

}  // namespace fissure
