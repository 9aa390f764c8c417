// The repros that a finding gets, in one table for the folder, the page and the command.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

struct Repro {
  std::string file;
  std::string text;
};

/// "cpp", "python", "torch" and "nvfuser".
std::vector<std::string> repro_formats();

std::string print_repro(std::string_view format, const corpus::Case& test_case,
                        std::span<const std::string> faults);

/// The format of repro.py: a target's finding is shown in its own language.
std::string_view script_format(std::string_view target);

/// One for each format.
std::vector<Repro> repros_of(const Finding& finding);

}  // namespace fissure::reports
