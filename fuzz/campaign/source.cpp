#include "fuzz/campaign/source.h"

#include <strings.h>

#include <algorithm>

#include "compiler/check.h"
#include "reports/files.h"
#include "reports/summary.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

std::string choices_in(const fs::path& file) { return reports::read_file(file, /*most_mib=*/16); }

}  // namespace

CaseSource::CaseSource(std::uint64_t seed, GeneratorSettings settings, const fs::path& corpus)
    : seed_(seed), settings_(std::move(settings)) {
  if (corpus.empty()) return;
  files_ = files_under(corpus);
  if (files_.empty()) refuse("{}: the corpus has no files", corpus.string());
  std::string names;
  for (const fs::path& file : files_) {
    // A bad file is refused now, and not hours into the campaign.
    if (is_case_file(file)) {
      corpus::load_case(file);
    } else {
      choices_in(file);
    }
    names += file.lexically_relative(corpus).string() + '\n';
  }
  digest_ = reports::digest(names);
}

corpus::Case CaseSource::at(std::int64_t index) const {
  if (index >= corpus_size()) return generate(seed_, index - corpus_size(), settings_);
  if (is_case_file(files_[index])) return corpus::load_case(files_[index]);
  const std::string bytes = choices_in(files_[index]);
  return generate_from_bytes({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

std::string CaseSource::origin(std::int64_t index) const {
  if (index < 0) return "the reduction of another finding";
  if (index < corpus_size()) return "the corpus file " + files_[index].filename().string();
  return fmt::format("case {} of seed {}", index - corpus_size(), seed_);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  if (error) refuse("{}: can't read the folder: {}", folder.string(), error.message());
  std::vector<fs::path> files;
  for (; entry != fs::end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

bool is_case_file(const fs::path& path) {
  return strcasecmp(path.extension().c_str(), ".fusion") == 0;
}

}  // namespace fissure::fuzz
