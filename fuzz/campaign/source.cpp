#include "fuzz/campaign/source.h"

#include <strings.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "reports/files.h"
#include "reports/summary.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

std::string choices_in(const fs::path& file) { return reports::read_file(file, /*most_mib=*/16); }

// libFuzzer names its inputs by their hash. Beside cases lie notes, scripts and lists.
bool is_document(const fs::path& file, std::string_view content) {
  const auto is_control = [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; };
  return file.has_extension() && std::ranges::none_of(content, is_control);
}

// An empty `supported` stands for all.
template <typename T>
std::set<T> named(const std::set<std::string>& names, std::optional<T> (*find)(std::string_view),
                  const std::set<T>& supported, std::string_view what) {
  std::set<T> found;
  for (const std::string& name : names) {
    const std::optional<T> one = find(name);
    if (!one) refuse("there is no {} named '{}'; use the names of case files", what, name);
    if (!supported.empty() && !supported.contains(*one))
      refuse("the target does not support the {} {}", what, name);
    found.insert(*one);
  }
  return found;
}

}  // namespace

CaseSource::CaseSource(const reports::Plan& plan, GeneratorSettings supported,
                       const fs::path& corpus)
    : seed_(plan.seed),
      settings_(std::move(supported)),
      focus_(named(plan.ops, op_named, settings_.ops, "op")) {
  settings_.max_ops = plan.max_ops;
  if (!plan.dtypes.empty())
    settings_.dtypes = named(plan.dtypes, dtype_named, settings_.dtypes, "dtype");
  std::ignore = generated(0);
  if (corpus.empty()) return;
  std::string names;
  std::string digests;
  for (const fs::path& file : files_under(corpus)) {
    const std::string name = file.lexically_relative(corpus).string() + '\n';
    names += name;
    // A bad file is refused now, and not hours into the campaign.
    const bool is_case = is_case_file(file);
    const std::string content =
        is_case ? corpus::print_case(corpus::load_case(file)) : choices_in(file);
    if (!is_case && is_document(file, content)) {
      left_out_.push_back(file);
      continue;
    }
    files_.push_back(file);
    digests += reports::digest(content) + name;
  }
  if (files_.empty()) refuse("{}: the corpus has no cases", corpus.string());
  digest_ = reports::digest(digests);
  digest_of_names_ = reports::digest(names);
}

corpus::Case CaseSource::at(std::int64_t index) const {
  if (index >= corpus_size()) return generated(index - corpus_size());
  if (is_case_file(files_[index])) return corpus::load_case(files_[index]);
  const std::string bytes = choices_in(files_[index]);
  return generate_from_bytes({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

// Drawing again is far cheaper than judging, and leaves an op in all the company that it has
// anyway.
corpus::Case CaseSource::generated(std::int64_t number) const {
  // Even a rare op is in one case of a few hundred.
  constexpr std::uint64_t kMostDraws = 20'000;
  constexpr int kBitsOfANumber = 48;
  const auto is_in_focus = [&](const Node& node) { return focus_.contains(node.op); };
  for (std::uint64_t draw = 0; draw < kMostDraws; ++draw) {
    corpus::Case drawn = generate(seed_, number + (draw << kBitsOfANumber), settings_);
    if (focus_.empty() || std::ranges::any_of(drawn.fusion.nodes(), is_in_focus)) return drawn;
  }
  refuse(
      "no case can be generated with one of --ops; they may need other --dtypes or more --max-ops");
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
  if (strcasecmp(path.extension().c_str(), ".fusion") == 0) return true;
  // As Notepad saves it, whatever it holds.
  if (strcasecmp(path.extension().c_str(), ".txt") == 0 &&
      strcasecmp(path.stem().extension().c_str(), ".fusion") == 0) {
    return true;
  }
  std::string start(1 << 16, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  // What is left of UTF-16 is recognized too, so that the parser can name the cause.
  std::erase_if(start, [](unsigned char c) { return c == 0 || c >= 0x80; });
  std::ranges::replace(start, '\r', '\n');
  std::istringstream words(start);
  std::string word;
  while (words >> word && word.starts_with('#')) std::getline(words, word);
  int version = 0;
  return word == "fissure" && words >> version;
}

}  // namespace fissure::fuzz
