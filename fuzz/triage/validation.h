// Translation validation of the compiler's middle. At each point of a segment's loops, its body is
// walked beside the graph that it was made from, with numbers for indices, so none of the
// compiler's index algebra is trusted. No data is needed: a wrong address is found even where it
// happens to hold the right value, and a race even where the right thread happens to win.
#pragma once

#include <map>

#include "case_format/case.h"
#include "compiler/schedule/body.h"

namespace fissure::fuzz {

/// Is given the segments of one planning, in the order of their running.
class Validator {
 public:
  Validator(const Graph& graph, const Segmentation& segmentation, const corpus::Call& call)
      : graph_(graph), segmentation_(segmentation), call_(call) {}

  /// The first thing that is wrong, from fuzz/triage/stages.h, or nothing. Of a large segment only
  /// the first and the last points are looked at.
  std::string_view check(const Segment& segment, const Body& body);

  /// An access to an input, and the work that makes it: that of a point, a row or a column.
  struct Access {
    int input = 0;
    int term = 0;
    Scope scope = Scope::Full;
    Dims point;
  };
  using Element = std::pair<int, std::int64_t>;  // A storage, and a position in it.

 private:
  const Graph& graph_;
  const Segmentation& segmentation_;
  const corpus::Call& call_;
  std::set<Element> overwritten_;  // By earlier segments.
};

}  // namespace fissure::fuzz
