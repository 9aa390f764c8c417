// The bounds hold whatever the contract allows, and little else.
#include <gtest/gtest.h>

#include <random>

#include "case_format/data.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/host_math.h"
#include "compiler/graph/op_table.h"
#include "oracles/lines.h"
#include "oracles/pointwise.h"

namespace fissure::oracles {
namespace {

constexpr DType kDTypes[] = {DType::F64, DType::F32, DType::F16,    DType::BF16,
                             DType::I64, DType::I32, DType::Bool,   DType::I16,
                             DType::I8,  DType::U8,  DType::F8E4M3, DType::F8E5M2};

Bound point(Bits bits, DType dtype) {
  return load(reinterpret_cast<const std::byte*>(&bits), dtype);
}

Bound apply(Op op, const Bound& a, const Bound& b = {0, 0}, DType dtype = DType::F32) {
  return PointwiseRule(op, dtype, {})(a, b);
}

/// Special values, small numbers, numbers beside those, and any bits at all.
Bits draw(std::mt19937_64& random, DType dtype) {
  if (dtype == DType::Bool) return random() % 2;
  const Bits mask = ~Bits{0} >> (64 - 8 * size_of(dtype));
  const std::vector<Scalar> specials = corpus::special_values(dtype);
  const double small = static_cast<double>(random() % 161) / 4 - 20;
  switch (random() % 6) {
    case 0:
      return to_bits(specials[random() % specials.size()], dtype);
    case 1:
      return to_bits(small, dtype);
    case 2:
      return (to_bits(small / 8, dtype) + random() % 3 - 1) & mask;
    case 3:
      return to_bits(std::uniform_real_distribution(-3.0, 3.0)(random), dtype);
    case 4:
      return to_bits(std::uniform_real_distribution(-100.0, 100.0)(random), dtype);
    default:
      return random() & mask;
  }
}

/// A bound that holds the element: itself, its near neighbours, or a stretch to other elements.
Bound around(std::mt19937_64& random, Bits bits, DType dtype) {
  Bound bound = point(bits, dtype);
  const Bits mask = dtype == DType::Bool ? 1 : ~Bits{0} >> (64 - 8 * size_of(dtype));
  const int kind = random() % 4;
  for (int i = 0; i < 2 && kind != 0; ++i) {
    const Bits step = random() % (kind == 1 ? 4 : Bits{1} << (random() % (7 * size_of(dtype))));
    bound.include(point(
        kind == 3 ? draw(random, dtype) : (i == 0 ? bits + step : bits - step) & mask, dtype));
  }
  return bound;
}

TEST(PointwiseBounds, HoldTheCompilersResultForAnyOperandsWithinTheirs) {
  std::mt19937_64 random(1);
  for (const OpInfo& op : all_ops()) {
    if (op.family != Family::Pointwise || op.op == Op::Where || op.op == Op::Cast) continue;
    for (const DType dtype : kDTypes) {
      const DType to = op.gives_bool ? DType::Bool : dtype;
      for (int i = 0; op.takes(dtype) && i < 2000 * op.arity * op.arity; ++i) {
        const Bits a = draw(random, dtype);
        const Bits b = draw(random, dtype);
        Bits result = 0;
        lane_function(op.op, dtype)(&result, &a, &b, nullptr, 1);
        const Bound x = around(random, a, dtype);
        const Bound y = op.arity == 2 ? around(random, b, dtype) : Bound{0, 0};
        const Bound bound = apply(op.op, x, y, dtype);
        if (bound.holds(point(result, to))) continue;
        ADD_FAILURE() << op.name << " " << name_of(dtype) << " of "
                      << describe(point(a, dtype), dtype) << " in " << describe(x, dtype) << " and "
                      << describe(point(b, dtype), dtype) << " in " << describe(y, dtype) << " is "
                      << describe(point(result, to), to) << ", outside " << describe(bound, to);
        break;
      }
    }
  }
}

TEST(PointwiseBounds, OfACastAreTheOnePointThatTheCompilerGives) {
  std::mt19937_64 random(2);
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) {
      for (int i = 0; i < 2000; ++i) {
        const Bits x = draw(random, from);
        Bits result = 0;
        cast_function(from, to)(&result, &x, nullptr, nullptr, 1);
        ASSERT_EQ(describe(cast(point(x, from), from, to, {}), to), describe(point(result, to), to))
            << name_of(from) << " " << describe(point(x, from), from) << " to " << name_of(to);
        ASSERT_TRUE(cast(around(random, x, from), from, to, {}).holds(point(result, to)));
      }
    }
  }
}

