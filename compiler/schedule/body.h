// What one segment computes at one point of its axes: a DAG of loads, arithmetic and stores, with
// all views composed into the addresses. It says nothing of threads; that is a scheduler's part.
#pragma once

#include "compiler/segment/memory_order.h"
#include "compiler/segment/segments.h"

namespace fissure {

struct Term {
  enum class Kind : std::uint8_t {
    Uniform,   // The bits in `size`.
    Position,  // `index`, as an i64.
    Random,    // (seed, offset): number `index` of Op::Uniform's stream.
    Load,      // Element `index` of `buffer`.
    Compute,   // `op` of the operands; Op::Copy passes its operand on.
    Select,    // (a, b): a where `index` lies in [0, size), else b.
    // (integer): defines the variable kFirstDataVariable + its own id, as the operand if that lies
    // in [0, size). Otherwise it is 0, and the flag is raised if all Insides in `index` hold.
    Check,
    Result,  // Of a Fold.
    Store,  // (value), to element `index` of `buffer`; joined with it by `op`, unless that is Copy.
  };
  Kind kind = Kind::Uniform;
  DType dtype = DType::F32;
  Op op = Op::Copy;
  std::vector<int> operands;
  std::vector<int> checks;  // That come first, most of them because `index` has their variables.
  Index index;
  Size size;
  int buffer = -1;
  Scope scope = Scope::Full;  // Of a Store.

  [[nodiscard]] bool is_access() const { return kind == Kind::Load || kind == Kind::Store; }
};

/// A reduction or a scan.
struct Fold {
  Combine combine = Combine::Sum;
  DType dtype = DType::F32;  // Of what is folded.
  std::vector<int> values;   // One term; or, if `partial`, one per field of a state.
  int result = 0;
  Scope scope = Scope::Row;  // Of the result.
  int pass = 0;
  bool partial = false;
};

struct Body {
  Segment::Kind kind = Segment::Kind::Map;
  Sizes axes;
  Dims reduced;
  std::vector<Term> terms;  // Operands and checks come first.
  std::vector<Fold> folds;  // Likewise.
};

Body body_of(Planning& planning, const Graph& graph, const Segmentation& segmentation,
             const Segment& segment);

/// The number of the term, which is appended unless `known` has an equal one.
int add_once(Body& body, KeyMap<int>& known, Term term);

std::vector<int> stores_of(const Body& body, Scope scope);

/// The terms that the roots need, themselves included, ascending. It stops at a Result, and before
/// any term that is `known`.
std::vector<int> terms_behind(const Body& body, std::span<const int> roots,
                              const std::function<bool(int)>& known = {});

/// The loads and stores that happen at every point, rather than once per row or column.
std::vector<int> full_accesses(const Body& body);

std::vector<Motion> motions_of(const Body& body, std::span<const int> accesses);

/// The same body over one axis per group. A group lists axes, outermost first; it may be empty.
Body merge_axes(Algebra& algebra, Body body, std::span<const Dims> groups);

/// The same pointwise body, with each axis that its addresses divide split into the quotient and
/// the residue. It is empty if there is no such axis.
std::optional<Body> split_axes(Algebra& algebra, const Body& body);

}  // namespace fissure
