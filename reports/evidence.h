// What triage has learned of a failure's cause, and the bugs that are known by it. fuzz/triage
// gathers and compares these; here they are only stored and put into words.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace fissure::reports {

/// What a case must have in order to fail, in the properties of fuzz/triage/properties.h.
struct Trigger {
  /// The case passed after an edit that took away all of one of these sets, and nothing else that
  /// matters. So a case with the same bug has at least one property from each.
  std::vector<std::set<std::string>> needs;
  std::set<std::string> properties;  // All that the case has,
  std::set<std::string> irrelevant;  // and those without which it failed all the same.
  std::set<std::string> symptoms;    // Of the case and of its edits that failed.

  [[nodiscard]] bool is_learned() const { return !symptoms.empty(); }
};

struct Evidence {
  std::string kind;     // "wrong-result" for any wrong code, and else the kind of the failure.
  std::string symptom;  // How this very case fails.
  std::string form;     // A digest of the case, but for names, data and the order of statements.

  // Of an error or a crash.
  std::string message;              // Without names and numbers.
  std::vector<std::string> frames;  // The innermost first, if they are the compiler's own.

  std::string layer;                  // Of another target: the first of its remedies that passes.
  std::vector<std::string> culprits;  // It passes without any one of these switches.
  Trigger trigger;
};

struct KnownCase {
  std::string path;     // Relative to the known-bugs file.
  Evidence evidence;    // As recorded when it was listed. If none was, only its form and kind.
  bool fixed = false;   // It passed in this run.
  std::string seen_on;  // The target and device of its evidence, if it has any,
  std::string vectors;  // and the vector instructions, if the device is a CPU.
};

struct Workaround {
  std::map<std::string, std::string> style;
  std::set<std::string> disable;  // Switches of the target.

  [[nodiscard]] bool empty() const { return style.empty() && disable.empty(); }
};

struct KnownBug {
  std::string signature;  // For people.
  std::string link;
  std::vector<KnownCase> cases;
  std::vector<std::string> fails_in;  // Releases of the target.
  Workaround workaround;
  std::string patch;  // A Python file, relative to the known-bugs file.

  /// Tells it from the others of its file.
  [[nodiscard]] const std::string& name() const { return cases.at(0).path; }

  [[nodiscard]] bool is_fixed() const {
    for (const KnownCase& one : cases) {
      if (!one.fixed) return false;
    }
    return true;
  }
};

}  // namespace fissure::reports
