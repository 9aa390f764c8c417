// A target that is written in Python. Its worker greets with what the target declares, and then
// answers these requests:
//
//   environment   the versions of what it tests
//   load          a case's sources; gives the source with which a repro calls the target
//   call          one call of that case, with its storages; gives the outcome and all storages
//   warm_up       the source of a call's inputs; makes the call once, and gives the outcome
//   time          gives the outcome of that call, its microseconds and the copy rate
//   batch         several cases with all their calls; gives the outcomes of those that it finished
//   script        a repro, which it runs
//   inspect       a question of triage's
//
// The call of a program is judged by the worker, which gives a verdict in the place of the
// storages.
#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"
#include "fuzz/targets/call_traits.h"
#include "fuzz/targets/gpu_timer.h"
#include "fuzz/targets/python_worker.h"
#include "fuzz/targets/target.h"
#include "oracles/resources.h"
#include "reports/python_jax.h"
#include "reports/python_program.h"
#include "reports/python_repro.h"
#include "reports/python_source.h"
#include "reports/speed_repro.h"
#include "reports/target_repro.h"

namespace fissure::oracles {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contract, rounds_casts, keeps_subnormals, signs_zeros,
                                   extra_ulps, absolute_error, rounds_divisions, exact_remainders,
                                   defines_integer_edges, shares_views, shares_views_beside_updates,
                                   copies_updated_views, separates_results, checks_calls,
                                   materializes_outputs, keeps_order)

}  // namespace fissure::oracles

