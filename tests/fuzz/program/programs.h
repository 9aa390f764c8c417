#pragma once

#include "case_format/body.h"

namespace fissure::fuzz {

/// With the inputs x and y, which are f32 and may be placed otherwise, and the indices i.
inline corpus::Case program(const std::string& statements,
                            const std::string& x = "[4, 4] values(1, 2, 3, 4, 5)",
                            const std::string& flags = "") {
  return corpus::parse_case("fissure 2\nprogram\nx = input f32 " + flags +
                                "\ny = input f32\ni = input i64\n" + statements + "\ncall\nx = " +
                                x + "\ny = [4, 4] uniform(1, 2)\ni = [4] values(0, 2, 2, 1)\nend\n",
                            "case");
}

}  // namespace fissure::fuzz
