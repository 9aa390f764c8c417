// What a campaign prints: one live line on a terminal, and plain lines anywhere else. A log that
// can't be written never stops the campaign.
#pragma once

#include <cstdio>
#include <functional>

#include "reports/record.h"

namespace fissure::fuzz {

class Log {
 public:
  explicit Log(std::FILE* file);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  /// Control characters, which a case or a target could steer the terminal with, become '?'.
  void line(std::string_view text);

  /// Says how things stand, if it is time to: in the live line, or now and then in a plain one.
  void status(const std::function<std::string()>& text);

  /// The status of a campaign.
  void progress(double seconds, const reports::Run& run, std::size_t in_triage);

 private:
  void write(const std::string& text);

  std::FILE* file_;
  bool is_terminal_;
  bool has_live_line_ = false;
  double began_;
  double printed_at_;
};

}  // namespace fissure::fuzz
