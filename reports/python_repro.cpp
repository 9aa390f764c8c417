#include "reports/python_repro.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "compiler/graph/op_table.h"
#include "corpus/data.h"
#include "corpus/spelling.h"
#include "reports/python_source.h"

namespace fissure::reports {
namespace python {
namespace {

using corpus::Call;
using corpus::Case;
using corpus::Data;
using corpus::Storage;
using corpus::TensorArgument;

/// A storage of up to this many elements is written out, which reads better than its recipe.
constexpr std::int64_t kMaxListed = 24;

constexpr std::string_view kDevice =
    "device = \"cuda\" if torch.cuda.is_available() else \"cpu\"\n";

constexpr std::string_view kDataFunction =
    R"(def data(kind, n, dtype, low, high, seed, special=(), device=device):
    """n numbers from low to high, hashed from their positions."""
    h = torch.arange(n, device=device) + seed * 0x9E3779B9 % 2**32
    for _ in range(2):
        h = (h ^ h >> 16) * 0x45D9F3B % 2**32
    h ^= h >> 16
    u = h.double() / 2**32
    x = (low + ((u * (high - low + 1)).floor() if kind == "integers" else u * (high - low))).to(dtype)
    if special:
        x = torch.where(h % 8 == 0, x.new_tensor(special)[h // 8 % len(special)], x)
    x.recipe = (kind, low, high, seed)  # For `fissure import`.
    return x


)";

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
    return is_floating(node.dtype) && (family == Family::Pointwise || family == Family::Reduction ||
                                       family == Family::Scan || family == Family::Library);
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

bool needs_recipe(const Storage& storage) {
  return storage.data.kind != Data::Kind::Values && storage.elements > kMaxListed;
}

std::string numbers(const std::vector<Scalar>& values, DType dtype) {
  constexpr std::size_t kWidth = 88;
  std::string text;
  std::size_t line_start = 0;
  for (const Scalar& value : values) {
    if (text.size() - line_start > kWidth) {
      line_start = (text += ",\n        ").size();
    } else if (!text.empty()) {
      text += ", ";
    }
    text += number(value, dtype);
  }
  return "[" + text + "]";
}

std::string storage_expression(const Storage& storage, bool on_host) {
  const auto& [dtype, elements, data] = storage;
  const std::string_view device = on_host ? "\"cpu\"" : "device";
  if (needs_recipe(storage)) {
    std::string text =
        fmt::format("data(\"{}\", {}, {}, {}, {}, seed={}",
                    corpus::kRecipeNames[static_cast<int>(data.kind)], elements, torch_dtype(dtype),
                    number(data.low, DType::F64), number(data.high, DType::F64), data.seed);
    if (data.kind == Data::Kind::Special) {
      text += ", special=" + numbers(corpus::special_values(dtype), dtype);
    }
    return text + (on_host ? ", device=\"cpu\")" : ")");
  }
  std::vector<Scalar> values(elements <= kMaxListed ? elements
                                                    : std::min(elements, std::ssize(data.values)));
  if (data.kind == Data::Kind::Values && !data.values.empty()) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = data.values[i % data.values.size()];
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = corpus::element_at(storage, i);
  }
  std::string text = fmt::format("torch.tensor({}, dtype={}, device={})", numbers(values, dtype),
                                 torch_dtype(dtype), device);
  if (values.size() == elements) return text;
  text += fmt::format(".repeat({})", (elements - 1) / values.size() + 1);
  return elements % values.size() == 0 ? text : fmt::format("{}[:{}].clone()", text, elements);
}

/// Statements that bind `inputs`.
std::string inputs(const Fusion& fusion, const Call& call) {
  std::vector<int> users(call.storages.size());
  std::vector<bool> on_host(call.storages.size());
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<TensorArgument>(&call.arguments[i])) {
      ++users[tensor->storage];
      if (i < fusion.inputs().size() && fusion.inputs()[i].on_host) on_host[tensor->storage] = true;
    }
  }
  std::string text;
  Words storages;
  for (std::size_t i = 0; i < users.size(); ++i) {
    storages.push_back(storage_expression(call.storages[i], on_host[i]));
    if (users[i] < 2) continue;
    text += fmt::format("storage{} = {}\n", i, storages[i]);
    storages[i] = fmt::format("storage{}", i);
  }
  text += "inputs = [\n";
  for (const corpus::Argument& argument : call.arguments) {
    if (const auto* scalar = std::get_if<Scalar>(&argument)) {
      text += fmt::format("    {},\n", number(*scalar, corpus::natural_dtype(*scalar)));
      continue;
    }
    const auto& [storage, sizes, strides, offset] = std::get<TensorArgument>(argument);
    text += "    " + storages[storage];
    if (sizes != Dims{call.storages[storage].elements} || strides != Dims{1} || offset != 0) {
      text += fmt::format(".as_strided({}, {}{})", tuple(sizes), tuple(strides),
                          offset == 0 ? "" : fmt::format(", {}", offset));
    }
    text += ",\n";
  }
  return text + "]\n";
}

struct Script {
  std::string standard_imports;
  std::string imports;  // Beside torch.
  std::string definition;
  std::string call;
  std::string refusal;  // The exception of a call that must be refused; without one, none is made.
};

std::string assemble(const Case& test_case, const Script& script) {
  std::string calls;
  bool has_recipes = false, has_refusals = false;
  for (const Call& call : test_case.calls) {
    if (call.must_refuse && script.refusal.empty()) continue;
    has_recipes |= std::ranges::any_of(call.storages, needs_recipe);
    has_refusals |= call.must_refuse;
    calls += "\n" + inputs(test_case.fusion, call);
    if (call.must_refuse) {
      calls += fmt::format("with contextlib.suppress({}):  # This call is invalid.\n    ",
                           script.refusal);
    }
    calls += script.call + "\n";
  }
  return fmt::format("{}import torch\n{}\n{}{}\n\n{}{}{}",
                     has_refusals ? "import contextlib\n\n" : script.standard_imports,
                     script.imports, comment(test_case), kDevice, has_recipes ? kDataFunction : "",
                     script.definition, calls);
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

}  // namespace
}  // namespace python

std::string python_repro(const corpus::Case& test_case, std::span<const std::string> faults) {
  using namespace python;
  const std::string setup = fmt::format(
      "\n\noptions = fissure.Options(\n    {},\n)\n"
      "with FusionDefinition(options=options, strict=False) as fd:\n    nvfuser_fusion(fd)\n",
      fmt::join(option_arguments(test_case.options, faults), ",\n    "));
  return assemble(test_case,
                  {.imports = "\nimport fissure\nfrom fissure import DataType, FusionDefinition\n",
                   .definition = definition(test_case, Dialect::Fissure) + setup,
                   .call = "fd.validate(inputs, device=device)",
                   .refusal = "fissure.UserError"});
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

std::string torch_repro(const corpus::Case& test_case) {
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