namespace fissure::fuzz {
namespace {

using nlohmann::json;
using oracles::Outcome;
using oracles::View;

using Style = std::map<std::string, std::string>;

// A batch's data is all in memory at once.
constexpr double kLargestBatchedCall = 1 << 20;

template <typename T>
std::set<T> named(const json& names, std::optional<T> (*find)(std::string_view),
                  std::string_view what) {
  std::set<T> result;
  for (const std::string name : names) {
    const std::optional<T> found = find(name);
    if (!found) refuse("the target's support names the {} \"{}\", and there is none", what, name);
    result.insert(*found);
  }
  return result;
}

/// An empty set stands for everything.
template <typename T>
void narrow(std::set<T>& wanted, const std::set<T>& supported, std::string_view what) {
  if (supported.empty()) return;
  if (wanted.empty()) wanted = supported;
  std::erase_if(wanted, [&](T item) { return !supported.contains(item); });
  if (wanted.empty()) refuse("the target supports none of the {} that were asked for", what);
}

json describe_arguments(const corpus::Case& test_case, const oracles::Inputs& inputs) {
  const Fusion& fusion = test_case.fusion;
  json arguments = json::array();
  for (const auto& argument : inputs.arguments) {
    const std::size_t i = arguments.size();
    const bool declared = i < fusion.inputs().size();
    if (const View* view = std::get_if<View>(&argument)) {
      arguments.push_back({{"buffer", view->buffer},
                           {"dtype", corpus::torch_name(view->dtype)},
                           {"sizes", view->sizes},
                           {"strides", view->strides},
                           {"offset", view->offset},
                           {"on_host", declared && fusion.inputs()[i].on_host}});
      if (test_case.program) {
        arguments.back()["requires_grad"] = test_case.program->inputs[i].requires_grad;
        arguments.back()["is_parameter"] = test_case.program->inputs[i].is_parameter;
      }
      continue;
    }
    Scalar value = std::get<Scalar>(argument);
    if (declared) {
      const DType dtype = fusion[fusion.inputs()[i].value].dtype;
      value = held_as(value, dtype);
    }
    // JSON has no NaN or infinity, so a real number goes as text.
    const double* real = std::get_if<double>(&value);
    arguments.push_back(real != nullptr ? json(fmt::format("{}", *real))
                                        : std::visit([](auto x) { return json(x); }, value));
  }
  return arguments;
}

// What the worker needs to judge a program.
json describe_checks(const corpus::Program& program) {
  json about = {{"functions", json::array()},
                {"backward", json::array()},
                {"draws", reports::python::draw_count(program)}};
  for (const corpus::Statement& statement : program.statements) {
    using Form = corpus::Statement::Form;
    if (statement.form == Form::Function || statement.form == Form::Method)
      about["functions"].push_back(statement.name);
  }
  for (const corpus::Gradient& gradient : program.backward) {
    json values;
    for (const double value : gradient.values) values.push_back(fmt::format("{}", value));
    about["backward"].push_back({{"output", reports::python::output_position(program, gradient)},
                                 {"values", values},
                                 {"transposed", gradient.transposed}});
  }
  return about;
}

json describe_program(const corpus::Case& test_case) {
  if (test_case.program) {
    return {{"text", corpus::print_case(test_case)},
            {"language", "program"},
            {"torch_source", reports::python::program_function(test_case)},
            {"nvfuser_source", ""},
            {"style", test_case.style},
            {"checks", describe_checks(*test_case.program)}};
  }
  const auto source = [&](const auto& print) -> std::string {
    try {
      return print(test_case);
    } catch (const NotSupported&) {
      return "";
    }
  };
  const auto nvfuser = [](const corpus::Case& c) {
    return reports::python::definition(c, reports::python::Dialect::NvFuser);
  };
  return {{"text", corpus::print_case(test_case)},
          {"torch_source", source(reports::torch_function)},
          {"nvfuser_source", source(nvfuser)},
          {"jax_source", source(reports::jax_function)},
          {"style", test_case.style}};
}

oracles::CallResult run_of(const json& reply, std::span<const std::string> buffers) {
  oracles::CallResult run;
  for (const std::string& buffer : buffers) run.buffers.push_back(std::as_bytes(std::span(buffer)));
  for (const json& output : reply.value("outputs", json::array())) {
    run.outputs.push_back(
        {output["buffer"],
         corpus::dtype_with_torch_name(output["dtype"].get<std::string>()).value(), output["sizes"],
         output["strides"], output["offset"]});
  }
  return run;
}

oracles::Failure failure_of(const json& found) {
  oracles::Failure failure{
      .kind = oracles::failure_kind_named(found["kind"].get<std::string>()).value(),
      .message = found["message"]};
  if (!found.contains("mismatch")) return failure;
  const json& where = found["mismatch"];
  failure.mismatch = {.tensor = where["tensor"],
                      .sizes = where["sizes"],
                      .wrong = where["wrong"],
                      .map = where["map"]};
  for (const json& element : where["examples"])
    failure.mismatch->examples.push_back(
        {element["index"], element["expected"], element["actual"]});
  return failure;
}

Outcome outcome_of(const json& reply, std::span<const std::string> buffers) {
  return {.runs = {run_of(reply, buffers)},
          .failure = reply.contains("failure") ? std::optional(failure_of(reply["failure"]))
                                               : std::nullopt,
          .elements = {reply.value("elements", std::int64_t{0}),
                       reply.value("unjudged", std::int64_t{0})}};
}

class PythonTarget : public Target {
 public:
  explicit PythonTarget(const RunnerSettings& settings) : settings_(settings) {
    const json declared = worker().greeting();
    contract_ = declared["contract"];
    const json& support = declared["support"];
    support_.ops = named(support["ops"], op_named, "op");
    support_.dtypes = named(support["dtypes"], dtype_named, "dtype");
    // A target gets what a later release adds only by naming it.
    for (const OpInfo& op : all_ops()) {
      const bool is_usual = op.family != Family::Leaf && corpus::format_version(op.op) == 1;
      if (support["ops"].empty() && is_usual) support_.ops.insert(op.op);
    }
    for (const Op op : named(support["without_ops"], op_named, "op")) support_.ops.erase(op);
    for (const DTypeInfo& row : kDTypeTable) {
      if (support["dtypes"].empty() && corpus::format_version(row.dtype) == 1)
        support_.dtypes.insert(row.dtype);
    }
    support_.program_dtypes = named(support["dtypes"], dtype_named, "dtype");
    std::set<std::string> without = support["without"];
    for (const CallTrait& trait : call_traits()) {
      const std::string name(trait.name);
      if (without.contains(name)) declined_.push_back(trait);
      if (!trait_named(name)) without.erase(name);
    }
    support_.without = named(without, trait_named, "trait");
    support_.without.insert({Trait::CompileOptions, Trait::TinyDevices});
    if (!contract_.checks_calls) support_.without.insert(Trait::InvalidCalls);
    support["styles"].get_to(support_.styles);
    support["program_styles"].get_to(support_.program_styles);
    if (!support["languages"].empty()) support["languages"].get_to(support_.languages);
    support_.takes_programs =
        declared["arrays"] == "torch" &&
        (support["languages"].empty() || support_.languages.contains("program"));
    declared["remedies"].get_to(remedies_);
    declared["baseline"].get_to(baseline_);
    facts_ = {.timeout = declared["timeout"], .batch_size = declared["batch_size"]};
    if (settings_.timeout == 0) settings_.timeout = facts_.timeout;
    script_.arrays = declared["arrays"] == "torch" ? reports::python::Arrays::Torch
                                                   : reports::python::Arrays::NumPy;
    script_.device = settings.device == DeviceKind::Cuda ? "cuda" : "cpu";
  }

