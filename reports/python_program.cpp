#include "reports/python_program.h"

#include <algorithm>
#include <set>

#include "case_format/program_text.h"
#include "reports/python_source.h"

namespace fissure::reports::python {
namespace {

using corpus::Statement;

constexpr std::string_view kGradient = R"(def gradient(y, values, transposed=False):
    """The values, again and again, in the shape of y."""
    flat = torch.tensor(values, dtype=y.dtype)[torch.arange(y.numel()) % len(values)].to(y.device)
    axes = list(range(y.dim()))[:: -1 if transposed else 1]
    return flat.view([y.shape[axis] for axis in axes]).permute(axes)


)";

// python/fissure/targets/_programs/draws.py knows what must hold for each.
bool is_draw(const Statement& statement) {
  static const std::set<std::string> kRandom = {"rand",       "rand_like", "randn",
                                                "randn_like", "randint",   "randint_like",
                                                "randperm",   "bernoulli", "dropout"};
  return kRandom.contains(corpus::op_name(statement)) && statement.results.size() == 1 &&
         !corpus::writes_in_place(statement);
}

std::string context_of(const Statement& statement) {
  Words contexts;
  if (statement.no_grad) contexts.emplace_back("torch.no_grad()");
  if (statement.autocast)
    contexts.push_back(fmt::format("torch.autocast(device, {})", torch_dtype(*statement.autocast)));
  return fmt::format("{}", fmt::join(contexts, ", "));
}

bool is_all_ones(const corpus::Gradient& gradient) {
  return gradient.values == std::vector{1.0} && !gradient.transposed;
}

}  // namespace

std::string program_function(const corpus::Case& test_case) {
  const corpus::Program& program = *test_case.program;
  const corpus::ProgramText text(program);
  const std::string breaks = style_of(test_case, "graph_breaks");
  Words parameters;
  Words returned;
  for (const corpus::ProgramInput& input : program.inputs)
    parameters.push_back(text.name(input.variable));
  for (const int output : program.outputs) returned.push_back(text.name(output));
  Body body;
  std::string context;
  bool uses_functional = false;
  for (std::size_t i = 0; i < program.statements.size(); ++i) {
    const Statement& statement = program.statements[i];
    if (context != context_of(statement)) {
      context = context_of(statement);
      if (!context.empty()) body.line("with {}:", context);
    }
    const std::string_view indent = context.empty() ? "" : "    ";
    if ((breaks == "everywhere" && i > 0) ||
        (breaks == "middle" && i == program.statements.size() / 2))
      body.line("{}torch._dynamo.graph_break()", indent);
    body.line("{}{}", indent, text.python(statement));
    uses_functional = uses_functional || statement.name.starts_with("F.");
    if (!is_draw(statement)) continue;
    returned.push_back(fmt::format("drawn{}", returned.size() - program.outputs.size()));
    body.line("{}{} = {}.detach().clone()", indent, returned.back(),
              text.name(statement.results[0]));
  }
  body.line("return {}", list(returned));
  return fmt::format("{}def f({}):\n{}",
                     uses_functional ? "import torch.nn.functional as F\n\n\n" : "",
                     fmt::join(parameters, ", "), body.text());
}

int draw_count(const corpus::Program& program) {
  return static_cast<int>(std::ranges::count_if(program.statements, is_draw));
}

std::string backward_helper(const corpus::Program& program) {
  return std::string(std::ranges::all_of(program.backward, is_all_ones) ? "" : kGradient);
}

std::size_t output_position(const corpus::Program& program, const corpus::Gradient& gradient) {
  return std::ranges::find(program.outputs, gradient.output) - program.outputs.begin();
}

std::string backward_pass(const corpus::Program& program) {
  if (program.backward.empty()) return "";
  Words roots;
  Words leaves;
  Words given;
  for (const corpus::Gradient& gradient : program.backward) {
    const std::string& y =
        roots.emplace_back(fmt::format("outputs[{}]", output_position(program, gradient)));
    Words values;
    for (const double value : gradient.values) values.push_back(corpus::python_number(value));
    given.push_back(is_all_ones(gradient)
                        ? fmt::format("{0}.new_ones({0}.shape)", y)
                        : fmt::format("gradient({}, {}{})", y, list(values),
                                      gradient.transposed ? ", transposed=True" : ""));
  }
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.inputs[i].requires_grad) leaves.push_back(fmt::format("inputs[{}]", i));
  }
  return fmt::format(
      "gradients = torch.autograd.grad(\n    {},\n    {},\n    {},\n    "
      "materialize_grads=True,\n)\n",
      list(roots), list(leaves), list(given));
}

}  // namespace fissure::reports::python
