// Turns what the stages have made into a Plan: Sizes become slots, and buffers get lifetimes.
#pragma once

#include "compiler/runtime/plan.h"
#include "compiler/schedule/launches.h"

namespace fissure {

void build_plan(Plan& plan, const Fusion& fusion, const Aliases& aliases, const Graph& graph,
                const Segmentation& segmentation, std::vector<Work> work,
                std::span<const Guard> guards);

}  // namespace fissure
