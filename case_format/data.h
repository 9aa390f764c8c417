// Facts about a call's data and geometry, for those who make, shrink or restate a case.
// docs/reference/case-format.md defines each recipe, in words and in a few lines of PyTorch.
#pragma once

#include "case_format/case.h"

namespace fissure::corpus {

/// No storage, tensor, stride or offset in a case file is larger.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 40;

/// The same memory as real numbers: twice as many, if it is complex.
Storage as_parts(Storage storage);

/// What `fill` writes at one position, which counts the parts of complex elements.
Scalar element_at(const Storage& storage, std::int64_t position);

/// What Data::Kind::Special mixes in; nothing for bool.
std::vector<Scalar> special_values(DType dtype);

/// The product of the sizes, or kMaxElements + 1 if it is larger than the limit.
std::int64_t element_count(const Dims& sizes);

/// The least number of elements of a storage that holds the tensor, saturating likewise.
std::int64_t storage_needed(const TensorArgument& tensor);

/// The strides of a row-major tensor without gaps, as torch gives them.
Dims row_major_strides(const Dims& sizes);

/// Whether two of the call's tensors lie in one storage.
bool shares_a_storage(const Call& call);

/// Whether the argument has a size of 1 where its input leaves the size open.
bool has_symbolic_one(const Node& input, const Argument& argument);

}  // namespace fissure::corpus
