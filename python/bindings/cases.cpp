#include <string>
#include <tuple>

#include "case_format/body.h"
#include "case_format/case.h"
#include "case_format/spelling.h"
#include "compiler/check.h"
#include "fuzz/faults/faults.h"
#include "fuzz/generator/features.h"
#include "fuzz/generator/generator.h"
#include "fuzz/process/fork_server.h"
#include "fuzz/program/eager.h"
#include "fuzz/program/generator.h"
#include "fuzz/program/rows.h"
#include "fuzz/speed/floor.h"
#include "fuzz/speed/large_cases.h"
#include "fuzz/targets/check.h"
#include "python/bindings/bindings.h"
#include "reports/python_repro.h"
#include "reports/python_source.h"

namespace fissure::python {
namespace {

using corpus::Case;
using Names = std::vector<std::string>;

corpus::Storage make_storage(std::string_view dtype, std::int64_t elements, std::string_view recipe,
                             double low, double high, std::uint64_t seed,
                             std::vector<Scalar> values) {
  const auto* name = std::ranges::find(corpus::kRecipeNames, recipe);
  if (name == corpus::kRecipeNames.end()) refuse("there is no recipe named '{}'", recipe);
  const auto kind = static_cast<corpus::Data::Kind>(name - corpus::kRecipeNames.begin());
  return {dtype_from(dtype), elements, {kind, low, high, seed, std::move(values)}};
}

using TensorTuple = std::tuple<int, Dims, Dims, std::int64_t>;

corpus::Call make_call(std::vector<corpus::Storage> storages, const py::list& arguments,
                       bool must_refuse) {
  corpus::Call call{.storages = std::move(storages), .must_refuse = must_refuse};
  for (const py::handle argument : arguments) {
    if (py::isinstance<py::tuple>(argument)) {
      const auto [storage, sizes, strides, offset] = argument.cast<TensorTuple>();
      call.arguments.emplace_back(corpus::TensorArgument{storage, sizes, strides, offset});
    } else {
      call.arguments.emplace_back(argument.cast<Scalar>());
    }
  }
  return call;
}

/// As `make_call` takes them.
py::list arguments_of(const corpus::Call& call) {
  py::list arguments;
  for (const corpus::Argument& argument : call.arguments) {
    if (const auto* x = std::get_if<corpus::TensorArgument>(&argument)) {
      arguments.append(TensorTuple(x->storage, x->sizes, x->strides, x->offset));
    } else {
      arguments.append(std::get<Scalar>(argument));
    }
  }
  return arguments;
}

fuzz::GeneratorSettings make_settings(int max_ops, int max_calls, int max_rank,
                                      std::int64_t max_elements, const Names& ops,
                                      const Names& dtypes, const Names& without) {
  fuzz::GeneratorSettings settings{.max_ops = max_ops,
                                   .max_calls = max_calls,
                                   .max_rank = max_rank,
                                   .max_elements = max_elements};
  for (const std::string& name : ops) settings.ops.insert(op_from(name));
  for (const std::string& name : dtypes) settings.dtypes.insert(dtype_from(name));
  for (const std::string& name : without) settings.without.insert(fuzz::trait_named(name).value());
  return settings;
}

fuzz::Choices choices_from(const py::function& below) {
  return fuzz::Choices(
      [&below](std::uint64_t count) { return below(count).cast<std::uint64_t>(); });
}

/// Nothing if that case of the seed is not worth timing.
std::optional<Case> generate_large(std::uint64_t seed, std::uint64_t index,
                                   const fuzz::GeneratorSettings& settings) {
  Case test_case = fuzz::generate(seed, index, fuzz::for_timing(settings));
  return fuzz::is_worth_timing(test_case) ? std::optional(std::move(test_case)) : std::nullopt;
}

std::string check(Case test_case, const std::optional<bool>& on_gpu, const Names& planted) {
  test_case.options.hook = faults::plant(planted);
  if (!on_gpu) return fuzz::check(test_case);
  return fuzz::check(test_case, *on_gpu ? fuzz::DeviceKind::Cuda : fuzz::DeviceKind::Simulator);
}

/// A target that is written in Python, in a process of its own.
class TargetProcess {
 public:
  TargetProcess(std::string python, const std::string& package, const std::string& target,
                bool on_gpu)
      : runner_(
            fuzz::make_runner({.target = target,
                               .device = on_gpu ? fuzz::DeviceKind::Cuda : fuzz::DeviceKind::Cpu,
                               .server = std::make_shared<fuzz::ForkServer>(
                                   fuzz::Interpreter{std::move(python), package}, target,
                                   on_gpu ? "cuda" : "cpu")})) {}

