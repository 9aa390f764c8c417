#include "fuzz/campaign/import.h"

#include <cstdlib>
#include <cstring>

#include "compiler/check.h"
#include "fuzz/campaign/machine.h"
#include "fuzz/campaign/source.h"
#include "fuzz/process/process.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() {
    if (mkdtemp(path_.data()) == nullptr)
      refuse("{}: can't make the folder: {}", path_, std::strerror(errno));
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  [[nodiscard]] fs::path path() const { return path_; }

 private:
  std::string path_ = fs::temp_directory_path() / "fissure-XXXXXX";
};

}  // namespace

std::vector<std::string> importer_command() {
  std::vector<std::string> command = python_command();
  command.insert(command.end(), {"-P", "-m", "fissure._importer"});
  return command;
}

bool is_script(const fs::path& path) {
  return path.extension() == ".py" || path.extension() == ".pt2";
}

void with_imported_cases(const fs::path& script, const std::vector<std::string>& options,
                         const std::function<void(const fs::path&)>& use) {
  const ScratchFolder scratch;
  std::vector<std::string> command = importer_command();
  command.insert(command.end(), options.begin(), options.end());
  command.insert(command.end(), {"--out", scratch.path() / "case.fusion", "--", script});
  const std::string said = run_program(command, kNever).output;
  std::vector<fs::path> files = files_under(scratch.path());
  if (files.empty()) throw UserError(said.substr(0, said.find_last_not_of('\n') + 1));
  std::ranges::sort(files, {}, [](auto& file) { return std::pair(file.native().size(), file); });
  for (const fs::path& file : files) {
    try {
      return use(file);
    } catch (const UserError& error) {
      const std::string_view message = error.what();
      if (!message.starts_with(file.native())) throw;
      if (file == files.back())
        refuse("{}{}", script.string(), message.substr(file.native().size()));
    }
  }
}

}  // namespace fissure::fuzz
