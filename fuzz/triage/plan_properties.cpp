#include "fuzz/triage/plan_properties.h"

#include <algorithm>

#include "compiler/graph/op_table.h"
#include "compiler/hook.h"
#include "compiler/schedule/schedule.h"

namespace fissure::fuzz {
namespace {

using Words = std::set<std::string_view>;

std::string_view name_of(Step::Kind kind) {
  switch (kind) {
    case Step::Kind::Input:
      return "input";
    case Step::Kind::Uniform:
      return "constant";
    case Step::Kind::Position:
      return "position";
    case Step::Kind::Random:
      return "random";
    case Step::Kind::Compute:
      return "compute";
    case Step::Kind::View:
      return "view";
    case Step::Kind::Select:
      return "select";
    case Step::Kind::Gather:
      return "gather";
    case Step::Kind::Reduce:
      return "reduce";
    case Step::Kind::Scan:
      return "scan";
    case Step::Kind::Copy:
      return "copy";
    case Step::Kind::Scatter:
      return "scatter";
    case Step::Kind::Library:
      break;
  }
  return "library";
}

void add_if(bool holds, std::string_view word, Words& words) {
  if (holds) words.insert(word);
}

void describe_dtype(DType dtype, Words& words) {
  add_if(dtype != DType::F32, name_of(dtype), words);
  add_if(!is_floating(dtype), "integral", words);
  add_if(is_narrow(dtype), "narrow", words);
  add_if(size_of(dtype) == 8, "64-bit", words);
}

void describe_extent(Size extent, Words& words) {
  const std::int64_t length = extent.hint();
  add_if(length == 1, "unit-axis", words);
  add_if(length > 1, "several", words);
  add_if(length > kernel::kWarpSize, "beyond-a-warp", words);
}

void describe_index(Index index, Words& words) {
  add_if(index.offset.hint() != 0, "offset", words);
  for (const auto& term : index.terms()) add_if(term.coefficient.hint() < 0, "reversed", words);
  for_each_atom(index, [&](const Atom& atom) {
    add_if(atom.kind == Atom::Kind::Quotient || atom.kind == Atom::Kind::Residue, "divided", words);
    add_if(atom.kind == Atom::Kind::Inside, "clamped", words);
    add_if(atom.kind == Atom::Kind::Variable && atom.variable >= kFirstDataVariable, "indirect",
           words);
    for (const auto& term : atom.operand.terms())
      add_if(term.coefficient.hint() < 0, "reversed", words);
  });
}

void describe_layout(const Buffer& buffer, Words& words) {
  add_if(buffer.address.hint() % kernel::kVectorBytes != 0, "misaligned", words);
  add_if(buffer.shape.size() > 1, "rank-2", words);
  std::int64_t dense = 1;     // The stride that continues the axes within.
  std::int64_t previous = 0;  // The last of their strides that is not 0.
  for (std::size_t axis = buffer.shape.size(); axis-- > 0;) {
    const std::int64_t size = buffer.shape[axis].hint();
    const std::int64_t stride = buffer.strides[axis].hint();
    const bool is_innermost = axis + 1 == buffer.shape.size();
    add_if(size == 1, "unit-axis", words);
    if (size == 1) continue;
    add_if(stride != dense, "strided", words);
    add_if(stride != dense, is_innermost ? "inner-stride" : "outer-stride", words);
    add_if(stride == 0, "expanded", words);
    add_if(stride != 0 && stride < previous, "permuted", words);
    dense = std::max<std::int64_t>(stride, 1) * size;
    if (stride != 0) previous = stride;
  }
}

class PlanObserver : public Hook {
 public:
  explicit PlanObserver(Properties& properties) : properties_(properties) {}

  void on_product(StageProduct product) override {
    std::visit([&](auto* made) { see(*made); }, product);
  }

 private:
  template <typename Product>
  static void see(Product& /*product*/) {}

  void see(Graph& graph) {
    kernels_ = 0;
    for (const Step& step : graph.steps) add_step(graph, step);
  }

  void see(Segmentation& segmentation) { segmentation_ = &segmentation; }

  void see(Body& body) {
    Words words;
    add_if(body.reduced.size() > 1, "several-folded-axes", words);
    add_if(body.folds.size() > 1, "several-folds", words);
    add("kernel", words);
    for (const Fold& fold : body.folds) add_fold(body, fold);
    for (const Term& term : body.terms) add_term(body, term);
  }

