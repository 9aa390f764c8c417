// What triage asks of a target in Python beside running cases. The other side is
// python/fissure/targets/_inspection.py. What is set here lasts as long as the sandbox's process.
// Fissure's own compiler answers nothing.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "fuzz/campaign/sandbox.h"

namespace fissure::fuzz {

/// Each method throws UserError with what the target raised.
class Inspector {
 public:
  explicit Inspector(Sandbox& sandbox) : sandbox_(sandbox) {}

  /// The compiler's, as its users call it.
  std::string name();

  /// Parts that can be left out, those that change the least first.
  std::vector<std::string> switches();
  oracles::Verdict judge_without(std::span<const std::string> switches,
                                 const corpus::Case& test_case);

  /// Runs a Python file in the target's process.
  void patch(const std::filesystem::path& file);

  /// Judges the case, and notes which lines of the compiler it runs: as those of a passing case, or
  /// of a failing one if its failure has this identity.
  oracles::Verdict judge_traced(const corpus::Case& test_case, const std::string& identity);

  /// The functions that every failing case has run, and no passing one.
  std::vector<std::string> suspects();

  /// Runs the script of a verdict without a failure, and gives it with checks of what it computed.
  std::string with_expected_values(const std::string& script);

 private:
  nlohmann::json ask(std::string_view question, nlohmann::json arguments);

  Sandbox& sandbox_;
};

}  // namespace fissure::fuzz
