#include "fuzz/campaign/messages.h"

#include "reports/json.h"

namespace fissure::oracles {

static void to_json(nlohmann::json& json, const Verdict& verdict) {
  reports::Tally counts;
  counts.add(verdict);
  json = counts;
  json["features"] = verdict.features;
  json["script"] = verdict.script;
  if (verdict.failure) json["failure"] = *verdict.failure;
}

static void from_json(const nlohmann::json& json, Verdict& verdict) {
  verdict = {.calls = json.at("calls"),
             .inconclusive = json.at("inconclusive"),
             .declined = json.at("declined"),
             .exact_data = json.at("exact_data"),
             .real_data = json.at("real_data"),
             .eager_outside_bounds = json.at("eager_outside_bounds"),
             .features = json.at("features"),
             .declines = json.at("declines"),
             .script = json.at("script")};
  if (json.contains("failure")) verdict.failure = json["failure"].get<Failure>();
}

}  // namespace fissure::oracles

namespace fissure::fuzz {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Throttle, trigger, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Batch, positions, compile_ahead, throttles)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rechecked, fixed, changed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchReport, end, tally, suspects)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, kind, texts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Triaged, finding, others, cut_short)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Search, cases, seconds, unrelated, findings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GeneratorSettings, max_ops, max_calls, max_rank, max_elements,
                                   large_percent, large_elements, ops, dtypes, without, styles,
                                   languages, takes_programs, program_dtypes, program_styles)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TargetFacts, generator, timeout, batch_size, prefix, versions)

template <typename Message>
std::string encode(const Message& message) {
  return reports::to_text(message);
}

template <typename Message>
Message decode(std::string_view text) {
  return nlohmann::json::parse(text).get<Message>();
}

#define FISSURE_MESSAGE(Type)               \
  template std::string encode(const Type&); \
  template Type decode(std::string_view);

FISSURE_MESSAGE(Batch)
FISSURE_MESSAGE(BatchReport)
FISSURE_MESSAGE(Request)
FISSURE_MESSAGE(Triaged)
FISSURE_MESSAGE(Rechecked)
FISSURE_MESSAGE(Search)
FISSURE_MESSAGE(oracles::Verdict)
FISSURE_MESSAGE(TargetFacts)
FISSURE_MESSAGE(std::vector<std::string>)

}  // namespace fissure::fuzz
