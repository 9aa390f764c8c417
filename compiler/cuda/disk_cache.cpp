#include "compiler/cuda/disk_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <vector>

#include "compiler/cuda/hash.h"

namespace fissure::cuda {
namespace {

namespace fs = std::filesystem;

// Each shard is a folder with its own share of the bytes, so that an insertion lists few files.
constexpr int kShards = 32;
constexpr std::string_view kFormat = "kernels-v1";

std::string header(std::string_view key, std::string_view value) {
  return fmt::format("{:016x} {:016x}\n", key.size(), stable_hash(value));
}

// Also clears away the temporary files of writers that died, once they are the oldest.
void trim(const fs::path& shard, std::int64_t bytes) {
  struct File {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(shard)) {
    std::error_code vanished;
    const File file{entry.last_write_time(ignored), entry.file_size(vanished), entry.path()};
    if (!vanished) files.push_back(file);
  }
  std::ranges::sort(files, std::greater(), &File::used);
  for (const File& file : files) {
    bytes -= file.bytes;
    if (bytes < 0) fs::remove(file.path, ignored);
  }
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::int64_t bytes)
    : folder_(std::move(folder)), bytes_(bytes) {}

fs::path DiskCache::default_folder() {
  if (const char* folder = std::getenv("FISSURE_CACHE_DIR")) return folder;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0') {
    return fs::path(cache) / "fissure";
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? fs::path(home) / ".cache/fissure" : fs::path();
}

fs::path DiskCache::path_of(std::string_view key) const {
  const std::uint64_t hash = stable_hash(key);
  return folder_ / fmt::format("{}/{:02}/{:016x}", kFormat, (hash >> 32) % kShards, hash);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string_view entry = file.view();
  const std::size_t value_start = header({}, {}).size() + key.size();
  if (entry.size() < value_start) return std::nullopt;
  const std::string_view value = entry.substr(value_start);
  if (!entry.starts_with(header(key, value).append(key))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::string(value);
}

void DiskCache::insert(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  const fs::path path = path_of(key);
  const fs::path partial = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  try {
    fs::create_directories(path.parent_path());
    std::ofstream(partial, std::ios::binary) << header(key, value) << key << value;
    fs::rename(partial, path);
    trim(path.parent_path(), bytes_ / kShards);
  } catch (const fs::filesystem_error&) {
    std::error_code ignored;
    fs::remove(partial, ignored);
  }
}

}  // namespace fissure::cuda
