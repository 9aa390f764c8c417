#include "oracles/lines.h"

#include <numeric>

#include "compiler/check.h"
#include "oracles/pointwise.h"

namespace fissure::oracles {
namespace {

/// A finite number other than zero is an odd `factor` times 2^`exponent`.
struct OddPart {
  std::uint64_t factor;
  int exponent;
};

OddPart odd_part(double x) {
  const auto bits = std::bit_cast<std::uint64_t>(x);
  const int biased = static_cast<int>(bits >> 52) & 0x7ff;
  const std::uint64_t significand = (bits & ((1ULL << 52) - 1)) | (biased != 0 ? 1ULL << 52 : 0);
  const int zeros = std::countr_zero(significand);
  return {significand >> zeros, std::max(biased, 1) - 1075 + zeros};
}

/// The error of the long double arithmetic here is below this share of the error that it bounds.
constexpr long double kOwnError = 1 + 0x1p-8L;

/// Each step of a sum under a running maximum may also subtract, take an Exp and multiply.
constexpr int kRoundoffsPerRescaling = 12;

Bound rounded(long double low, long double high, DType dtype) {
  return settled(Bound::real(static_cast<double>(low)).include(static_cast<double>(high)), dtype);
}

/// A floating-point product. Some order may overflow or underflow where another does neither.
class RealProduct {
 public:
  explicit RealProduct(DType dtype) : dtype_(dtype) {}

  void add(const Bound& factor) {
    factors_.include(factor);
    ++count_;
    only_nan_ |= !factor.has_numbers();
    if (only_nan_) return;
    const double most = std::max(std::fabs(factor.lower()), std::fabs(factor.upper()));
    const double least =
        factor.has_zero() ? 0 : std::min(std::fabs(factor.lower()), std::fabs(factor.upper()));
    negative_ ^= factor.high < 0;
    unknown_sign_ |= factor.low < 0 && factor.high >= 0;
    zero_ |= most == 0;
    infinite_ |= least == kInfinity;
    least_.add(least);
    most_.add(most);
    if (least != most) odd_ = kInfinity;
    if (most != 0 && most != kInfinity) odd_ = std::min(odd_ * odd_part(most).factor, 0x1p64);
  }

  [[nodiscard]] Bound result() const {
    if (only_nan_ || (zero_ && infinite_)) return Bound::real(kNan);
    if (count_ == 1) return factors_;
    const Format& format = format_of(dtype_);
    const bool exact = odd_ * format.roundoff < 1;
    const long double growth = exact ? 1 : std::exp(count_ * format.roundoff * kOwnError);
    const bool overflows = most_.large * growth > format.largest;
    const bool underflows = least_.small / growth < format.normal;

    long double low = underflows ? 0 : least_.large * least_.small / growth;
    long double high = overflows ? kInfinity : most_.large * most_.small * growth;
    if (underflows) high += count_ * most_.large * growth * format.subnormal;
    // The last product may fuse with a sum, and so not overflow.
    low = std::min<long double>(low, format.largest);
    if (zero_) low = high = 0;
    if (infinite_) low = high = kInfinity;

    Bound result;
    if (negative_ || unknown_sign_) result.include(rounded(-high, -low, dtype_));
    if (!negative_ || unknown_sign_) result.include(rounded(low, high, dtype_));
    result.nan = factors_.nan || (overflows && underflows);
    return result;
  }

 private:
  /// The products of the magnitudes above and below 1: the extremes of all partial products.
  struct Magnitudes {
    long double large = 1;
    long double small = 1;

    // Stopping far outside any dtype's range keeps the x87 unit off its slow paths.
    void add(double x) {
      if (x > 1) large = std::min(large * x, 0x1p8000L);
      if (x < 1) small = std::max(small * x, 0x1p-8000L);
    }
  };

