// The geometry of the page's pictures, as the values for the SVG templates of reports/templates.
// Each is null if there is nothing to draw.
#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "case_format/case.h"
#include "oracles/verdict.h"

namespace fissure::reports {

/// Inputs at the top and outputs at the bottom. A graph too large to read is not drawn.
nlohmann::json graph_picture(const Fusion& fusion);

nlohmann::json wrong_elements_picture(const oracles::Mismatch& mismatch);

struct Point {
  double seconds = 0;
  double value = 0;
};

/// A line over time, from zero on both axes.
nlohmann::json chart(std::string_view title, std::span<const Point> points);

}  // namespace fissure::reports
