#include "compiler/shapes/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <set>

namespace fissure {
namespace {

char memory[64];

std::vector<std::int64_t> bytes_of(const TensorRef& tensor) {
  std::vector<std::int64_t> bytes(size_of(tensor.dtype));
  std::iota(bytes.begin(), bytes.end(), static_cast<char*>(tensor.data) - memory);
  for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    std::vector<std::int64_t> more;
    for (std::int64_t i = 0; i < tensor.sizes[axis]; ++i) {
      for (auto byte : bytes)
        more.push_back(byte + i * tensor.strides[axis] * size_of(tensor.dtype));
    }
    bytes = std::move(more);
  }
  return bytes;
}

TensorRef random_tensor(std::mt19937& random) {
  TensorRef tensor = {.dtype = std::array{DType::F32, DType::F16, DType::Bool}[random() % 3]};
  tensor.data = memory + random() % 16 * size_of(tensor.dtype);
  for (int rank = random() % 5; rank > 0; --rank) {
    tensor.sizes.push_back(random() % 30 == 0 ? 0 : 1 + random() % 4);
    tensor.strides.push_back(random() % 30);
  }
  return tensor;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 4000; ++trial) {
    const TensorRef a = random_tensor(random), b = random_tensor(random);
    const std::vector<std::int64_t> listed = bytes_of(a);
    const std::set distinct(listed.begin(), listed.end());
    ASSERT_EQ(overlaps_itself(a), distinct.size() < listed.size()) << "trial " << trial;
    const bool shared =
        std::ranges::any_of(bytes_of(b), [&](auto at) { return distinct.contains(at); });
    ASSERT_EQ(overlap_of(a, b) != Overlap::None, shared) << "trial " << trial;
  }
}

TEST(Overlap, IsIdenticalOnlyWhereEveryIndexNamesTheSameElement) {
  const TensorRef a = {memory, DType::Bool, {3, 1, 3}, {3, 7, 1}};
  EXPECT_EQ(overlap_of(a, {memory, DType::Bool, {3, 1, 3}, {3, 9, 1}}), Overlap::Identical);
  EXPECT_EQ(overlap_of(a, {memory, DType::Bool, {3, 1, 3}, {1, 7, 3}}), Overlap::Partial);
}

TEST(Overlap, TellsHugeInterleavedViewsApart) {
  const std::int64_t n = 1 << 24;
  const auto view = [](int offset, Dims sizes, Dims strides) {
    return TensorRef{memory + offset, DType::Bool, std::move(sizes), std::move(strides)};
  };
  EXPECT_EQ(overlap_of(view(0, {n, n}, {2 * n, 2}), view(1, {n, n}, {2, 2 * n})), Overlap::None);
  EXPECT_EQ(overlap_of(view(0, {n, 5}, {11, 1}), view(5, {n, 6}, {11, 1})), Overlap::None);
  EXPECT_EQ(overlap_of(view(0, {n, 6}, {11, 1}), view(5, {n, 6}, {11, 1})), Overlap::Partial);
  EXPECT_EQ(overlap_of(view(0, {n, 2}, {14, 1}), view(3, {n, 2}, {21, 1})), Overlap::None);
  EXPECT_FALSE(overlaps_itself(view(0, {n, n}, {n + 1, n})));
  EXPECT_TRUE(overlaps_itself(view(0, {n + 1, n + 2}, {n + 1, n})));
}

}  // namespace
}  // namespace fissure
