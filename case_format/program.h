// The second language of cases: PyTorch calls as a user writes them, run in order.
//
// Equal mathematics does not reach the same bug: `torch.full` is not `tensor(c).repeat(...)` to a
// compiler. So a statement keeps its public spelling, and is never lowered. Nothing here knows what
// an op does. Eager decides what is valid, in fuzz/program.
#pragma once

#include <fissure/types.h>

#include <optional>
#include <set>
#include <string>

namespace fissure::corpus {

struct Operand {
  enum class Kind : std::uint8_t {
    None,
    Variable,
    Number,
    Complex,   // Its two parts are `items`.
    Word,      // A string, such as "mean".
    Constant,  // A name of torch's, such as torch.int8, or the program's `device`.
    List,
    Tuple,
    Slice,  // Start, stop and step are `items`.
    Ellipsis,
    Size,   // items[0].size(number)
    Shape,  // items[0].shape
    Role,   // Only in the generator's rows: something that is yet to be drawn.
  };
  Kind kind = Kind::None;
  int variable = 0;
  Scalar number;
  std::string text;
  std::vector<Operand> items;

  static Operand of_variable(int id) { return {.kind = Kind::Variable, .variable = id}; }
  static Operand of_number(Scalar value) { return {.kind = Kind::Number, .number = value}; }
  static Operand of_integer(std::int64_t value) { return of_number(value); }
  static Operand of_dims(const Dims& dims);
  static Operand of_dtype(DType dtype);

  /// Null unless it is a whole number.
  [[nodiscard]] const std::int64_t* integer() const {
    return kind == Kind::Number ? std::get_if<std::int64_t>(&number) : nullptr;
  }
};

struct Keyword {
  std::string name;
  Operand value;
};

struct TensorType {
  DType dtype = DType::F32;
  Dims sizes;
};

/// A result that is not given a name.
inline constexpr int kIgnored = -1;

struct Statement {
  enum class Form : std::uint8_t {
    Function,   // torch.add(a, b)
    Method,     // a.add(b)
    Attribute,  // a.mT
    Operator,   // a + b, or -a
    Augmented,  // a += b, whose name is "+"
    Subscript,  // a[b]
    Store,      // a[b] = c
  };
  Form form = Form::Function;
  std::string name;
  std::vector<Operand> operands;  // The tensor before a dot is the first.
  std::vector<Keyword> keywords;

  std::vector<int> results;
  bool unpacks = false;  // The results are the items of a tuple.
  /// Of the results, where Fissure's own libtorch can't run the statement to learn them.
  std::vector<TensorType> types;

  bool no_grad = false;
  std::optional<DType> autocast;
};

struct ProgramInput {
  int variable = 0;
  DType dtype = DType::F32;
  bool is_number = false;
  bool requires_grad = false;
  bool is_parameter = false;
};

/// What the backward pass is given for one output.
struct Gradient {
  int output = 0;              // A variable.
  std::vector<double> values;  // Repeated as often as needed, in row-major order.
  bool transposed = false;     // In column-major order instead, and laid out so.
};

/// Each variable is assigned once, by an input or a statement. Their numbers have no meaning.
struct Program {
  std::vector<ProgramInput> inputs;
  std::vector<Statement> statements;
  std::vector<int> outputs;
  std::vector<Gradient> backward;

  /// It and all numbers above it are free.
  [[nodiscard]] int unused_variable() const;
};

/// Calls `visit` for each operand and each of its items, the items first.
template <typename SomeOperand, typename Visit>
void for_each_item(SomeOperand& operand, const Visit& visit) {
  for (auto& item : operand.items) for_each_item(item, visit);
  visit(operand);
}

template <typename SomeStatement, typename Visit>
void for_each_operand(SomeStatement& statement, const Visit& visit) {
  for (auto& operand : statement.operands) for_each_item(operand, visit);
  for (auto& keyword : statement.keywords) for_each_item(keyword.value, visit);
}

/// Those that it names, in order.
std::vector<int> variables_read(const Statement& statement);

/// One name for all spellings of an op: "add" for `a + b`, `a.add_(b)` and `torch.add(a, b)`, and
/// "special.erfcx", "linalg.det", "getitem" or "setitem".
std::string op_name(const Statement& statement);

/// Whether, by its spelling, it writes to an operand.
bool writes_in_place(const Statement& statement);

/// "float32", as torch and NumPy call it.
std::string_view torch_name(DType dtype);
std::optional<DType> dtype_with_torch_name(std::string_view name);

}  // namespace fissure::corpus
