// The parts of the case parser, which parse.cpp feeds line by line: the statements that define the
// fusion or the program, and those of one call.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <unordered_map>

#include "case_format/case.h"
#include "case_format/line.h"
#include "case_format/statement_parser.h"

namespace fissure::corpus {

/// The value as the dtype holds it. Refuses what the conversion would change by more than rounding.
Scalar literal_as(const Scalar& value, DType dtype);

/// Refuses sizes whose product, leaving out zeros and symbolic ones, is past the limit.
void check_sizes(const Dims& sizes);

/// What a call must give for an input.
struct Declaration {
  std::string_view name;
  DType dtype = DType::F32;
  bool is_scalar = false;
  std::optional<Dims> shape;  // A program leaves it to each call.
};

class FusionReader {
 public:
  void read_definition(Line& line);  // name = ...
  void read_output(Line& line);
  void read_update(Line& line);

  [[nodiscard]] Fusion& fusion() { return fusion_; }
  [[nodiscard]] std::span<const Declaration> declarations() const { return declarations_; }

 private:
  struct Operand;
  struct Arguments;

  Value read_input(Line& line);
  Value read_op(Line& line);
  Arguments read_arguments(Line& line, Op op) const;
  Operand read_operand(Line& line) const;
  Value read_value(Line& line) const;

  Fusion fusion_;
  std::unordered_map<std::string_view, Value> values_;
  std::vector<Declaration> declarations_;
};

class ProgramReader {
 public:
  /// False if the line is not about the program itself.
  bool read(std::string_view text);

  [[nodiscard]] Program& program() { return program_; }
  [[nodiscard]] std::span<const Declaration> declarations() const { return declarations_; }

 private:
  void read_input(std::string_view name, Line& line);
  void read_gradient(Line& line);

  Program program_;
  StatementParser statements_;
  std::vector<Declaration> declarations_;
};

class CallReader {
 public:
  CallReader(std::span<const Declaration> inputs, bool must_refuse);

  void read_statement(Line& line);

  /// Refuses a call that leaves out an input.
  Call finish();

 private:
  void read_storage(std::string_view name, Line& line);
  TensorArgument read_tensor(Line& line, DType dtype);
  void check_fit(int input, const TensorArgument& tensor) const;

  std::span<const Declaration> inputs_;
  std::unordered_map<std::string_view, int> positions_;
  Call call_;
  std::vector<bool> given_;
  std::map<std::string_view, int> storages_;
};

}  // namespace fissure::corpus
