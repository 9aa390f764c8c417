#include "fuzz/triage/plainest_form.h"

#include <algorithm>
#include <tuple>

#include "case_format/data.h"
#include "compiler/graph/op_table.h"
#include "fuzz/reducer/stand_ins.h"
#include "fuzz/triage/properties.h"
#include "fuzz/triage/variations.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using corpus::TensorArgument;

void flatten_inputs(Draft& draft) {
  for (DraftNode& node : draft.nodes) {
    if (node.op != Op::Input || node.rank() < 2) continue;
    node.layout = {};
    node.shape = {kSymbolic};
    for_each_tensor(node, [](std::size_t, TensorArgument& tensor) {
      tensor.sizes = {corpus::element_count(tensor.sizes)};
      tensor.strides = {1};
    });
  }
}

// An op that every target has to compute, and that does nothing to indices.
Value plain_op(Draft& draft, Value operand) {
  const bool negates = info(Op::Neg).takes(draft[operand].dtype);
  return draft.add({{.op = negates ? Op::Neg : Op::Copy, .operands = {operand}}});
}

Value cut(Draft& draft, Value operand) {
  return draft.add({{.op = Op::Cut, .dtype = draft[operand].dtype, .operands = {operand}}});
}

// The other inputs are returned, since the reducer can drop them but not bring them back.
void return_only(const Subject& subject, Draft& draft, Value value) {
  draft.outputs = {{value}};
  draft.updates.clear();
  draft.unused.clear();
  draft.options.disabled.clear();
  draft.options.forced.clear();
  for (const Value input : subject.inputs) {
    if (!draft[input].is_scalar && !draft[input].on_host) draft.outputs.push_back({input});
  }
}

void stand_in_for(const Subject& subject, Value value, Edits& edits) {
  const DraftNode& node = subject.draft[value];
  // It may be there only to make fractions out of whole numbers.
  if (is_floating(node.dtype)) {
    edits.emplace_back([=, &subject](Draft& draft) {
      turn_into_inputs(subject, draft, {value});
      for (DraftCall& call : draft.calls)
        call.storages.back().data = {corpus::Data::Kind::Uniform, 1, 9};
    });
  }
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Value operand = node.operands[i];
    if (subject.draft[operand].is_scalar) continue;
    edits.emplace_back([=, &subject](Draft& draft) {
      return_only(subject, draft, plain_op(draft, cut(draft, operand)));
    });
    for (const Op op : {Op::Neg, Op::Cut}) {
      edits.emplace_back([=](Draft& draft) { draft[value] = {{.op = op, .operands = {operand}}}; });
    }
    edits.emplace_back([=, &subject](Draft& draft) {
      DraftNode reader = draft[value];
      reader.operands[i] = cut(draft, operand);
      return_only(subject, draft, draft.add(reader));
    });
  }
}

void read_plainly(const Subject& subject, Value input, Edits& edits) {
  if (subject.draft[input].is_scalar || subject.draft[input].on_host) {
    edits.emplace_back([=, &subject](Draft& draft) {
      const Value tensor =
          draft.add({{.op = Op::Full, .operands = {draft.add_constant(1.0, draft[input].dtype)}}});
      return_only(subject, draft,
                  draft.add({{.op = Op::Add, .operands = {cut(draft, tensor), input}}}));
    });
    return;
  }
  edits.emplace_back(
      [=, &subject](Draft& draft) { return_only(subject, draft, plain_op(draft, input)); });
  edits.emplace_back([=, &subject](Draft& draft) {
    return_only(subject, draft, plain_op(draft, cut(draft, input)));
  });
}

// A bug in how inputs are read, or in what passes between kernels, shows under any op.
std::vector<Case> plainer_forms_of(const Case& test_case) {
  // Equal mathematics does not reach the same bug in a program.
  if (test_case.program || test_case.fusion.op_count() > kFewOps) return {};
  const Subject subject(test_case);
  Edits edits = {flatten_inputs};
  for (const Value input : subject.inputs) read_plainly(subject, input, edits);
  for (const Value value : subject.ops) {
    if (!subject.draft[value].is_scalar) stand_in_for(subject, value, edits);
  }
  std::vector<Case> edited;
  apply_each(subject, edits, edited);
  return edited;
}

// Less is plainer.
auto weight_of_form(const Case& test_case) {
  const std::size_t odd_ops = std::ranges::count_if(test_case.fusion.nodes(), [](const Node& node) {
    return info(node.op).family != Family::Leaf && node.op != Op::Neg && node.op != Op::Cut;
  });
  const Options& options = test_case.options;
  return std::tuple(
      test_case.calls.size(),
      odd_ops + options.disabled.size() + options.forced.size() + test_case.fusion.updates().size(),
      test_case.fusion.op_count(), properties_of(test_case).size());
}

}  // namespace

Case plainest_form(Case reduced, const Predicate& still_fails,
                   const std::function<Case(const Case&)>& reduce_again) {
  std::set<std::string> tried = {corpus::print_case(reduced)};
  for (std::vector<Case> forms = plainer_forms_of(reduced); !forms.empty();) {
    const Case form = std::move(forms.front());
    forms.erase(forms.begin());
    if (!tried.insert(corpus::print_case(form)).second || !still_fails(form)) continue;
    Case smaller = reduce_again(form);
    if (weight_of_form(smaller) >= weight_of_form(reduced)) continue;
    reduced = std::move(smaller);
    forms = plainer_forms_of(reduced);
  }
  return reduced;
}

}  // namespace fissure::fuzz
