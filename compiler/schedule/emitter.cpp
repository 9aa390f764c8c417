#include "compiler/schedule/emitter.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fissure {
namespace {

using kernel::Code;
using kernel::Type;

// Above the variables of axes and of index tensors.
constexpr int kFirstRegisterVariable = 1 << 20;

// Granlund and Montgomery's division by an invariant d, for dividends below 2^(bits - 1):
// shift = ceil(log2 d), multiplier = floor(2^bits * (2^shift - d) / d) + 1.
int shift_for(Bits divisor) { return divisor <= 1 ? 0 : std::bit_width(divisor - 1); }

void magic_shift(Bits* result, const Bits* divisor, const Bits*, const Bits*, std::size_t) {
  *result = shift_for(*divisor);
}

template <typename Word>
void magic_multiplier(Bits* result, const Bits* divisor, const Bits*, const Bits*, std::size_t) {
  const __uint128_t excess = (__uint128_t{1} << shift_for(*divisor)) - *divisor;
  const auto multiplier = (excess << (8 * sizeof(Word))) / std::max<Bits>(*divisor, 1) + 1;
  *result = static_cast<Bits>(std::int64_t{static_cast<Word>(multiplier)});
}

Size magnitude(Size size) { return ask(size >= 0, Topic::Simplifier) ? size : size * -1; }

}  // namespace

Emitter::Emitter(Scheduling& scheduling, std::string title, int block_threads)
    : Builder(std::move(title), block_threads), scheduling(scheduling) {}

Index Emitter::thread() { return bind(index(Code::ThreadIndex), threads()); }

Index Emitter::launch(Size blocks) {
  blocks_ = blocks;
  return bind(index(Code::BlockIndex), blocks);
}

void Emitter::for_each_block(Size count, const std::function<void(Index)>& body) {
  for_each_cluster(count, 1, [&](Index block, Index /*rank*/) { body(block); });
}

Division Emitter::launch_clusters(Size count, int blocks) {
  if (blocks == 1) return {launch(count), {}};
  set_cluster_blocks(blocks);
  const auto [cluster, rank] = divide(launch(count * blocks), blocks);
  return {bind(reg(cluster), count), bind(reg(rank), blocks)};
}

void Emitter::for_each_cluster(Size count, int blocks,
                               const std::function<void(Index, Index)>& body) {
  const std::int64_t most = scheduling.planning.device.grid_blocks / blocks;
  const bool fits = ask(count <= most, Topic::IndexWidth);
  const Division first = launch_clusters(fits ? count : most, blocks);
  if (fits) return body(first.quotient, first.residue);
  scheduling.planning.features.insert("grid:loop");
  for_each(first.quotient, count, most, [&](Index cluster) { body(cluster, first.residue); });
}

void Emitter::for_each(Index start, Size stop, Size step, const std::function<void(Index)>& body) {
  note_reach(stop + step);
  const Reg counter = begin_loop(reg(start), size(stop), size(step));
  ++loops_;
  body(bind(counter, stop));
  --loops_;
  end();
}

Position Emitter::position(Index index, Size extent) {
  const Reg valid = within(index, extent);
  if (valid == kNoReg) return {index};
  return position(reg(index), valid, reach_of(index), extent);
}

Index Emitter::bind(Reg reg, Size extent) { return bind({reg, kNoReg, extent - 1}, extent); }

Index Emitter::bind(Binding binding, Size extent) {
  ensure(!changes(binding.reg), "schedule: an index's variable is a register that changes");
  const int number =
      kFirstRegisterVariable +
      numbers_.try_emplace({binding.reg, binding.valid}, numbers_.size()).first->second;
  const Index bound = variable(scheduling.planning.algebra, number, extent);
  if (bound.linear != nullptr) bindings_[bound.terms()[0].atom] = binding;
  return bound;
}

Reg Emitter::scalar(Scalar scalar) {
  const auto slot = std::ranges::find(scalars_, scalar) - scalars_.begin();
  if (slot == scalars_.size()) {
    scalars_.push_back(scalar);
    add_parameter(scalar.type);
  }
  return parameter(static_cast<int>(slot));
}

Reg Emitter::uniform(Size bits, DType dtype) {
  const Type type = kernel::type_of(dtype);
  return bits.is_literal() ? constant(type, bits.literal) : scalar({type, bits});
}

Reg Emitter::size(Size value) {
  note_reach(magnitude(value));
  return value.is_literal() ? integer(value.literal) : scalar({Type::Index, value});
}

// The literal comes last, so that neighbouring elements share the rest of their address.
Reg Emitter::sum(Index index, bool in_range) {
  note_reach(reach_of(index));
  Reg total = kNoReg;
  const auto add = [&](Reg term) {
    total = total == kNoReg ? term : compute(Op::Add, {total, term});
  };
  if (!index.offset.is_literal()) add(size({index.offset.polynomial, 0}));
  for (const auto& term : index.terms()) {
    const Reg value = atom(*term.atom, in_range);
    add(term.coefficient == 1 ? value : compute(Op::Mul, {value, size(term.coefficient)}));
  }
  if (total == kNoReg || index.offset.literal != 0) add(integer(index.offset.literal));
  return total;
}

