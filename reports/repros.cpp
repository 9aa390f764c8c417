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
  std::string_view file;  // In a finding's folder, if it goes there.
  std::string (*print)(const corpus::Case&, Faults, std::string_view device);
};

template <std::string (*print)(const corpus::Case&)>
std::string for_another(const corpus::Case& test_case, Faults /*faults*/,
                        std::string_view /*device*/) {
  return print(test_case);
}

constexpr std::array<Format, 5> kFormats = {{
    {"cpp", "repro.cpp", cpp_repro},
    {"python", "repro.py", python_repro},
    {"torch", "repro_torch.py", for_another<torch_repro>},
    {"nvfuser", "repro_nvfuser.py", for_another<nvfuser_repro>},
    {"jax", "", for_another<jax_repro>},
}};

bool has_form(const Format& format, const corpus::Case& test_case) {
  return !test_case.program || format.name == "torch";
}

}  // namespace

std::vector<std::string> repro_formats() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

std::vector<std::string> repro_files() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) {
    if (!format.file.empty()) names.emplace_back(format.file);
  }
  return names;
}

std::string print_repro(std::string_view format, const corpus::Case& test_case, Faults faults) {
  const auto* found = std::ranges::find(kFormats, format, &Format::name);
  if (found == kFormats.end()) refuse("there is no repro format named '{}'", format);
  if (!has_form(*found, test_case))
    not_supported("a program has no repro in the format {}; use torch", format);
  return found->print(test_case, faults, {});
}

std::vector<Repro> repros_of(const Finding& finding) {
  const corpus::Case test_case = corpus::parse_case(finding.reduced, "the reduced case");
  const Environment& on = finding.environment;
  const bool is_own = on.target == "fissure";
  std::vector<Repro> repros;
  for (const Format& format : kFormats) {
    // A program's own script is in plain PyTorch already.
    if (format.file.empty() || (test_case.program && format.name != "python")) continue;
    try {
      const std::string text = format.name == "python" && (!is_own || !finding.script.empty())
                                   ? finding.script
                                   : format.print(test_case, on.faults, is_own ? on.device : "");
      if (!text.empty()) repros.push_back({std::string(format.file), text});
    } catch (const NotSupported&) {
      continue;
    }
  }
  return repros;
}

}  // namespace fissure::reports
