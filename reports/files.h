// Reading and writing whole files, with errors that name the file and the cause.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace fissure::reports {

/// A file that users write has a limit, and one that Fissure wrote has none.
std::string read_file(const std::filesystem::path& path, std::optional<std::size_t> most_mib = {});

/// Replaces a file in one step, and makes its folder if need be. Whatever happens meanwhile, a
/// crash or a full disk, the file holds all of the old text or all of the new. Throws UserError.
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace fissure::reports
