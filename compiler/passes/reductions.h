// Chooses the algorithm of each reduction and scan. A row that fits a block's registers is passed
// over as often as is convenient; a longer one is read as few times as possible.
#pragma once

#include "compiler/passes/graph_builder.h"

namespace fissure {

/// `x` is not empty. `correction` is that of Op::Var. `is_shared` says that other ops read `x` too.
int lower_reduction(GraphBuilder& builder, Op op, int x, const Dims& axes, Size correction,
                    bool is_shared);

/// What the reduction gives over no elements.
Bits reduction_of_nothing(Op op, DType dtype);

/// a / b. The sum of an f32 softmax lies between 1 and the row's length, so that one is inverted
/// once per row.
int lower_division(GraphBuilder& builder, int a, int b);

int lower_scan(GraphBuilder& builder, Op op, int x, int axis);

}  // namespace fissure