  /// What is wrong, with a script that shows it; or nothing.
  std::string check(const Case& test_case) {
    const oracles::Verdict verdict = runner_->judge(test_case);
    return verdict.failure ? describe(*verdict.failure) + "\n\n" + verdict.script : "";
  }

 private:
  std::unique_ptr<fuzz::Runner> runner_;
};

}  // namespace

void bind_cases(py::module_& module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;

  py::class_<corpus::Storage>(module, "Storage")
      .def(py::init(&make_storage))
      .def_property_readonly("dtype", [](const corpus::Storage& s) { return name_of(s.dtype); })
      .def_readonly("elements", &corpus::Storage::elements)
      .def("prefix",
           [](corpus::Storage storage, std::int64_t elements) {
             storage.elements = std::min(storage.elements, elements);
             return storage;
           })
      .def(
          "fill",
          [](const corpus::Storage& storage, std::uintptr_t address) {
            corpus::fill(storage, reinterpret_cast<void*>(address));  // NOLINT(*-no-int-to-ptr)
          },
          Unlocked());
  py::class_<corpus::Call>(module, "Call")
      .def(py::init(&make_call))
      .def_readonly("storages", &corpus::Call::storages)
      .def_property_readonly("arguments", &arguments_of);

  py::class_<Case>(module, "Case")
      .def(py::init(
          [](std::string comment, Fusion fusion, Options options, std::vector<corpus::Call> calls) {
            return Case{
                std::move(comment), std::move(fusion), std::move(options), {}, std::move(calls)};
          }))
      .def_static("parse", &corpus::parse_case, Unlocked())
      .def_static("load", [](const std::string& path) { return corpus::load_case(path); })
      .def("text", [](const Case& c) { return py::bytes(corpus::print_case(c)); })
      .def("op_count", [](const Case& c) { return corpus::op_count(c); })
      .def("call_count", [](const Case& c) { return c.calls.size(); })
      .def("features", &fuzz::case_features)
      .def("is_program", [](const Case& c) { return c.program.has_value(); })
      .def("without_needless_types",
           [](Case c) {
             if (c.program) fuzz::drop_needless_types(*c.program, c.calls.at(0));
             return c;
           })
      .def("python_repro",
           [](const Case& c, const Names& planted) { return reports::python_repro(c, planted); })
      .def("nvfuser_repro", &reports::nvfuser_repro)
      .def("nvfuser_definition",
           [](const Case& c) {
             return reports::python::definition(c, reports::python::Dialect::NvFuser);
           })
      .def("torch_function", &reports::torch_function)
      .def("traffic", [](const Case& c) { return fuzz::floor_of(c.fusion, c.calls.at(0)).traffic; })
      .def_readonly("fusion", &Case::fusion)
      .def_readonly("calls", &Case::calls)
      .def("torch_repro", &reports::torch_repro)
      .def("check", &check, Unlocked());

  py::class_<fuzz::GeneratorSettings>(module, "GeneratorSettings").def(py::init(&make_settings));
  module.def("traits",
             [] { return Names(fuzz::trait_names().begin(), fuzz::trait_names().end()); });
  module.def("generate", [](const py::function& below, const fuzz::GeneratorSettings& settings) {
    fuzz::Choices choices = choices_from(below);
    return fuzz::generate(choices, settings);
  });
  module.def("generate_large", &generate_large, Unlocked());
  module.def("program_ops", &fuzz::program_ops);
  module.def("generate_program",
             [](const py::function& below, const fuzz::GeneratorSettings& settings,
                const std::set<std::string>& focus) {
               // Autograd does not run under the GIL.
               const py::gil_scoped_release unlocked;
               fuzz::Choices choices([&below](std::uint64_t count) {
                 const py::gil_scoped_acquire locked;
                 return below(count).cast<std::uint64_t>();
               });
               return fuzz::generate_program(choices, settings, focus);
             });
  py::class_<TargetProcess>(module, "TargetProcess")
      .def(py::init<std::string, std::string, std::string, bool>(), Unlocked())
      .def("check", &TargetProcess::check, Unlocked());
  module.def("generate_tensor",
             [](const py::function& below, const fuzz::GeneratorSettings& settings) {
               fuzz::Choices choices = choices_from(below);
               const corpus::Call call = fuzz::generate_tensor(choices, settings);
               const auto& tensor = std::get<corpus::TensorArgument>(call.arguments.at(0));
               return std::tuple(call.storages.at(0), tensor.sizes, tensor.strides, tensor.offset);
             });
}

}  // namespace fissure::python
