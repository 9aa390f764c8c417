// The outline of a case file: comment, header, fusion or program, options, calls, end.
#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>
#include <system_error>

#include "case_format/parse_parts.h"
#include "case_format/spelling.h"
#include "compiler/check.h"
#include "compiler/planning.h"

namespace fissure::corpus {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

// Removes the first line from `text`, with its LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line = text.substr(0, end - text.begin());
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

DeviceDescription read_device(Line& line) {
  DeviceDescription device;
  visit_device_fields(device, [](std::string_view, auto& field, int usual) { field = usual; });
  std::set<std::string_view> given;
  while (!line.at_end()) {
    const std::string_view name = line.name("a field of the device");
    if (!given.insert(name).second) refuse("{} is given twice", excerpt(name));
    line.expect("=");
    bool known = false;
    visit_device_fields(device, [&](std::string_view field_name, auto& field, int) {
      if (field_name != name) return;
      field = static_cast<int>(line.integer(name, 0, std::numeric_limits<int>::max()));
      known = true;
    });
    if (!known) refuse("a device has no field {}", excerpt(name));
  }
  check_device(device);
  return device;
}

class CaseReader {
 public:
  void read(std::string_view text) {
    Line line(text);
    if (!line.at_end() && in_body() && program_ && !call_ && program_->read(text)) return;
    if (line.at_end()) {
      if (part_ == Part::Comment) read_comment(text);
      return;
    }
    switch (part_) {
      case Part::Comment:
        read_header(line);
        break;
      case Part::Body:
        read_statement(line);
        break;
      case Part::Ended:
        line.unexpected("nothing after 'end'");
    }
    line.expect_end();
  }

  [[nodiscard]] bool in_body() const { return part_ == Part::Body; }

  Case finish() {
    if (part_ == Part::Comment) refuse("the file has no case: expected 'fissure 1'");
    if (part_ == Part::Body) refuse("the file is truncated: its last line must be 'end'");
    case_.comment.erase(case_.comment.find_last_not_of('\n') + 1);
    case_.fusion = std::move(definition_.fusion());
    if (program_) case_.program = std::move(program_->program());
    return std::move(case_);
  }

 private:
  enum class Part : std::uint8_t { Comment, Body, Ended };

  void read_comment(std::string_view text) {
    const std::size_t mark = text.find('#');
    if (mark == std::string_view::npos) return;
    text.remove_prefix(mark + (text.substr(mark).starts_with("# ") ? 2 : 1));
    case_.comment.append(text.substr(0, text.find_last_not_of(" \t") + 1)).push_back('\n');
  }

  void read_header(Line& line) {
    if (!line.accept("fissure")) {
      line.unexpected("'fissure 1', with which a case begins");
    }
    if (const std::int64_t version = line.integer(); version < 1 || version > kFormatVersion) {
      refuse("the case has format version {}, and this release reads versions up to {}", version,
             kFormatVersion);
    }
    part_ = Part::Body;
  }

  void read_statement(Line& line) {
    if (line.at_assignment()) {
      call_ ? call_->read_statement(line) : definition_.read_definition(line);
    } else if (line.accept("call")) {
      finish_call();
      const bool must_refuse = line.accept("must_refuse");
      if (must_refuse && program_) refuse("a program has no calls that must be refused");
      call_.emplace(program_ ? program_->declarations() : definition_.declarations(), must_refuse);
    } else if (line.accept("end")) {
      if (!call_) refuse("a case needs at least one call");
      finish_call();
      part_ = Part::Ended;
    } else if (call_) {
      line.unexpected("'name = ...', call or end");
    } else if (line.accept("program")) {
      if (!definition_.fusion().nodes().empty())
        refuse("'program' must come right after the header");
      program_.emplace();
    } else if (line.accept("output")) {
      definition_.read_output(line);
    } else if (line.accept("update")) {
      definition_.read_update(line);
    } else {
      read_option(line);
    }
  }

  void read_option(Line& line) {
    const auto read_names = [&](std::set<std::string>& names) {
      do {
        names.insert(line.text());
      } while (line.accept(","));
      static_cast<void>(Switches(case_.options));
    };
    if (line.accept("disable")) {
      read_names(case_.options.disabled);
    } else if (line.accept("force")) {
      read_names(case_.options.forced);
    } else if (line.accept("device")) {
      if (case_.options.device) refuse("the case already has a device");
      case_.options.device = read_device(line);
    } else if (line.accept("style")) {
      const std::string key = line.text();
      line.expect("=");
      if (!case_.style.emplace(key, line.text()).second) {
        refuse("the style {} is given twice", excerpt(key));
      }
    } else {
      line.unexpected("'name = ...', output, update, disable, force, device, style or call");
    }
  }

  void finish_call() {
    if (call_) case_.calls.push_back(call_->finish());
  }

  Part part_ = Part::Comment;
  Case case_;
  FusionReader definition_;
  std::optional<ProgramReader> program_;
  std::optional<CallReader> call_;
};

}  // namespace

Case parse_case(std::string_view text, std::string_view file) {
  if (text.size() > kMaxFileBytes) refuse("{}:1: the file is past the limit of 16 MiB", file);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    refuse("{}:1: the file is binary or UTF-16; save it as UTF-8", file);
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  CaseReader reader;
  int number = 0;
  std::string_view line;
  try {
    while (!text.empty()) {
      ++number;
      line = take_line(text);
      reader.read(line);
    }
    line = {};
    return reader.finish();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    const bool cut_short = text.empty() && reader.in_body() && !line.empty() &&
                           line.find("end") == std::string_view::npos;
    refuse("{}:{}: {}{}", file, std::max(number, 1), error.what(),
           cut_short ? "; the file is truncated here" : "");
  }
}

Case load_case(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> buffer;
  // A pipe has no size to ask for, so reading stops once the limit is passed.
  while (stream && text.size() <= kMaxFileBytes) {
    text.append(buffer.data(), stream.read(buffer.data(), buffer.size()).gcount());
  }
  if (!stream && !stream.eof()) {
    refuse("{}: cannot be read: {}", path.string(), std::generic_category().message(errno));
  }
  return parse_case(text, path.string());
}

}  // namespace fissure::corpus
