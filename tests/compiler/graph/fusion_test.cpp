#include <fissure/ops.h>
#include <gmock/gmock.h>

namespace fissure {
namespace {

using namespace ops;
using enum DType;

#define EXPECT_REFUSED(statement, words) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<UserError>(testing::HasSubstr(words)))

class Graph : public testing::Test {
 protected:
  Value tensor(Dims shape, DType dtype = F32) { return f.input(dtype, std::move(shape)); }
  Dims shape(Value value) { return f[value].shape; }

  Fusion f;
  Value x = tensor({2, 3, 4});
  Value open = tensor({-1, 3, 1});
  Value n = f.scalar_input(I64);
};

TEST_F(Graph, InfersEverySizeThatNoCallCanChange) {
  EXPECT_EQ(shape(add(f, open, x)), (Dims{2, 3, 4}));
  EXPECT_EQ(shape(add(f, open, tensor({1, -1, 0}))), (Dims{-1, 3, 0}));
  EXPECT_EQ(shape(permute(f, open, {-1, 0, 1})), (Dims{1, -1, 3}));
  EXPECT_EQ(shape(reshape(f, x, {size(f, x, 2), -1})), (Dims{4, 6}));
  EXPECT_EQ(shape(reshape(f, x, {n, -1, 2})), (Dims{-1, -1, 2}));
  EXPECT_EQ(shape(squeeze(f, open, {2, 0})), (Dims{3}));
  EXPECT_EQ(shape(broadcast(f, x, {-1, 0})), (Dims{1, 2, 3, 4, 1}));
  EXPECT_EQ(shape(expand(f, open, {-1, n, 5})), (Dims{-1, 3, 5}));
  EXPECT_EQ(shape(slice(f, x, {{2, -3, 99, 2}, {0, 1, 0}, {1, 0, n}})), (Dims{0, -1, 2}));
  EXPECT_EQ(shape(pad(f, x, {{-1, 2, -3}, {0, n, 0}})), (Dims{-1, 3, 3}));
  EXPECT_EQ(shape(cat(f, {x, open, x}, 2)), (Dims{2, 3, 9}));
  EXPECT_EQ(shape(var(f, x, {2, 0})), (Dims{3}));
  EXPECT_EQ(shape(index_select(f, x, tensor({7}, I32), 1)), (Dims{2, 7, 4}));
  EXPECT_EQ(shape(gather(f, x, tensor({1, 9, 2}, I64), 1)), (Dims{1, 9, 2}));
  EXPECT_EQ(shape(take_along_axis(f, x, tensor({1, 9, 1}, I64), 1)), (Dims{2, 9, 4}));
  EXPECT_EQ(shape(matmul(f, x, tensor({5, 1, 4, 6}))), (Dims{5, 2, 3, 6}));
  EXPECT_EQ(shape(matmul(f, tensor({3}), x)), (Dims{2, 4}));
  EXPECT_EQ(shape(linear(f, x, tensor({-1, 4}), tensor({8}))), (Dims{2, 3, 8}));
  EXPECT_EQ(shape(embedding(f, tensor({9, 5}), tensor({2, 2}, I64))), (Dims{2, 2, 5}));
  EXPECT_EQ(shape(topk(f, x, 2, -1)), (Dims{2, 3, 2}));
  EXPECT_EQ(shape(broadcast_in_dim(f, tensor({3}), {2, 3, n}, {1})), (Dims{2, 3, -1}));
  EXPECT_EQ(shape(ops::select(f, x, -1, 1)), (Dims{2, 4}));
}

TEST_F(Graph, InfersDtypesAndScalars) {
  EXPECT_EQ(f[lt(f, x, 1)].dtype, Bool);
  EXPECT_EQ(f[argmax(f, x, 0)].dtype, I64);
  EXPECT_EQ(f[where(f, lt(f, n, 1), cast(f, x, F16), 0)].dtype, F16);
  EXPECT_TRUE(f[mul(f, size(f, x, 0), n)].is_scalar);
  EXPECT_FALSE(f[add(f, tensor({}, I64), n)].is_scalar);
  EXPECT_EQ(f[f.constant(0.1, F32)].constant, Scalar(double{0.1F}));
}

TEST_F(Graph, RefusesAnIllFormedOpAndSaysWhy) {
  EXPECT_REFUSED(add(f, x, tensor({2, 5, 4})), "add: on axis 1, the sizes 3 and 5 differ");
  EXPECT_REFUSED(tensor({2, -2}), "axis 1 has size -2");
  EXPECT_REFUSED(add(f, x, tensor({4})), "differ in rank");
  EXPECT_REFUSED(add(f, x, n), "operand 0 is f32 but operand 1 is i64");
  EXPECT_REFUSED(add(f, n, 1.5), "i64 can't hold the number 1.5");
  EXPECT_REFUSED(add(f, 1, 2), "no dtype");
  EXPECT_REFUSED(neg(f, tensor({2}, F16)), "does not take f16; cast it to f32");
  EXPECT_REFUSED(neg(f, Value{999}), "does not belong");
  EXPECT_REFUSED(where(f, x, x, x), "must be bool");
  EXPECT_REFUSED(permute(f, x, {0, 1, -2}), "axis 1 is named twice");
  EXPECT_REFUSED(reshape(f, x, {5, -1}), "24 elements");
  EXPECT_REFUSED(reshape(f, open, {0, -1}), "ambiguous");
  EXPECT_REFUSED(squeeze(f, x, {1}), "axis 1 has size 3");
  EXPECT_REFUSED(expand(f, x, {2, 6, 4}), "only a size of 1");
  EXPECT_REFUSED(slice(f, x, {{0, 0, 1, 0}}), "step");
  EXPECT_REFUSED(pad(f, x, {{0, -3, 9}}), "crop too much");
  EXPECT_REFUSED(cat(f, {x, open}, 0), "on axis 2");
  EXPECT_REFUSED(sum(f, x, {3}), "rank 3 has no axis 3");
  EXPECT_REFUSED(sum(f, x, {}), "at least one axis");
  EXPECT_REFUSED(sum(f, n, {0}), "must be a tensor");
  EXPECT_REFUSED(argmin(f, tensor({0}), 0), "empty");
  EXPECT_REFUSED(gather(f, x, tensor({3, 1, 1}, I64), 1), "the index has size 3");
  EXPECT_REFUSED(matmul(f, x, x), "contracted sizes 4 and 3");
  EXPECT_REFUSED(topk(f, x, 5, 2), "k is 5");
  EXPECT_REFUSED(f.apply(Op::Slice, {x, n}, {0, 1}), "needs 3 operands");
  EXPECT_REFUSED(f.apply(Op::Slice, {x, n}, {0}), "an axis and a step");
  EXPECT_REFUSED(f.apply(Op::Scatter, {x, x, x}, {0}), "index");
  EXPECT_REFUSED(f.apply(Op::Uniform, {f.constant(1.0, F32), x, n}), "the seed must be");
  EXPECT_REFUSED(f.apply(Op::Input, {}), "not an operation");
  EXPECT_REFUSED(f.output(n), "scalar");
}

TEST_F(Graph, IsUnchangedByARefusal) {
  const std::size_t nodes = f.nodes().size();
  EXPECT_REFUSED(f.apply(Op::Squeeze, {x}, {0}), "squeeze");
  EXPECT_REFUSED(f.input(F32, {3}, {{Split{0, 2}}}), "does not divide");
  EXPECT_EQ(f.nodes().size(), nodes);
  EXPECT_EQ(f.inputs().size(), 3);
  EXPECT_EQ(f.op_count(), 0);
}

TEST_F(Graph, RefusesALayoutThatDoesNotFitTheShape) {
  EXPECT_REFUSED(f.input(F32, {4}, {{Merge{0}}}), "no axis follows");
  EXPECT_REFUSED(f.input(F32, {4}, {{Split{0, 0}}}), "below 1");
  EXPECT_REFUSED(f.input(F32, {4}, {{Split{0, 2}, Reorder{{0}}}}), "names 1 axes, but there are 2");
  EXPECT_REFUSED(f.input(F32, {4}, {{Split{0, 2}}, {Contiguity::Dense}}), "2 allocation axes");
  EXPECT_REFUSED(f.input(F32, {2, 3}, {{Reorder{{1, 0}}, Merge{0}, Split{0, 4}}}), "the size 6");
}

TEST_F(Graph, RefusesAnUpdateThatDoesNotMatchItsTarget) {
  EXPECT_REFUSED(f.update(x, open), "on axis 2, input 0 has size 4, but its value has size 1");
  EXPECT_REFUSED(f.update(x, broadcast(f, x, {0})), "has rank 3, but its value has rank 4");
  EXPECT_REFUSED(f.update(x, cast(f, x, F64)), "is f32, but its value is f64");
  EXPECT_REFUSED(f.update(neg(f, x), x), "must be a tensor input");
  EXPECT_REFUSED(f.update(f.host_input(F32), tensor({})), "stays on the host");

  const Value ordered = neg(f, x), negated = neg(f, x);
  f.output(ordered, Dims{2, 1, 0});
  EXPECT_REFUSED(f.update(x, ordered), "axis order");
  f.update(x, negated);
  EXPECT_REFUSED(f.output(negated, Dims{2, 1, 0}), "axis order");
  EXPECT_REFUSED(f.update(x, negated), "input 0 is updated twice");
}

TEST_F(Graph, NamesTheLimitThatItRefusesToPass) {
  EXPECT_REFUSED(tensor(Dims(kMaxRank + 1, 1)), "limit of 12");
  EXPECT_REFUSED(broadcast(f, tensor(Dims(kMaxRank, 1)), {0}), "limit of 12");
  EXPECT_REFUSED(reshape(f, x, {1L << 40, 1L << 40}), "limit of 2^59");
  const Value vast = tensor({1L << 58});
  EXPECT_REFUSED(cat(f, {vast, vast, vast}, 0), "limit of 2^59");
  while (f.op_count() < kMaxOps) x = neg(f, x);
  EXPECT_REFUSED(neg(f, x), "limit of 20000 ops");
}

}  // namespace
}  // namespace fissure
