// The checks that need no tolerance and no values: shapes, promised strides, promised sharing, and
// the memory that a call must leave alone. Each gives the first failure.
#pragma once

#include "oracles/contract.h"
#include "oracles/reference.h"
#include "oracles/verdict.h"

namespace fissure::oracles {

/// The outputs' number, dtypes, sizes and axis orders. The other checks rely on this one.
std::optional<Failure> check_shapes(const Fusion& fusion, const Reference& reference,
                                    const CallResult& run, const Contract& contract);

/// Which outputs are inputs, which lie in one, and which share no memory with anything.
std::optional<Failure> check_aliases(const Fusion& fusion, const Inputs& inputs,
                                     const Reference& reference, const Contract& contract,
                                     const CallResult& run);

/// The guard bands, and every byte of the inputs' buffers but for the elements of `targets`.
std::optional<Failure> check_untouched(const Inputs& inputs, std::span<const View> targets,
                                       const CallResult& run);

std::vector<View> update_targets(const Fusion& fusion, const Reference& reference);

}  // namespace fissure::oracles
