#include "compiler/graph/arithmetic.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "compiler/graph/op_table.h"

namespace fissure {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Scalar compute(Op op, DType dtype, Scalar a, Scalar b) {
  const Bits x = to_bits(a, dtype), y = to_bits(b, dtype);
  Bits result = 0;
  lane_function(op, dtype)(&result, &x, &y, nullptr, 1);
  return from_bits(result, info(op).gives_bool ? DType::Bool : dtype);
}

double real(Op op, DType dtype, double a, double b = 0) {
  return std::get<double>(compute(op, dtype, a, b));
}

template <typename T>
T converted(Scalar value, DType dtype) {
  return std::get<T>(held_as(value, dtype));
}

TEST(OpTable, NamesLeadBackToTheirOps) {
  ASSERT_EQ(all_ops().back().op, Op::Topk);
  for (const OpInfo& row : all_ops()) EXPECT_EQ(op_named(row.name), row.op) << row.name;
  EXPECT_EQ(op_named("softmax"), std::nullopt);
  EXPECT_EQ(dtype_named(name_of(DType::BF16)), DType::BF16);
}

TEST(Arithmetic, DefinesWhatCppLeavesUndefinedOnIntegers) {
  for (DType dtype : {DType::I32, DType::I64}) {
    const std::int64_t bits = 8 * size_of(dtype);
    const std::int64_t lowest = std::int64_t{-1} << (bits - 1), highest = ~lowest;
    const struct {
      Op op;
      std::int64_t a, b, result;
    } rows[] = {
        {Op::Add, highest, 1, lowest},
        {Op::Mul, highest, highest, 1},
        {Op::Abs, lowest, 0, lowest},
        {Op::Neg, lowest, 0, lowest},
        {Op::Div, -7, 2, -3},
        {Op::Div, 7, 0, 0},
        {Op::Div, lowest, -1, lowest},
        {Op::Fmod, -7, 2, -1},
        {Op::Fmod, -7, 0, -7},
        {Op::Fmod, lowest, -1, 0},
        {Op::Remainder, -7, 2, 1},
        {Op::Remainder, 7, -2, -1},
        {Op::Remainder, -7, 0, -7},
        {Op::Pow, -3, 5, -243},
        {Op::Pow, 0, 0, 1},
        {Op::Pow, 2, bits, 0},
        {Op::Pow, 2, -1, 0},
        {Op::Pow, 0, -1, 0},
        {Op::Pow, -1, -3, -1},
        {Op::Pow, -1, lowest, 1},
        {Op::Gcd, -12, 18, 6},
        {Op::Gcd, lowest, 6, 2},
        {Op::Gcd, lowest, 0, lowest},
        {Op::ShiftLeft, 1, bits - 1, lowest},
        {Op::ShiftLeft, 1, bits, 0},
        {Op::ShiftLeft, 1, -1, 0},
        {Op::ShiftRight, -8, 1, -4},
        {Op::ShiftRight, -8, bits, -1},
        {Op::ShiftRight, 8, -1, 0},
        {Op::LogicalShiftRight, -1, 1, highest},
        {Op::LogicalShiftRight, -1, bits, 0},
        {Op::BitwiseNot, 5, 0, -6},
        {Op::Sign, lowest, 0, -1},
    };
    for (const auto& [op, a, b, result] : rows) {
      EXPECT_EQ(std::get<std::int64_t>(compute(op, dtype, a, b)), result)
          << info(op).name << '(' << a << ", " << b << ") of " << name_of(dtype);
    }
  }
}

TEST(Arithmetic, BoolsStayZeroOrOne) {
  const Bits in[] = {0, 1};
  Bits out[2] = {};
  lane_function(Op::BitwiseNot, DType::Bool)(out, in, nullptr, nullptr, 2);
  EXPECT_EQ(out[0], 1);
  EXPECT_EQ(out[1], 0);
}

TEST(Arithmetic, ExtremesPropagateNanAndOrderZeros) {
  for (DType dtype : {DType::F32, DType::F64}) {
    for (Op op : {Op::Minimum, Op::Maximum}) {
      EXPECT_TRUE(std::isnan(real(op, dtype, kNan, 1)));
      EXPECT_TRUE(std::isnan(real(op, dtype, 1, kNan)));
      EXPECT_EQ(std::signbit(real(op, dtype, 0.0, -0.0)), op == Op::Minimum);
      EXPECT_EQ(std::signbit(real(op, dtype, -0.0, 0.0)), op == Op::Minimum);
      EXPECT_EQ(real(op, dtype, -2, 3), op == Op::Minimum ? -2 : 3);
    }
    EXPECT_TRUE(std::isnan(real(Op::Relu, dtype, kNan)));
    EXPECT_EQ(real(Op::Sign, dtype, kNan), 0);
    EXPECT_EQ(real(Op::Round, dtype, 2.5), 2);
  }
}

TEST(Arithmetic, PowTakesAHugeExponentAsEven) {
  EXPECT_EQ(real(Op::Pow, DType::F64, -kInf, -0x1p63), 0);
  EXPECT_EQ(real(Op::Pow, DType::F64, -1, -0x1p63), 1);
}

TEST(Arithmetic, InverseErrorFunctionsAreWithinOneUlp) {
  const auto brackets = [](auto forward, double x, double y) {
    const long double below = forward(std::nextafter(x, -kInf));
    const long double above = forward(std::nextafter(x, kInf));
    return (below <= y) != (above < y);
  };
  const auto erf = [](long double x) { return std::erf(x); };
  const auto erfc = [](long double x) { return std::erfc(x); };
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const double u = std::uniform_real_distribution(0.01, 0.99)(random);
    const double y = i % 2 == 0 ? u : std::ldexp(u, -i / 2);
    EXPECT_TRUE(brackets(erf, real(Op::Erfinv, DType::F64, -y), -y)) << y;
    EXPECT_TRUE(brackets(erfc, real(Op::Erfcinv, DType::F64, y), y)) << y;
    const double near_one = 1 - std::ldexp(u, -(i % 45));
    EXPECT_TRUE(brackets(erfc, real(Op::Erfinv, DType::F64, near_one), 1 - near_one)) << near_one;
    EXPECT_TRUE(brackets(erfc, -real(Op::Erfcinv, DType::F64, 2 - y), 2 - (2 - y)) || y < 1e-15);
  }
  EXPECT_EQ(real(Op::Erfinv, DType::F32, -1), -kInf);
  EXPECT_EQ(real(Op::Erfcinv, DType::F32, 0), kInf);
  EXPECT_EQ(real(Op::Erfcinv, DType::F32, 1), 0);
  EXPECT_TRUE(std::isnan(real(Op::Erfinv, DType::F32, 1.5)));
  EXPECT_TRUE(std::isnan(real(Op::Erfcinv, DType::F32, 2.5)));
}

