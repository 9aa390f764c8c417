#include "reports/repros.h"

#include <algorithm>
#include <array>

#include "compiler/check.h"
#include "reports/cpp_repro.h"
#include "reports/python_repro.h"

namespace fissure::reports {
namespace {

using Faults = std::span<const std::string>;

struct Format {
  std::string_view name;
  std::string_view file;
  std::string (*print)(const corpus::Case&, Faults);
};

constexpr std::array<Format, 4> kFormats = {{
    {"cpp", "repro.cpp", [](const corpus::Case& c, Faults faults) { return cpp_repro(c, faults); }},
    {"python", "repro.py", [](const corpus::Case& c, Faults f) { return python_repro(c, f); }},
    {"torch", "repro_torch.py", [](const corpus::Case& c, Faults) { return torch_repro(c); }},
    {"nvfuser", "repro_nvfuser.py", [](const corpus::Case& c, Faults) { return nvfuser_repro(c); }},
}};

}  // namespace

std::vector<std::string> repro_formats() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

std::string print_repro(std::string_view format, const corpus::Case& test_case, Faults faults) {
  const auto* found = std::ranges::find(kFormats, format, &Format::name);
  if (found == kFormats.end()) refuse("there is no repro format named '{}'", format);
  return found->print(test_case, faults);
}

std::string_view script_format(std::string_view target) {
  return target == "fissure" ? "python" : target == "nvfuser" ? "nvfuser" : "torch";
}

std::vector<Repro> repros_of(const Finding& finding) {
  const corpus::Case test_case = corpus::parse_case(finding.reduced, "the reduced case");
  std::vector<Repro> repros;
  repros.reserve(kFormats.size());
  for (const Format& format : kFormats) {
    const std::string_view name =
        format.name == "python" ? script_format(finding.environment.target) : format.name;
    repros.push_back(
        {std::string(format.file), print_repro(name, test_case, finding.environment.faults)});
  }
  return repros;
}

}  // namespace fissure::reports
