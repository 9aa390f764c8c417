#include "fuzz/triage/stack.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <sstream>

namespace fissure::fuzz {
namespace {

using oracles::Failure;
using oracles::FailureKind;
using Lines = std::vector<std::string>;

constexpr std::size_t kFrames = 3;
constexpr std::size_t kLongestMessage = 300;
constexpr std::string_view kPythonFrame = "  File \"";
constexpr std::string_view kNativeFrame = "  at ";

Lines lines_of(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

bool has(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

bool starts(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.starts_with(part); });
}

// What is quoted or bracketed, and each word with a digit in it, becomes one "_".
std::string without_names_and_numbers(std::string_view text) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string plain;
  for (std::size_t at = 0; at < text.size() && plain.size() < kLongestMessage;) {
    const char first = text[at];
    const bool opens = (first == '\'' && (at == 0 || !is_word(text[at - 1]))) || first == '[';
    const std::size_t close = opens ? text.find(first == '[' ? ']' : first, at + 1) : text.npos;
    std::size_t end = close == text.npos ? at + 1 : close + 1;
    while (is_word(first) && end < text.size() && is_word(text[end])) ++end;
    const std::string_view piece = text.substr(at, end - at);
    const bool varies = close != text.npos || piece.find_first_of("0123456789") != piece.npos;
    plain += varies ? "_" : piece;
    for (const std::string_view list : {"_, _", "_*_", "_._", "-_"}) {
      if (plain.ends_with(list)) plain.replace(plain.size() - list.size(), list.size(), "_");
    }
    at = end;
  }
  return plain;
}

// From `  File "/a/b.py", line 3, in f`. Nothing for generated code, and for Fissure's own.
std::string python_frame(const std::string& line) {
  const std::string path = line.substr(kPythonFrame.size(), line.rfind('"') - kPythonFrame.size());
  const std::filesystem::path file(path);
  constexpr std::size_t kHashLength = 32;
  if (has(path, {"<", "/fissure/targets/"}) || file.stem().string().size() > kHashLength) return {};
  return file.filename().string() + ':' + line.substr(line.rfind(' ') + 1);
}

Lines python_frames(const Lines& lines) {
  Lines frames;
  for (const std::string& line : lines) {
    if (!line.starts_with(kPythonFrame)) continue;
    if (std::string frame = python_frame(line); !frame.empty())
      frames.insert(frames.begin(), std::move(frame));
  }
  return frames;
}

// From `  at function (library)`. A failed assertion ends in the C library too, but says so.
Lines native_frames(const Failure& failure) {
  const bool gave_up = has(failure.message, {"Assertion ", "what(): "});
  Lines frames;
  for (const std::string& line : lines_of(failure.message)) {
    if (!line.starts_with(kNativeFrame)) continue;
    const std::size_t open = line.rfind(" (");
    const std::string library = line.substr(open + 2, line.size() - open - 3);
    const std::string function = line.substr(kNativeFrame.size(), open - kNativeFrame.size());
    const bool is_runtime = starts(library, {"libc.so", "libstdc++", "libgcc", "libpthread"});
    if (is_runtime && frames.empty() && gave_up) continue;
    if (is_runtime || function == "??" || has(library, {"python", "generated"})) break;
    frames.push_back(fmt::format("{}:{}", library, function));
  }
  return frames;
}

}  // namespace

std::vector<std::string> frames_of(const Failure& failure) {
  Lines frames;
  if (failure.kind == FailureKind::Crash) frames = native_frames(failure);
  const bool brings_news =
      starts(failure.check, {"simulator", "graph:", "kernel:", "cuda", "nvrtc",
                             "torch:", "harness:", "an exception that"}) ||
      has(failure.check, {" in generated code", " in a compiler:", " in NVRTC:", " in C++:"});
  if (failure.kind == FailureKind::InternalError && !failure.check.empty() && !brings_news) {
    frames = python_frames(lines_of(failure.message));
    // A check in C++ is named by the first line alone.
    if (frames.empty() || !failure.check.ends_with(frames.front())) frames = {failure.check};
  }
  frames.resize(std::min(frames.size(), kFrames));
  return frames;
}

std::string message_of(const Failure& failure) {
  const Lines lines = lines_of(failure.message);
  if (failure.check.empty()) return lines.empty() ? "" : without_names_and_numbers(lines.front());
  const auto innermost = std::find_if(lines.rbegin(), lines.rend(), [](const std::string& line) {
    return line.starts_with(kPythonFrame);
  });
  if (failure.kind != FailureKind::InternalError || innermost == lines.rend() ||
      !failure.check.ends_with(innermost->substr(innermost->rfind(' ') + 1))) {
    return failure.check;
  }
  // The frame is followed by its statement, which is indented, and then by the exception.
  const auto raised = std::find_if(innermost.base(), lines.end(),
                                   [](const std::string& line) { return !line.starts_with(' '); });
  std::string message = failure.check;
  if (raised != lines.end()) message += " | " + without_names_and_numbers(*raised);
  if (raised != innermost.base() && !python_frame(*innermost).empty())
    message += " |" + innermost.base()->substr(3);
  return message;
}

}  // namespace fissure::fuzz
