// Keeps the case that is running in a file, so that whatever ends the process (a sanitizer, a
// timeout, a kill) leaves it as text beside libFuzzer's own artifact. Include it once per program.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <span>
#include <string>

namespace fissure::fuzz {

class OnRecord {
 public:
  /// Takes libFuzzer's command line, for its -artifact_prefix.
  static void set_up(std::span<char*> arguments) {
    constexpr std::string_view kFlag = "-artifact_prefix=";
    std::string_view prefix;
    for (const std::string_view argument : arguments) {
      if (argument.starts_with(kFlag)) prefix = argument.substr(kFlag.size());
    }
    path_ = fmt::format("{}case-{}.fusion", prefix, getpid());
    fmt::print(stderr, "A case that fails will be left in {}\n", path_);
  }

  explicit OnRecord(std::string_view text) { std::ofstream(path_, std::ios::binary) << text; }
  OnRecord(const OnRecord&) = delete;
  OnRecord& operator=(const OnRecord&) = delete;
  ~OnRecord() {
    if (std::uncaught_exceptions() == 0) std::remove(path_.c_str());
  }

  [[noreturn]] void fail(std::string_view message) const {
    fmt::print(stderr, "{}\nThe case is in {}\n", message, path_);
    std::abort();
  }

 private:
  static inline std::string path_;
};

}  // namespace fissure::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  fissure::fuzz::OnRecord::set_up(std::span(*arguments, *count));
  return 0;
}
