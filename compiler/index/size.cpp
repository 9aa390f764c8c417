#include "compiler/index/size.h"

#include <algorithm>
#include <bit>

#include "compiler/check.h"
#include "compiler/index/algebra.h"

namespace fissure {
namespace {

using Terms = std::vector<Polynomial::Monomial>;

// A product of sums is multiplied out up to this many terms, and grouped beyond.
constexpr std::size_t kMostTerms = 6;

[[noreturn]] void too_large() { refuse("a size, stride or offset of this call exceeds 64 bits"); }

std::int64_t add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) too_large();
  return a;
}

std::int64_t multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) too_large();
  return a;
}

Algebra& algebra_of(Size a, Size b = {}, Size c = {}) {
  return *(!a.is_literal() ? a : !b.is_literal() ? b : c).polynomial->algebra;
}

std::span<const Polynomial::Monomial> terms_of(Size size) {
  if (size.is_literal()) return {};
  return size.polynomial->terms;
}

const Product* make_product(Algebra& algebra, std::vector<const Factor*> factors) {
  std::ranges::sort(factors, {}, &Factor::id);
  Key key;
  for (const Factor* factor : factors) key.push_back(factor->id);
  return algebra.products.intern(key, [&] {
    std::int64_t hint = 1;
    for (const Factor* factor : factors) hint = multiply(hint, factor->hint);
    return Product{std::move(factors), hint};
  });
}

Size make_size(Algebra& algebra, Terms terms, std::int64_t literal) {
  std::ranges::sort(terms, {}, [](const auto& term) { return term.product->id; });
  std::size_t kept = 0;
  for (const auto& term : terms) {
    if (kept > 0 && terms[kept - 1].product == term.product) {
      terms[kept - 1].coefficient = add(terms[kept - 1].coefficient, term.coefficient);
    } else {
      terms[kept++] = term;
    }
  }
  terms.resize(kept);
  std::erase_if(terms, [](const auto& term) { return term.coefficient == 0; });
  if (terms.empty()) return literal;
  Key key;
  key.reserve(2 * terms.size());
  for (const auto& term : terms) key.insert(key.end(), {term.product->id, term.coefficient});
  return {algebra.polynomials.intern(key,
                                     [&] {
                                       std::int64_t hint = 0;
                                       for (const auto& [product, coefficient] : terms) {
                                         hint = add(hint, multiply(product->hint, coefficient));
                                       }
                                       return Polynomial{&algebra, std::move(terms), hint};
                                     }),
          literal};
}

Size size_of_factor(Algebra& algebra, const Factor* factor) {
  return make_size(algebra, {{make_product(algebra, {factor}), 1}}, 0);
}

std::optional<std::int64_t> least_of(Factor::Kind kind, Size a, Size b) {
  const auto not_negative = [](Size size) { return least_value(size).value_or(-1) >= 0; };
  switch (kind) {
    case Factor::Kind::Quotient:
      if (!not_negative(a)) return std::nullopt;
      return b.is_literal() ? *least_value(a) / b.literal : 0;
    case Factor::Kind::Residue:
      return 0;
    case Factor::Kind::Minimum:
      if (!not_negative(a) || !not_negative(b)) return std::nullopt;
      return std::min(*least_value(a), *least_value(b));
    case Factor::Kind::Maximum:
      if (!not_negative(a) && !not_negative(b)) return std::nullopt;
      return std::max(least_value(a), least_value(b));
    case Factor::Kind::Group:
      return not_negative(a) ? least_value(a) : std::nullopt;
    default:
      return std::nullopt;
  }
}

