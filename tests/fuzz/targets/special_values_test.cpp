// NaN, infinities and zeros keep their meaning where the layers below can tell an operand's sign.
#include <fissure/ops.h>
#include <gtest/gtest.h>

#include <cmath>

#include "compiler/cuda/device.h"
#include "compiler/graph/op_table.h"
#include "fuzz/runner.h"

namespace fissure::fuzz {
namespace {

/// Values whose sign an optimizer can know, unless x is NaN, and x itself.
std::vector<Value> of_known_sign(Fusion& f, Value x) {
  const Value magnitude = ops::abs(f, x);
  const Value above_one = ops::add(f, magnitude, 1.0);
  return {x,
          magnitude,
          above_one,
          ops::neg(f, above_one),
          ops::mul(f, x, x),
          ops::exp2(f, x),
          ops::cast(f, above_one, DType::F64)};
}

void expect_special_values_kept(DeviceKind device) {
  const std::unique_ptr<Runner> runner = make_runner({.device = device, .always_bound = true});
  const corpus::Storage special = {DType::F32,
                                   7,
                                   {.kind = corpus::Data::Kind::Values,
                                    .values = {NAN, INFINITY, -INFINITY, 0.0, -0.0, -1.0, 3.0}}};
  corpus::Case test_case = {.calls = {{.storages = {special}}}};
  test_case.calls[0].arguments = {corpus::TensorArgument{0, {special.elements}, {1}, 0}};
  for (const OpInfo& op : all_ops()) {
    if (op.family != Family::Pointwise || op.arity > 2 || !op.takes(DType::F32)) continue;
    Fusion& f = test_case.fusion = {};
    for (const Value x : of_known_sign(f, f.input(DType::F32, {special.elements}))) {
      if (op.op == Op::Cast) {
        for (const DType to : {DType::Bool, DType::I32, DType::I64, DType::F16})
          f.output(ops::cast(f, x, to));
      } else if (op.arity == 1) {
        f.output(f.apply(op.op, {x}));
      } else {
        for (const double number : {0.0, 0.1, -2.0, HUGE_VAL}) {
          const Value constant = f.constant(number, f[x].dtype);
          f.output(f.apply(op.op, {x, constant}));
          f.output(f.apply(op.op, {constant, x}));
        }
      }
    }
    const oracles::Verdict verdict = runner->judge(test_case);
    EXPECT_FALSE(verdict.failure) << op.name << ": " << describe(*verdict.failure);
  }
}

TEST(SpecialValues, SurviveOperandsOfKnownSignOnTheSimulator) {
  expect_special_values_kept(DeviceKind::Simulator);
}

TEST(SpecialValues, SurviveOperandsOfKnownSignOnTheGpu) {
  if (cuda::device_count() == 0) GTEST_SKIP() << "there is no GPU";
  expect_special_values_kept(DeviceKind::Cuda);
}

}  // namespace
}  // namespace fissure::fuzz
