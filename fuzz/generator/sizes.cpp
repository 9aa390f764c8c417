#include "fuzz/generator/sizes.h"

#include <bit>
#include <numeric>

#include "case_format/data.h"

namespace fissure::fuzz {
namespace {

std::int64_t prime_up_to(std::int64_t number) {
  for (; number > 3; --number) {
    std::int64_t divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    if (divisor * divisor > number) break;
  }
  return number;
}

std::int64_t round_down(std::int64_t size, std::int64_t multiple) {
  return size < multiple ? size : size - size % multiple;
}

std::int64_t draw_size(Choices& choices, std::int64_t limit, bool fill) {
  if (limit < 2 || (!fill && choices.percent(10))) return 1;
  const auto top = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(limit))) - 1;
  const std::int64_t power = std::int64_t{1} << (fill ? top : choices.between(1, top));
  const std::int64_t any = fill ? choices.between(std::max<std::int64_t>(limit / 2, 2), limit)
                                : choices.between(power, std::min(limit, 2 * power - 1));
  switch (choices.weighted({6, 6, 2, 2, 2, 3})) {
    case 0:
      return any;
    case 1:
      return power;
    case 2:
      return std::min(power + 1, limit);
    case 3:
      return std::max<std::int64_t>(power - 1, 2);
    case 4:
      return prime_up_to(any);
    default:
      return round_down(any, choices.one_of({4, 8, 32}));
  }
}

// What a later call has in place of `size`. Some changes keep what a plan may have relied on, and
// some break it.
std::int64_t draw_other_size(Choices& choices, const Swarm& swarm, std::int64_t size,
                             std::int64_t limit) {
  const std::int64_t step = choices.one_of<std::int64_t>({1, swarm.granule, 8});
  switch (choices.weighted({4, 3, 2, 2, 3, 2, swarm.has(Trait::EmptyTensors) ? 4 : 0})) {
    case 0:
      return size > step ? size - step : std::min(size + step, limit);
    case 1:
      return size + step <= limit ? size + step : std::max<std::int64_t>(size - 1, 1);
    case 2:
      return (size + 1) / 2;
    case 3:
      return std::clamp<std::int64_t>(2 * size, 1, limit);
    case 4:
      return round_down(draw_size(choices, limit, false), swarm.granule);
    case 5:
      return 1;
    default:
      return 0;
  }
}

}  // namespace

std::int64_t Extent::common_factor() const {
  std::int64_t common = 0;
  for (const std::int64_t size : in) common = std::gcd(common, size);
  return common;
}

bool Extent::stretches_to(const Extent& other) const {
  return std::ranges::equal(in, other.in, [](auto a, auto b) { return a == 1 || a == b; });
}

Dims sizes_in(const Shape& shape, int variant) {
  Dims sizes;
  sizes.reserve(shape.size());
  for (const Extent& extent : shape) sizes.push_back(extent.in[variant]);
  return sizes;
}

Extent element_count(const Shape& shape) {
  Extent count;
  for (int v = 0; v < kVariants; ++v) count.in[v] = corpus::element_count(sizes_in(shape, v));
  return count;
}

std::int64_t draw_divisor(Choices& choices, std::int64_t number) {
  if (number == 0) return choices.between(1, 3);
  Dims divisors;
  for (std::int64_t d = 2; d * d <= number && d <= 256; ++d) {
    if (number % d == 0) divisors.insert(divisors.end(), {d, number / d});
  }
  if (divisors.empty() || choices.percent(10))
    return choices.one_of<std::int64_t>({number, number, 1});
  return choices.one_of(divisors);
}

Extent draw_extent(Choices& choices, const Swarm& swarm, std::int64_t limit, bool fill) {
  limit = std::max<std::int64_t>(limit, 1);
  std::int64_t size = draw_size(choices, limit, fill);
  if (choices.percent(60)) size = round_down(size, swarm.granule);
  if (swarm.has(Trait::EmptyTensors) && choices.percent(18)) size = 0;
  Extent extent = size;
  if (!swarm.has(Trait::SymbolicSizes) || !choices.percent(fill ? 75 : 45)) return extent;
  const auto variant = choices.between(1, kVariants - 1);
  extent.in[variant] = draw_other_size(choices, swarm, size, limit);
  if (choices.percent(20))
    extent.in[kVariants - variant] = draw_other_size(choices, swarm, size, limit);
  if (choices.percent(25)) std::swap(extent.in[0], extent.in[variant]);
  if (!swarm.has(Trait::EmptyTensors)) {
    for (std::int64_t& each : extent.in) each = std::max<std::int64_t>(each, 1);
  }
  if (!swarm.has(Trait::SymbolicOnes) && !extent.is_fixed()) {
    if (limit < 2) return size;
    std::ranges::replace(extent.in, 1, 2);
  }
  return extent;
}

Shape draw_shape(Choices& choices, const Swarm& swarm, int rank, std::int64_t elements,
                 Shape familiar) {
  Shape shape(rank);
  int left = rank;
  // A long axis among short ones is what gets split across blocks.
  const bool is_lopsided = choices.percent(20);
  for (const std::int64_t axis : choices.permutation(rank)) {
    // Each axis still to come keeps room for a size of 2.
    std::int64_t limit = std::max(elements >> --left, std::min<std::int64_t>(elements, 2));
    if (is_lopsided && left > 0) limit = std::min<std::int64_t>(limit, 3);
    std::erase_if(familiar, [&](const Extent& size) { return size.most() > elements; });
    shape[axis] = !familiar.empty() && choices.percent(20)
                      ? choices.one_of(familiar)
                      : draw_extent(choices, swarm, limit, left == 0);
    familiar.push_back(shape[axis]);
    elements /= std::max<std::int64_t>(shape[axis].most(), 1);
  }
  return shape;
}

}  // namespace fissure::fuzz