  DType dtype_;
  Magnitudes least_;
  Magnitudes most_;
  double odd_ = 1;  // The product of the odd parts, while all factors are points.
  Bound factors_;
  std::int64_t count_ = 0;
  bool negative_ = false;
  bool unknown_sign_ = false;
  bool zero_ = false;
  bool infinite_ = false;
  bool only_nan_ = false;
};

/// An op whose order doesn't matter: integer sums and products, maxima and minima.
class Fold {
 public:
  Fold(Op op, DType dtype, const Contract& contract) : rule_(op, dtype, contract) {
    const Bound range = anything(dtype);
    result_ = Bound::integer(op == Op::Maximum   ? range.low
                             : op == Op::Minimum ? range.high
                                                 : op == Op::Mul);
  }
  void add(const Bound& x) { result_ = rule_(result_, x); }
  [[nodiscard]] Bound result() const { return result_; }

 private:
  PointwiseRule rule_;
  Bound result_;
};

/// The pointwise op that joins the elements.
Op step_of(Op op) {
  if (op == Op::Sum || op == Op::Cumsum || op == Op::ScatterAdd) return Op::Add;
  if (op == Op::Prod || op == Op::Cumprod) return Op::Mul;
  if (op == Op::Max || op == Op::Cummax || op == Op::ScatterMax) return Op::Maximum;
  ensure(op == Op::Min || op == Op::Cummin || op == Op::ScatterMin,
         "oracles: an op has no rule for a line of elements");
  return Op::Minimum;
}

/// Gives the whole line's result, and writes those of the prefixes that are wanted.
Bound accumulate(Op op, const Line& line, DType dtype, const Contract& contract,
                 const Dims& wanted = {}, std::span<Bound> prefixes = {}) {
  const auto run = [&](auto accumulator) {
    for (std::size_t i = 0, next = 0; i < line.size(); ++i) {
      accumulator.add(line[i]);
      while (next < wanted.size() && wanted[next] == i) prefixes[next++] = accumulator.result();
    }
    return accumulator.result();
  };
  if (is_floating(dtype) && op == Op::Add) return run(RealSum(dtype));
  if (is_floating(dtype) && op == Op::Mul) return run(RealProduct(dtype));
  return run(Fold(op, dtype, contract));
}

/// The sum of squared deviations, by two passes or by Welford's updates merged in any order. Its
/// square root is a seminorm, so moving the terms moves that by at most the length of the move. The
/// rounding errors of both methods amount to a move of about n roundoffs of the terms' own length.
Bound squared_deviations(const Line& line, DType dtype) {
  const Format& format = format_of(dtype);
  const auto count = static_cast<long double>(line.size());
  Bound all;
  bool certain = false;  // That a term is infinite.
  long double mean = 0;
  for (const Bound& term : line) {
    if (!term.has_numbers()) return Bound::real(kNan);
    all.include(term);
    certain |= term.low == term.high && std::isinf(term.lower());
  }
  if (std::isinf(all.lower()) || std::isinf(all.upper())) {
    return Bound::real(kNan).include(kInfinity).include(certain ? kInfinity : 0.0);
  }
  const auto middle = [](const Bound& x) { return (0.0L + x.lower() + x.upper()) / 2; };
  for (const Bound& term : line) mean += middle(term);
  mean /= count;

  long double deviations = 0;
  long double radii = 0;
  long double squares = 0;
  for (const Bound& term : line) {
    const long double radius = term.upper() - middle(term);
    const long double magnitude = std::fabs(middle(term)) + radius;
    deviations += (middle(term) - mean) * (middle(term) - mean);
    radii += radius * radius;
    squares += magnitude * magnitude;
  }
  const long double roundoffs = line.size() == 1 ? 0 : (2 * count + 8) * format.roundoff;
  const long double move = 2 * std::sqrt(radii) + roundoffs * std::sqrt(squares);
  const long double low = std::max(std::sqrt(deviations) - move, 0.0L);
  const long double high = std::sqrt(deviations) + move;
  const long double underflow = squares == 0 ? 0 : count * count * format.subnormal;
  const long double least = std::max(low * low * std::exp(-roundoffs) - underflow, 0.0L);
  Bound result = rounded(std::min<long double>(least, format.largest),
                         high * high * std::exp(roundoffs) + underflow, dtype);
  result.nan = all.nan;
  // A merge squares a difference of means, and weighs it with two counts, one of which may be 0.
  if (4 * squares * count * count > format.largest) result.include(kInfinity).include(kNan);
  return with_either_zero(result);
}

/// Keys under which the two zeros are equal, and reversed if `reversed`. NaN is left as a flag.
Bound ordered(const Bound& x, DType dtype, bool reversed) {
  Bound keys = settled(x, dtype);
  if (is_floating(dtype)) {
    if (keys.low == key_of(-0.0)) keys.low = 0;
    if (keys.high == key_of(-0.0)) keys.high = 0;
  }
  return reversed ? Bound{~keys.high, ~keys.low, keys.nan} : keys;
}

Bound position_of_extreme(const Line& line, DType dtype, bool smallest) {
  Bound positions;
  std::int64_t floor = INT64_MIN;  // Of the extreme.
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i].nan) positions.include_key(i);
    if (!line[i].has_numbers()) return positions;
    floor = std::max(floor, ordered(line[i], dtype, smallest).low);
  }
  bool floor_reached = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const Bound x = ordered(line[i], dtype, smallest);
    if (x.high > floor || (x.high == floor && !floor_reached)) positions.include_key(i);
    floor_reached |= x.low == floor;
  }
  return positions;
}

}  // namespace