  TargetFacts facts() override {
    try {
      const json reply = ask({{"do", "environment"}}, {}, facts_.timeout).message;
      reply["prefix"].get_to(facts_.prefix);
      reply["versions"].get_to(facts_.versions);
      return facts_;
    } catch (const WorkerLost& lost) {
      refuse("the target {} did not give its versions: {}", settings_.target, lost.how);
    }
  }

  [[nodiscard]] oracles::Contract contract() const override { return contract_; }

  [[nodiscard]] GeneratorSettings supported(GeneratorSettings settings) const override {
    narrow(settings.ops, support_.ops, "ops");
    narrow(settings.dtypes, support_.dtypes, "dtypes");
    settings.max_rank = std::min(settings.max_rank, kUsualMaxRank);
    settings.without.insert(support_.without.begin(), support_.without.end());
    settings.styles.insert(support_.styles.begin(), support_.styles.end());
    settings.program_styles = support_.program_styles;
    settings.program_dtypes = support_.program_dtypes;
    settings.languages = support_.languages;
    settings.takes_programs = support_.takes_programs;
    return settings;
  }

  [[nodiscard]] std::vector<std::pair<std::string, corpus::Case>> remedies(
      const corpus::Case& test_case) const override {
    std::vector<std::pair<std::string, corpus::Case>> variants;
    for (const auto& [name, style] : remedies_) {
      corpus::Case& variant = variants.emplace_back(name, test_case).second;
      for (const auto& [key, value] : style) variant.style[key] = value;
    }
    return variants;
  }

  [[nodiscard]] std::optional<corpus::Case> baseline(const corpus::Case& test_case) const override {
    corpus::Case variant = test_case;
    for (const auto& [key, value] : baseline_) variant.style[key] = value;
    return variant.style == test_case.style ? std::nullopt : std::optional(variant);
  }

  void begin_case() override {
    is_loaded_ = false;
    script_.calls.clear();
    script_.assertion.clear();
    script_.source.clear();
  }

  Outcome run(const corpus::Case& test_case, int call, const oracles::Inputs& inputs) override {
    if (test_case.program && !support_.takes_programs)
      return {Outcome::Kind::Declined, "the target takes no programs"};
    if (const CallTrait* trait = declined_trait(test_case.fusion, test_case.calls[call]))
      return {Outcome::Kind::Declined, std::string(trait->reason)};
    script_.timeout = settings_.timeout * weight_of(test_case);
    script_.calls.push_back(call);
    try {
      load(test_case);
      reply_ = ask({{"do", "call"}, {"arguments", describe_arguments(test_case, inputs)}},
                   inputs.buffers, script_.timeout);
    } catch (const WorkerLost& lost) {
      return outcome_after(lost);
    }
    if (reply_.message["kind"] == "declined") script_.calls.pop_back();
    return latest_outcome();
  }