Size operation(Factor::Kind kind, Size a, Size b = {}, Size c = {},
               LaneFunction function = nullptr) {
  const std::int64_t hint = compute(kind, function, a.hint(), b.hint(), c.hint());
  if (a.is_literal() && b.is_literal() && c.is_literal()) return hint;
  Algebra& algebra = algebra_of(a, b, c);
  Key key{static_cast<std::int64_t>(kind), std::bit_cast<std::int64_t>(function)};
  for (const Size operand : {a, b, c}) append_key(key, operand);
  return size_of_factor(algebra, algebra.factors.intern(key, [&] {
    return Factor{kind, {a, b, c}, {}, function, hint, least_of(kind, a, b)};
  }));
}

/// a = whole * b + rest, where `whole` takes each term of `a` that `b` evidently divides.
struct Parts {
  Size whole;
  Size rest;
};

Parts take_multiples(Size a, Size b) {
  if (a == b) return {1, 0};
  if (a.is_literal() && !b.is_literal()) return {0, a};
  if (!b.is_literal() && (b.literal != 0 || terms_of(b).size() != 1)) return {0, a};
  const std::int64_t scale = b.is_literal() ? b.literal : terms_of(b)[0].coefficient;
  Parts parts{0, a.literal};
  if (b.is_literal()) {
    parts = {compute(Factor::Kind::Quotient, nullptr, a.literal, scale, 0),
             compute(Factor::Kind::Residue, nullptr, a.literal, scale, 0)};
  }
  if (a.is_literal()) return parts;
  Algebra& algebra = algebra_of(a);
  std::span<const Factor* const> divisor;
  if (!b.is_literal()) divisor = terms_of(b)[0].product->factors;
  Terms whole;
  Terms rest;
  for (const auto& term : terms_of(a)) {
    const auto& factors = term.product->factors;
    if (term.coefficient % scale != 0 ||
        !std::ranges::includes(factors, divisor, {}, &Factor::id, &Factor::id)) {
      rest.push_back(term);
      continue;
    }
    std::vector<const Factor*> left;
    std::ranges::set_difference(factors, divisor, std::back_inserter(left), {}, &Factor::id,
                                &Factor::id);
    if (left.empty()) {
      parts.whole = parts.whole + term.coefficient / scale;
    } else {
      whole.push_back({make_product(algebra, std::move(left)), term.coefficient / scale});
    }
  }
  return {make_size(algebra, std::move(whole), parts.whole.literal),
          make_size(algebra, std::move(rest), parts.rest.literal)};
}

}  // namespace

std::int64_t Size::hint() const { return is_literal() ? literal : add(polynomial->hint, literal); }

Size symbol(Algebra& algebra, Probe probe, std::int64_t hint, std::optional<std::int64_t> least) {
  Key key{static_cast<std::int64_t>(Factor::Kind::Symbol), static_cast<std::int64_t>(probe.kind),
          probe.argument, probe.detail, least.value_or(-1)};
  const Size size = size_of_factor(algebra, algebra.factors.intern(key, [&] {
    return Factor{Factor::Kind::Symbol, {}, probe, nullptr, hint, least};
  }));
  if (least) {
    algebra.record(size >= *least, probe.kind == Probe::Kind::Size ? Topic::Size : Topic::Stride);
  }
  return size;
}

Size operator+(Size a, Size b) {
  const std::int64_t literal = add(a.literal, b.literal);
  if (a.is_literal() || b.is_literal()) return {(a.is_literal() ? b : a).polynomial, literal};
  Terms terms = a.polynomial->terms;
  terms.insert(terms.end(), terms_of(b).begin(), terms_of(b).end());
  const Size sum = make_size(algebra_of(a), std::move(terms), literal);
  return terms_of(sum).size() > 4 * kMostTerms ? operation(Factor::Kind::Group, sum) : sum;
}

Size operator-(Size a, Size b) {
  if (a.polynomial != b.polynomial) return a + b * -1;
  if (__builtin_sub_overflow(a.literal, b.literal, &a.literal)) too_large();
  return a.literal;
}

