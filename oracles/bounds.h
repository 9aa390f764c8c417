// Carries Bounds through a fusion, for the elements that are asked for. The shapes are the
// reference's.
//
// A small call is bounded as a whole, op by op. In a large one that would take minutes, and 24
// bytes for each element of each tensor. There an element pulls in only what it depends on, a piece
// at a time, for as long as an allowance of work lasts.
#pragma once

#include <unordered_map>

#include "oracles/contract.h"
#include "oracles/lines.h"
#include "oracles/positions.h"
#include "oracles/reference.h"

namespace fissure::oracles {

/// The allowance has run out.
struct TooCostly {};

struct IndexReach {
  bool may_be_bad = false;
  bool must_be_bad = false;  // In a lookup that is a result, and so can't be skipped.
};

class CallBounds {
 public:
  /// For a valid call, whose parts must outlive this. A call that takes up to `whole_steps` for any
  /// one op is bounded here and now.
  CallBounds(const Fusion& fusion, const Inputs& inputs, const Reference& reference,
             const Contract& contract, std::int64_t whole_steps);

  [[nodiscard]] bool is_whole() const { return is_whole_; }

  /// Of an output or the value of an update; for an op's rule, of its operands. Throws TooCostly.
  SharedBounds at(Value value, const Positions& positions, int part = 0);

  /// Sets the allowance, at most in proportion to the call's size. A step is one op on one element,
  /// or one term of a sum.
  void allow(std::int64_t steps);
  void charge(double steps);

  /// Of an op that works along lines, such as a scan: the one that was asked for last.
  struct KeptLine {
    std::int64_t start = -1;
    Bounds bounds;  // All of them, or none.
  };
  KeptLine& last_line(Value value, int part) { return kept_[value.id][part].line; }

  /// Where that is too costly to find out, an index may be bad, and need not be.
  IndexReach index_reach();

  /// Whether the value depends on an Op::Max, as the parts of a softmax do.
  [[nodiscard]] bool follows_max(Value value) const { return follows_max_[value.id]; }

  const Fusion& fusion;
  const Inputs& inputs;
  const Reference& reference;
  const Contract& contract;
  bool may_vary = false;  // The order in which a scatter writes may tell.

 private:
  struct Kept {
    Positions positions = Positions(0, 0);
    SharedBounds
        bounds;  // Of all elements in a small call; else of the latest that were asked for.
    std::unordered_map<std::int64_t, Bound> sums;  // Of an op that has many terms to an element.
    KeptLine line;
  };

  void bound_whole();
  Bounds compute(Value value, const Positions& positions, int part);
  Bounds compute_once(Value value, const Positions& positions, int part);
  void note_indices(Value lookup);

  std::vector<std::array<Kept, 2>> kept_;  // By node, and by part.
  std::vector<bool> follows_max_;
  std::vector<int> last_use_;
  std::optional<IndexReach> reach_;
  double elements_ = 0;  // Of all nodes.
  bool is_whole_ = true;
  std::int64_t steps_ = INT64_MAX;
  int depth_ = 0;
};

}  // namespace fissure::oracles
