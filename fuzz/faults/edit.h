// The questions and changes that several faults share. Each change leaves its product well formed,
// so that a fault shows as the bug that it stands for, and not as a verifier's complaint.
#pragma once

#include <functional>

#include "fuzz/faults/planted.h"

namespace fissure::faults {

/// The values of the fusion that `op` gives.
std::vector<Value> values_of(const Fusion& fusion, Op op);

/// Whether nothing but outputs depends on the value, so that its shape can change alone.
bool is_only_returned(const Fusion& fusion, Value value);

/// Whether the value repeats along the axis, through an Expand or an input's stride of 0.
bool is_expanded(const Compilation& compilation, Value value, int axis);

/// Puts `steps` before step `position`, and gives that step's new number. They may refer to each
/// other by the numbers that they will have.
int insert_steps(Graph& graph, int position, std::vector<Step> steps);

/// Makes the body what it would be if `believe` changed the strides of the buffers that it reads.
/// Memory is still bound as it really lies.
void rebuild_believing(const Compilation& compilation, Body& body,
                       const std::function<void(int id, Buffer& buffer)>& believe);

/// A Size that is zero to the scheduler, and `amount` in the kernels that it makes.
Size hide(Compilation& compilation, Size amount);
void reveal(const Compilation& compilation, Scheduled& scheduled);

kernel::Reg add_register(kernel::Kernel& kernel, kernel::Type type);

/// The instruction that defines the register.
const kernel::Instruction& definition(const kernel::Kernel& kernel, kernel::Reg reg);

}  // namespace fissure::faults
