// The operands of one use of a row.
#pragma once

#include "fuzz/program/builder.h"

namespace fissure::fuzz {

class Drawing {
 public:
  using Operand = corpus::Operand;
  using Operands = std::vector<Operand>;

  Drawing(ProgramBuilder& builder, int subject, bool in_place);

  /// The operand with each role in it drawn. A role without arguments is drawn once for the row.
  Operand resolve(const Operand& operand);
  Operand role(const std::string& name) {
    return resolve({.kind = Operand::Kind::Role, .text = name});
  }
  std::int64_t integer(const std::string& name) { return *role(name).integer(); }

  [[nodiscard]] int rank() const { return static_cast<int>(x.sizes.size()); }
  /// From 0 to the rank. Throws UserError if there is no such axis.
  [[nodiscard]] int axis_at(std::int64_t axis) const;

  ProgramBuilder& builder;
  Choices& choices;
  const int subject;
  const TensorFacts x;
  const bool in_place;
  std::map<int, int> variables;  // From those of the row to those of the program.

 private:
  std::map<std::string, Operand> drawn_;
};

/// Takes its arguments with their own roles drawn.
using RoleFunction = corpus::Operand (*)(Drawing&, const Drawing::Operands&);
using RoleTable = std::map<std::string_view, RoleFunction>;

const RoleTable& number_roles();  // number_roles.cpp
const RoleTable& shape_roles();   // shape_roles.cpp
const RoleTable& tensor_roles();  // tensor_roles.cpp

/// The numbers in these operands, with lists and shapes spliced in.
Dims dims_in(const Drawing& drawing, std::span<const corpus::Operand> operands);

}  // namespace fissure::fuzz