  TimedCall time(const corpus::Case& test_case, int call) override {
    if (script_.arrays != reports::python::Arrays::Torch)
      return {.outcome = {Outcome::Kind::Declined, "only a target with torch's tensors is timed"}};
    if (const CallTrait* trait = declined_trait(test_case.fusion, test_case.calls[call]))
      return {.outcome = {Outcome::Kind::Declined, std::string(trait->reason)}};
    script_.timeout = settings_.timeout;
    try {
      load(test_case);
      reply_ = ask({{"do", "warm_up"}, {"source", reports::timing_source(test_case, call)}}, {},
                   script_.timeout);
      if (reply_.message["kind"] == "ran") {
        const TurnToTime turn;
        reply_ = ask({{"do", "time"}}, {}, script_.timeout);
      }
    } catch (const WorkerLost& lost) {
      return {.outcome = outcome_after(lost), .source = script_.source};
    }
    return {latest_outcome(),
            {reply_.message.value("microseconds", 0.0), reply_.message.value("copy_rate", 0.0)},
            script_.source};
  }

  BatchResults run_together(std::span<const corpus::Case> cases) override {
    BatchResults::Group sent;
    std::vector<oracles::Inputs> inputs;
    std::vector<oracles::Bytes> buffers;
    json request = {{"do", "batch"}};
    for (std::size_t i = 0; i < cases.size() && facts_.batch_size > 1; ++i) {
      const auto fits = [&](const corpus::Call& call) {
        return !call.must_refuse && declined_trait(cases[i].fusion, call) == nullptr &&
               bytes_of(call) <= kLargestBatchedCall;
      };
      if (cases[i].program && !support_.takes_programs) continue;
      if (cases[i].calls.empty() || !std::ranges::all_of(cases[i].calls, fits)) continue;
      sent.push_back(i);
      json& member = request["cases"].emplace_back(json{{"program", describe_program(cases[i])}});
      for (const corpus::Call& call : cases[i].calls) {
        const oracles::Inputs& given = inputs.emplace_back(oracles::inputs_of(call));
        member["calls"].push_back({{"arguments", describe_arguments(cases[i], given)},
                                   {"buffers", given.buffers.size()}});
        buffers.insert(buffers.end(), given.buffers.begin(), given.buffers.end());
      }
    }
    if (sent.size() < 2) return {};
    try {
      return results_of(ask(std::move(request), buffers, 2 * settings_.timeout), sent);
    } catch (const WorkerLost&) {
      return {.failed = {sent}};
    } catch (const TargetUnavailable&) {
      return {};  // Each case will meet that.
    }
  }

  [[nodiscard]] std::string script(const corpus::Case& test_case,
                                   const std::optional<oracles::Failure>& failure) const override {
    return script_.source.empty() ? "" : reports::target_repro(test_case, script_, failure);
  }

  std::string inspect(const std::string& question) override {
    try {
      return ask({{"do", "inspect"}, {"question", json::parse(question)}}, {}, facts_.timeout)
          .message.dump();
    } catch (const WorkerLost& lost) {
      refuse("the target's process ended: {}", lost.how);
    }
  }

  std::string run_script(const std::string& script) override {
    worker_.reset();
    try {
      const json reply = ask({{"do", "script"}, {"script", script}}, {}, settings_.timeout).message;
      worker_.reset();
      if (!reply.contains("error")) return "was run, and PASSED: it does not show this failure";
      return "was run, and failed: " + reply["error"].get<std::string>().substr(0, 200);
    } catch (const WorkerLost& lost) {
      return "was run, and failed: " + lost.how;
    }
  }

 private:
  static inline const std::map<std::string, Outcome::Kind> kKinds = {
      {"ran", Outcome::Kind::Ran},
      {"refused", Outcome::Kind::Refused},
      {"declined", Outcome::Kind::Declined},
      {"failed", Outcome::Kind::Failed},
      {"faulted", Outcome::Kind::Faulted}};

