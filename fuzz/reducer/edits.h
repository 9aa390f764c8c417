// The ways in which a case can get simpler. A pass lists edits of the best case so far, boldest
// first. An edit need not keep the case valid: the reducer checks each result before it is tried.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include "fuzz/generator/call_shapes.h"
#include "fuzz/generator/draft.h"
#include "fuzz/program/eager.h"

namespace fissure::fuzz {

/// The best case so far. Its values number the nodes of `draft` and the entries of `shapes`.
struct Subject {
  explicit Subject(const corpus::Case& test_case);

  Draft draft;
  /// By call; empty for a call that is invalid by its sizes.
  std::vector<std::vector<Concrete>> shapes;
  std::vector<Value> inputs;
  std::vector<Value> ops;
  std::int64_t elements = 0;              // Of the largest tensor.
  Validity validity = Validity::Defined;  // Of a program. No candidate may have less.
  double work = 0;                        // The elements of all values in all calls.
};

/// Changes a copy of the subject's draft, and may throw UserError to give up.
using Edit = std::function<void(Draft&)>;
using Edits = std::vector<Edit>;

// halving_edits.cpp
Edits drop_results(const Subject& subject);
Edits remove_runs_of_ops(const Subject& subject);

// graph_edits.cpp
Edits simplify_results(const Subject& subject);
Edits return_earlier_values(const Subject& subject);
Edits turn_values_into_inputs(const Subject& subject);
Edits turn_values_into_special_inputs(const Subject& subject);
Edits bypass_ops(const Subject& subject);
Edits simplify_operands(const Subject& subject);
Edits simplify_ops(const Subject& subject);

// size_edits.cpp
Edits cap_all_sizes(const Subject& subject);
Edits cap_sizes_on_a_tiny_device(const Subject& subject);
Edits shrink_each_size(const Subject& subject);

// rank_edits.cpp
Edits drop_unit_axes(const Subject& subject);

// program_edits.cpp
Edits drop_program_results(const Subject& subject);
Edits remove_statements(const Subject& subject);
Edits remove_inner_statements(const Subject& subject);
Edits bypass_statements(const Subject& subject);
Edits fix_program_sizes(const Subject& subject);
Edits simplify_statements(const Subject& subject);

// program_sizes.cpp
Edits shrink_program_sizes(const Subject& subject);

// call_edits.cpp, for both languages
Edits drop_calls(const Subject& subject);
Edits simplify_options(const Subject& subject);
Edits simplify_inputs(const Subject& subject);
Edits simplify_dtypes(const Subject& subject);
Edits simplify_data(const Subject& subject);

/// Neighbours in a list.
struct Chunk {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// The halves of a list of this length, then its quarters, and so on down to single items.
std::vector<Chunk> halves(std::size_t length);

template <typename T>
void erase_chunk(std::vector<T>& items, Chunk chunk) {
  items.erase(items.begin() + chunk.first, items.begin() + chunk.first + chunk.count);
}

/// Makes every reader of an old value, and every output and update, read its replacement.
using Replacements = std::map<Value, Value>;
void replace_uses(Draft& draft, const Replacements& replacements);
void replace_uses(Draft& draft, Value old, Value replacement);

/// The recipe, as near as another dtype can hold it.
corpus::Data converted(corpus::Data data, DType dtype);

/// Narrows the data or the constant that an index comes from, in one call, to below `bound`.
void keep_index_below(Draft& draft, Value index, std::size_t call, std::int64_t bound);

/// The axis of its first operand that a node's second operand indexes, if it does.
std::optional<int> indexed_axis(const Node& node);

/// The least of its calls.
Validity validity_of(const corpus::Case& program);

/// Keeps the order of the axes, and those that are expanded.
void close_gaps(corpus::TensorArgument& tensor);

/// The axes by ascending stride.
std::vector<int> innermost_first(const corpus::TensorArgument& tensor);

/// Calls `visit(call, tensor)` for each call that gives the input a tensor.
template <typename Input, typename Visitor>
void for_each_tensor(Input& input, Visitor visit) {
  for (std::size_t call = 0; call < input.arguments.size(); ++call) {
    if (auto* tensor = std::get_if<corpus::TensorArgument>(&input.arguments[call]))
      visit(call, *tensor);
  }
}

}  // namespace fissure::fuzz
