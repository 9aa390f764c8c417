// A finding as text that is ready to paste into the tracker of the compiler that it is about.
#pragma once

#include "reports/repros.h"

namespace fissure::reports {

/// It fits an issue on GitHub: a script or a message that is too long gives way to a note. The
/// report on another compiler has nothing in it that needs Fissure to be understood or run.
std::string markdown_report(const Finding& finding, std::span<const Repro> repros);

}  // namespace fissure::reports