void RealSum::Ends::add(double end) {
  if (end == 0) return;
  if (std::isinf(end)) {
    (end > 0 ? plus_infinity : minus_infinity) = true;
    return;
  }
  (end > 0 ? positive : negative) += std::fabs(end);
  quantum = std::min(quantum, odd_part(end).exponent);
  ++count;
}

void RealSum::add(const Bound& term) {
  terms_.include(term);
  ++count_;
  only_nan_ |= !term.has_numbers();
  if (only_nan_) return;
  lower_.add(term.lower());
  upper_.add(term.upper());
}

long double RealSum::error_of(const Ends& ends) const {
  const Format& format = format_of(dtype_);
  const long double magnitude = ends.positive + ends.negative;
  if (terms_.exponential && count_ > 1) {
    return magnitude * std::expm1(kRoundoffsPerRescaling * count_ * format.roundoff);
  }
  if (ends.count <= 1) return 0;
  // Every partial sum is a multiple of the quantum, between the two signs' sums.
  const long double quantum = std::ldexp(1.0, ends.quantum);
  if (quantum >= format.subnormal &&
      std::max(ends.positive, ends.negative) * format.roundoff <= quantum) {
    return 0;
  }
  return ends.count * (format.roundoff * magnitude * kOwnError + format.subnormal);
}

Bound RealSum::result() const {
  if (only_nan_ || (lower_.plus_infinity && upper_.minus_infinity)) return Bound::real(kNan);
  const long double largest = format_of(dtype_).largest;
  const long double lower_error = error_of(lower_);
  const long double upper_error = error_of(upper_);
  const bool may_sink = lower_.minus_infinity || lower_.negative + lower_error > largest;
  const bool may_soar = upper_.plus_infinity || upper_.positive + upper_error > largest;
  long double low = may_sink ? -kInfinity : lower_.positive - lower_.negative - lower_error;
  long double high = may_soar ? kInfinity : upper_.positive - upper_.negative + upper_error;
  if (lower_.negative == 0 && !may_sink) low = std::max(low, 0.0L);
  if (upper_.positive == 0 && !may_soar) high = std::min(high, 0.0L);
  if (lower_.plus_infinity) low = high = kInfinity;
  if (upper_.minus_infinity) low = high = -kInfinity;

  Bound result = rounded(low, high, dtype_);
  if (lower_.count <= 1 || upper_.count <= 1) {
    // The sum may be its one term, and fuse as that would.
    result.include(static_cast<double>(low)).include(static_cast<double>(high));
    result.unrounded = terms_.unrounded;
  }
  result.nan = terms_.nan || (may_sink && may_soar && count_ > 1);
  return with_either_zero(result);
}

