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
void to_json(nlohmann::json& json, const Trigger& trigger);
void from_json(const nlohmann::json& json, Trigger& trigger);
void to_json(nlohmann::json& json, const Tally& tally);
void from_json(const nlohmann::json& json, Tally& tally);
void to_json(nlohmann::json& json, const Suspect& suspect);
void from_json(const nlohmann::json& json, Suspect& suspect);
void to_json(nlohmann::json& json, const Finding& finding);
void from_json(const nlohmann::json& json, Finding& finding);

/// Bytes that are no UTF-8, as a crashing process may print, become U+FFFD.
std::string to_text(const nlohmann::json& json, int indent = -1);

/// For the two bodies of a type that is declared above.
#define FISSURE_JSON(Type, ...)                                                             \
  void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) {              \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))                \
  }                                                                                         \
  void from_json(const nlohmann::json& nlohmann_json_j, Type& nlohmann_json_t) {            \
    const Type nlohmann_json_default_obj;                                                   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM_WITH_DEFAULT, __VA_ARGS__)) \
  }

}  // namespace fissure::reports
