// What can be said of a case without running it: its ops, dtypes, sizes, layouts, calls and styles.
// A bug's trigger is a set of these. A property is "kind:which", and comes with the more general
// ones that it implies, so a case with a transposed f16 input has "layout:permuted" and
// "layout:strided", "dtype:f16" and "dtypes:narrow". What nearly all cases have, such as f32,
// is no property. Known bugs store these names.
#pragma once

#include <set>
#include <string>

#include "case_format/case.h"

namespace fissure::fuzz {

using Properties = std::set<std::string>;

Properties properties_of(const corpus::Case& test_case);

/// With the telling decisions of its plan, from the features that the target says it reached.
Properties properties_of(const corpus::Case& test_case, const std::set<std::string>& reached);

/// Such a property is known only once the case has been compiled.
inline bool is_of_plan(std::string_view property) {
  return property.starts_with("plan:") || property.starts_with("ir:");
}

// For the files that collect them.
void add_data(const corpus::Data& data, Properties& properties);
void add_dtype(DType dtype, Properties& properties);
void add_number(const Scalar& value, Properties& properties);
void add_layout(std::string_view kind, const corpus::TensorArgument& tensor, DType dtype,
                Properties& properties);

/// Those that depend on the language: kinds of op, what feeds what, writes and outputs.
void add_graph_properties(const corpus::Case& test_case, Properties& properties);
void add_program_properties(const corpus::Program& program, Properties& properties);

}  // namespace fissure::fuzz
