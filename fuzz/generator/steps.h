// The steps by which a graph grows. Each adds the op that it is given, with x as its main operand,
// and whatever else makes that valid. graph.cpp has the table that weighs them.
#pragma once

#include "fuzz/generator/operands.h"

namespace fissure::fuzz {

/// Adds ops, updates and outputs to an empty builder.
void grow_graph(Builder& builder);

// compute_steps.cpp
void unary_step(Builder& builder, Op op, Value x);
void binary_step(Builder& builder, Op op, Value x);
void where_step(Builder& builder, Op op, Value x);
void cast_step(Builder& builder, Op op, Value x);
void factory_step(Builder& builder, Op op, Value x);
void random_step(Builder& builder, Op op, Value x);
void parts_step(Builder& builder, Op op, Value x);
void reduction_step(Builder& builder, Op op, Value x);
void normalization_step(Builder& builder, Op op, Value x);
void scan_step(Builder& builder, Op op, Value x);
void lookup_step(Builder& builder, Op op, Value x);
void scatter_step(Builder& builder, Op op, Value x);
void library_step(Builder& builder, Op op, Value x);
void update_step(Builder& builder);

// view_steps.cpp
void permute_step(Builder& builder, Op op, Value x);
void reshape_step(Builder& builder, Op op, Value x);
void squeeze_step(Builder& builder, Op op, Value x);
void broadcast_step(Builder& builder, Op op, Value x);
void expand_step(Builder& builder, Op op, Value x);
void slice_step(Builder& builder, Op op, Value x);
void windows_step(Builder& builder, Op op, Value x);
void flip_step(Builder& builder, Op op, Value x);
void pad_step(Builder& builder, Op op, Value x);
void cat_step(Builder& builder, Op op, Value x);
/// Several views, each of the one before, so that their index arithmetic is composed.
void view_chain_step(Builder& builder, Op op, Value x);
/// A view, a resize, a cut or a sum of the newest tensor, whichever steps the case otherwise uses.
void suffix_step(Builder& builder);

/// A piece of a real model, mutated as it is built. It stops short at a dead end.
void motif_step(Builder& builder);

}  // namespace fissure::fuzz