  void see(Scheduled& scheduled) {
    using kernel::Code;
    ++kernels_;
    Words words;
    add_if(scheduled.blocks.hint() > 1, "several-blocks", words);
    for (const kernel::Instruction& instruction : scheduled.kernel.body) {
      const Code code = instruction.code;
      add_if(code == Code::Barrier, "barrier", words);
      add_if(code == Code::Shuffle, "shuffle", words);
      add_if(code == Code::Loop, "loop", words);
      add_if((code == Code::Load || code == Code::Store) && instruction.width > 1, "vectors",
             words);
    }
    add("kernel", words);
  }

  void add(std::string_view node, const Words& words) {
    properties_.insert(fmt::format("ir:{}", node));
    for (const std::string_view word : words)
      properties_.insert(fmt::format("ir:{}:{}", node, word));
  }

  // Each by its kind, by the op that it was made for, and by what it reads, past any views.
  void add_step(const Graph& graph, const Step& step) {
    if (step.kind == Step::Kind::Input) return;
    const std::string node = fmt::format("step:{}", name_of(step.kind));
    Words words;
    for (const Index& index : step.map) describe_index(index, words);
    add_if(step.kind == Step::Kind::Uniform && !step.size.is_literal(), "run-time", words);
    if (step.kind == Step::Kind::Select) describe_extent(step.size, words);
    if (step.kind == Step::Kind::Reduce || step.kind == Step::Kind::Scan) {
      for (const std::int64_t axis : step.axes)
        describe_extent(domain_of(graph, step)[axis], words);
    }
    add(node, words);
    if (step.kind == Step::Kind::Compute) return;
    for (const int operand : step.operands) {
      const Step* source = &graph.steps[operand];
      while (source->kind == Step::Kind::View) source = &graph.steps[source->operands[0]];
      if (source->kind != Step::Kind::Input && source->kind != Step::Kind::Compute)
        properties_.insert(fmt::format("ir:{}:of-{}", node, name_of(source->kind)));
    }
  }

  void add_fold(const Body& body, const Fold& fold) {
    Words words = {name_of(fold.combine)};
    describe_dtype(fold.dtype, words);
    describe_extent(product_of(pick_axes(body.axes, body.reduced, true)), words);
    add_if(fold.partial, "partial", words);
    add_if(fold.pass > 0, "later-pass", words);
    add("fold", words);
  }

  void add_term(const Body& body, const Term& term) {
    Words words;
    describe_dtype(term.dtype, words);
    if (term.is_access()) return add_access(body, term, words);
    if (term.kind == Term::Kind::Uniform) {
      add_if(kernels_ > 0, "in-later-kernel", words);
      add("constant", words);
      add(term.size.is_literal() ? "literal" : "run-time-constant", words);
    } else if (term.kind == Term::Kind::Compute && term.op == Op::Cast) {
      add("cast-to", words);
      words.clear();
      describe_dtype(body.terms[term.operands[0]].dtype, words);
      add("cast-from", words);
    } else if (term.kind == Term::Kind::Compute) {
      add("compute", {info(term.op).name});
    } else if (term.kind == Term::Kind::Select || term.kind == Term::Kind::Random) {
      words.clear();
      describe_index(term.index, words);
      add(term.kind == Term::Kind::Select ? "select" : "random", words);
    }
  }

  void add_access(const Body& body, const Term& term, Words& words) {
    const Buffer& buffer = segmentation_->buffers[term.buffer];
    describe_layout(buffer, words);
    describe_index(term.index, words);
    std::set<int> axes;
    for_each_atom(term.index, [&](const Atom& atom) {
      if (atom.kind == Atom::Kind::Variable) axes.insert(atom.variable);
    });
    const bool is_load = term.kind == Term::Kind::Load;
    add_if(is_load && axes.size() < body.axes.size(), "broadcast", words);
    add_if(term.op != Op::Copy, "joined", words);
    const bool is_result = std::ranges::count(segmentation_->sink_buffers, term.buffer) > 0;
    add_if(std::ranges::any_of(body.terms,
                               [&](const Term& other) {
                                 return other.kind == term.kind && other.buffer == term.buffer &&
                                        other.index != term.index;
                               }),
           "at-two-indices", words);
    const std::string_view access = is_load ? "load" : "store";
    const std::string_view role = buffer.input >= 0       ? "input"
                                  : is_result && !is_load ? "output"
                                                          : "intermediate";
    add(fmt::format("{}-{}", access, role), words);
    if (is_load && !term.checks.empty()) add("load-table", words);
    if (is_load) add("load", words);
  }

  Properties& properties_;
  const Segmentation* segmentation_ = nullptr;  // Of the planning that is underway.
  int kernels_ = 0;
};

}  // namespace

std::shared_ptr<Hook> observe_plans(Properties& properties) {
  return std::make_shared<PlanObserver>(properties);
}

}  // namespace fissure::fuzz
