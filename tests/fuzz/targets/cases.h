#pragma once

#include <fmt/format.h>

#include "case_format/case.h"
#include "oracles/verdict.h"

namespace fissure::fuzz {

inline corpus::Case parsed(std::string_view statements) {
  return corpus::parse_case(fmt::format("fissure 1\n{}\nend\n", statements), "test");
}

inline std::string failure_of(const oracles::Verdict& verdict) {
  return verdict.failure ? describe(*verdict.failure) : "";
}

/// An update with gaps, a view, a library op, a lookup, a refusal and a bad index.
inline constexpr std::string_view kOfEverything = R"(
  x = input f32[?, 4]
  w = input f32[4, 4] contiguous
  i = input i32[2]
  s = scalar_input f32
  y = mul(x, s)
  product = matmul(y, w)
  rows = index_select(product, i, axis=0)
  view = permute(w, order=[1, 0])
  update x = y
  output rows
  output view
  call
    x = [3, 4] strides=[1, 5] offset=1 uniform(-1, 1)
    w = [4, 4] integers(-3, 3)
    i = [2] values(2, 0)
    s = 0.1
  call must_refuse
    x = [3, 4] uniform(-1, 1)
    w = [4, 4] strides=[1, 4] integers(-3, 3)
    i = [2] values(2, 0)
    s = 0.1
  call
    x = [2, 4] uniform(-1, 1)
    w = [4, 4] integers(-3, 3)
    i = [2] values(2, 0)
    s = nan)";

}  // namespace fissure::fuzz
