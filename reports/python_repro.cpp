#include "reports/python_repro.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "case_format/spelling.h"
#include "compiler/graph/op_table.h"
#include "reports/python_inputs.h"
#include "reports/python_jax.h"
#include "reports/python_program.h"
#include "reports/python_source.h"

namespace fissure::reports {
namespace python {
namespace {

using corpus::Call;
using corpus::Case;

constexpr std::string_view kCompiledCheck = R"(

def check(inputs, compiled=torch.compile(fusion, backend={}, dynamic={}, fullgraph=True)):
    copies = copy.deepcopy(inputs)
    got, want = compiled(*inputs), fusion(*copies)
    torch.testing.assert_close([got, inputs], [want, copies], {}equal_nan=True)
{}
)";

constexpr std::string_view kSharingCheck =
    R"(    shared = lambda ts: [a.untyped_storage() is b.untyped_storage() for a in ts for b in ts]
    tensors = lambda values: [x for x in values if torch.is_tensor(x) and x.numel()]
    assert shared(tensors(got + inputs)) == shared(tensors(want + copies)), "other sharing"
)";

constexpr std::string_view kStridesCheck =
    R"(    strides = lambda x: [step for n, step in zip(x.shape, x.stride()) if n > 1 and x.numel()]
    assert all(strides(got[i]) == strides(want[i]) for i in {}), "other strides"
)";

/// Of the outputs, beyond their values. Only those with an axis order promise their strides.
std::string output_checks(const Fusion& fusion) {
  if (fusion.outputs().empty()) return {};
  Words ordered;
  for (std::size_t i = 0; i < fusion.outputs().size(); ++i) {
    if (fusion.outputs()[i].axis_order) ordered.push_back(std::to_string(i));
  }
  return std::string(kSharingCheck) +
         (ordered.empty() ? "" : fmt::format(kStridesCheck, list(ordered)));
}

/// Floats that are only moved must come out as they went in, and the default tolerance would hide
/// one that was rounded on the way.
bool computes_floats(const Fusion& fusion) {
  return std::ranges::any_of(fusion.nodes(), [](const Node& node) {
    const Family family = info(node.op).family;
    return is_floating(part_of(node.dtype)) &&
           (node.op == Op::ScatterAdd || family == Family::Pointwise ||
            family == Family::Reduction || family == Family::Scan || family == Family::Library);
  });
}

std::string quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string quoted_list(const auto& names) {
  Words words;
  for (const std::string& name : names) words.push_back(python::quoted(name));
  return list(words);
}

/// It comes after the imports, where Python no longer looks for a declaration of the encoding.
std::string comment(const Case& test_case) {
  std::string text;
  std::istringstream lines(test_case.comment);
  for (std::string line; std::getline(lines, line);) {
    const bool is_plain = std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; });
    text += line.empty() ? "#\n" : fmt::format("# {}\n", is_plain ? line : python::quoted(line));
  }
  return text.empty() ? text : text + "\n";
}

struct Script {
  Arrays arrays = Arrays::Torch;
  std::string standard_imports;
  std::string imports;  // Beside the arrays' own.
  std::string device = R"("cuda" if torch.cuda.is_available() else "cpu")";
  std::string definition;
  std::string call;
  std::string refusal;  // The exception of a call that must be refused; without one, none is made.
};

std::string assemble(const Case& test_case, const Script& script) {
  std::string calls;
  std::vector<const Call*> made;
  bool has_refusals = false;
  for (const Call& call : test_case.calls) {
    if (call.must_refuse && script.refusal.empty()) continue;
    made.push_back(&call);
    has_refusals |= call.must_refuse;
    calls += "\n" + inputs(script.arrays, test_case, call);
    if (call.must_refuse) {
      calls += fmt::format("with contextlib.suppress({}):  # This call is invalid.\n    ",
                           script.refusal);
    }
    calls += script.call + "\n";
  }
  return fmt::format("{}{}{}\n{}{}\n{}{}{}",
                     has_refusals ? "import contextlib\n\n" : script.standard_imports,
                     imports_for(script.arrays, test_case), script.imports, comment(test_case),
                     script.device.empty() ? "" : "device = " + script.device + "\n\n",
                     input_helpers(script.arrays, made), script.definition, calls);
}

