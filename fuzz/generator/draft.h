// A case in a form that can be edited. A Fusion only grows and checks each step; the generator and
// the reducer need to take nodes back and rewire them, and to have the result checked at the end.
#pragma once

#include "case_format/case.h"

namespace fissure::fuzz {

struct DraftNode : Node {
  // For an input.
  Layout layout;
  bool on_host = false;
  std::vector<corpus::Argument> arguments;  // One per call.
};

struct DraftCall {
  std::vector<corpus::Storage> storages;
  bool must_refuse = false;
};

/// Values index `nodes`. An op comes after the ops that it reads; inputs and constants may be
/// anywhere.
struct Draft {
  std::vector<DraftNode> nodes;
  std::vector<Output> outputs;
  std::vector<Update> updates;
  std::vector<Value> unused;  // Kept although nothing needs them.
  std::vector<DraftCall> calls;
  Options options;
  std::map<std::string, std::string> style;
  std::string comment;

  /// Of a program, `nodes` has one node for each input, whose dtype is the one that counts.
  std::optional<corpus::Program> program;

  [[nodiscard]] DraftNode& operator[](Value value) { return nodes[value.id]; }
  [[nodiscard]] const DraftNode& operator[](Value value) const { return nodes[value.id]; }

  Value add(DraftNode node);
  Value add_constant(Scalar value, DType dtype);
  /// Gives its variable.
  int add_program_input(corpus::ProgramInput input, std::vector<corpus::Argument> arguments);
  [[nodiscard]] bool is_updated(Value input) const;
};

Draft draft_of(const corpus::Case& test_case);

/// For each node, whether the case would hold it.
std::vector<bool> live_nodes(const Draft& draft);

/// Leaves out the nodes and storages that nothing needs, and numbers the rest as parsing the
/// printed case would. Throws UserError if the graph is ill-formed.
corpus::Case assemble(const Draft& draft);

}  // namespace fissure::fuzz
