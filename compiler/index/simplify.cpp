// The rules behind divide, inside and recombine. All of them hold for rounding down and for terms
// of either sign. Each asks about hints first, and guards only what it goes on to use.
#include <algorithm>
#include <numeric>

#include "compiler/index/algebra.h"

namespace fissure {
namespace {

Index make_atom(Atom::Kind kind, Index operand, Size size) {
  Algebra& algebra = *operand.linear->algebra;
  Key key{static_cast<std::int64_t>(kind)};
  append_key(key, operand);
  append_key(key, size);
  return index_of(algebra.atoms.intern(key, [&] {
    const Size extent = kind == Atom::Kind::Quotient ? highest(operand) / size + 1 : size;
    return Atom{kind, 0, operand, size, extent, &algebra};
  }));
}

/// The atom, if the index is one alone plus its offset.
const Atom* sole_atom(Index index, Atom::Kind kind) {
  const auto terms = index.terms();
  const bool sole = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].atom->kind == kind;
  return sole ? terms[0].atom : nullptr;
}

bool is_multiple(Size a, Size of) { return a.hint() % of.hint() == 0; }

/// index = unit * whole + rest, with every term that `unit` divides in `whole`.
Division take_multiples(Index index, Size unit) {
  Division parts;
  for (const auto& [atom, coefficient] : index.terms()) {
    if (is_multiple(coefficient, unit) && assume(divides(unit, coefficient))) {
      parts.quotient = parts.quotient + index_of(atom) * (coefficient / unit);
    } else {
      parts.residue = parts.residue + index_of(atom) * coefficient;
    }
  }
  return {parts.quotient, parts.residue + index.offset};
}

/// As take_multiples, if the rest never crosses a multiple of `unit`: then it is the residue.
std::optional<Division> divide_exactly(Index index, Size unit) {
  std::int64_t low = index.offset.hint();
  std::int64_t spread = 0;
  for (const auto& [atom, coefficient] : index.terms()) {
    if (is_multiple(coefficient, unit)) continue;
    const std::int64_t reach = coefficient.hint() * (atom->extent.hint() - 1);
    low += std::min<std::int64_t>(reach, 0);
    spread += std::abs(reach);
  }
  if (compute(Factor::Kind::Residue, nullptr, low, unit.hint(), 0) + spread >= unit.hint()) {
    return std::nullopt;
  }
  const auto [whole, rest] = take_multiples(index, unit);
  const Size carry = low >= 0 && low < unit.hint() ? Size(0) : lowest(rest) / unit;
  const Index residue = rest - carry * unit;
  assume(lowest(residue) >= 0);
  assume(highest(residue) < unit);
  return Division{whole + carry, residue};
}

/// index = unit * whole + rest with rest in [0, unit), for a unit above 1 that divides `size`.
struct Factored {
  Size unit;
  Division parts;
};

std::optional<Factored> factor_out(Index index, Size size) {
  Sizes units;
  for (const auto& term : index.terms()) {
    const Size unit = term.coefficient.hint() < 0 ? term.coefficient * -1 : term.coefficient;
    if (unit.hint() > 1 && is_multiple(size, unit)) {
      units.push_back(unit);
    } else if (unit.is_literal() && size.is_literal()) {
      if (const auto common = std::gcd(unit.literal, size.literal); common > 1) {
        units.emplace_back(common);
      }
    }
  }
  std::ranges::sort(units, std::greater(), &Size::hint);
  for (const Size unit : units) {
    if (const auto parts = divide_exactly(index, unit)) {
      assume(unit >= 1);
      assume(divides(unit, size));
      return Factored{unit, *parts};
    }
  }
  return std::nullopt;
}

Division divide_anew(Index dividend, Size divisor) {
  if (const auto exact = divide_exactly(dividend, divisor)) return *exact;
  auto [whole, rest] = take_multiples(dividend, divisor);

  // (u * x + r) / (u * b) = x / b for r in [0, u).
  if (const auto factored = factor_out(rest, divisor)) {
    const auto& [unit, parts] = *factored;
    const Division inner = divide(parts.quotient, divisor / unit);
    return {whole + inner.quotient, inner.residue * unit + parts.residue};
  }

  // A kernel divides only what is not negative.
  const Size low = lowest(rest);
  if (low.hint() >= divisor.hint() || !assume(low >= 0)) {
    const Size carry = low / divisor;
    whole = whole + carry;
    rest = rest - carry * divisor;
  }

  // (y % (b * c)) / b = (y / b) % c.
  const Atom* residue = sole_atom(rest, Atom::Kind::Residue);
  if (residue != nullptr && rest.offset == 0 && assume(divides(divisor, residue->size))) {
    const Division inner = divide(residue->operand, divisor);
    return {whole + divide(inner.quotient, residue->size / divisor).residue, inner.residue};
  }

  const Index remainder = make_atom(Atom::Kind::Residue, rest, divisor);
  // (y / c + k) / b = (y + k * c) / (c * b).
  if (const Atom* quotient = sole_atom(rest, Atom::Kind::Quotient)) {
    const Index inner = quotient->operand + rest.offset * quotient->size;
    return {whole + divide(inner, quotient->size * divisor).quotient, remainder};
  }
  return {whole + make_atom(Atom::Kind::Quotient, rest, divisor), remainder};
}

/// One step of recombine, for the term `coefficient * (y % b)`.
std::optional<Index> join_residue(Index index, const Atom& residue, Size coefficient) {
  const auto is_partner = [&](const Linear::Summand& term) {
    return term.atom != &residue && term.atom->kind != Atom::Kind::Variable &&
           term.coefficient.hint() == coefficient.hint() * residue.size.hint();
  };
  if (std::ranges::none_of(index.terms(), is_partner)) return std::nullopt;
  const Index quotient = divide(residue.operand, residue.size).quotient;
  for (const auto& term : index.terms()) {
    if (!is_partner(term)) continue;
    const Atom& partner = *term.atom;
    Index joined;
    if (same(index_of(&partner), quotient)) {
      joined = residue.operand;
    } else if (partner.kind == Atom::Kind::Residue && same(partner.operand, quotient)) {
      // b * ((y / b) % c) + y % b = y % (b * c), made directly so that no rule splits it again.
      joined = make_atom(Atom::Kind::Residue, residue.operand, residue.size * partner.size);
    } else {
      continue;
    }
    assume(equal(term.coefficient, coefficient * residue.size));
    return index - index_of(&partner) * term.coefficient +
           (joined - index_of(&residue)) * coefficient;
  }
  return std::nullopt;
}

}  // namespace

