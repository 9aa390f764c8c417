// The numbers of Op::Uniform, from libtorch's own Philox.
#pragma once

#include <ATen/core/PhiloxRNGEngine.h>
#include <fissure/types.h>

namespace fissure::oracles {

class UniformStream {
 public:
  /// From element `first` on.
  UniformStream(std::int64_t seed, std::int64_t offset, DType dtype, std::int64_t first = 0)
      : engine_(seed, offset, first * size_of(dtype) / 16), is_double_(dtype == DType::F64) {
    for (std::int64_t skipped = first % (16 / size_of(dtype)); skipped > 0; --skipped) next();
  }

  double next() {
    if (!is_double_) return (engine_() >> 8) * 0x1p-24;
    const std::uint64_t upper = engine_() >> 5;
    return static_cast<double>(upper << 26 | engine_() >> 6) * 0x1p-53;
  }

 private:
  at::Philox4_32 engine_;
  bool is_double_;
};

}  // namespace fissure::oracles