Size operator*(Size a, Size b) {
  if (a.is_literal()) std::swap(a, b);
  if (b == 1) return a;
  if (a.is_literal() || b == 0) return multiply(a.literal, b.literal);
  const auto count = [](Size size) { return terms_of(size).size() + (size.literal != 0 ? 1 : 0); };
  if (!b.is_literal() && count(a) * count(b) > kMostTerms) {
    if (count(a) > 1) a = operation(Factor::Kind::Group, a);
    if (count(b) > 1) b = operation(Factor::Kind::Group, b);
  }
  Algebra& algebra = algebra_of(a);
  Terms terms;
  for (const auto& x : terms_of(a))
    terms.push_back({x.product, multiply(x.coefficient, b.literal)});
  for (const auto& y : terms_of(b)) {
    terms.push_back({y.product, multiply(y.coefficient, a.literal)});
    for (const auto& x : terms_of(a)) {
      std::vector<const Factor*> factors = x.product->factors;
      factors.insert(factors.end(), y.product->factors.begin(), y.product->factors.end());
      terms.push_back(
          {make_product(algebra, std::move(factors)), multiply(x.coefficient, y.coefficient)});
    }
  }
  return make_size(algebra, std::move(terms), multiply(a.literal, b.literal));
}

Size product_of(std::span<const Size> sizes) {
  if (std::ranges::count(sizes, Size(0)) > 0) return 0;
  Size product = 1;
  for (const Size size : sizes) product = product * size;
  return product;
}

Size operator/(Size a, Size b) {
  ensure(b.hint() > 0, "index: a divisor is not positive");
  if (b == 1) return a;
  const auto [whole, rest] = take_multiples(a, b);
  return rest == 0 ? whole : whole + operation(Factor::Kind::Quotient, rest, b);
}

Size operator%(Size a, Size b) {
  ensure(b.hint() > 0, "index: a divisor is not positive");
  if (b == 1) return 0;
  const Size rest = take_multiples(a, b).rest;
  return rest == 0 ? rest : operation(Factor::Kind::Residue, rest, b);
}

Size ceil_div(Size a, Size b) { return (a + (b - 1)) / b; }

Size min_of(Size a, Size b) {
  if (evident(a <= b)) return a;
  return evident(b <= a) ? b : operation(Factor::Kind::Minimum, a, b);
}

Size max_of(Size a, Size b) {
  if (evident(a >= b)) return a;
  return evident(b >= a) ? b : operation(Factor::Kind::Maximum, a, b);
}

Size call(LaneFunction function, Size a, Size b, Size c) {
  return operation(Factor::Kind::Call, a, b, c, function);
}

std::int64_t compute(Factor::Kind kind, LaneFunction function, std::int64_t a, std::int64_t b,
                     std::int64_t c) {
  switch (kind) {
    case Factor::Kind::Quotient:
      return b > 0 ? a / b - (a % b < 0 ? 1 : 0) : 0;
    case Factor::Kind::Residue:
      return b > 0 ? a % b + (a % b < 0 ? b : 0) : 0;
    case Factor::Kind::Minimum:
      return std::min(a, b);
    case Factor::Kind::Maximum:
      return std::max(a, b);
    case Factor::Kind::Call: {
      const std::array bits{static_cast<Bits>(a), static_cast<Bits>(b), static_cast<Bits>(c)};
      Bits result = 0;
      function(&result, &bits[0], &bits[1], &bits[2], 1);
      return static_cast<std::int64_t>(result);
    }
    default:
      return a;
  }
}

std::optional<std::int64_t> least_value(Size size) {
  std::int64_t least = size.literal;
  for (const auto& term : terms_of(size)) {
    std::int64_t value = term.coefficient;
    for (const Factor* factor : term.product->factors) {
      if (value < 0 || !factor->least) return std::nullopt;
      value = multiply(value, *factor->least);
    }
    least = add(least, value);
  }
  return least;
}

void append_key(Key& key, Size size) {
  key.push_back(size.is_literal() ? 0 : size.polynomial->id);
  key.push_back(size.literal);
}

}  // namespace fissure