Division divide(Index dividend, Size divisor) {
  if (divisor.hint() == 1 && assume(equal(divisor, 1))) return {dividend, {}};
  if (dividend.linear == nullptr) return {dividend.offset / divisor, dividend.offset % divisor};
  auto& known = dividend.linear->algebra->divisions;
  Key key;
  append_key(key, dividend);
  append_key(key, divisor);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  assume(divisor >= 1);
  const Division division = divide_anew(dividend, divisor);
  known.emplace(std::move(key), division);
  return division;
}

Index inside(Index index, Size extent) {
  if (extent.hint() == 1 && assume(equal(extent, 1))) return {};
  const Condition low_fits = lowest(index) >= 0;
  const Condition high_fits = highest(index) < extent;
  if (low_fits.hinted() && high_fits.hinted() && assume(low_fits) && assume(high_fits))
    return index;
  if (assume(highest(index) < 0) || assume(lowest(index) >= extent)) return {};
  // The lanes of a vector are in range together, and stay neighbours.
  if (const auto factored = factor_out(index, extent)) {
    const auto& [unit, parts] = *factored;
    return inside(parts.quotient, extent / unit) * unit + parts.residue;
  }
  return make_atom(Atom::Kind::Inside, index, extent);
}

Index recombine(Index index) {
  for (std::size_t i = 0; i < index.terms().size();) {
    const auto [atom, coefficient] = index.terms()[i++];
    if (atom->kind != Atom::Kind::Residue) continue;
    if (const auto joined = join_residue(index, *atom, coefficient)) {
      index = *joined;
      i = 0;
    }
  }
  return index;
}

}  // namespace fissure