// A dividend must not be negative, even past the end of an axis: hence `in_range`.
Reg Emitter::atom(const Atom& atom, bool in_range) {
  if (atom.kind == Atom::Kind::Variable) {
    const auto binding = bindings_.find(&atom);
    ensure(binding != bindings_.end(), "schedule: a variable has no register");
    const auto& [reg, valid, reach] = binding->second;
    return in_range && valid != kNoReg ? where(valid, reg, integer(0)) : reg;
  }
  if (atom.kind == Atom::Kind::Inside) {
    // This walks the operand several times, which under a chain of pads would be exponential.
    return remembered(atom.id, [&] {
      // What the operand's range says holds only where its positions are valid.
      const Reg valid = both(within(atom.operand, atom.size), predicate_of(atom.operand));
      return where(valid, reg(atom.operand), integer(0));
    });
  }
  const Reg dividend = sum(atom.operand, true);
  if (atom.kind == Atom::Kind::Quotient) return quotient(dividend, atom.size);
  if (atom.size.is_literal()) return index(Code::Residue, {dividend, size(atom.size)});
  return compute(Op::Sub,
                 {dividend, compute(Op::Mul, {quotient(dividend, atom.size), size(atom.size)})});
}

Reg Emitter::quotient(Reg dividend, Size divisor) {
  if (divisor.is_literal()) return index(Code::Quotient, {dividend, size(divisor)});
  note_reach(divisor);
  scheduling.planning.features.insert("index:magic-division");
  return index(Code::MagicQuotient,
               {dividend, scalar({Type::Index, divisor, Scalar::Role::Multiplier}),
                scalar({Type::Index, divisor, Scalar::Role::Shift})});
}

Reg Emitter::within(Index index, Size extent) {
  // The lanes of a vector are mostly in range together, and then share one test.
  if (extent.is_literal() && index.offset.is_literal() && index.linear != nullptr) {
    std::int64_t unit = extent.literal;
    for (const auto& term : index.terms()) {
      unit = term.coefficient.is_literal() ? std::gcd(unit, term.coefficient.literal) : 1;
    }
    if (unit > 1) return within(divide(index, unit).quotient, extent / unit);
  }
  Reg fits = kNoReg;
  if (!evident(lowest(index) >= 0)) fits = compute(Op::Ge, {reg(index), integer(0)});
  if (evident(highest(index) < extent)) return fits;
  return both(fits, compute(Op::Lt, {reg(index), size(extent)}));
}

Reg Emitter::predicate_of(Index index) {
  Reg all = kNoReg;
  for_each_atom(index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Variable) all = both(all, bindings_.at(&atom).valid);
    if (atom.kind == Atom::Kind::Inside) all = both(all, within(atom.operand, atom.size));
  });
  return all;
}

Size Emitter::reach_of(Index index) {
  Size reach = magnitude({index.offset.polynomial, 0}) + std::abs(index.offset.literal);
  for (const auto& [atom, coefficient] : index.terms()) {
    const bool is_variable = atom->kind == Atom::Kind::Variable;
    reach = reach +
            magnitude(coefficient) * (is_variable ? bindings_.at(atom).reach : atom->extent - 1);
  }
  return reach;
}

void Emitter::note_reach(Size reach) {
  Size& known =
      reaches_.try_emplace(reach.is_literal() ? 0 : reach.polynomial->id, reach).first->second;
  known.literal = std::max(known.literal, reach.literal);
}

int Emitter::global(int buffer) {
  const auto [slot, is_new] = slots_.try_emplace(buffer);
  if (!is_new) return slot->second;
  buffers_.push_back(buffer);
  if (buffer == kFlagBuffer) return slot->second = add_buffer({.dtype = DType::I32});
  return slot->second = add_buffer({.dtype = scheduling.buffers[buffer].dtype,
                                    .read_only = !scheduling.written.contains(buffer)});
}

int Emitter::scratch(DType dtype, Size elements) {
  const int buffer = static_cast<int>(scheduling.buffers.size());
  scheduling.buffers.push_back({dtype, {elements}, {1}});
  scheduling.written.insert(buffer);
  return buffer;
}

int Emitter::shared(DType dtype, std::int64_t elements) {
  return add_buffer({.space = kernel::Space::Shared, .dtype = dtype, .elements = elements});
}

void Emitter::deliver(int registers) {
  Planning& planning = scheduling.planning;
  Size largest;
  for (const auto& [id, reach] : reaches_) largest = max_of(largest, reach);
  const bool narrow = ask(largest <= planning.device.index_limit, Topic::IndexWidth);
  planning.features.insert(narrow ? "index:32" : "index:64");

  Scheduled scheduled{finish(), blocks_, buffers_, {}, registers};
  scheduled.kernel.index_bits = narrow ? 32 : 64;
  const LaneFunction multiplier =
      narrow ? magic_multiplier<std::int32_t> : magic_multiplier<std::int64_t>;
  for (const auto& [type, value, role] : scalars_) {
    scheduled.scalars.push_back(role == Scalar::Role::Value   ? value
                                : role == Scalar::Role::Shift ? call(magic_shift, value)
                                                              : call(multiplier, value));
  }
  scheduling.kernels.push_back(std::move(scheduled));
}

}  // namespace fissure
