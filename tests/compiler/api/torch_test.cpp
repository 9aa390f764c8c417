// The public interface as a user meets it: on the GPU if there is one, or else on the simulator.
#include <ATen/ops/arange.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/threshold.h>
#include <c10/core/GradMode.h>
#include <c10/core/StreamGuard.h>
#include <fissure/ops.h>
#include <fissure/torch.h>
#include <gmock/gmock.h>

#include <future>
#include <random>

namespace fissure {
namespace {

using enum DType;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Api : public testing::Test {
 protected:
  /// 0, 1, 2, ... in that shape.
  at::Tensor counting(const Dims& sizes, at::ScalarType type = at::kFloat) const {
    return at::arange(c10::multiply_integers(sizes), at::TensorOptions(type).device(device))
        .view(sizes);
  }

  std::vector<at::Tensor> run(const std::vector<TorchArgument>& arguments) {
    Executable executable(f);
    return execute(executable, arguments, device);
  }

  const at::Device device = load_torch_cuda() ? at::Device(at::kCUDA, 0) : at::kCPU;
  Fusion f;
  const Value x = f.input(F32, {kSymbolic, kSymbolic});
};

TEST_F(Api, AReturnedInputOrUpdateIsThatVeryTensor) {
  const Value y = ops::add(f, x, 1);
  f.output(y);
  f.update(x, y);
  f.output(x);
  const at::Tensor input = counting({2, 3});
  const std::int64_t version = input._version();
  const auto outputs = run({input});
  EXPECT_TRUE(outputs[0].is_same(input));
  EXPECT_TRUE(outputs[1].is_same(input));
  EXPECT_TRUE(input.equal(counting({2, 3}).add(1)));
  EXPECT_GT(input._version(), version);
}

TEST_F(Api, ATensorWhoseStorageWasFreedIsRefused) {
  f.output(ops::neg(f, x));
  const at::Tensor input = counting({2, 3});
  input.storage().set_data_ptr_noswap(at::DataPtr(nullptr, device));
  input.storage().set_nbytes(0);
  EXPECT_THAT([&] { run({input}); }, ThrowsMessage<UserError>(HasSubstr("resized to 0")));
}

TEST_F(Api, AViewOfAParameterNeedsNoGradWithoutGradMode) {
  const c10::AutoGradMode without(false);
  f.output(ops::permute(f, x, {1, 0}));
  const at::Tensor input = counting({2, 3}).clone().requires_grad_();
  const at::Tensor view = run({input})[0];
  EXPECT_TRUE(view.is_alias_of(input));
  EXPECT_FALSE(view.requires_grad());
}

TEST_F(Api, APlanIsNotReusedWhenAnotherPairOfInputsOverlaps) {
  const Value a = f.input(F32, {kSymbolic, kSymbolic});
  const Value b = f.input(F32, {kSymbolic, kSymbolic});
  f.update(x, ops::add(f, a, b));
  Executable executable(f);
  const at::Tensor apart = counting({3, 3});
  for (const int shared : {0, 1, 2, 1}) {
    const at::Tensor target = counting({3, 3});
    const at::Tensor first = shared == 1 ? target.t() : apart.t();
    const at::Tensor second = shared == 2 ? target.t() : apart.t();
    const at::Tensor expected = first.add(second);
    execute(executable, {target, first, second}, device);
    EXPECT_TRUE(target.equal(expected)) << shared;
  }
}

TEST_F(Api, AViewOfUpdatedMemoryHoldsTheOldValuesAndOneOfTheUpdateTheNew) {
  const Value alias = f.input(F32, {kSymbolic});
  const Value y = ops::neg(f, x);
  f.update(x, y);
  f.output(ops::permute(f, x, {1, 0}));
  f.output(ops::slice(f, alias, {{0, 1, 3}}));
  f.output(ops::permute(f, y, {1, 0}));
  const at::Tensor input = counting({2, 3}), old = input.clone();
  const auto outputs = run({input, input[1]});
  EXPECT_TRUE(outputs[0].equal(old.t()));
  EXPECT_TRUE(outputs[1].equal(old[1].slice(0, 1, 3)));
  EXPECT_TRUE(outputs[2].equal(old.t().neg()));
}

TEST_F(Api, AViewOfAnInputSharesItsStorageAndNeedsNoKernel) {
  f.output(ops::slice(f, ops::permute(f, x, {1, 0}), {{0, 1, 5, 2}}));
  const at::Tensor input = counting({4, 8}).slice(0, 1, 4).slice(1, 2, 8);
  const at::Tensor view = run({input})[0];
  EXPECT_TRUE(view.is_view());
  EXPECT_TRUE(view.is_set_to(input.t().slice(0, 1, 5, 2)));
  Executable executable(f);
  EXPECT_THAT(explain(executable, {input}).kernels, testing::IsEmpty());
}

TEST_F(Api, EverythingElseIsANewTensor) {
  f.output(ops::mul(f, x, 1));
  f.output(ops::flip(f, x, {0}));
  f.output(ops::permute(f, x, {1, 0}), Dims{1, 0});
  const at::Tensor input = counting({2, 3});
  const auto outputs = run({input});
  for (const at::Tensor& output : outputs) EXPECT_FALSE(output.is_alias_of(input));
  EXPECT_TRUE(outputs[0].equal(input));
  EXPECT_TRUE(outputs[1].equal(input.flip({0})));
  EXPECT_TRUE(outputs[2].equal(input.t()));
  EXPECT_EQ(outputs[2].strides().vec(), (Dims{1, 3}));
  EXPECT_EQ(run({counting({0, 3})})[0].sizes().vec(), (Dims{0, 3}));
}

TEST_F(Api, ARefusedUpdateNamesItsCauseAndWritesNothing) {
  const Value other = f.input(F32, {kSymbolic, kSymbolic});
  const Value value = f.input(F32, {kSymbolic, kSymbolic});
  f.update(other, ops::neg(f, other));
  f.update(x, value);
  const at::Tensor a = counting({2, 3}), b = counting({2, 3});
  const auto refusal = [&](const std::vector<TorchArgument>& arguments, const char* cause) {
    EXPECT_THAT([&] { run(arguments); }, ThrowsMessage<UserError>(HasSubstr(cause)));
  };
  refusal({a, b, counting({2, 1})}, "axis 1");
  refusal({a[0].expand({2, 3}), b, counting({2, 3})}, "input 0");
  refusal({a, a.slice(0, 1, 2), counting({2, 3})}, "overlap");
  EXPECT_TRUE(a.equal(counting({2, 3})) && b.equal(a));
}

TEST_F(Api, RefusesArgumentsThatContradictTheFusion) {
  f.output(ops::mul(f, x, f.scalar_input(F32)));
  const at::Tensor input = counting({2, 3});
  EXPECT_THROW(run({input}), UserError);
  EXPECT_THROW(run({2.0, 2.0}), UserError);
  EXPECT_THROW(run({input, input}), UserError);
  EXPECT_THROW(run({input[0], 2.0}), UserError);
  EXPECT_THROW(run({input.to(at::kDouble), 2.0}), UserError);
  EXPECT_THROW(run({at::Tensor(), 2.0}), UserError);
  EXPECT_THROW(run({input.to(at::kUInt16), 2.0}), NotSupported);
  EXPECT_TRUE(run({input, std::int64_t{2}})[0].equal(input.mul(2)));
}

TEST_F(Api, AHostInputIsReadAtEachCallAndStaysOnTheHost) {
  const Value scale = f.host_input(F32);
  f.output(ops::mul(f, x, ops::broadcast(f, scale, {0, 1})));
  f.output(scale);
  Executable executable(f);
  const at::Tensor input = counting({2, 3}), host = at::scalar_tensor(0);
  for (int factor : {2, 5}) {
    const auto outputs = execute(executable, {input, host.fill_(factor)});
    EXPECT_TRUE(outputs[0].equal(input.mul(factor)));
    EXPECT_TRUE(outputs[1].is_same(host));
  }
}

TEST_F(Api, ThreadsShareOneExecutable) {
  f.output(ops::sum(f, ops::mul(f, x, 2), {1}));
  Executable executable(f);
  const auto work = [&](int thread) {
    for (int call = 0; call < 12; ++call) {
      const at::Tensor input = counting({1 + (call + thread) % 3, 1 + 7 * call}).add(thread);
      EXPECT_TRUE(execute(executable, {input})[0].equal(input.mul(2).sum(1)));
    }
  };
  std::vector<std::future<void>> threads(4);
  for (int i = 0; i < 4; ++i) threads[i] = std::async(std::launch::async, work, i);
  for (auto& thread : threads) thread.get();
}

TEST_F(Api, RunsOnTheCurrentStream) {
  if (!device.is_cuda()) GTEST_SKIP() << "needs a GPU";
  const c10::Stream side = c10::impl::getDeviceGuardImpl(at::kCUDA)->getNewStream(device);
  const c10::StreamGuard guard(side);
  EXPECT_EQ(TorchContext(device).place().stream, side.native_handle());
  f.output(ops::neg(f, x));
  Executable executable(f);
  const at::Tensor input = at::empty({8192, 8192}, device).zero_();
  execute(executable, {input});
  for (int i = 0; i < 100; ++i) input.add_(1);  // Still running when the next call is queued.
  EXPECT_TRUE(execute(executable, {input})[0].eq(-100).all().item<bool>());
}

TEST_F(Api, OutOfMemoryUpdatesNothingAndLeavesTheFusionUsable) {
  struct Rationed : TorchContext {
    using TorchContext::TorchContext;
    Allocation allocate(std::size_t bytes) override {
      if (left-- == 0) throw std::bad_alloc();
      return TorchContext::allocate(bytes);
    }
    int left = 0;
  } context(device);
  const Value y = ops::add(f, x, 1);
  f.update(x, y);
  f.output(ops::sum(f, ops::cut(f, ops::sum(f, ops::cut(f, y), {0})), {0}));
  Executable executable(f);
  const at::Tensor input = counting({2, 3});
  const std::vector<Argument> arguments = {TensorRef{input.data_ptr(), F32, {2, 3}, {3, 1}}};

  int failures = 0;
  for (;; context.left = ++failures) {
    try {
      executable.execute(arguments, context);
      break;
    } catch (const std::bad_alloc&) {
      ASSERT_TRUE(input.equal(counting({2, 3}))) << "allocation " << failures;
    }
  }
  EXPECT_GE(failures, 2);
  EXPECT_EQ(execute(executable, {input})[0].item<float>(), 27);
}

TEST_F(Api, AnIndexOutOfRangeIsRaisedOnceAndByNoLaterCall) {
  for (bool embedding : {false, true}) {
    Fusion lookup = f;
    const Value index = lookup.input(I64, {kSymbolic});
    lookup.output(embedding ? ops::embedding(lookup, x, index)
                            : ops::index_select(lookup, x, index, 0));
    Executable executable(lookup);
    const Place place = TorchContext(device).place();
    const at::Tensor table = counting({3, 2}), good = counting({3}, at::kLong);

    EXPECT_THROW(execute(executable, {table, good.sub(1)}, device, IndexCheck::Immediate),
                 IndexOutOfRange);
    if (device.is_cuda()) execute(executable, {table, good.add(1)})[0].cpu();
    EXPECT_TRUE(execute(executable, {table, good})[0].equal(table));
    if (device.is_cuda()) EXPECT_THROW(executable.check_indices(place), IndexOutOfRange);
    EXPECT_NO_THROW(executable.check_indices(place));
  }
}

TEST_F(Api, LibraryOpsRunBetweenKernels) {
  const Value w = f.input(F32, {4, 3}), bias = f.input(F32, {4});
  const Value y = ops::linear(f, ops::neg(f, x), w, bias);
  const Value best = ops::topk(f, y, 2, 1);
  f.output(ops::abs(f, y));
  f.output(ops::matmul(f, y, w));
  f.output(ops::argsort(f, y, 0, true));
  f.output(ops::embedding(f, w, best));
  const at::Tensor input = counting({2, 3}), weight = counting({3, 4}).t(), shift = counting({4});
  const at::Tensor expected = at::linear(input.neg(), weight, shift);
  const auto outputs = run({input, weight, shift});
  EXPECT_TRUE(outputs[0].equal(expected.abs()));
  EXPECT_TRUE(outputs[1].equal(expected.matmul(weight)));
  EXPECT_TRUE(outputs[2].equal(expected.argsort(true, 0, true)));
  EXPECT_TRUE(outputs[3].equal(at::embedding(weight, std::get<1>(expected.topk(2, 1)))));
}

TEST_F(Api, CompositesMatchTorch) {
  const Value n = f.scalar_input(I64);
  const ops::Welford welford = ops::welford(f, x, {1});
  for (Value value :
       {ops::lerp(f, x, 10, ops::div(f, x, 8)), ops::clamp(f, x, 2, 7), ops::clamp(f, x, 7, 2),
        ops::threshold(f, x, 3, -1), ops::addcmul(f, x, x, x, 2), ops::select(f, x, n, 1),
        ops::select(f, x, -2, 0), ops::triu(f, x, n), ops::iota(f, 3, 5, -2, F16), welford.mean,
        welford.squared_deviations, welford.count}) {
    f.output(value);
  }
  const at::Tensor t = counting({3, 4});
  for (std::int64_t position : {-1, 2}) {
    const std::vector<at::Tensor> expected = {t.lerp(t.clone().fill_(10), t.div(8)),
                                              t.clamp(2, 7),
                                              t.clamp(7, 2),
                                              at::threshold(t, 3, -1),
                                              t.addcmul(t, t, 2),
                                              t.select(1, position),
                                              t.select(0, -2),
                                              t.triu(position),
                                              counting({3}, at::kHalf).mul(-2).add(5),
                                              t.mean(1),
                                              counting({3}).fill_(5),
                                              counting({3}, at::kLong).fill_(4)};
    const auto outputs = run({t, position});
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(outputs[i].sizes().vec(), expected[i].sizes().vec()) << "output " << i;
      EXPECT_TRUE(outputs[i].allclose(expected[i])) << "output " << i;
    }
  }
  EXPECT_THROW(run({t, std::int64_t{4}}), UserError);
}

TEST_F(Api, AFusionAtTheLimitsCompiles) {
  Value y = ops::broadcast(f, x, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  ASSERT_EQ(f[y].rank(), kMaxRank);
  while (f.op_count() < kMaxOps) y = ops::sin(f, y);
  f.output(y);
  Executable executable(f);
  EXPECT_THAT(explain(executable, {counting({9, 9})}).kernels, testing::Not(testing::IsEmpty()));
}

class Softmax : public Api {
 protected:
  static Executable softmax() {
    Fusion g;
    const Value rows = g.input(F32, {kSymbolic, kSymbolic}, Layout::contiguous(2));
    const Value e = ops::exp(g, ops::sub(g, rows, ops::broadcast(g, ops::max(g, rows, {1}), {1})));
    g.output(ops::div(g, e, ops::broadcast(g, ops::sum(g, e, {1}), {1})));
    return Executable(g);
  }

  Dims random_shape() { return {size(random), size(random)}; }

  Executable executable = softmax();
  std::mt19937 random{1};
  std::uniform_int_distribution<std::int64_t> size{1, 4096};
};

TEST_F(Softmax, AHundredShapesNeedAtMost24Kernels) {
  std::set<std::string> kernels;
  for (int call = 0; call < 100; ++call) {
    const Explanation plan = explain(executable, {at::empty(random_shape(), device)});
    ASSERT_FALSE(plan.kernels.empty());
    kernels.insert(plan.kernels.begin(), plan.kernels.end());
  }
  RecordProperty("kernels", kernels.size());
  EXPECT_LE(kernels.size(), 24);
}

TEST_F(Softmax, AHundredShapesGiveTheRightResults) {
  if (!device.is_cuda()) GTEST_SKIP() << "needs a GPU";
  for (int call = 0; call < 100; ++call) {
    const at::Tensor input = at::rand(random_shape(), device).mul(10);
    const at::Tensor output = execute(executable, {input})[0].to(at::kDouble);
    // The worst order of summing a row loses an ulp for each term; exp and the rest lose under 32.
    const double bound = static_cast<double>(input.size(1) + 32) * 0x1p-24;
    EXPECT_TRUE(output.allclose(input.to(at::kDouble).softmax(1), bound, 0)) << input.sizes();
  }
}

}  // namespace
}  // namespace fissure
