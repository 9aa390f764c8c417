// CUDA for loads and stores. Those of global memory are inline PTX, so that a vector access is one
// instruction whatever is done with its elements.
#pragma once

#include "compiler/cuda/spelling.h"

namespace fissure::cuda {

/// `width` elements as they are moved: in one value of whole registers, so that narrow elements
/// stay packed for as long as nothing computes with them.
class Vector {
 public:
  Vector(DType dtype, int width);

  [[nodiscard]] std::string type() const;
  [[nodiscard]] std::string element(std::string_view vector, int position) const;
  [[nodiscard]] std::string pack(std::span<const std::string> elements, Helpers& helpers) const;

  /// The names of helpers `(address[, predicate])` and `(address, vector[, predicate])` that are
  /// one instruction each. There is no branch in them for a later load to wait behind.
  std::string global_load(const kernel::Buffer& buffer, bool coherent, bool predicated,
                          Helpers& helpers) const;
  std::string global_store(kernel::Access access, bool predicated, Helpers& helpers) const;

 private:
  [[nodiscard]] std::string word(std::string_view vector, int position) const;
  [[nodiscard]] std::string pack_word(std::span<const std::string> elements,
                                      Helpers& helpers) const;
  [[nodiscard]] std::string ptx_type() const;
  [[nodiscard]] std::string ptx_words() const;
  [[nodiscard]] std::string constraints(std::string_view modifier) const;

  DType dtype_;
  int word_bytes_;
  int words_;
  int elements_per_word_;
};

/// The name of a helper `(address[, predicate])`, of the same kind.
std::string global_prefetch(bool predicated, Helpers& helpers);

}  // namespace fissure::cuda
