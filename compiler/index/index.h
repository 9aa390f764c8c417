// Index expressions: what views become.
//
// An Index is a Size plus a sum of atoms, each times a Size. An atom is a variable, or one of three
// operations on another Index. Every atom lies in [0, extent), so the range of an Index is known,
// and the constructors use it to simplify: with j in [0, 4), (4 * i + j) / 8 is i / 2. What they
// take for granted about Sizes on the way is guarded.
#pragma once

#include <functional>

#include "compiler/index/guard.h"
#include "compiler/index/size.h"

namespace fissure {

struct Atom;

struct Linear {
  struct Summand {
    const Atom* atom;
    Size coefficient;
  };
  Algebra* algebra = nullptr;
  std::vector<Summand> terms;  // By the atom's id.
  int weight = 0;              // The atoms in it, written out as a tree; saturates.
  int id = 0;
  mutable std::optional<std::pair<Size, Size>> range;  // Both ends, once they were needed.
};

/// Equal ones have equal members. Neighbouring elements differ only in `offset.literal`.
struct Index {
  const Linear* linear = nullptr;
  Size offset;

  Index() = default;
  Index(Size value) : offset(value) {}
  Index(const Linear* terms, Size value) : linear(terms), offset(value) {}

  [[nodiscard]] std::span<const Linear::Summand> terms() const {
    return linear != nullptr ? std::span(linear->terms) : std::span<const Linear::Summand>();
  }
  [[nodiscard]] int weight() const { return linear != nullptr ? linear->weight : 0; }
  bool operator==(const Index&) const = default;
};

using Indices = std::vector<Index>;

struct Atom {
  enum class Kind : std::uint8_t {
    Variable,
    Quotient,  // operand / size; the operand is never negative
    Residue,   // operand % size; likewise
    Inside,    // the operand if it lies in [0, size); else anything in that range
  };
  Kind kind = Kind::Variable;
  int variable = 0;
  Index operand;
  Size size;
  Size extent;
  Algebra* algebra = nullptr;
  int id = 0;
};

/// Variable `number`, in [0, extent). It is zero if the extent is the literal 1.
Index variable(Algebra& algebra, int number, Size extent);
/// Variable i for axis i.
Indices variables(Algebra& algebra, std::span<const Size> shape);
Index index_of(const Atom* atom);

Index operator+(Index a, Index b);
Index operator-(Index a, Index b);
Index operator*(Index a, Size factor);

struct Division {
  Index quotient;
  Index residue;
};

/// Rounding down, by a positive divisor.
Division divide(Index dividend, Size divisor);

/// `index` wherever it lies in [0, extent), and some value in that range elsewhere. What is read
/// through it must be used only where it was in range; in return no read is ever out of bounds.
Index inside(Index index, Size extent);

/// Undoes divisions whose parts were put together again: b * (y / b) + y % b is y.
Index recombine(Index index);

Index dot(std::span<const Index> indices, std::span<const Size> strides);
Sizes row_major_strides(std::span<const Size> shape);
Index flatten(std::span<const Index> indices, std::span<const Size> shape);
/// For `flat` in [0, the product of `shape`).
Indices unflatten(Index flat, std::span<const Size> shape);

Size lowest(Index index);
Size highest(Index index);

/// Replaces variables, all at once, by values within their extents, and simplifies.
class Substitution {
 public:
  /// Variable i becomes `values[i]`. `others` gives the value of any later one; by default it
  /// stays.
  explicit Substitution(Indices values, std::function<Index(const Atom&)> others = {})
      : values_(std::move(values)), others_(std::move(others)) {}

  Index operator()(Index index);
  Indices operator()(std::span<const Index> indices);

 private:
  Index replace(const Atom& atom);

  Indices values_;
  std::function<Index(const Atom&)> others_;
  std::unordered_map<const Atom*, Index> replaced_;
};

/// Whether the two are equal everywhere, as far as can be told. A yes is guarded.
bool same(Index a, Index b);

/// Calls `visit` on every atom in the index, operands first.
void for_each_atom(Index index, const std::function<void(const Atom&)>& visit);

/// The value in this call, given each variable's. An Inside out of range gives its nearest end.
std::int64_t evaluate(Index index, const std::function<std::int64_t(const Atom&)>& variable_value);

void append_key(Key& key, Index index);
std::string to_string(Index index);

}  // namespace fissure
