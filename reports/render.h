// Fills in the Mustache templates of reports/templates, which make HTML, SVG and XML. They escape
// every value, so nothing from a case or an error message can be taken for markup.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace fissure::reports {

/// In a section, an empty string counts as false. Any template may include any other by its name.
std::string render(const std::string& template_name, const nlohmann::json& values);

}  // namespace fissure::reports
