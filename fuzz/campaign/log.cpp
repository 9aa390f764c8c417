#include "fuzz/campaign/log.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "fuzz/process/process.h"
#include "reports/phrases.h"

namespace fissure::fuzz {

Log::Log(std::FILE* file)
    : file_(file), is_terminal_(isatty(fileno(file)) != 0), began_(now()), printed_at_(began_) {}

Log::~Log() { write({}); }

void Log::write(const std::string& text) {
  if (std::exchange(has_live_line_, false)) std::fputs("\r\x1b[K", file_);
  std::fputs(text.c_str(), file_);
  std::fflush(file_);
}

void Log::line(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, '?');
  write(plain + '\n');
}

void Log::progress(double seconds, const reports::Run& run, std::size_t in_triage) {
  status([&] {
    const double rate = static_cast<double>(run.tally.cases) / seconds;
    return fmt::format("{}  {} ({:.{}f}/s)  {}  {}  {}{}", reports::duration(seconds),
                       reports::counted(run.tally.cases, "case"), rate, rate < 10 ? 2 : 0,
                       reports::counted(run.tally.calls, "call"),
                       reports::counted(std::ssize(run.tally.features), "feature"),
                       reports::counted(std::ssize(run.findings), "finding"),
                       in_triage > 0 ? fmt::format("  {} in triage", in_triage) : "");
  });
}

void Log::status(const std::function<std::string()>& make_text) {
  // A night's log gets a line a minute.
  const double interval = is_terminal_ ? 0.2 : std::clamp((now() - began_) / 20, 5.0, 60.0);
  if (now() < printed_at_ + interval) return;
  printed_at_ = now();
  std::string text = make_text();
  if (!is_terminal_) return line(text);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, '?');
  // A line that wraps can't be drawn over.
  winsize size{};
  if (ioctl(fileno(file_), TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    text = text.substr(0, size.ws_col - 1);
  }
  write(text);
  has_live_line_ = true;
}

}  // namespace fissure::fuzz
