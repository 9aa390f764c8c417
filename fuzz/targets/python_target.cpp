// A target that is written in Python. The other side is python/fissure/targets/_worker.py. Each
// request and each reply is one message of JSON, followed by one for each of its buffers.
#include <nlohmann/json.hpp>

#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"
#include "fuzz/targets/peer.h"
#include "fuzz/targets/target.h"
#include "reports/python_repro.h"
#include "reports/python_source.h"

namespace fissure::oracles {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contract, rounds_casts, keeps_subnormals, signs_zeros,
                                   extra_ulps, absolute_error, rounds_divisions, exact_remainders,
                                   defines_integer_edges, shares_views, shares_views_beside_updates,
                                   copies_updated_views, separates_results, checks_calls)

}  // namespace fissure::oracles

namespace fissure::fuzz {
namespace {

using nlohmann::json;
using oracles::Outcome;
using oracles::View;

using Style = std::map<std::string, std::string>;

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

json describe_arguments(const Fusion& fusion, const oracles::Inputs& inputs) {
  json arguments = json::array();
  for (const auto& argument : inputs.arguments) {
    const std::size_t i = arguments.size();
    const bool declared = i < fusion.inputs().size();
    if (const View* view = std::get_if<View>(&argument)) {
      arguments.push_back({{"buffer", view->buffer},
                           {"dtype", name_of(view->dtype)},
                           {"sizes", view->sizes},
                           {"strides", view->strides},
                           {"offset", view->offset},
                           {"on_host", declared && fusion.inputs()[i].on_host}});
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

json describe_program(const corpus::Case& test_case) {
  return {
      {"text", corpus::print_case(test_case)},
      {"torch_source", reports::torch_function(test_case)},
      {"nvfuser_source", reports::python::definition(test_case, reports::python::Dialect::NvFuser)},
      {"style", test_case.style}};
}

class PythonTarget : public Target {
 public:
  explicit PythonTarget(const RunnerSettings& settings) : command_(settings.python) {
    command_.insert(command_.end(), {"-P", "-m", "fissure.targets._worker", settings.target,
                                     settings.device == DeviceKind::Cuda ? "cuda" : "cpu"});
    const json declared = start();
    contract_ = declared["contract"];
    const json& support = declared["support"];
    support_.ops = named(support["ops"], op_named, "op");
    if (const auto lacking = named(support["without_ops"], op_named, "op"); !lacking.empty()) {
      for (const OpInfo& op : all_ops()) {
        if (support["ops"].empty() && op.family != Family::Leaf) support_.ops.insert(op.op);
        if (lacking.contains(op.op)) support_.ops.erase(op.op);
      }
    }
    support_.dtypes = named(support["dtypes"], dtype_named, "dtype");
    support_.without = named(support["without"], trait_named, "trait");
    support_.without.insert({Trait::CompileOptions, Trait::TinyDevices});
    if (!contract_.checks_calls) support_.without.insert(Trait::InvalidCalls);
    support["styles"].get_to(support_.styles);
    declared["remedies"].get_to(remedies_);
  }

  [[nodiscard]] oracles::Contract contract() const override { return contract_; }

  [[nodiscard]] GeneratorSettings supported(GeneratorSettings settings) const override {
    narrow(settings.ops, support_.ops, "ops");
    narrow(settings.dtypes, support_.dtypes, "dtypes");
    settings.max_rank = std::min(settings.max_rank, kUsualMaxRank);
    settings.without.insert(support_.without.begin(), support_.without.end());
    settings.styles.insert(support_.styles.begin(), support_.styles.end());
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

  void begin_case() override { has_program_ = false; }

  Outcome run(const corpus::Case& test_case, int /*call*/, const oracles::Inputs& inputs) override {
    json request = {{"arguments", describe_arguments(test_case.fusion, inputs)},
                    {"buffers", inputs.buffers.size()}};
    if (!peer_) start();
    if (!has_program_) {
      const Outcome printed =
          oracles::attempt([&] { request["program"] = describe_program(test_case); });
      if (printed.kind != Outcome::Kind::Ran) return printed;
    }
    has_program_ = true;
    // A case's comment may be in any encoding.
    const std::string text = request.dump(-1, ' ', false, json::error_handler_t::replace);
    peer_->send(std::as_bytes(std::span(text)));
    for (const oracles::Bytes buffer : inputs.buffers) peer_->send(buffer);

    const std::optional<json> reply = receive();
    if (!reply) return {Outcome::Kind::Crashed, "the target's process ended: " + bury()};
    Outcome outcome = {kKinds.at((*reply)["kind"]), (*reply)["message"]};
    oracles::Run& run = outcome.runs.emplace_back();
    run.buffers.assign(buffers_.begin(), buffers_.end());
    for (const json& output : (*reply)["outputs"]) {
      run.outputs.push_back({output["buffer"], *dtype_named(output["dtype"].get<std::string>()),
                             output["sizes"], output["strides"], output["offset"]});
    }
    if (outcome.kind == Outcome::Kind::Faulted) peer_.reset();
    return outcome;
  }

 private:
  static inline const std::map<std::string, Outcome::Kind> kKinds = {
      {"ran", Outcome::Kind::Ran},
      {"refused", Outcome::Kind::Refused},
      {"declined", Outcome::Kind::Declined},
      {"failed", Outcome::Kind::Failed},
      {"faulted", Outcome::Kind::Faulted}};

  /// Gives what the target declares.
  json start() {
    peer_.emplace(command_);
    has_program_ = false;
    const std::optional<json> greeting = receive();
    if (!greeting) refuse("Python ended before it had loaded the target: {}", bury());
    if (greeting->contains("error")) refuse("{}", (*greeting)["error"].get<std::string>());
    return *greeting;
  }

  std::optional<json> receive() {
    const auto text = peer_->receive();
    if (!text) return std::nullopt;
    json message =
        json::parse(std::string_view(reinterpret_cast<const char*>(text->data()), text->size()));
    buffers_.clear();
    while (buffers_.size() < message["buffers"].get<std::size_t>()) {
      auto buffer = peer_->receive();
      if (!buffer) return std::nullopt;
      buffers_.push_back(std::move(*buffer));
    }
    return message;
  }

  std::string bury() {
    std::string how = peer_->bury();
    peer_.reset();
    return how;
  }

  std::vector<std::string> command_;
  std::optional<Peer> peer_;
  oracles::Contract contract_;
  GeneratorSettings support_;
  std::vector<std::pair<std::string, Style>> remedies_;
  bool has_program_ = false;                     // The peer has the case at hand.
  std::vector<std::vector<std::byte>> buffers_;  // Of the latest reply.
};

}  // namespace

std::unique_ptr<Target> make_python_target(const RunnerSettings& settings) {
  if (!settings.faults.empty()) refuse("faults can be planted only in the target fissure");
  return std::make_unique<PythonTarget>(settings);
}

}  // namespace fissure::fuzz
