// Faults in index arithmetic, bounds tests, index width and launch limits.
#include <algorithm>

#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

using kernel::Code;
using kernel::Instruction;

constexpr std::int64_t kTile = 4;

Size span_of(const Sizes& shape, const Sizes& strides) {
  Size last;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    last = last + (shape[axis] - 1) * strides[axis];
  }
  return last + 1;
}

// The inner of several reduced axes is rounded up to whole tiles, and the only test left is that of
// the address.
void test_only_the_combined_index(Compilation& compilation, Body& body) {
  if (body.kind != Segment::Kind::Reduce || body.reduced.size() < 2) return;
  Size& inner = body.axes[body.reduced.back()];
  if (ask(inner < kTile) || ask(divides(kTile, inner))) return;
  inner = ceil_div(inner, kTile) * kTile;
  Substitution widen(variables(compilation.planning->algebra, body.axes));
  for (Term& term : body.terms) {
    term.index = widen(term.index);
    if (!term.is_access()) continue;
    const Buffer& buffer = (*compilation.buffers)[term.buffer];
    term.index = inside(term.index, span_of(buffer.shape, buffer.strides));
  }
}

// For a pad or cat along the last axis: a whole tile takes the branch that its last element does.
void test_only_the_last_of_a_tile(Compilation& compilation, Body& body) {
  if (body.axes.empty() || body.axes.back().hint() < 2 * kTile) return;
  Indices last = variables(compilation.planning->algebra, body.axes);
  const Index rounded = divide(last.back(), kTile).quotient * kTile + Size(kTile - 1);
  for (Term& term : body.terms) {
    if (term.kind != Term::Kind::Select) continue;
    for (const auto& [atom, coefficient] : term.index.terms()) {
      if (index_of(atom) == last.back())
        term.index = term.index + (rounded - last.back()) * coefficient;
    }
  }
}

// (p - n) / b is taken for p / b - n / b, and the residue likewise.
Index divide_term_by_term(Index index) {
  Index result = index;
  for (const auto& [atom, coefficient] : index.terms()) {
    if (atom->kind != Atom::Kind::Quotient && atom->kind != Atom::Kind::Residue) continue;
    Index negative;
    for (const auto& term : atom->operand.terms()) {
      if (term.coefficient.hint() < 0) negative = negative - index_of(term.atom) * term.coefficient;
    }
    const Division p = divide(atom->operand + negative, atom->size);
    const Division n = divide(negative, atom->size);
    const Index wrong =
        atom->kind == Atom::Kind::Quotient ? p.quotient - n.quotient : p.residue - n.residue;
    result = result + (wrong - index_of(atom)) * coefficient;
  }
  return result;
}

void misdivide_negative_terms(Compilation& /*compilation*/, Body& body) {
  for (Term& term : body.terms) {
    if (term.kind == Term::Kind::Load) term.index = divide_term_by_term(term.index);
  }
}

void keep_accumulators_across_rows(Compilation& /*compilation*/, Scheduled& scheduled) {
  std::vector<Instruction>& body = scheduled.kernel.body;
  std::vector<Instruction> hoisted;
  std::vector<Code> scopes;
  for (Instruction& instruction : body) {
    if (instruction.code == Code::Loop || instruction.code == Code::If) {
      scopes.push_back(instruction.code);
    }
    if (instruction.code == Code::End) scopes.pop_back();
    if (instruction.code != Code::Variable || std::ranges::count(scopes, Code::Loop) == 0) continue;
    Instruction initial = definition(scheduled.kernel, instruction.operands[0]);
    if (initial.code != Code::Constant) continue;
    initial.result = add_register(scheduled.kernel, scheduled.kernel.registers[initial.result]);
    const kernel::Reg variable = instruction.result;
    hoisted.push_back(initial);
    hoisted.push_back({.code = Code::Variable, .result = variable, .operands = {initial.result}});
    instruction = {.code = Code::Assign, .operands = {variable, variable}};
  }
  body.insert(body.begin(), hoisted.begin(), hoisted.end());
}

void choose_index_width_from_inputs(Compilation& compilation, Graph& /*graph*/) {
  std::int64_t& limit = compilation.planning->device.index_limit;
  const auto is_small = [&](const Described& input) {
    return ask(span_of(input.tensor.shape, input.tensor.strides) <= limit, Topic::IndexWidth);
  };
  if (std::ranges::all_of(compilation.inputs, is_small)) limit = INT64_MAX;
}

void forget_the_grid_limit(Compilation& compilation, Graph& /*graph*/) {
  compilation.planning->device.grid_blocks = DeviceDescription().grid_blocks;
}

}  // namespace

Group index_faults() {
  return {
      "indexing",
      {{"inner-split-untested",
        "Only the combined index is tested, so a tile that overshoots counts its neighbours.",
        test_only_the_combined_index},
       {"tile-tests-last-index", "A tile under a pad or cat goes the way that its last index does.",
        test_only_the_last_of_a_tile},
       {"negative-terms-misdivided",
        "The simplifier divides a reversed index by a rule for terms that are not negative.",
        misdivide_negative_terms},
       {"accumulator-outlives-row",
        "A thread's accumulator is set up once, and not for each row that the thread takes.",
        keep_accumulators_across_rows}}};
}

Group limit_faults() {
  return {"limits",
          {{"index-width-from-inputs",
            "Indices have 32 bits if the inputs are small, however large the results are.",
            choose_index_width_from_inputs},
           {"grid-limit-unchecked", "The number of blocks is not held to the device's limit.",
            forget_the_grid_limit}}};
}

}  // namespace fissure::faults
