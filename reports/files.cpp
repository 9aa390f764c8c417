#include "reports/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "compiler/check.h"

namespace fissure::reports {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

bool write_through(const fs::path& path, std::string_view text, bool to_disk) {
  const File file(std::fopen(path.c_str(), "we"));
  return file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
         std::fflush(file.get()) == 0 && (!to_disk || fsync(fileno(file.get())) == 0);
}

}  // namespace

std::string read_file(const fs::path& path, std::optional<std::size_t> most_mib) {
  const File file(std::fopen(path.c_str(), "re"));
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (most_mib && text.size() > *most_mib << 20)
      refuse("{}: the file is past the limit of {} MiB", path.string(), *most_mib);
  }
  if (!file || std::ferror(file.get()) != 0) {
    refuse("{}: can't read it: {}", path.string(), std::strerror(errno));
  }
  return text;
}

void write_file(const fs::path& path, std::string_view text) {
  std::error_code error;
  // A link or a device, such as /dev/stdout, is written through: a rename would replace it.
  const fs::file_status status = fs::symlink_status(path, error);
  const bool replace = !fs::exists(status) || fs::is_regular_file(status);
  if (fs::is_regular_file(status) && fs::file_size(path) == text.size() &&
      read_file(path) == text) {
    return;
  }
  if (path.has_parent_path()) {
    fs::create_directories(path.parent_path(), error);
    if (error)
      refuse("{}: can't make the folder: {}", path.parent_path().string(), error.message());
  }
  const fs::path draft =
      replace ? path.parent_path() / fmt::format(".{}.fissure-part", path.filename().string())
              : path;
  if (write_through(draft, text, replace)) {
    if (fs::is_regular_file(status)) fs::permissions(draft, status.permissions(), error);
    if (!replace || rename(draft.c_str(), path.c_str()) == 0) return;
  }
  const std::string cause = std::strerror(errno);
  if (replace) fs::remove(draft, error);
  refuse("{}: can't write it: {}", path.string(), cause);
}

}  // namespace fissure::reports
