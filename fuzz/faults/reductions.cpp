// Faults in reductions and their synchronization, and in lookups and scans.
#include <algorithm>

#include "compiler/graph/op_table.h"
#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

using kernel::Code;
using kernel::Instruction;
using kernel::Reg;

bool is_extreme(const Fold& fold) {
  return is_floating(fold.dtype) && (fold.combine == Combine::Max || fold.combine == Combine::Min);
}

// A barrier that follows only loads of shared memory keeps the next stores from overtaking them.
void drop_barriers_before_reuse(Compilation& /*compilation*/, Scheduled& scheduled) {
  const std::vector<kernel::Buffer>& buffers = scheduled.kernel.buffers;
  std::vector<Instruction> kept;
  bool stored = false;
  for (const Instruction& instruction : scheduled.kernel.body) {
    stored |=
        instruction.code == Code::Store && buffers[instruction.slot].space == kernel::Space::Shared;
    if (instruction.code != Code::Barrier || std::exchange(stored, false))
      kept.push_back(instruction);
  }
  scheduled.kernel.body = std::move(kept);
}

void let_idle_threads_contribute(Compilation& compilation, Scheduled& scheduled) {
  const Body& body = *compilation.body;
  // The test of a pad looks like that of a row's end.
  if (body.kind != Segment::Kind::Reduce ||
      std::ranges::count(body.terms, Term::Kind::Select, &Term::kind) > 0) {
    return;
  }
  kernel::Kernel& kernel = scheduled.kernel;
  std::vector<bool> tests_bounds(kernel.registers.size());
  for (Instruction& instruction : kernel.body) {
    if (instruction.code != Code::Compute) continue;
    std::vector<Reg>& operands = instruction.operands;
    tests_bounds[instruction.result] =
        instruction.op == Op::Lt ? kernel.registers[operands[0]] == kernel::Type::Index
                                 : instruction.op == Op::BitwiseAnd && tests_bounds[operands[0]];
    if (instruction.op == Op::Where && tests_bounds[operands[0]] &&
        kernel.registers[instruction.result] != kernel::Type::Index) {
      operands[2] = operands[1];
    }
  }
}

void start_from_finite_extremes(Compilation& compilation, Scheduled& scheduled) {
  for (const Fold& fold : compilation.body->folds) {
    if (!is_extreme(fold)) continue;
    const Bits identity = identity_of(fold.combine, fold.dtype);
    const bool is_written_in_the_fusion =
        std::ranges::any_of(compilation.body->terms, [&](const Term& term) {
          return term.kind == Term::Kind::Uniform &&
                 term.size == static_cast<std::int64_t>(identity);
        });
    if (is_written_in_the_fusion) continue;
    for (Instruction& instruction : scheduled.kernel.body) {
      if (instruction.code == Code::Constant && instruction.bits == identity &&
          scheduled.kernel.registers[instruction.result] == kernel::type_of(fold.dtype)) {
        --instruction.bits;
      }
    }
  }
}

void let_the_divisor_go_negative(Compilation& compilation, Graph& graph) {
  for (int id = 0; id < std::ssize(graph.steps); ++id) {
    const Step step = graph.steps[id];
    const Node& node = compilation.node(step.origin);
    if (node.op != Op::Var || step.kind != Step::Kind::Compute || step.op != Op::Div ||
        graph.steps[step.operands[1]].size.hint() != 0) {
      continue;
    }
    const Size count =
        product_of(pick_axes(compilation.shape(node.operands[0]), node.attributes, true));
    const Size divisor = count - compilation.resolved[node.operands[1].id].value;
    id = insert_steps(graph, id,
                      {{.kind = Step::Kind::Uniform,
                        .dtype = step.dtype,
                        .shape = step.shape,
                        .size = call(cast_function(DType::I64, step.dtype), divisor)}});
    graph.steps[id].operands[1] = id - 1;
  }
}

void share_one_work_buffer(Compilation& compilation, Scheduled& scheduled) {
  const std::vector<Buffer>& buffers = *compilation.buffers;
  for (int& id : scheduled.buffers) {
    for (int first = compilation.segment_buffers; first < id; ++first) {
      if (buffers[first].dtype == buffers[id].dtype && buffers[first].shape == buffers[id].shape) {
        id = first;
      }
    }
  }
}

void take_tables_for_row_major(Compilation& compilation, Body& body) {
  std::set<int> tables;
  for (const Term& term : body.terms) {
    if (term.kind == Term::Kind::Load && !term.checks.empty()) tables.insert(term.buffer);
  }
  rebuild_believing(compilation, body, [&](int id, Buffer& buffer) {
    if (tables.contains(id)) buffer.strides = row_major_strides(buffer.shape);
  });
}

void reject_broadcasts_in_split_scans(Compilation& compilation, Scheduled& scheduled) {
  if (!scheduled.kernel.cooperative) return;
  for (const Member& member : compilation.segment->members) {
    const Step& step = compilation.graph->steps[member.stage->step];
    if (step.kind != Step::Kind::Scan) continue;
    const Node& scan = compilation.node(step.origin);
    const std::int64_t axis = scan.attributes[0];
    const Node& source = compilation.node(scan.operands[0]);
    bool broadcast = is_expanded(compilation, scan.operands[0], axis);
    for (const Value operand : source.operands) {
      broadcast |=
          info(source.op).family == Family::Pointwise && !compilation.node(operand).is_scalar &&
          (compilation.shape(operand)[axis] == 1 || is_expanded(compilation, operand, axis));
    }
    ensure(!broadcast, "scan: an operand has no index along the split axis");
  }
}

}  // namespace

Group reduction_faults() {
  return {"reductions",
          {{"scratch-reused-without-barrier",
            "Shared memory is written again with no barrier after the reads of its last use.",
            drop_barriers_before_reuse},
           {"idle-threads-contribute",
            "Threads past the end of a row contribute what they hold, and not the identity.",
            let_idle_threads_contribute},
           {"finite-identity", "Max and min start from the largest finite value, not infinity.",
            start_from_finite_extremes},
           {"variance-divisor-unclamped", "The divisor of a variance is not clamped at zero.",
            let_the_divisor_go_negative},
           {"shared-work-buffer", "Reductions that are split among blocks share one work buffer.",
            share_one_work_buffer}}};
}

Group lookup_faults() {
  return {"lookups and scans",
          {{"table-taken-for-row-major", "A lookup reads its table as dense and row-major.",
            take_tables_for_row_major},
           {"split-scan-rejects-broadcast",
            "A scan across blocks fails on an operand that is broadcast along its axis.",
            reject_broadcasts_in_split_scans}}};
}

}  // namespace fissure::faults
