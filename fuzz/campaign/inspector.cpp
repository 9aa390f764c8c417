#include "fuzz/campaign/inspector.h"

#include "compiler/check.h"
#include "fuzz/triage/evidence.h"
#include "reports/json.h"

namespace fissure::fuzz {
namespace {

using nlohmann::json;
using Names = std::vector<std::string>;

template <typename T>
T or_empty(const json& answer) {
  return answer.is_null() ? T() : answer.get<T>();
}

}  // namespace

std::string Inspector::name() { return or_empty<std::string>(ask("name", json::array())); }

Names Inspector::switches() { return or_empty<Names>(ask("switches", json::array())); }

oracles::Verdict Inspector::judge_without(std::span<const std::string> switches,
                                          const corpus::Case& test_case) {
  ask("switch_off", json::array({Names(switches.begin(), switches.end())}));
  oracles::Verdict verdict = sandbox_.judge(test_case);
  if (sandbox_.is_running()) ask("switch_off", json::array({Names()}));
  return verdict;
}

void Inspector::patch(const std::filesystem::path& file) {
  ask("patch", json::array({std::filesystem::absolute(file).string()}));
}

oracles::Verdict Inspector::judge_traced(const corpus::Case& test_case,
                                         const std::string& identity) {
  ask("start_trace", json::array());
  oracles::Verdict verdict = sandbox_.judge(test_case);
  json failed;
  if (verdict.failure ? identity_of(*verdict.failure) == identity : verdict.is_conclusive())
    failed = verdict.failure.has_value();
  if (sandbox_.is_running()) ask("stop_trace", json::array({failed}));
  return verdict;
}

Names Inspector::suspects() { return or_empty<Names>(ask("suspects", json::array())); }

std::string Inspector::with_expected_values(const std::string& script) {
  return or_empty<std::string>(ask("with_expected_values", json::array({script})));
}

json Inspector::ask(std::string_view question, json arguments) {
  const std::string text =
      sandbox_.inspect(reports::to_text({{"ask", question}, {"with", std::move(arguments)}}));
  if (text.empty()) return nullptr;
  json reply = json::parse(text);
  if (reply.contains("error")) refuse("{}", reply["error"].get<std::string>());
  return reply["answer"];
}

}  // namespace fissure::fuzz