/// The arguments of fissure.Options.
Words option_arguments(const Options& options, std::span<const std::string> faults) {
  Words arguments;
  if (!options.disabled.empty()) arguments.push_back("disabled=" + quoted_list(options.disabled));
  if (!options.forced.empty()) arguments.push_back("forced=" + quoted_list(options.forced));
  if (options.device) {
    Words fields;
    corpus::visit_device_fields(*options.device, [&](auto name, auto value, auto usual) {
      if (value != usual) fields.push_back(fmt::format("{}={}", name, value));
    });
    arguments.push_back(
        fmt::format("device=fissure.DeviceDescription({})", fmt::join(fields, ", ")));
  }
  arguments.emplace_back("verify=True");
  if (!faults.empty()) arguments.push_back("plant=" + quoted_list(faults));
  return arguments;
}

/// Defines `fd`.
std::string fissure_definition(const Case& test_case, std::span<const std::string> faults) {
  return fmt::format(
      "{}\n\noptions = fissure.Options(\n    {},\n)\n"
      "with FusionDefinition(options=options, strict=False) as fd:\n    nvfuser_fusion(fd)\n",
      definition(test_case, Dialect::Fissure),
      fmt::join(option_arguments(test_case.options, faults), ",\n    "));
}

constexpr char kFissureImports[] =
    "import fissure\nfrom fissure import DataType, FusionDefinition\n";

}  // namespace
}  // namespace python

std::string fissure_source(const corpus::Case& test_case, std::span<const std::string> faults) {
  return fmt::format(
      "{}\n\n{}\n\ndef call(*inputs):\n    return fd.execute(inputs, device=device)\n\n",
      python::kFissureImports, python::fissure_definition(test_case, faults));
}

std::string python_repro(const corpus::Case& test_case, std::span<const std::string> faults,
                         std::string_view device) {
  using namespace python;
  Script script = {.imports = std::string("\n") + kFissureImports,
                   .definition = fissure_definition(test_case, faults),
                   .call = "fd.validate(inputs, device=device)",
                   .refusal = "fissure.UserError"};
  if (!device.empty()) script.device = device == "cuda" ? R"("cuda")" : R"("cpu")";
  return assemble(test_case, script);
}

std::string nvfuser_repro(const corpus::Case& test_case) {
  using namespace python;
  return assemble(test_case,
                  {.imports = "from nvfuser_direct import DataType, FusionDefinition\n",
                   .definition = definition(test_case, Dialect::NvFuser) +
                                 "\n\nwith FusionDefinition() as fd:\n    nvfuser_fusion(fd)\n",
                   .call = "outputs = fd.execute(inputs, device=device)",
                   .refusal = "RuntimeError"});
}

std::string jax_repro(const corpus::Case& test_case) {
  using namespace python;
  return assemble(test_case, {.arrays = Arrays::NumPy,
                              .imports = std::string(kJaxImports),
                              .device = "",
                              .definition = jax_function(test_case) + "\n",
                              .call = "outputs = call(*inputs)\nprint(outputs)"});
}

std::string torch_repro(const corpus::Case& test_case) {
  if (test_case.program) {
    const std::string backward = python::backward_pass(*test_case.program);
    return python::assemble(
        test_case, {.definition = python::backward_helper(*test_case.program) +
                                  python::program_function(test_case) + "\n",
                    .call = "outputs = f(*inputs)\n" + backward +
                            (backward.empty() ? "print(outputs)" : "print(outputs, gradients)")});
  }
  const std::string backend = python::style_of(test_case, "backend");
  if (!backend.empty() && backend != "none") {
    const std::string shapes = python::style_of(test_case, "shapes");
    const std::string check =
        fmt::format(python::kCompiledCheck, python::quoted(backend),
                    shapes == "static"    ? "False"
                    : shapes == "dynamic" ? "True"
                                          : "None",
                    python::computes_floats(test_case.fusion) ? "" : "rtol=0, atol=0, ",
                    python::output_checks(test_case.fusion));
    return python::assemble(test_case, {.standard_imports = "import copy\n\n",
                                        .definition = torch_function(test_case) + check,
                                        .call = "check(inputs)"});
  }
  return python::assemble(test_case, {.definition = torch_function(test_case) + "\n",
                                      .call = "outputs = fusion(*inputs)\nprint(outputs)"});
}

}  // namespace fissure::reports
