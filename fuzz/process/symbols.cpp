#include "fuzz/process/symbols.h"

#include <cxxabi.h>
#include <fissure/error.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <optional>
#include <sstream>

#include "fuzz/process/native_stack.h"
#include "fuzz/process/process.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

struct Frame {
  fs::path library;
  std::string symbol;
  std::string offset;  // From the symbol, or else from the library's start.
};

// From "library(symbol+0x1f)[0x7f001f]", in which all but the address may be missing.
std::optional<Frame> frame_in(const std::string& line) {
  const std::size_t address = line.rfind("[0x");
  if (address == std::string::npos || !line.ends_with(']')) return std::nullopt;
  const std::size_t open = line.rfind('(', address);
  const std::size_t plus = line.rfind('+', address);
  if (open == std::string::npos || plus == std::string::npos || plus < open) return Frame();
  return Frame{line.substr(0, open), line.substr(open + 1, plus - open - 1),
               line.substr(plus + 1, line.find(')', plus) - plus - 1)};
}

// Without its parameters, which may fill a screen.
std::string function_of(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  std::string name = demangled ? demangled.get() : symbol;
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kUnnamed)) != std::string::npos;)
    name.erase(at, kUnnamed.size());
  constexpr std::size_t kLongest = 160;
  return name.empty() ? "??" : name.substr(0, std::min(name.find('('), kLongest));
}

// A reduction meets the same crash hundreds of times.
const std::string& own_function_at(const std::string& offset, std::span<const std::string> beside) {
  static std::map<std::string, std::string> names;
  if (names.contains(offset)) return names.at(offset);
  std::vector<std::string> command = {"addr2line", "--functions", "--exe", this_program()};
  command.insert(command.end(), beside.begin(), beside.end());
  try {
    constexpr double kSeconds = 20;
    const Exit exit = run_program(command, kSeconds);
    std::istringstream lines(exit.status == 0 && exit.signal == 0 ? exit.output : "");
    for (std::string place; const std::string& one : beside)
      std::getline(std::getline(lines, names[one]), place);
  } catch (const UserError&) {
    return names[offset];  // There is no addr2line.
  }
  return names[offset];
}

void name_own_frames(std::vector<Frame>& frames) {
  const fs::path program = this_program();
  std::vector<std::string> offsets;
  for (Frame& frame : frames) {
    std::error_code missing;
    // A program that was found on PATH goes by its bare name.
    if (fs::equivalent(frame.library, program, missing) || frame.library == program.filename())
      frame.library = program;
    if (frame.library == program && frame.symbol.empty()) offsets.push_back(frame.offset);
  }
  for (Frame& frame : frames) {
    if (frame.library == program && frame.symbol.empty())
      frame.symbol = own_function_at(frame.offset, offsets);
  }
}

}  // namespace

std::string with_named_frames(const std::string& output) {
  const std::size_t heading = output.rfind(kNativeStack);
  if (heading == std::string::npos) return output;
  const std::size_t begin = heading + sizeof kNativeStack - 1;
  std::vector<Frame> frames;
  std::size_t end = begin;
  for (std::size_t line_end = 0; (line_end = output.find('\n', end)) != std::string::npos;
       end = line_end + 1) {
    const std::optional<Frame> frame = frame_in(output.substr(end, line_end - end));
    if (!frame) break;
    frames.push_back(*frame);
  }
  name_own_frames(frames);
  std::string text = output.substr(0, begin);
  for (const Frame& frame : frames) {
    // A compiler names the libraries that it generates by a hash.
    constexpr std::size_t kHashLength = 32;
    const std::string library = frame.library.filename();
    const bool is_generated =
        library.empty() || std::min(library.find_first_of("._"), library.size()) >= kHashLength;
    text += fmt::format("  at {} ({})\n", function_of(frame.symbol),
                        is_generated ? "generated code" : library);
  }
  return text + output.substr(end);
}

}  // namespace fissure::fuzz