TEST(PointwiseBounds, OfAMathFunctionAreAFewUlpsWide) {
  for (int op = static_cast<int>(Op::Acos); op <= static_cast<int>(Op::Tanh); ++op) {
    for (const DType dtype : {DType::F32, DType::F64}) {
      const double x = static_cast<Op>(op) == Op::Acosh ? 1.75 : 0.75;
      const Bound bound = apply(static_cast<Op>(op), Bound::real(x), {0, 0}, dtype);
      EXPECT_FALSE(bound.nan);
      EXPECT_LE(bound.upper() - bound.lower(),
                30 * format_of(dtype).roundoff * std::fabs(bound.upper()))
          << info(static_cast<Op>(op)).name;
    }
  }
}

// The bounds take these two from the compiler's host arithmetic, so they are checked on their own.
TEST(PointwiseBounds, RestOnInverseErrorFunctionsThatInvert) {
  for (long double x = 1e-3L; x < 25; x *= 1.1L) {
    EXPECT_LT(std::fabs(host::erfcinv(std::erfc(x)) - x), 0x1p-58L * std::max(x, 1.0L));
    if (x >= 1) continue;
    EXPECT_LT(std::fabs(host::erfinv(std::erf(-x)) + x), 0x1p-58L * x);
  }
}

TEST(PointwiseBounds, HoldAProductThatIsFusedIntoASumAndOneThatIsNot) {
  const auto check = [](auto a, DType dtype) {
    const auto product = a * a;
    const Bound square = apply(Op::Mul, Bound::real(a), Bound::real(a), dtype);
    const Bound bound = apply(Op::Sub, square, Bound::real(product), dtype);
    ASSERT_NE(std::fma(a, a, -product), 0);
    EXPECT_TRUE(bound.holds(Bound::real(std::fma(a, a, -product))));
    EXPECT_TRUE(bound.holds(Bound::real(0.0)));
    EXPECT_LE(bound.upper() - bound.lower(), 2 * format_of(dtype).roundoff * product);
  };
  check(1.1F, DType::F32);
  check(1.1, DType::F64);
}

TEST(PointwiseBounds, HoldAnF32DivisionThatMultipliesByTheReciprocal) {
  const PointwiseRule lax(Op::Div, DType::F32, {.rounds_divisions = false});
  std::mt19937_64 random(5);
  for (int i = 0; i < 100'000; ++i) {
    const float x = std::exp(std::uniform_real_distribution(-104.0F, 0.0F)(random));
    const float y = std::uniform_real_distribution(1.0F, 4096.0F)(random);
    const Bound bound = lax(Bound::real(x), Bound::real(y));
    ASSERT_TRUE(bound.holds(Bound::real(x * (1 / y)))) << x << " / " << y;
    ASSERT_TRUE(bound.holds(Bound::real(static_cast<double>(x) * (1 / y)))) << "fused";
  }
}

TEST(PointwiseBounds, OfAPowerAreRightAtTheLowestInteger) {
  const Bound bound = apply(Op::Pow, Bound::real(-kInfinity), Bound::real(-0x1p63), DType::F64);
  EXPECT_EQ(describe(bound, DType::F64), "0");
}

TEST(PointwiseBounds, TellTheZerosApart) {
  EXPECT_EQ(describe(apply(Op::Add, Bound::real(-0.0), Bound::real(0.0)), DType::F32), "0");
  EXPECT_EQ(describe(apply(Op::Reciprocal, Bound::real(-0.0)), DType::F32), "-inf");
  EXPECT_EQ(describe(apply(Op::Maximum, Bound::real(-0.0), Bound::real(0.0)), DType::F32),
            "[-0, 0]");
}

