#include "fuzz/program/drawing.h"

#include "compiler/check.h"

namespace fissure::fuzz {

using Kind = corpus::Operand::Kind;

Drawing::Drawing(ProgramBuilder& builder, int subject, bool in_place)
    : builder(builder),
      choices(builder.choices),
      subject(subject),
      x(builder.facts(subject)),
      in_place(in_place) {}

int Drawing::axis_at(std::int64_t axis) const {
  if (axis < -rank() || axis >= rank()) refuse("there is no axis {}", axis);
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

corpus::Operand Drawing::resolve(const Operand& operand) {
  if (operand.kind == Kind::Variable) return Operand::of_variable(variables.at(operand.variable));
  const bool is_role = operand.kind == Kind::Role;
  if (is_role && operand.text == "one_of") return resolve(choices.one_of(operand.items));
  if (is_role && operand.text == "maybe")
    return choices.percent(40) ? resolve(operand.items[0]) : Operand();
  Operand result = operand;
  for (Operand& item : result.items) item = resolve(item);
  if (!is_role) return result;
  if (drawn_.contains(operand.text)) return drawn_.at(operand.text);
  for (const RoleTable* table : {&number_roles(), &shape_roles(), &tensor_roles()}) {
    const auto found = table->find(operand.text);
    if (found == table->end()) continue;
    result = found->second(*this, result.items);
    // These are wanted anew each time.
    const bool varies = operand.text == "same" || operand.text == "fit" ||
                        operand.text == "number" || operand.text == "small" ||
                        operand.text == "real" || operand.text == "tensor";
    if (operand.items.empty() && !varies) drawn_[operand.text] = result;
    return result;
  }
  fail("generator: a row names a role that does not exist", operand.text);
}

Dims dims_in(const Drawing& drawing, std::span<const corpus::Operand> operands) {
  Dims dims;
  for (const corpus::Operand& operand : operands) {
    Dims more;
    if (operand.kind == Kind::Shape || operand.kind == Kind::Size) {
      more = drawing.builder.facts(operand.items[0].variable).sizes;
      if (operand.kind == Kind::Size)
        more = {more.at(drawing.axis_at(std::get<std::int64_t>(operand.number)))};
    } else {
      more =
          operand.integer() != nullptr ? Dims{*operand.integer()} : dims_in(drawing, operand.items);
    }
    dims.insert(dims.end(), more.begin(), more.end());
  }
  return dims;
}

}  // namespace fissure::fuzz
