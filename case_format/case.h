// A case: a fusion or a program, how to compile it, and a sequence of calls. Nothing else is needed
// to replay it.
#pragma once

#include <fissure/fusion.h>
#include <fissure/options.h>

#include <filesystem>
#include <map>
#include <string>

#include "case_format/program.h"

namespace fissure::corpus {

/// How a storage is filled. An element depends only on the recipe, the dtype and its position.
struct Data {
  enum class Kind : std::uint8_t {
    Integers,  // Whole numbers from `low` to `high`, hashed from the position.
    Uniform,   // Real numbers from `low` to `high`, rounded to the dtype.
    Special,  // Uniform, mixed with NaN, infinities, signed zeros, subnormals and the dtype's ends.
    Values,   // `values`, repeated as often as needed.
  };
  Kind kind = Kind::Integers;
  double low = 0;
  double high = 0;
  std::uint64_t seed = 0;
  std::vector<Scalar> values;
};

/// A buffer that starts on a 256-byte boundary.
struct Storage {
  DType dtype = DType::F32;
  std::int64_t elements = 0;
  Data data;  // Of complex elements it gives the parts, one after the other.
};

struct TensorArgument {
  int storage = 0;  // Into Call::storages. Arguments may share one.
  Dims sizes;
  Dims strides;
  std::int64_t offset = 0;
};

using Argument = std::variant<TensorArgument, Scalar>;

/// Each call starts from fresh storages.
struct Call {
  std::vector<Storage> storages;
  std::vector<Argument> arguments;  // One per input.
  bool must_refuse = false;  // The call is invalid: the target refuses it and writes nothing.
};

struct Case {
  std::string comment;  // What the case is about; may have several lines.
  Fusion fusion;
  Options options;                           // Its hook and `verify` are not stored.
  std::map<std::string, std::string> style;  // How another target is to spell the fusion.
  std::vector<Call> calls;
  std::optional<Program> program;  // If there is one, it is the body, and `fusion` is empty.
};

/// Writes all elements of the storage to host memory.
void fill(const Storage& storage, void* memory);

/// Throws UserError "<file>:<line>: <cause>".
Case parse_case(std::string_view text, std::string_view file);
Case load_case(const std::filesystem::path& path);
std::string print_case(const Case& test_case);

/// The first version of the format that has it: 1 or 2.
int format_version(Op op);
int format_version(DType dtype);

}  // namespace fissure::corpus
