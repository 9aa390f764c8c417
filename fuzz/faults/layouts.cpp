// Faults in strides and layouts, and in the vector accesses that depend on them.
#include <algorithm>
#include <bit>

#include "compiler/segment/alignment.h"
#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

void demand_permutations(Compilation& compilation, Segmentation& segmentation) {
  if (segmentation.segments.size() < 2) return;
  for (const Stage& stage : segmentation.stages) {
    for (const Read& read : stage.reads) {
      const Step& source = compilation.graph->steps[read.step];
      if (source.kind != Step::Kind::Input) continue;
      for (const Transform& transform :
           compilation.fusion->inputs()[source.input].layout.transforms) {
        ensure(std::holds_alternative<Reorder>(transform),
               "segment: an input's allocation is not a permutation of its axes");
      }
    }
  }
}

void read_intermediates_row_major(Compilation& compilation, Body& body) {
  rebuild_believing(compilation, body, [](int /*id*/, Buffer& buffer) {
    if (buffer.input < 0) buffer.strides = row_major_strides(buffer.shape);
  });
}

void order_counts_reduced_axes(Compilation& /*compilation*/, Graph& graph) {
  for (Sink& sink : graph.sinks) {
    if (!sink.axis_order || sink.step < 0) continue;
    const Step& stored = graph.steps[sink.step];
    const Step& step = stored.kind == Step::Kind::Copy ? graph.steps[stored.operands[0]] : stored;
    if (step.kind != Step::Kind::Reduce) continue;
    // Each axis looks for its place under the number that it has in the operand.
    const Dims asked = *sink.axis_order;
    const Dims before = other_axes(step.axes, domain_of(graph, step).size());
    sink.axis_order = other_axes({}, asked.size());
    std::ranges::sort(*sink.axis_order, {}, [&](std::int64_t axis) {
      return std::pair{std::ranges::find(asked, before[axis]) - asked.begin(), axis};
    });
  }
}

void collapse_inner_axes(Compilation& compilation, Body& body) {
  rebuild_believing(compilation, body, [](int /*id*/, Buffer& buffer) {
    const std::size_t rank = buffer.shape.size();
    if (buffer.input >= 0 && rank >= 2 && buffer.strides.back() == 1 &&
        std::ranges::is_sorted(buffer.strides, std::greater(), [](Size stride) {
          return stride == 0 ? INT64_MAX : stride.hint();
        })) {
      buffer.strides[rank - 2] = buffer.shape.back();
    }
  });
}

// A TensorRef does not say where its storage starts, but every allocator aligns that this far.
void view_from_storage_start(Compilation& /*compilation*/, Returned& returned) {
  constexpr std::uintptr_t kStorageAlignment = 64;
  for (Result& result : returned.results) {
    if (result.input < 0 || result.is_input) continue;
    const void* first = std::get<TensorRef>(returned.arguments[result.input]).data;
    result.tensor.data = static_cast<std::byte*>(result.tensor.data) -
                         std::bit_cast<std::uintptr_t>(first) % kStorageAlignment;
  }
}

void read_cut_slices_densely(Compilation& compilation, Graph& graph) {
  for (const Step& cut : graph.steps) {
    if (cut.kind != Step::Kind::Copy || cut.op != Op::Cut) continue;
    Step& view = graph.steps[cut.operands[0]];
    if (view.kind != Step::Kind::View || compilation.node(view.origin).op != Op::Slice) continue;
    const Sizes& whole = graph.steps[view.operands[0]].shape;
    const Index dense = flatten(variables(compilation.planning->algebra, view.shape), view.shape) +
                        flatten(view.map, whole).offset;
    view.map = unflatten(inside(dense, product_of(whole)), whole);
  }
}

void forget_addresses(Compilation& /*compilation*/, std::vector<Described>& inputs) {
  for (Described& input : inputs) input.address = 0;
}

Size vector_elements(DType dtype) { return kernel::kVectorBytes / size_of(dtype); }

void align_like_first_slice(Compilation& compilation, Body& body) {
  std::map<std::pair<int, const Linear*>, Size> first_offsets;
  for (Term& term : body.terms) {
    if (term.kind != Term::Kind::Load) continue;
    const Size first =
        first_offsets.emplace(std::pair{term.buffer, term.index.linear}, term.index.offset)
            .first->second;
    const Size skew = (term.index.offset - first) % vector_elements(term.dtype);
    if (skew.hint() != 0) term.index = term.index - skew + hide(compilation, skew);
  }
}

void take_rows_for_aligned(Compilation& compilation, Body& body) {
  if (!compilation.planning->switches.on(Pass::Vectorize)) return;
  rebuild_believing(compilation, body, [&](int /*id*/, Buffer& buffer) {
    for (Size& stride : buffer.strides) {
      const Size skew = stride % vector_elements(buffer.dtype);
      if (stride.hint() > skew.hint() && skew.hint() != 0)
        stride = stride - skew + hide(compilation, skew);
    }
  });
}

void count_unit_axes_in_tiles(Compilation& compilation, Body& body) {
  Planning& planning = *compilation.planning;
  const bool explaining = std::exchange(planning.explaining, false);
  const bool tiled = choose_scheduler(planning, body).name == "transpose";
  planning.explaining = explaining;
  if (!tiled) return;
  rebuild_believing(compilation, body, [](int /*id*/, Buffer& buffer) {
    const Sizes real = buffer.strides;
    auto stride = real.begin();
    for (std::size_t axis = 0; axis < real.size(); ++axis) {
      if (buffer.shape[axis] != 1) buffer.strides[axis] = *stride++;
    }
  });
}

}  // namespace

Group layout_faults() {
  return {"layouts",
          {{"allocation-is-permutation",
            "Segmenting fails on an input whose allocation splits or merges axes.",
            demand_permutations},
           {"intermediate-loses-order",
            "A kernel reads an earlier kernel's result as row-major, whatever its axis order.",
            read_intermediates_row_major},
           {"order-counts-reduced-axes",
            "A requested axis order is applied as if the reduced axes were still there.",
            order_counts_reduced_axes},
           {"axes-collapse-over-gap",
            "The two inner axes are indexed as one, though the outer has a gap or a stride of 0.",
            collapse_inner_axes},
           {"view-ignores-offset",
            "A returned view starts from its input's storage, not from the input's first element.",
            view_from_storage_start},
           {"cut-slice-taken-for-dense",
            "A slice that crosses a segment boundary is read as if it had no gaps.",
            read_cut_slices_densely}}};
}

Group vector_faults() {
  return {"vectorization",
          {{"vector-ignores-address", "Every input's first element is taken for aligned.",
            forget_addresses},
           {"alignment-from-one-slice",
            "All slices of a tensor are taken to be aligned as the first one is.",
            align_like_first_slice},
           {"vector-width-without-gcd",
            "The vector width follows the length of a row, and not its gcd with the row's stride.",
            take_rows_for_aligned},
           {"tile-counts-unit-axis",
            "A transposed tile drops axes of size 1 from the sizes, but not from the strides.",
            count_unit_axes_in_tiles}}};
}

}  // namespace fissure::faults