TEST(Cast, ToAnIntegerSaturatesAndTakesNanToZero) {
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_EQ(converted<std::int64_t>(0x1p63, DType::I64), Limits::max());
  EXPECT_EQ(converted<std::int64_t>(-kInf, DType::I64), Limits::min());
  EXPECT_EQ(converted<std::int64_t>(3e9, DType::I32), 0x7fff'ffff);
  EXPECT_EQ(converted<std::int64_t>(kNan, DType::I64), 0);
  EXPECT_EQ(converted<std::int64_t>(-2.9, DType::I32), -2);
  EXPECT_EQ(converted<std::int64_t>(std::int64_t{0x1'8000'0000}, DType::I32), -0x8000'0000L);
  EXPECT_TRUE(converted<bool>(kNan, DType::Bool));
  EXPECT_TRUE(converted<bool>(std::int64_t{1} << 40, DType::Bool));
}

TEST(Cast, ToAHalfRoundsOnceToNearestEven) {
  EXPECT_EQ(to_bits(1.0, DType::F16), 0x3c00);
  EXPECT_EQ(to_bits(0x1p-24, DType::F16), 1);
  EXPECT_EQ(to_bits(-1.0, DType::BF16), 0xbf80);
  EXPECT_EQ(to_bits(0x1p-133, DType::BF16), 1);
  EXPECT_EQ(converted<double>(65519.0, DType::F16), 65504);
  EXPECT_EQ(converted<double>(65520.0, DType::F16), kInf);
  for (DType dtype : {DType::F16, DType::BF16}) {
    EXPECT_TRUE(std::isnan(converted<double>(kNan, dtype)));
    for (Bits bits = 0; bits + 1 < to_bits(kInf, dtype); ++bits) {
      const double low = std::get<double>(from_bits(bits, dtype));
      const double tie = (low + std::get<double>(from_bits(bits + 1, dtype))) / 2;
      ASSERT_EQ(to_bits(-low, dtype), bits | 0x8000);
      ASSERT_EQ(to_bits(std::nextafter(tie, 0), dtype), bits);
      ASSERT_EQ(to_bits(tie, dtype), bits + bits % 2);
      ASSERT_EQ(to_bits(std::nextafter(tie, kInf), dtype), bits + 1);
    }
  }
}

}  // namespace
}  // namespace fissure
