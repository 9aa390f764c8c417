#include "oracles/bounds.h"

#include "compiler/graph/op_table.h"
#include "oracles/op_bounds.h"

namespace fissure::oracles {
namespace {

/// Each op on the way takes about a kilobyte of the stack.
constexpr int kDeepest = 2000;
constexpr std::size_t kMostKeptSums = 1 << 18;

/// A product takes no memory for its terms, so it may have this many more.
constexpr int kTermsPerStep = 64;

bool takes_index(const Node& node) {
  return info(node.op).family == Family::Lookup || node.op == Op::Embedding;
}

}  // namespace

CallBounds::CallBounds(const Fusion& fusion, const Inputs& inputs, const Reference& reference,
                       const Contract& contract, std::int64_t whole_steps)
    : fusion(fusion),
      inputs(inputs),
      reference(reference),
      contract(contract),
      kept_(fusion.nodes().size()),
      last_use_(last_uses(fusion, results_of(fusion))) {
  bool scatters = false;
  for (Value value = {0}; value.id < kept_.size(); ++value.id) {
    const Node& node = fusion[value];
    follows_max_.push_back(node.op == Op::Max || std::ranges::any_of(node.operands, [&](Value x) {
                             return follows_max(x);
                           }));
    scatters |= node.op == Op::Scatter || node.op == Op::ScatterAdd;
    const auto count = static_cast<double>(element_count(reference.sizes(value)));
    elements_ += count;
    is_whole_ &= count * std::max(terms_of(*this, value) / kTermsPerStep, 1.0) <= whole_steps;
  }
  if (is_whole_) bound_whole();
  may_vary |= scatters && !is_whole_;
}

void CallBounds::bound_whole() {
  reach_.emplace();
  for (Value value = {0}; value.id < kept_.size(); ++value.id) {
    const Positions all(0, element_count(reference.sizes(value)));
    for (int part = 0; part < part_count(fusion[value].dtype); ++part) {
      kept_[value.id][part] = {all, std::make_shared<Bounds>(compute(value, all, part))};
    }
    if (takes_index(fusion[value])) note_indices(value);
    for (const Value operand : fusion[value].operands) {
      if (last_use_[operand.id] == value.id) kept_[operand.id] = {};
    }
  }
}

void CallBounds::allow(std::int64_t steps) {
  constexpr double kForAnyCall = 1 << 27;
  constexpr double kPasses = 8;
  steps_ = static_cast<std::int64_t>(
      std::min(static_cast<double>(steps), kForAnyCall + kPasses * elements_));
}

void CallBounds::charge(double steps) {
  if (is_whole_) return;
  if (steps > static_cast<double>(steps_)) {
    depth_ = 0;
    throw TooCostly();
  }
  steps_ -= static_cast<std::int64_t>(steps);
}

SharedBounds CallBounds::at(Value value, const Positions& positions, int part) {
  Kept& kept = kept_[value.id][part];
  if (kept.bounds && kept.positions == positions) return kept.bounds;
  if (is_whole_) {
    auto picked = std::make_shared<Bounds>(positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) (*picked)[i] = (*kept.bounds)[positions[i]];
    return picked;
  }
  charge(++depth_ > kDeepest ? kInfinity : static_cast<double>(positions.size()));
  kept.bounds =
      std::make_shared<Bounds>(terms_of(*this, value) > 1 ? compute_once(value, positions, part)
                                                          : compute(value, positions, part));
  kept.positions = positions;
  --depth_;
  return kept.bounds;
}

/// A row's statistics are asked for by each of its elements.
Bounds CallBounds::compute_once(Value value, const Positions& positions, int part) {
  auto& sums = kept_[value.id][part].sums;
  if (sums.size() > kMostKeptSums) sums.clear();
  Dims missing;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (!sums.contains(positions[i])) missing.push_back(positions[i]);
  }
  std::ranges::sort(missing);
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  charge(static_cast<double>(missing.size()) * terms_of(*this, value));
  const Bounds computed = compute(value, Positions(missing), part);
  for (std::size_t i = 0; i < missing.size(); ++i) sums.emplace(missing[i], computed[i]);
  Bounds result(positions.size());
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = sums.at(positions[i]);
  return result;
}

Bounds CallBounds::compute(Value value, const Positions& positions, int part) {
  if (positions.size() == 0) return {};
  const Node& node = fusion[value];
  Bounds bounds = op_bounds(*this, value, positions, part);
  if (is_floating(part_of(node.dtype)) && !(contract.keeps_subnormals && contract.signs_zeros)) {
    for (Bound& bound : bounds) {
      if (!contract.keeps_subnormals) bound = with_flushed(bound, part_of(node.dtype));
      if (!contract.signs_zeros) bound = with_either_zero(bound);
    }
  }
  // Only a sum of exp(x - max(x)) may be rescaled, however that is spelled.
  if (node.op == Op::Exp && !is_complex(node.dtype) && follows_max(value)) {
    for (Bound& bound : bounds) bound.exponential = true;
  }
  return bounds;
}

/// With an empty result, none of the index need be read.
void CallBounds::note_indices(Value lookup) {
  const Node& node = fusion[lookup];
  const std::int64_t axis = node.op == Op::Embedding ? 0 : node.attributes[0];
  const std::int64_t size = reference.sizes(node.operands[0])[axis];
  const bool is_needed =
      last_use_[lookup.id] == kept_.size() && element_count(reference.sizes(lookup)) > 0;
  const Line indices(element_count(reference.sizes(node.operands[1])),
                     [&](std::int64_t first, std::int64_t count) {
                       return at(node.operands[1], Positions(first, count));
                     });
  for (const Bound& index : indices) {
    reach_->may_be_bad |= index.low < 0 || index.high >= size;
    reach_->must_be_bad |= is_needed && (index.high < 0 || index.low >= size);
  }
}

IndexReach CallBounds::index_reach() {
  if (reach_) return *reach_;
  reach_.emplace();
  try {
    for (Value value = {0}; value.id < kept_.size(); ++value.id) {
      if (takes_index(fusion[value])) note_indices(value);
    }
  } catch (const TooCostly&) {
    reach_->may_be_bad = true;
  }
  return *reach_;
}

}  // namespace fissure::oracles
