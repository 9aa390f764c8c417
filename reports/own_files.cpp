#include "reports/own_files.h"

#include <fmt/format.h>

#include <fstream>

#include "reports/files.h"
#include "reports/summary.h"

namespace fissure::reports {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kList = ".fissure-files";

}  // namespace

OwnFiles::OwnFiles(fs::path folder) : folder_(std::move(folder)) {
  std::ifstream list(folder_ / kList);
  for (std::string name, hash; list >> hash >> name;) written_.emplace(name, hash);
}

void OwnFiles::write(const std::string& name, std::string_view text) {
  const fs::path file = folder_ / name;
  if (fs::is_regular_file(file) && read_file(file) != text && !is_own(name)) {
    fs::path backup;
    for (int i = 1; fs::exists(backup = folder_ / fmt::format("{}.~{}~", name, i)); ++i) continue;
    fs::rename(file, backup);
  }
  // Both digests are listed meanwhile, so that a kill can't make either text look like an edit.
  const std::pair entry(name, digest(text));
  if (written_.insert(entry).second) save();
  write_file(file, text);
  if (std::erase_if(written_, [&](auto& old) { return old.first == name && old != entry; }) > 0)
    save();
}

bool OwnFiles::remove(const std::string& name) {
  if (!is_own(name)) return false;
  fs::remove(folder_ / name);
  std::erase_if(written_, [&](auto& old) { return old.first == name; });
  save();
  return true;
}

void OwnFiles::remove_all() {
  for (const auto& [name, hash] : std::set(written_)) remove(name);
  std::error_code in_use;
  fs::remove(folder_ / kList, in_use);
  for (const fs::path& inner : fs::directory_iterator(folder_, in_use)) {
    if (fs::is_directory(inner)) fs::remove(inner, in_use);
  }
  fs::remove(folder_, in_use);
}

bool OwnFiles::is_own(const std::string& name) const {
  const fs::path file = folder_ / name;
  return fs::is_regular_file(file) && written_.contains({name, digest(read_file(file))});
}

void OwnFiles::save() const {
  std::string list;
  for (const auto& [name, hash] : written_) list += fmt::format("{} {}\n", hash, name);
  write_file(folder_ / kList, list);
}

}  // namespace fissure::reports
