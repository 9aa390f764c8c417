#include "compiler/index/index.h"

#include <algorithm>

#include "compiler/index/algebra.h"

namespace fissure {
namespace {

using Terms = std::vector<Linear::Summand>;

constexpr int kHeaviest = 1 << 20;

/// The terms are in order, and none has a coefficient of 0.
Index make_index(Terms terms, Size offset) {
  if (terms.empty()) return offset;
  Algebra& algebra = *terms[0].atom->algebra;
  Key key;
  key.reserve(3 * terms.size());
  int weight = 0;
  for (const auto& [atom, coefficient] : terms) {
    key.push_back(atom->id);
    append_key(key, coefficient);
    weight = std::min(weight + 1 + atom->operand.weight(), kHeaviest);
  }
  return {algebra.linears.intern(key, [&] { return Linear{&algebra, std::move(terms), weight}; }),
          offset};
}

const std::pair<Size, Size>& range_of(const Linear& linear) {
  if (!linear.range) {
    Size low;
    Size high;
    for (const auto& [atom, coefficient] : linear.terms) {
      Size& end = ask(coefficient >= 0, Topic::Simplifier) ? high : low;
      end = end + coefficient * (atom->extent - 1);
    }
    linear.range = {low, high};
  }
  return *linear.range;
}

bool alike(Index a, Index b, bool record);

bool alike(Size a, Size b, bool record) {
  return a.hint() == b.hint() && (!record || assume(equal(a, b)));
}

bool alike(const Atom& a, const Atom& b, bool record) {
  if (&a == &b) return true;
  // Two Insides may differ where they are out of range, but nothing there is used.
  return a.kind == b.kind && a.variable == b.variable && alike(a.size, b.size, record) &&
         alike(a.operand, b.operand, record);
}

bool alike(Index a, Index b, bool record) {
  if (a == b) return true;
  if (a.terms().size() != b.terms().size() || !alike(a.offset, b.offset, record)) return false;
  std::vector<bool> taken(b.terms().size());
  for (const auto& x : a.terms()) {
    std::size_t i = 0;
    const auto matches = [&](bool recording) {
      const auto& y = b.terms()[i];
      return !taken[i] && alike(x.coefficient, y.coefficient, recording) &&
             alike(*x.atom, *y.atom, recording);
    };
    while (i < taken.size() && !matches(false)) ++i;
    if (i == taken.size()) return false;
    if (record) matches(true);
    taken[i] = true;
  }
  return true;
}

}  // namespace

Index index_of(const Atom* atom) { return make_index({{atom, 1}}, 0); }

Index variable(Algebra& algebra, int number, Size extent) {
  if (extent == 1) return {};
  Key key{static_cast<std::int64_t>(Atom::Kind::Variable), number};
  append_key(key, extent);
  return index_of(algebra.atoms.intern(
      key, [&] { return Atom{Atom::Kind::Variable, number, {}, {}, extent, &algebra}; }));
}

Indices variables(Algebra& algebra, std::span<const Size> shape) {
  Indices indices;
  for (const Size size : shape) indices.push_back(variable(algebra, indices.size(), size));
  return indices;
}

Index operator+(Index a, Index b) {
  const Size offset = a.offset + b.offset;
  if (a.linear == nullptr) return {b.linear, offset};
  if (b.linear == nullptr) return {a.linear, offset};
  Terms terms;
  terms.reserve(a.terms().size() + b.terms().size());
  auto y = b.terms().begin();
  for (auto x : a.terms()) {
    while (y != b.terms().end() && y->atom->id < x.atom->id) terms.push_back(*y++);
    if (y != b.terms().end() && y->atom == x.atom) x.coefficient = x.coefficient + y++->coefficient;
    if (x.coefficient != 0) terms.push_back(x);
  }
  terms.insert(terms.end(), y, b.terms().end());
  return make_index(std::move(terms), offset);
}

Index operator-(Index a, Index b) { return a + b * -1; }

Index operator*(Index a, Size factor) {
  if (factor == 1) return a;
  if (factor == 0) return {};
  Terms terms(a.terms().begin(), a.terms().end());
  for (auto& term : terms) term.coefficient = term.coefficient * factor;
  return make_index(std::move(terms), a.offset * factor);
}

Index dot(std::span<const Index> indices, std::span<const Size> strides) {
  Index sum;
  for (std::size_t i = 0; i < indices.size(); ++i) sum = sum + indices[i] * strides[i];
  return recombine(sum);
}

Sizes row_major_strides(std::span<const Size> shape) {
  Sizes strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

Index flatten(std::span<const Index> indices, std::span<const Size> shape) {
  return dot(indices, row_major_strides(shape));
}

Indices unflatten(Index flat, std::span<const Size> shape) {
  Indices indices(shape.size());
  std::size_t outermost = 0;
  while (outermost < shape.size() && shape[outermost] == 1) ++outermost;
  if (outermost == shape.size()) return indices;
  for (std::size_t i = shape.size() - 1; i > outermost; --i) {
    const Division division = divide(flat, shape[i]);
    indices[i] = division.residue;
    flat = division.quotient;
  }
  indices[outermost] = flat;
  return indices;
}

Size lowest(Index index) {
  return index.linear != nullptr ? index.offset + range_of(*index.linear).first : index.offset;
}

Size highest(Index index) {
  return index.linear != nullptr ? index.offset + range_of(*index.linear).second : index.offset;
}

Index Substitution::operator()(Index index) {
  Index sum = index.offset;
  for (const auto& [atom, coefficient] : index.terms()) sum = sum + replace(*atom) * coefficient;
  return recombine(sum);
}

Indices Substitution::operator()(std::span<const Index> indices) {
  Indices replaced;
  replaced.reserve(indices.size());
  for (const Index index : indices) replaced.push_back((*this)(index));
  return replaced;
}

Index Substitution::replace(const Atom& atom) {
  if (atom.kind == Atom::Kind::Variable) {
    if (atom.variable < values_.size()) return values_[atom.variable];
    return others_ ? others_(atom) : index_of(&atom);
  }
  if (const auto found = replaced_.find(&atom); found != replaced_.end()) return found->second;
  const Index operand = (*this)(atom.operand);
  const Index result = atom.kind == Atom::Kind::Inside     ? inside(operand, atom.size)
                       : atom.kind == Atom::Kind::Quotient ? divide(operand, atom.size).quotient
                                                           : divide(operand, atom.size).residue;
  return replaced_[&atom] = result;
}

bool same(Index a, Index b) { return alike(a, b, false) && alike(a, b, true); }

void for_each_atom(Index index, const std::function<void(const Atom&)>& visit) {
  for (const auto& term : index.terms()) {
    for_each_atom(term.atom->operand, visit);
    visit(*term.atom);
  }
}

std::int64_t evaluate(Index index, const std::function<std::int64_t(const Atom&)>& variable_value) {
  std::int64_t sum = index.offset.hint();
  for (const auto& [atom, coefficient] : index.terms()) {
    const std::int64_t operand = evaluate(atom->operand, variable_value);
    const std::int64_t size = atom->size.hint();
    const std::int64_t value = atom->kind == Atom::Kind::Variable   ? variable_value(*atom)
                               : atom->kind == Atom::Kind::Quotient ? operand / size
                               : atom->kind == Atom::Kind::Residue
                                   ? operand % size
                                   : std::clamp<std::int64_t>(operand, 0, size - 1);
    sum += coefficient.hint() * value;
  }
  return sum;
}

void append_key(Key& key, Index index) {
  key.push_back(index.linear != nullptr ? index.linear->id : 0);
  append_key(key, index.offset);
}

}  // namespace fissure
