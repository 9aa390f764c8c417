#include "compiler/schedule/evaluate.h"

#include <cmath>
#include <utility>

#include "compiler/schedule/vectors.h"

namespace fissure {
namespace {

using kernel::Type;

class StripEvaluator {
 public:
  StripEvaluator(Emitter& emitter, const Body& body, Strip& strip)
      : emitter_(emitter), body_(body), strip_(strip) {
    for (int lane = 0; lane < strip.width; ++lane) {
      lanes_.emplace_back(strip.at_lane(lane), [&emitter, &strip, lane](const Atom& atom) {
        return emitter.bind(strip.values.at(atom.variable - kFirstDataVariable)[lane], atom.extent);
      });
    }
  }

  void load(std::span<const int> terms) {
    ElementSet set;
    std::vector<const ElementSet::Element*> elements;
    for (const int id : terms) {
      const Term& term = body_.terms[id];
      for (Substitution& lane : lanes_) elements.push_back(&set.at(term.buffer, lane(term.index)));
    }
    set.load(emitter_, strip_.valid);
    auto element = elements.begin();
    for (const int id : terms) {
      for (int lane = 0; lane < strip_.width; ++lane)
        strip_.values[id].push_back((*element++)->reg);
    }
  }

  void compute(int id) {
    if (body_.terms[id].kind == Term::Kind::Load) return load({&id, 1});
    Lanes lanes;
    for (int lane = 0; lane < strip_.width; ++lane) lanes.push_back(compute(body_.terms[id], lane));
    strip_.values[id] = std::move(lanes);
  }

  void store(std::span<const int> terms) {
    // The elements of a scatter may coincide.
    const bool scatters = body_.kind == Segment::Kind::Scatter;
    ElementSet set;
    for (const int id : terms) {
      const Term& term = body_.terms[id];
      for (int lane = 0; lane < strip_.width; ++lane) {
        set.at(term.buffer, lanes_[lane](term.index)).reg =
            strip_.values.at(term.operands[0])[lane];
        if (scatters)
          std::exchange(set, {}).store(emitter_, strip_.valid, kernel::Access::Atomic, term.op);
      }
    }
    set.store(emitter_, strip_.valid);
  }

 private:
  Reg compute(const Term& term, int lane) {
    std::vector<Reg> operands;
    operands.reserve(term.operands.size());
    for (const int operand : term.operands) operands.push_back(strip_.values.at(operand)[lane]);
    switch (term.kind) {
      case Term::Kind::Uniform:
        return emitter_.uniform(term.size, term.dtype);
      case Term::Kind::Position:
        return emitter_.cast(emitter_.reg(lanes_[lane](term.index)), Type::I64);
      case Term::Kind::Random:
        return random(term.dtype, operands[0], operands[1], lanes_[lane](term.index));
      case Term::Kind::Select:
        return emitter_.where(emitter_.within(lanes_[lane](term.index), term.size), operands[0],
                              operands[1]);
      case Term::Kind::Check:
        return check(term, operands[0], lane);
      default:
        ensure(term.kind == Term::Kind::Compute, "schedule: a result is read before it is known");
    }
    if (term.op == Op::Copy) return operands[0];
    if (term.op == Op::Cast) return emitter_.cast(operands[0], kernel::type_of(term.dtype));
    return emitter_.compute(term.op, std::move(operands));
  }

  /// Neighbours have one counter, and so share its instruction.
  Reg random(DType dtype, Reg seed, Reg offset, Index number) {
    const Type type = kernel::type_of(dtype);
    const int words = size_of(dtype) / 4;
    const auto [counter, place] = divide(number, kernel::kPhiloxWords / words);
    const Reg first =
        emitter_.philox(seed, emitter_.cast(emitter_.reg(counter), Type::I64), offset);
    // The upper bits of the element's word, as a fraction of so many places.
    const auto fraction = [&, place = place](int word, int bits, int places) {
      const bool is_fixed = place.linear == nullptr && place.offset.is_literal();
      Reg chosen = first + word + (is_fixed ? static_cast<int>(place.offset.literal) * words : 0);
      for (int i = 1; !is_fixed && i * words < kernel::kPhiloxWords; ++i) {
        const Reg is_it = emitter_.compute(Op::Eq, {emitter_.reg(place), emitter_.integer(i)});
        chosen = emitter_.where(is_it, first + i * words + word, chosen);
      }
      const Reg upper = emitter_.compute(Op::LogicalShiftRight,
                                         {chosen, emitter_.constant(Type::I32, 32 - bits)});
      return emitter_.compute(
          Op::Mul, {emitter_.cast(upper, type), emitter_.number(type, std::ldexp(1.0, -places))});
    };
    if (words == 1) return fraction(0, 24, 24);
    return emitter_.compute(Op::Add, {fraction(0, 27, 27), fraction(1, 26, 53)});
  }

  Reg check(const Term& term, Reg operand, int lane) {
    const Reg value = emitter_.cast(operand, Type::I64);
    const Reg zero = emitter_.constant(Type::I64, 0);
    const Reg fits =
        emitter_.both(emitter_.compute(Op::Ge, {value, zero}),
                      emitter_.compute(Op::Lt, {value, emitter_.uniform(term.size, DType::I64)}));
    const Reg counts = emitter_.both(strip_.valid, emitter_.predicate_of(lanes_[lane](term.index)));
    const Reg raise = emitter_.both(counts, emitter_.compute(Op::BitwiseNot, {fits}));
    if (raised_.insert(raise).second) {
      const Reg one = emitter_.constant(Type::I32, 1);
      emitter_.store(emitter_.global(kFlagBuffer), emitter_.integer(0), {&one, 1}, raise,
                     kernel::Access::Atomic);
    }
    // The index must fit, also where no address is made from it.
    emitter_.reg(term.size);
    return emitter_.cast(emitter_.where(fits, value, zero), Type::Index);
  }

  Emitter& emitter_;
  const Body& body_;
  Strip& strip_;
  std::vector<Substitution> lanes_;
  std::set<Reg> raised_;
};

}  // namespace

Indices Strip::at_lane(int lane) const {
  Indices point = at;
  point[axis] = point[axis] + Size(lane);
  return point;
}

Strip strip_at(Emitter& emitter, std::span<const Position> positions, int axis, int width) {
  Strip strip{.axis = axis, .width = width};
  for (const auto& [index, valid] : positions) {
    strip.at.push_back(index);
    strip.valid = emitter.both(strip.valid, valid);
  }
  strip.at[axis] = strip.at[axis] * width;
  return strip;
}

void evaluate(Emitter& emitter, const Body& body, std::span<const int> roots,
              std::span<Strip> strips) {
  std::vector<int> loads;
  std::vector<int> others;
  std::vector<int> stores;
  for (const int id :
       terms_behind(body, roots, [&](int id) { return strips[0].values.contains(id); })) {
    const Term& term = body.terms[id];
    const bool early = term.kind == Term::Kind::Load && term.checks.empty();
    (early ? loads : term.kind == Term::Kind::Store ? stores : others).push_back(id);
  }
  std::vector<StripEvaluator> evaluators;
  evaluators.reserve(strips.size());
  for (Strip& strip : strips) evaluators.emplace_back(emitter, body, strip).load(loads);
  for (StripEvaluator& evaluator : evaluators) {
    for (const int id : others) evaluator.compute(id);
  }
  for (StripEvaluator& evaluator : evaluators) evaluator.store(stores);
}

}  // namespace fissure
