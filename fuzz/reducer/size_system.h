// The sizes of one call as a system of constraints, so that one of them can be lowered and the
// others follow: through reshapes as products, through cat and pad as sums, and through slices and
// lookups as upper bounds.
#pragma once

#include "fuzz/reducer/axes.h"

namespace fissure::fuzz {

class SizeSystem {
 public:
  /// The call must have shapes.
  SizeSystem(const Subject& subject, std::size_t call);

  struct Place {
    Value value;
    int axis = 0;
  };
  /// One place for each size above 1, the largest first.
  [[nodiscard]] std::vector<Place> places() const;
  [[nodiscard]] std::int64_t size(Place place) const {
    return sizes_[classes_.of(place.value, place.axis)];
  }

  /// Changes nothing and gives false if the other sizes can't follow.
  bool lower(Place place, std::int64_t size);

  /// Lowers every size that can be to at most `most`, the largest first, in linear time.
  void cap(std::int64_t most);

  /// Rewrites the call's arguments, the declared shapes and the extents that ops take.
  void write(Draft& draft) const;

 private:
  enum class Relation : std::uint8_t {
    Product,  // The products of both sides are equal.
    Sum,      // left[0] is the sum of the right side and `constant`.
    AtMost,   // left[0] takes every `constant`-th element of right[0], or fewer.
  };
  struct Constraint {
    Relation relation;
    std::vector<int> left;
    std::vector<int> right;
    std::int64_t constant = 0;
  };
  class Change;

  void join_equal_axes(Value value);
  void add_constraints(Value value);
  void write_extents(Draft& draft, Value value) const;
  void write_extent(Draft& draft, Value value, std::size_t operand, std::int64_t number) const;
  [[nodiscard]] const Dims& old_sizes(Value value) const { return shapes_[value.id].sizes; }
  [[nodiscard]] Dims new_sizes(Value value) const;

  const Subject& subject_;
  std::size_t call_;
  std::span<const Concrete> shapes_;
  AxisClasses classes_;
  Dims sizes_;  // By class.
  std::vector<Constraint> constraints_;
  std::vector<std::vector<int>> constraints_of_;  // By class.
  std::size_t steps_ = 0;  // Sizes changed so far, also in changes that were given up.
};

/// Gives the tensor other sizes, and keeps its order of axes and the kind of its gaps and overlaps.
void resize(corpus::TensorArgument& tensor, const Dims& sizes);

}  // namespace fissure::fuzz
