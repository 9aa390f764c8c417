#include "compiler/index/program.h"

namespace fissure {

void SizeProgramBuilder::check(const Guard& guard) {
  const Slot value = slot_of(guard.condition.value);
  program_.operations_.push_back({.code = SizeProgram::Code::Check,
                                  .relation = guard.condition.relation,
                                  .topic = guard.topic,
                                  .operands = {value}});
}

Slot SizeProgramBuilder::slot_of(Size size) {
  add_factors(size);
  return combine(size);
}

std::vector<Slot> SizeProgramBuilder::slots_of(std::span<const Size> sizes) {
  std::vector<Slot> slots;
  for (const Size size : sizes) slots.push_back(slot_of(size));
  return slots;
}

Slot& SizeProgramBuilder::slot_for(const Factor& factor) {
  if (factor.id >= factors_.size()) factors_.resize(factor.id + 1);
  return factors_[factor.id];
}

// With a stack of its own, since a chain of scalar ops nests as deeply as it is long.
void SizeProgramBuilder::add_factors(Size size) {
  std::vector<const Factor*> pending;
  const auto push_missing = [&](Size of) {
    if (of.is_literal()) return;
    for (const auto& term : of.polynomial->terms) {
      for (const Factor* factor : term.product->factors) {
        if (slot_for(*factor) == 0) pending.push_back(factor);
      }
    }
  };
  push_missing(size);
  while (!pending.empty()) {
    const Factor* factor = pending.back();
    const std::size_t before = pending.size();
    for (const Size operand : factor->operands) push_missing(operand);
    if (pending.size() > before) continue;
    pending.pop_back();
    if (slot_for(*factor) != 0) continue;
    const auto& [a, b, c] = factor->operands;
    const bool is_symbol = factor->kind == Factor::Kind::Symbol;
    slot_for(*factor) =
        append({.code = is_symbol ? SizeProgram::Code::Read : SizeProgram::Code::Compute,
                .kind = factor->kind,
                .operands = {combine(a), combine(b), combine(c)},
                .probe = factor->probe,
                .function = factor->function});
  }
}

Slot SizeProgramBuilder::combine(Size size) {
  if (size.is_literal()) return literal(size.literal);
  std::optional<Slot> sum;
  for (const auto& [product, coefficient] : size.polynomial->terms) {
    std::optional<Slot> term;
    for (const Factor* factor : product->factors) {
      const Slot slot = slot_for(*factor);
      term = term ? arithmetic(SizeProgram::Code::Multiply, *term, slot) : slot;
    }
    if (coefficient != 1)
      term = arithmetic(SizeProgram::Code::Multiply, *term, literal(coefficient));
    sum = sum ? arithmetic(SizeProgram::Code::Add, *sum, *term) : term;
  }
  return size.literal == 0 ? *sum : arithmetic(SizeProgram::Code::Add, *sum, literal(size.literal));
}

Slot SizeProgramBuilder::literal(std::int64_t value) {
  const auto [entry, is_new] = literals_.emplace(value, program_.initial_.size());
  if (is_new) program_.initial_.push_back(value);
  return entry->second;
}

Slot SizeProgramBuilder::arithmetic(SizeProgram::Code code, Slot a, Slot b) {
  const auto [entry, is_new] = results_.try_emplace({code, a, b});
  if (is_new) entry->second = append({.code = code, .operands = {a, b}});
  return entry->second;
}

Slot SizeProgramBuilder::append(SizeProgram::Operation operation) {
  operation.result = static_cast<Slot>(program_.initial_.size());
  program_.initial_.push_back(0);
  program_.operations_.push_back(operation);
  return operation.result;
}

}  // namespace fissure
