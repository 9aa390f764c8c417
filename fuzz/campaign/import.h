// The importer is written in Python, as the scripts that it runs are.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

namespace fissure::fuzz {

/// `fissure import`, without its arguments.
std::vector<std::string> importer_command();

/// By its name: a Python file, or an ExportedProgram.
bool is_script(const std::filesystem::path& path);

/// Imports the script with these options, and calls `use` with each of its case files until a call
/// does not throw UserError. The files are gone afterwards, so errors name the script.
void with_imported_cases(const std::filesystem::path& script,
                         const std::vector<std::string>& options,
                         const std::function<void(const std::filesystem::path&)>& use);

}  // namespace fissure::fuzz
