// The repros that a finding gets, in one table for the folder, the page and the command.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

struct Repro {
  std::string file;
  std::string text;
};

/// "cpp", "python", "torch", "nvfuser" and "jax".
std::vector<std::string> repro_formats();

/// The names of a finding's repros.
std::vector<std::string> repro_files();

/// Throws NotSupported if the format can't express the case.
std::string print_repro(std::string_view format, const corpus::Case& test_case,
                        std::span<const std::string> faults);

/// repro.py calls the finding's own target. The others are there if they can express its case.
std::vector<Repro> repros_of(const Finding& finding);

}  // namespace fissure::reports
