// A size or an extent before any call: a number, or not known. What comes of one that is not known
// is not known either, and nor is a result that overflows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace fissure {

class StaticSize {
 public:
  using Answer = std::optional<bool>;

  StaticSize() = default;
  StaticSize(std::int64_t number) : value(number) {}

  [[nodiscard]] bool is_literal() const { return value.has_value(); }
  bool operator==(const StaticSize&) const = default;

  friend StaticSize operator+(StaticSize a, StaticSize b) { return combined(a, b, std::plus()); }
  friend StaticSize operator-(StaticSize a, StaticSize b) { return combined(a, b, std::minus()); }
  friend StaticSize operator*(StaticSize a, StaticSize b) {
    return a == 0 || b == 0 ? 0 : combined(a, b, std::multiplies());
  }
  /// For a >= 0 and b > 0.
  friend StaticSize operator/(StaticSize a, StaticSize b) { return combined(a, b, std::divides()); }
  friend StaticSize min_of(StaticSize a, StaticSize b) { return combined(a, b, std::ranges::min); }
  friend StaticSize product_of(const std::vector<StaticSize>& sizes) {
    StaticSize product = 1;
    for (const StaticSize size : sizes) product = product * size;
    return product;
  }

  friend Answer operator<(StaticSize a, StaticSize b) { return asked(a, b, std::less()); }
  friend Answer operator>=(StaticSize a, StaticSize b) { return asked(a, b, std::greater_equal()); }
  friend Answer operator>(StaticSize a, StaticSize b) { return b < a; }
  friend Answer operator<=(StaticSize a, StaticSize b) { return b >= a; }
  friend Answer equal(StaticSize a, StaticSize b) { return asked(a, b, std::equal_to()); }
  friend Answer divides(StaticSize divisor, StaticSize a) {
    return equal(combined(a, divisor, std::modulus()), 0);
  }

  std::optional<std::int64_t> value;

 private:
  template <typename Function>
  static StaticSize combined(StaticSize a, StaticSize b, Function function) {
    if (!a.value || !b.value) return {};
    const __int128 result = function(__int128{*a.value}, __int128{*b.value});
    const auto narrowed = static_cast<std::int64_t>(result);
    return narrowed == result ? StaticSize(narrowed) : StaticSize();
  }

  template <typename Relation>
  static Answer asked(StaticSize a, StaticSize b, Relation relation) {
    return a.value && b.value ? Answer(relation(*a.value, *b.value)) : std::nullopt;
  }
};

}  // namespace fissure
