// How the ops that work along a line of elements carry bounds: reductions, scans and sorts.
//
// The bounds hold for every order of evaluation. They stay single points wherever every order is
// exact, so that one dropped term in a million shows.
#pragma once

#include <fissure/op.h>

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "oracles/bound.h"
#include "oracles/contract.h"

namespace fissure::oracles {

/// An index with wider bounds is taken for any in its line, which keeps the work linear.
inline constexpr std::int64_t kWidestIndex = 64;

using Bounds = std::vector<Bound>;
using SharedBounds = std::shared_ptr<const Bounds>;

/// Bounds that are fetched a piece at a time, as they are read. Reading one ends the life of a
/// reference to any other.
class Line {
 public:
  using Fetch = std::function<SharedBounds(std::int64_t first, std::int64_t count)>;

  Line(std::size_t size, Fetch fetch) : size_(size), fetch_(std::move(fetch)) {}
  Line(Bounds all)
      : size_(all.size()), piece_(std::make_shared<Bounds>(std::move(all))), held_(size_) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  const Bound& operator[](std::size_t i) const {
    if (i - first_ >= held_) {
      const std::size_t count = std::min(size_ - i, kPiece);
      piece_ = fetch_(i, count);
      first_ = i;
      held_ = count;
    }
    return (*piece_)[i - first_];
  }

  struct Cursor {
    const Line* line;
    std::size_t i;
    const Bound& operator*() const { return (*line)[i]; }
    void operator++() { ++i; }
    bool operator==(const Cursor&) const = default;
  };
  [[nodiscard]] Cursor begin() const { return {this, 0}; }
  [[nodiscard]] Cursor end() const { return {this, size_}; }

 private:
  static constexpr std::size_t kPiece = 4096;

  std::size_t size_;
  Fetch fetch_;
  mutable SharedBounds piece_;
  mutable std::size_t first_ = 0;
  mutable std::size_t held_ = 0;
};

/// A floating-point sum in the given dtype or a wider one, of terms that may be fused products.
class RealSum {
 public:
  explicit RealSum(DType dtype) : dtype_(dtype) {}
  void add(const Bound& term);
  [[nodiscard]] Bound result() const;

 private:
  /// The lower or the upper ends. In any one order, rounded addition is monotone in each term, so
  /// the sum lies between the sums of those.
  struct Ends {
    long double positive = 0;
    long double negative = 0;  // As a magnitude.
    int quantum = INT32_MAX;   // Each finite end is a multiple of 2^quantum.
    std::int64_t count = 0;    // The finite ends other than zero.
    bool plus_infinity = false;
    bool minus_infinity = false;

    void add(double end);
  };

  [[nodiscard]] long double error_of(const Ends& ends) const;

  DType dtype_;
  Ends lower_;
  Ends upper_;
  Bound terms_;  // Their union, for its flags.
  std::int64_t count_ = 0;
  bool only_nan_ = false;
};

/// Any reduction. `correction` is that of Op::Var.
Bound reduce(Op op, const Line& line, DType dtype, std::int64_t correction,
             const Contract& contract);

/// The prefixes that end at the `wanted` places, which ascend and may repeat.
void scan(Op op, const Line& line, DType dtype, const Contract& contract, const Dims& wanted,
          std::span<Bound> result);

/// Overwrites the `wanted` places of a line of `size` elements. Gives whether two sources may meet.
bool scatter(const Line& indices, const Line& sources, std::int64_t size, DType dtype,
             const Dims& wanted, std::span<Bound> result);

/// The same for ScatterAdd, ScatterMax and ScatterMin. Gives whether the order of sources may tell.
bool scatter_joining(Op op, const Line& indices, const Line& sources, std::int64_t size,
                     DType dtype, const Contract& contract, const Dims& wanted,
                     std::span<Bound> result);

/// The positions of the first elements in sorted order, as many as `result` holds.
void sort_positions(const Line& line, DType dtype, bool descending, bool stable,
                    std::span<Bound> result);

}  // namespace fissure::oracles
