// Both questions come down to one: can bounded multiples of some strides add up to a given offset?
// That is NP-hard in general, but a search from the largest stride down, pruned by reach and by
// divisibility, takes a few steps on views made by slicing, permuting and reshaping.
#include "compiler/shapes/overlap.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/check.h"

namespace fissure {
namespace {

/// About a tenth of a second.
constexpr std::int64_t kMaxSteps = std::int64_t{1} << 22;

/// stride * i, for any i from 0 to `last`.
struct Progression {
  std::int64_t stride;
  std::int64_t last;
};

/// The x in [0, modulus) with a * x = 1 (mod modulus), for coprime arguments.
std::int64_t modular_inverse(std::int64_t a, std::int64_t modulus) {
  std::int64_t x = 1;
  for (std::int64_t b = modulus, y = 0; b != 0;) {
    const std::int64_t times = a / b;
    a = std::exchange(b, a - times * b);
    x = std::exchange(y, x - times * y);
  }
  return (x % modulus + modulus) % modulus;
}

class Sums {
 public:
  explicit Sums(std::vector<Progression> terms) {
    std::ranges::sort(terms, {}, &Progression::stride);
    for (const Progression& term : terms) {
      if (term.stride == 0 || term.last == 0) continue;
      // A term that continues the run of a smaller one, without a gap, only lengthens it.
      const auto run = std::ranges::find_if(levels_, [&](const Level& smaller) {
        return term.stride % smaller.stride == 0 &&
               term.stride / smaller.stride <= smaller.last + 1;
      });
      if (run == levels_.end()) {
        levels_.push_back({term});
      } else {
        run->last += term.stride / run->stride * term.last;
      }
    }
    std::int64_t reach = 0;
    std::int64_t divisor = 0;
    for (Level& level : levels_) {
      level.reach_below = reach;
      level.divisor = std::gcd(divisor, level.stride);
      level.period = std::max<std::int64_t>(divisor / level.divisor, 1);
      level.inverse = modular_inverse(level.stride / level.divisor, level.period);
      reach += level.stride * level.last;
      divisor = level.divisor;
    }
  }

  bool contains(std::int64_t sum) {
    if (sum < 0) return false;
    // Where the smaller terms can't span the common divisor of the larger, the remainder is theirs
    // to make. This tells apart columns of one matrix without a search over its rows.
    std::int64_t divisor = 0;
    for (std::size_t count = levels_.size(); count-- > 1;) {
      divisor = std::gcd(divisor, levels_[count].stride);
      if (levels_[count].reach_below < divisor && !search(count, sum % divisor)) return false;
    }
    return search(levels_.size(), sum);
  }

 private:
  struct Level : Progression {
    std::int64_t reach_below = 0;  // The largest sum of the smaller terms.
    std::int64_t divisor = 1;      // Of every sum of this term and the smaller ones.
    std::int64_t period = 1;       // Between the i that leave a rest which the smaller ones divide.
    std::int64_t inverse = 0;      // Of stride / divisor, modulo the period.
  };

  /// Recurses once per axis.
  bool search(std::size_t count, std::int64_t sum) {
    if (count == 0) return sum == 0;
    if (++steps_ > kMaxSteps) {
      not_supported("these strides are too irregular to tell whether an updated input overlaps");
    }
    const Level& level = levels_[count - 1];
    if (sum % level.divisor != 0) return false;
    const std::int64_t excess = std::max<std::int64_t>(sum - level.reach_below, 0);
    const std::int64_t low = (excess + level.stride - 1) / level.stride;
    const std::int64_t high = std::min(level.last, sum / level.stride);
    const auto phase = static_cast<std::int64_t>(static_cast<__int128>(sum / level.divisor) *
                                                 level.inverse % level.period);
    const std::int64_t first = low + ((phase - low) % level.period + level.period) % level.period;
    for (std::int64_t i = first; i <= high; i += level.period) {
      if (search(count - 1, sum - i * level.stride)) return true;
    }
    return false;
  }

  std::vector<Level> levels_;  // By rising stride.
  std::int64_t steps_ = 0;
};

std::int64_t distance_between(const TensorRef& a, const TensorRef& b) {
  return reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data);
}

bool identical(const TensorRef& a, const TensorRef& b) {
  if (a.data != b.data || a.dtype != b.dtype || a.sizes != b.sizes) return false;
  for (std::size_t axis = 0; axis < a.sizes.size(); ++axis) {
    if (a.sizes[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// Whether each stride steps over all that the smaller ones reach.
bool strides_nest(const TensorRef& tensor) {
  const std::size_t rank = tensor.sizes.size();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::int64_t reach = 0;
    for (std::size_t other = 0; other < rank; ++other) {
      if (other != axis && tensor.strides[other] <= tensor.strides[axis]) {
        reach += (tensor.sizes[other] - 1) * tensor.strides[other];
      }
    }
    if (tensor.sizes[axis] > 1 && tensor.strides[axis] <= reach) return false;
  }
  return true;
}

}  // namespace

std::int64_t span_bytes(const TensorRef& tensor) {
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    if (tensor.sizes[axis] == 0) return 0;
    last += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  }
  return (last + 1) * size_of(tensor.dtype);
}

bool ranges_meet(const TensorRef& a, const TensorRef& b) {
  const std::int64_t a_span = span_bytes(a);
  const std::int64_t b_span = span_bytes(b);
  const std::int64_t distance = distance_between(a, b);
  return a_span > 0 && b_span > 0 && distance < a_span && -distance < b_span;
}

Overlap overlap_of(const TensorRef& a, const TensorRef& b) {
  if (!ranges_meet(a, b)) return Overlap::None;
  if (identical(a, b)) return Overlap::Identical;

  // Walk a forward from its first byte and b backward from its last. They meet if the two walks,
  // with some bytes within the two elements, add up to the way between those ends.
  std::vector<Progression> terms;
  for (const TensorRef* tensor : {&a, &b}) {
    for (std::size_t axis = 0; axis < tensor->sizes.size(); ++axis) {
      if (tensor->sizes[axis] == 1) continue;
      terms.push_back({tensor->strides[axis] * size_of(tensor->dtype), tensor->sizes[axis] - 1});
    }
  }
  Sums sums(std::move(terms));
  const std::int64_t way = distance_between(a, b) + span_bytes(b) - 1;
  for (int within = 0; within <= size_of(a.dtype) + size_of(b.dtype) - 2; ++within) {
    if (sums.contains(way - within)) return Overlap::Partial;
  }
  return Overlap::None;
}

bool overlaps_itself(const TensorRef& tensor) {
  if (span_bytes(tensor) == 0 || strides_nest(tensor)) return false;

  // Two indices first differ on some axis, by 1 to `last`, and on each later one by -last to last.
  std::vector<Progression> later;
  std::int64_t later_reach = 0;
  for (std::size_t axis = tensor.sizes.size(); axis-- > 0;) {
    const Progression term = {tensor.strides[axis], tensor.sizes[axis] - 1};
    if (term.last == 0) continue;
    later.push_back({term.stride, term.last - 1});
    if (Sums(later).contains(later_reach - term.stride)) return true;
    later.back().last = 2 * term.last;
    later_reach += term.stride * term.last;
  }
  return false;
}

}  // namespace fissure
