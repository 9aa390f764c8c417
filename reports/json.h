// The JSON form of the record's types, for the stored record and for messages between processes.
// The member names are the stored format. A member that is missing takes its default, so that new
// ones can be added within a format version.
#pragma once

#include <nlohmann/json.hpp>

#include "reports/record.h"

namespace fissure::oracles {

void to_json(nlohmann::json& json, const Failure& failure);
void from_json(const nlohmann::json& json, Failure& failure);
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ElementCount, all, unjudged)

}  // namespace fissure::oracles

namespace fissure::reports {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Range, begin, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Environment, target, device, faults, version,
                                                commit, torch, nvrtc, driver, gpu, vectors, timeout,
                                                tensor_bytes, compiler, python, versions, folder)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plan, seed, shard, shards, max_ops, corpus, ops,
                                                dtypes, languages, speed_limit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Sample, seconds, cases, calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Trigger, needs, properties, irrelevant, symptoms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Evidence, kind, symptom, form, message, frames,
                                                layer, culprits, trigger)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KnownCase, path, evidence, fixed, seen_on, vectors)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Workaround, style, disable)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KnownBug, signature, link, cases, fails_in,
                                                workaround, patch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, cases, passed_over, calls, inconclusive,
                                                declined, exact_data, real_data,
                                                eager_outside_bounds, features, declines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Suspect, index, text, failure, history, script,
                                                original, hits, avoids)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Finding, signature, hits, reductions, failure,
                                                reduced, original, before, ops, elements, minimal,
                                                reduction_seconds, failures, tries, evidence,
                                                worked_around_by, functions, explanation, kernels,
                                                sanitizer, script, script_result, origin,
                                                environment)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Run, id, plan, environment, next, open, seconds,
                                                time_limit, time_left, cut_short, doubt, tally,
                                                timeline, first_reached, unreached, suspects,
                                                findings, known)

/// Bytes that are no UTF-8, as a crashing process may print, become U+FFFD.
std::string to_text(const nlohmann::json& json, int indent = -1);

}  // namespace fissure::reports