  [[nodiscard]] const CallTrait* declined_trait(const Fusion& fusion,
                                                const corpus::Call& call) const {
    const auto found =
        std::ranges::find_if(declined_, [&](auto& trait) { return trait.is_in(fusion, call); });
    return found == declined_.end() ? nullptr : &*found;
  }

  // A case's sources are spelled to suit all its calls.
  [[nodiscard]] corpus::Case without_declined_calls(corpus::Case test_case) const {
    std::erase_if(test_case.calls,
                  [&](auto& call) { return declined_trait(test_case.fusion, call) != nullptr; });
    return test_case;
  }

  void load(const corpus::Case& test_case) {
    if (is_loaded_) return;
    const json request = {{"do", "load"},
                          {"program", describe_program(without_declined_calls(test_case))}};
    script_.source = ask(request, {}, script_.timeout).message["source"];
    is_loaded_ = true;
  }

  [[nodiscard]] Outcome outcome_after(const WorkerLost& lost) const {
    if (lost.hung) throw Hang{script_.timeout};
    return {Outcome::Kind::Crashed, "the target's process ended: " + lost.how};
  }

  Outcome latest_outcome() {
    const json& reply = reply_.message;
    // Without torch, the worker can't ask whether an error has spoilt the GPU for its process.
    const bool is_unsure = reply["kind"] == "failed" && settings_.device == DeviceKind::Cuda &&
                           script_.arrays != reports::python::Arrays::Torch;
    if (reply["kind"] == "faulted" || reply["kind"] == "full" || is_unsure) worker_.reset();
    if (reply["kind"] == "full")
      throw oracles::OutOfResources(oracles::OutOfResources::Cause::Memory,
                                    "the GPU is out of memory");
    script_.assertion = reply.value("assertion", "");
    Outcome outcome = outcome_of(reply, reply_.buffers);
    outcome.kind = kKinds.at(reply["kind"]);
    outcome.message = reply["message"];
    return outcome;
  }

  PythonWorker& worker() {
    if (!worker_) worker_.emplace(*settings_.server, settings_.target);
    return *worker_;
  }

  PythonWorker::Reply ask(json request, std::span<const oracles::Bytes> buffers, double seconds) {
    for (const DTypeInfo& row : kDTypeTable)
      request["dtypes"].push_back(corpus::torch_name(row.dtype));
    try {
      return worker().ask(std::move(request), buffers, seconds);
    } catch (const WorkerLost&) {
      worker_.reset();
      throw;
    }
  }

  BatchResults results_of(PythonWorker::Reply reply, const BatchResults::Group& sent) {
    const auto group_of = [&](const json& positions) {
      BatchResults::Group group;
      for (const std::size_t position : positions) group.push_back(sent.at(position));
      return group;
    };
    BatchResults results{.memory = std::move(reply.buffers)};
    std::span<const std::string> rest = results.memory;
    for (const json& member : reply.message["cases"]) {
      const std::size_t position = sent.at(member["position"]);
      BatchResults::Finished& finished = results.finished[position];
      finished.company = group_of(member["company"]);
      for (const json& call : member["calls"]) {
        const std::size_t count = call["buffers"];
        finished.calls.push_back(outcome_of(call, rest.first(count)));
        rest = rest.subspan(count);
      }
    }
    for (const json& group : reply.message["failed"]) results.failed.push_back(group_of(group));
    if (!reply.message["sound"]) worker_.reset();
    return results;
  }

  RunnerSettings settings_;
  std::optional<PythonWorker> worker_;
  oracles::Contract contract_;
  GeneratorSettings support_;
  std::vector<CallTrait> declined_;
  TargetFacts facts_;
  std::vector<std::pair<std::string, Style>> remedies_;
  Style baseline_;

  // Of the case at hand.
  bool is_loaded_ = false;
  reports::TargetScript script_;
  PythonWorker::Reply reply_;
};

}  // namespace

std::unique_ptr<Target> make_python_target(const RunnerSettings& settings) {
  if (!settings.faults.empty()) refuse("faults can be planted only in the target fissure");
  return std::make_unique<PythonTarget>(settings);
}

}  // namespace fissure::fuzz