TEST(PointwiseBounds, LetACastToHalfGoUnroundedOnlyIfTheContractDoes) {
  const Bound x = Bound::real(1.0001F);
  EXPECT_FALSE(cast(x, DType::F32, DType::F16, {}).holds(x));
  EXPECT_TRUE(cast(x, DType::F32, DType::F16, {.rounds_casts = false}).holds(x));
}

TEST(PointwiseBounds, LetAnUnroundedHalfBeTrueThoughItWouldRoundToZero) {
  const auto as_bool = [](const Contract& contract) {
    const Bound half = cast(Bound::real(1e-10F), DType::F32, DType::F16, contract);
    return describe(cast(half, DType::F16, DType::Bool, contract), DType::Bool);
  };
  EXPECT_EQ(as_bool({}), "0");
  EXPECT_EQ(as_bool({.rounds_casts = false}), "[0, 1]");
}

TEST(PointwiseBounds, GrantEveryMathFunctionTheContractsAbsoluteError) {
  const Bound x = Bound::real(-20);
  for (const Op op : {Op::Exp, Op::Sigmoid, Op::Silu, Op::Exp2}) {
    EXPECT_FALSE(apply(op, x).holds(Bound::real(0)));
    const PointwiseRule lax(op, DType::F32, {.absolute_error = 0x1p-19});
    EXPECT_TRUE(lax(x, x).holds(Bound::real(0))) << info(op).name;
  }
}

TEST(PointwiseBounds, LetARemainderByTheQuotientBeNanOnlyWhereThatOverflows) {
  const Bound largest = Bound::real(-std::numeric_limits<float>::max());
  const Bound nan = Bound::real(std::numeric_limits<double>::quiet_NaN());
  for (const Op op : {Op::Fmod, Op::Remainder}) {
    const PointwiseRule lax(op, DType::F32, {.exact_remainders = false});
    EXPECT_TRUE(lax(largest, Bound::real(-0.75)).holds(nan));
    EXPECT_FALSE(lax(largest, Bound::real(-3)).holds(nan));
    EXPECT_FALSE(apply(op, largest, Bound::real(-0.75)).holds(nan));
  }
}

std::vector<Bound> points(const std::vector<float>& values) {
  std::vector<Bound> line;
  line.reserve(values.size());
  for (const float x : values) line.push_back(Bound::real(x));
  return line;
}

/// Joins the items two at a time: one after the other, or in a random tree.
template <typename Item, typename Join>
Item in_some_order(std::mt19937_64& random, std::vector<Item> items, Join join) {
  std::shuffle(items.begin(), items.end(), random);
  const bool chain = random() % 2 == 0;
  while (items.size() > 1) {
    const Item last = items.back();
    items.pop_back();
    Item& other = chain ? items.back() : items[random() % items.size()];
    other = join(last, other);
  }
  return items[0];
}

/// Around a mean that may dwarf the spread, at any scale, and sometimes special.
std::vector<float> draw_line(std::mt19937_64& random) {
  std::vector<float> values(1 + random() % (random() % 2 == 0 ? 4 : 100));
  const int kind = random() % 4;
  const double scale = kind == 0 ? std::ldexp(1, static_cast<int>(random() % 260) - 145) : 1;
  const double mean = random() % 2 == 0 ? 0 : std::ldexp(1, random() % 24);
  for (float& x : values) {
    x = scale * (mean + std::uniform_real_distribution(-2.0, 2.0)(random));
    if (kind == 1) x = std::round(x);
    if (kind == 2 && random() % 3 == 0) {
      x = std::bit_cast<float>(static_cast<std::uint32_t>(draw(random, DType::F32)));
    }
  }
  return values;
}

template <typename Compute>
void expect_within_bounds(Op op, Compute compute) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 5000; ++i) {
    const std::vector<float> values = draw_line(random);
    const Bound bound = reduce(op, points(values), DType::F32, 0, {});
    const float result = compute(random, values);
    ASSERT_TRUE(bound.holds(Bound::real(result)))
        << result << " is outside " << describe(bound, DType::F32) << " for "
        << testing::PrintToString(values);
  }
}