Bound reduce(Op op, const Line& line, DType dtype, std::int64_t correction,
             const Contract& contract) {
  const auto count = static_cast<std::int64_t>(line.size());
  const auto divided = [&](const Bound& sum, std::int64_t divisor) {
    return PointwiseRule(Op::Div, dtype, contract)(
        sum, cast(Bound::integer(divisor), DType::I64, dtype, contract));
  };
  if (op == Op::Mean) return divided(accumulate(Op::Add, line, dtype, contract), count);
  if (op == Op::Var) {
    if (count == 0) return Bound::real(kNan);
    return divided(squared_deviations(line, dtype), count - std::min(correction, count));
  }
  if (op == Op::Argmax || op == Op::Argmin)
    return position_of_extreme(line, dtype, op == Op::Argmin);
  return accumulate(step_of(op), line, dtype, contract);
}

void scan(Op op, const Line& line, DType dtype, const Contract& contract, const Dims& wanted,
          std::span<Bound> result) {
  accumulate(step_of(op), line, dtype, contract, wanted, result);
}

bool scatter(const Line& indices, const Line& sources, std::int64_t size, DType dtype,
             const Dims& wanted, std::span<Bound> result) {
  Bounds written(wanted.size());
  std::vector<bool> replaced(wanted.size());
  Bound anywhere;
  bool meet = false;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Bound index = indices[i];
    const bool bad = index.low < 0 || index.high >= size;
    if (bad || index.high - index.low >= kWidestIndex) {
      anywhere.include(bad ? anything(dtype) : sources[i]);
      meet = true;
      continue;
    }
    for (std::size_t j = std::ranges::lower_bound(wanted, index.low) - wanted.begin();
         j < wanted.size() && wanted[j] <= index.high; ++j) {
      meet |= written[j].has_numbers() || written[j].nan;
      written[j].include(sources[i]);
      if (index.is_point()) replaced[j] = true;
    }
  }
  for (std::size_t j = 0; j < wanted.size(); ++j) {
    if (replaced[j]) result[j] = {};
    result[j].include(written[j]).include(anywhere);
  }
  return meet;
}

bool scatter_joining(Op op, const Line& indices, const Line& sources, std::int64_t size,
                     DType dtype, const Contract& contract, const Dims& wanted,
                     std::span<Bound> result) {
  const Op step = step_of(op);
  const Bound range = anything(dtype);
  const std::int64_t neutral = step == Op::Add ? 0 : step == Op::Maximum ? range.low : range.high;
  std::vector<Bounds> terms(wanted.size());
  bool may_vary = false;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Bound index = indices[i];
    if (index.low < 0 || index.high >= size || index.high - index.low >= kWidestIndex) {
      std::ranges::fill(result, range);
      return true;
    }
    Bound term = sources[i];
    if (!index.is_point()) term.include_key(neutral);
    for (std::size_t j = std::ranges::lower_bound(wanted, index.low) - wanted.begin();
         j < wanted.size() && wanted[j] <= index.high; ++j) {
      terms[j].push_back(term);
    }
  }
  for (std::size_t j = 0; j < wanted.size(); ++j) {
    if (terms[j].empty()) continue;
    may_vary |= terms[j].size() > 1 && step == Op::Add && is_floating(dtype);
    terms[j].push_back(result[j]);
    const bool defined = std::ranges::none_of(terms[j], &Bound::undefined);
    result[j] = defined ? accumulate(step, std::move(terms[j]), dtype, contract) : undefined(dtype);
  }
  return may_vary;
}

void sort_positions(const Line& line, DType dtype, bool descending, bool stable,
                    std::span<Bound> result) {
  std::vector<Bound> keys;
  keys.reserve(line.size());
  for (const Bound& x : line) {
    keys.push_back(ordered(x, dtype, descending));
    if (x.nan) keys.back().include_key(descending ? INT64_MIN : INT64_MAX);
  }
  std::vector<std::int64_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return std::pair(keys[a].low, a) < std::pair(keys[b].low, b);
  });

  // Elements whose bounds are chained by overlaps may come in any order.
  for (std::size_t first = 0, end = 0; first < result.size(); first = end) {
    Bound values = keys[order[first]];
    Bound positions;
    for (; end < order.size() && keys[order[end]].low <= values.high; ++end) {
      values.include(keys[order[end]]);
      positions.include_key(order[end]);
    }
    for (std::size_t i = first; i < std::min(end, result.size()); ++i) {
      result[i] = stable && values.low == values.high ? Bound::integer(order[i]) : positions;
    }
  }
}

}  // namespace fissure::oracles
