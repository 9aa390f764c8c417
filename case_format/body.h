// What can be asked of a case in either language.
#pragma once

#include "case_format/case.h"

namespace fissure::corpus {

/// A program's ops are its statements.
int op_count(const Case& test_case);

/// In order, as `--ops` names them.
std::vector<std::string> op_names(const Case& test_case);

/// Of a fusion's tensors. Of a program's inputs, and those that its statements name.
std::set<DType> dtypes_used(const Case& test_case);

}  // namespace fissure::corpus
