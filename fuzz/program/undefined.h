// What eager runs although PyTorch does not say what it gives. A compiler may then give anything,
// so such a statement is never generated, and never made by the reducer. Each function throws
// Undefined.
#pragma once

#include <ATen/TensorIndexing.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

namespace fissure::fuzz {

struct OperatorCall {
  std::string_view name;  // As in "index_put_".
  const c10::FunctionSchema& schema;
  std::vector<c10::IValue> arguments;
  bool is_pointwise = false;
  bool changes_only_the_view = false;
  bool reads_all_results = true;
};

/// Before every call: what this finds would end the process with SIGFPE.
void require_no_trap(const OperatorCall& call);

/// Before the call.
void require_defined(const OperatorCall& call);

/// After it, with its first result.
void require_defined_result(const OperatorCall& call, const c10::IValue& result);

/// For `x[indices] = source`.
void require_defined_store(const at::Tensor& x, at::ArrayRef<at::indexing::TensorIndex> indices,
                           const at::Tensor& source);

/// Whether two indices name the same element.
bool overlaps_itself(const at::Tensor& x);

}  // namespace fissure::fuzz
