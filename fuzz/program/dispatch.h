// Calls what a statement names through libtorch's dispatcher, as Python's argument parser would.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <fissure/torch.h>

#include <map>

#include "case_format/program.h"

namespace fissure::fuzz {

/// An operand's value. A tensor has the kind Variable, and sizes have become numbers and lists.
struct Object {
  corpus::Operand::Kind kind = corpus::Operand::Kind::None;
  at::Tensor tensor;
  c10::Scalar number;
  std::string text;
  std::vector<Object> items;

  static Object of(at::Tensor tensor) {
    return {corpus::Operand::Kind::Variable, std::move(tensor)};
  }
  static Object of(const c10::Scalar& number) {
    return {corpus::Operand::Kind::Number, {}, number};
  }
  [[nodiscard]] bool is_tensor() const { return kind == corpus::Operand::Kind::Variable; }
};

using Scope = std::map<int, Object>;

/// This libtorch has no such op, or none that takes these arguments.
struct UnknownOp {
  std::string name;
};

struct Checks {
  bool finds_undefined = true;
  bool reads_all_results = true;  // If not, only the first is read.
};

/// Gives a tensor, a number, a tuple, or None for an op that only writes. Throws UnknownOp,
/// Undefined, and whatever libtorch does.
Object evaluate(const corpus::Statement& statement, const Scope& scope, Checks checks);

/// "linalg_det" for torch.linalg.det.
std::string operator_name(std::string_view spelling);

/// Of the overloads that Python has.
std::vector<const c10::FunctionSchema*> schemas_of(const std::string& operator_name);

}  // namespace fissure::fuzz
