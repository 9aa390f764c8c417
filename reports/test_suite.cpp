#include "reports/test_suite.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "reports/cpp_repro.h"

namespace fissure::reports {
namespace {

constexpr std::string_view kMark = "Written by `fissure export`.";

constexpr std::string_view kPytestStart = R"py(import subprocess
import sys

import pytest


def run(folder, script):
    """In a process of its own, so that a crash or a hang fails one test."""
    file = folder / "case.py"
    file.write_text(script, encoding="utf-8")
    result = subprocess.run([sys.executable, file], capture_output=True, timeout={:.0f})
    assert result.returncode == 0, result.stderr.decode(errors="replace")[-4000:]
)py";

// A script's own start is no part of what a case may take.
constexpr double kStartSeconds = 120;

std::string identifier(const std::string& name, std::set<std::string>& taken) {
  std::string plain = name;
  std::ranges::replace_if(
      plain, [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; }, '_');
  std::string unique = plain;
  for (int number = 2; !taken.insert(unique).second; ++number)
    unique = fmt::format("{}_{}", plain, number);
  return unique;
}

// The script as it is, unless it has something that would end or spoil a raw string.
std::string script_literal(const std::string& script) {
  const auto is_odd = [](unsigned char c) { return c >= 0x7f || (c < ' ' && c != '\n'); };
  if (script.find("'''") == std::string::npos && script.ends_with('\n') &&
      std::ranges::none_of(script, is_odd))
    return fmt::format("r'''\n{}'''", script);
  return fmt::format("{:?}", script);
}

}  // namespace

std::string pytest_file(std::span<const ExportedTest> tests, double timeout) {
  std::string text =
      fmt::format("# {}\n", kMark) + fmt::format(kPytestStart, timeout + kStartSeconds);
  std::set<std::string> taken;
  for (const ExportedTest& test : tests) {
    text += "\n\n";
    if (!test.known_as.empty())
      text += fmt::format("@pytest.mark.xfail(strict=True, reason={:?})\n", test.known_as);
    text += fmt::format("def test_{}(tmp_path):\n", identifier(test.name, taken));
    text += test.skipped_as.empty()
                ? fmt::format("    run(tmp_path, {})\n", script_literal(test.script))
                : fmt::format("    pytest.skip({:?})\n", test.skipped_as);
  }
  return text;
}

std::string googletest_file(std::span<const ExportedTest> tests, const Environment& environment) {
  std::string text;
  std::set<std::string> taken;
  for (const ExportedTest& test : tests) {
    const CppCheck check = cpp_check(test.test_case, environment.faults, environment.device);
    std::string body = fmt::format("{}\n  EXPECT_EQ({}, \"\");\n", check.statements, check.failure);
    if (!test.known_as.empty()) {
      body = fmt::format(
          "{0}\n  const std::string failure = {1};\n"
          "  ASSERT_NE(failure, \"\") << \"This known bug is fixed: \" << {2};\n"
          "  GTEST_SKIP() << \"A known bug: \" << {2} << '\\n' << failure;\n",
          check.statements, check.failure, cpp_literal(test.known_as));
    }
    if (!test.skipped_as.empty())
      body = fmt::format("  GTEST_SKIP() << {};\n", cpp_literal(test.skipped_as));
    text +=
        fmt::format("\nTEST(Cases, {}) {{\n{}}}\n", identifier("case_" + test.name, taken), body);
  }
  return fmt::format("// {}\n{}", kMark, with_includes(text));
}

bool is_exported(std::string_view text) { return text.substr(0, text.find('\n')).ends_with(kMark); }

}  // namespace fissure::reports
