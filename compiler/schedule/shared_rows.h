// Keeps what a block has of its rows in shared memory, as it was loaded. Asynchronous copies take
// no registers, so a whole row can be in flight at once. Each thread reads only what it has copied.
#pragma once

#include "compiler/schedule/evaluate.h"
#include "compiler/schedule/row_shape.h"

namespace fissure {

class SharedRows {
 public:
  SharedRows(Emitter& emitter, const RowBody& rows, const RowShape& shape);

  /// Starts to copy the strips of one round. `round` counts those that the block has room for.
  void fill(std::span<const Strip> strips, Index round);

  /// Once the copies are awaited: gives strip `number` of that round the values of its loads.
  void supply(Strip& strip, int number, Index round);

 private:
  /// The lanes that lie side by side in shared memory, and where one of them lies.
  [[nodiscard]] int lanes_together(DType dtype) const;
  Reg place(DType dtype, Index round, int number, int lane);
  void fill(const Term& term, int array, const Strip& strip, int number, Index round);

  Emitter& emitter_;
  const Body& body_;
  const RowShape& shape_;
  std::map<int, int> arrays_;  // From a load to its shared buffer.
};

}  // namespace fissure