TEST(LineBounds, HoldASumInAnyOrder) {
  expect_within_bounds(
      Op::Sum, [](auto& random, const auto& x) { return in_some_order(random, x, std::plus()); });
}

TEST(LineBounds, HoldAProductInAnyOrder) {
  expect_within_bounds(Op::Prod, [](auto& random, const auto& x) {
    return in_some_order(random, x, std::multiplies());
  });
}

TEST(LineBounds, HoldAVarianceByTwoPasses) {
  expect_within_bounds(Op::Var, [](auto& random, std::vector<float> values) {
    const float mean = in_some_order(random, values, std::plus()) / values.size();
    for (float& x : values) x = (x - mean) * (x - mean);
    return in_some_order(random, values, std::plus()) / values.size();
  });
}

TEST(LineBounds, HoldAVarianceByWelfordsUpdatesInAnyOrder) {
  struct Moments {
    float count, mean, squares;
  };
  expect_within_bounds(Op::Var, [](auto& random, const std::vector<float>& values) {
    std::vector<Moments> items;
    items.reserve(values.size());
    for (const float x : values) items.push_back({1, x, x - x});
    const Moments all = in_some_order(random, items, [](Moments a, Moments b) {
      const float delta = b.mean - a.mean;
      const float share = b.count / (a.count + b.count);
      return Moments{a.count + b.count, a.mean + delta * share,
                     a.squares + b.squares + delta * delta * a.count * share};
    });
    return all.squares / all.count;
  });
}

TEST(LineBounds, HoldASumOfExponentialsUnderARunningMaximum) {
  std::mt19937_64 random(4);
  for (int i = 0; i < 200; ++i) {
    // Ascending terms rescale the sum at every step, here with an Exp that errs upwards.
    std::vector<float> values(1 + random() % 300);
    const float spread = std::ldexp(1, static_cast<int>(random() % 14) - 7);
    for (float& x : values) x = std::uniform_real_distribution(-spread, spread)(random);
    std::sort(values.begin(), values.end());
    std::vector<Bound> terms;
    float sum = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const float rescale = std::exp(values[k == 0 ? 0 : k - 1] - values[k]);
      sum = sum * std::nextafter(std::nextafter(rescale, 2.0F), 2.0F) + 1;
      terms.push_back(apply(Op::Exp, Bound::real(values[k] - values.back())));
      terms.back().exponential = true;
    }
    ASSERT_TRUE(reduce(Op::Sum, terms, DType::F32, 0, {}).holds(Bound::real(sum)));
  }
}

TEST(LineBounds, AreOnePointWhileEveryOrderIsExact) {
  const auto of = [](Op op, const std::vector<float>& values) {
    return describe(reduce(op, points(values), DType::F32, 0, {}), DType::F32);
  };
  EXPECT_EQ(of(Op::Sum, {0x1p21F, 0x1p21F - 0.25F, 0.25F, -0x1p22F, 0}), "[-0, 0]");
  EXPECT_EQ(of(Op::Sum, {0x1p23F, 0x1p23F - 1, -3}), "16777212");
  EXPECT_NE(of(Op::Sum, {0x1p24F, 1, 1}), "16777218");
  EXPECT_EQ(of(Op::Prod, {3, -0.5F, 1024, 7}), "-10752");
  EXPECT_EQ(describe(reduce(Op::Argmax, points({1, 5, 0, 5}), DType::F32, 0, {}), DType::I64), "1");
  EXPECT_EQ(of(Op::Max, {}), "-inf");
}

TEST(LineBounds, LetTiesComeInAnyOrderUnlessTheSortIsStable) {
  const auto sorted = [](bool stable) {
    std::vector<Bound> positions(4);
    sort_positions(points({0.0F, NAN, -0.0F, -1}), DType::F32, true, stable, positions);
    std::string text;
    for (const Bound& position : positions) text += describe(position, DType::I64) + " ";
    return text;
  };
  EXPECT_EQ(sorted(true), "1 0 2 3 ");
  EXPECT_EQ(sorted(false), "1 [0, 2] [0, 2] 3 ");
}

}  // namespace
}  // namespace fissure::oracles
