// Numbers that are fixed during a call and may differ in the next: sizes, strides, addresses, and
// the bits of host scalars.
//
// A Size is a polynomial over symbols and a few operations on other Sizes. It knows its `hint`, the
// value that it has in the call being planned. Nothing that is learned from a hint may affect what
// a plan computes unless it is recorded: see guard.h.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/arithmetic.h"
#include "compiler/index/interner.h"

namespace fissure {

struct Algebra;
struct Polynomial;

/// A polynomial without a constant term, plus a literal. Equal ones have equal members.
struct Size {
  const Polynomial* polynomial = nullptr;
  std::int64_t literal = 0;

  Size() = default;
  Size(std::int64_t value) : literal(value) {}
  Size(const Polynomial* terms, std::int64_t value) : polynomial(terms), literal(value) {}

  [[nodiscard]] bool is_literal() const { return polynomial == nullptr; }
  [[nodiscard]] std::int64_t hint() const;
  bool operator==(const Size&) const = default;
};

using Sizes = std::vector<Size>;

/// Where each call finds the value of a symbol.
struct Probe {
  enum class Kind : std::uint8_t {
    Size,
    Stride,
    Address,
    Value,        // The bits of a scalar or of a tensor on the host.
    Overlap,      // With argument number `detail`, as an Overlap; -1 unless their ranges meet.
    SelfOverlap,  // 0 or 1.
    Neighbours,   // Of no one argument: how many pairs `find_neighbours` gives.
  };
  Kind kind = Kind::Size;
  int argument = 0;
  int detail = 0;  // The axis of a size or stride, or the part of a value.
};

struct Factor {
  enum class Kind : std::uint8_t { Symbol, Quotient, Residue, Minimum, Maximum, Call, Group };
  Kind kind = Kind::Symbol;
  std::array<Size, 3> operands;
  Probe probe;
  LaneFunction function = nullptr;
  std::int64_t hint = 0;
  std::optional<std::int64_t> least;  // A lower bound, not negative, that holds in every call.
  int id = 0;
};

struct Product {
  std::vector<const Factor*> factors;  // By id; repeated for powers.
  std::int64_t hint = 0;
  int id = 0;
};

struct Polynomial {
  struct Monomial {
    const Product* product;
    std::int64_t coefficient;
  };
  Algebra* algebra = nullptr;
  std::vector<Monomial> terms;  // By the product's id.
  std::int64_t hint = 0;
  int id = 0;
};

/// A symbol with a `least` value is guarded to be no smaller.
Size symbol(Algebra& algebra, Probe probe, std::int64_t hint,
            std::optional<std::int64_t> least = std::nullopt);

/// These throw UserError if a hint does not fit 64 bits.
Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
Size product_of(std::span<const Size> sizes);

/// Rounding down, for b > 0.
Size operator/(Size a, Size b);
Size operator%(Size a, Size b);
Size ceil_div(Size a, Size b);

Size min_of(Size a, Size b);
Size max_of(Size a, Size b);

/// A host function of the operands' bits.
Size call(LaneFunction function, Size a, Size b = {}, Size c = {});

/// What a factor other than a symbol computes. It is defined for all operands.
std::int64_t compute(Factor::Kind kind, LaneFunction function, std::int64_t a, std::int64_t b,
                     std::int64_t c);

/// A lower bound that needs no guard, if one is evident.
std::optional<std::int64_t> least_value(Size size);

void append_key(Key& key, Size size);
std::string to_string(Size size);

}  // namespace fissure
