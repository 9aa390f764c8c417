#include "fuzz/campaign/source.h"

#include <strings.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "case_format/body.h"
#include "case_format/speed_limit.h"
#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/mutation.h"
#include "fuzz/program/generator.h"
#include "fuzz/program/rows.h"
#include "fuzz/speed/large_cases.h"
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

// Of the generated cases, where there is a corpus.
constexpr int kMutantPercent = 40;

// An empty set stands for all.
template <typename T>
bool allows(const std::set<T>& supported, T item) {
  return supported.empty() || supported.contains(item);
}

// Why no case of the language can be what the plan asks for, or nothing. Narrows the dtypes.
std::string objection(const reports::Plan& plan, bool is_program, GeneratorSettings& settings) {
  const auto is_known = [&](const std::string& name) {
    return is_program ? program_ops().contains(name)
                      : op_named(name) && allows(settings.ops, *op_named(name));
  };
  if (is_program && !settings.takes_programs) return "the target takes no programs";
  if (!plan.ops.empty() && std::ranges::none_of(plan.ops, is_known))
    return "the target does not support the op " + *plan.ops.begin();
  if (is_program) settings.dtypes = settings.program_dtypes;
  std::set<DType> dtypes;
  for (const std::string& name : plan.dtypes) {
    if (!allows(settings.dtypes, *dtype_named(name)))
      return "the target does not support the dtype " + name;
    dtypes.insert(*dtype_named(name));
  }
  if (!dtypes.empty()) settings.dtypes = dtypes;
  return "";
}

}  // namespace

void CaseSource::choose_languages(const reports::Plan& plan, const GeneratorSettings& supported) {
  const auto unknown = [](std::string_view what, const std::string& name) {
    refuse("there is no {} named '{}'; use the names of case files", what, name);
  };
  for (const std::string& name : plan.dtypes) {
    if (!dtype_named(name)) unknown("dtype", name);
  }
  for (const std::string& name : plan.ops) {
    const bool in_programs = plan.languages.contains("program") && program_ops().contains(name);
    if (in_programs) continue;
    if (!plan.languages.contains("fusion") || !op_named(name)) unknown("op", name);
    if (!allows(supported.ops, *op_named(name)))
      refuse("the target does not support the op {}", name);
  }
  std::string problem;
  for (const std::string& language : plan.languages) {
    GeneratorSettings settings = supported;
    problem = objection(plan, language == "program", settings);
    if (problem.empty()) (language == "program" ? programs_ : fusions_) = std::move(settings);
  }
  if (!programs_ && !fusions_) refuse("{}", problem);
}

CaseSource::CaseSource(const reports::Plan& plan, GeneratorSettings supported,
                       const fs::path& corpus)
    : seed_(plan.seed), focus_(plan.ops), speed_limit_(plan.speed_limit) {
  if (!speed_limit_.empty()) {
    if (plan.languages.contains("program")) refuse("only fusions can be timed, and no programs");
    supported = for_timing(std::move(supported));
  }
  supported.max_ops = plan.max_ops;
  choose_languages(plan, supported);
  std::ignore = generated(0);
  if (corpus.empty()) return;
  std::string names;
  std::string digests;
  for (const fs::path& file : files_under(corpus)) {
    const std::string name = file.lexically_relative(corpus).string() + '\n';
    names += name;
    // A bad file is refused now, and not hours into the campaign.
    const bool is_case = is_case_file(file);
    const corpus::Case stored = is_case ? corpus::load_case(file) : corpus::Case();
    const std::string content = is_case ? corpus::print_case(stored) : choices_in(file);
    if (is_case && can_be_parent(stored))
      (stored.program ? program_parents_ : fusion_parents_).push_back(stored);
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
  corpus::Case test_case = index < corpus_size() ? stored(index) : generated(index - corpus_size());
  if (!speed_limit_.empty()) test_case.style[corpus::kSpeedLimitStyle] = speed_limit_;
  return test_case;
}

corpus::Case CaseSource::stored(std::int64_t index) const {
  if (is_case_file(files_[index])) return corpus::load_case(files_[index]);
  const std::string bytes = choices_in(files_[index]);
  const std::span input(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  Choices choices = Choices::from_bytes(input);
  return fusions_ ? generate_from_bytes(input) : generate_program(choices);
}

bool CaseSource::can_be_parent(const corpus::Case& stored) const {
  const std::optional<GeneratorSettings>& settings = stored.program ? programs_ : fusions_;
  const auto is_small = [&](const corpus::Call& call) {
    return std::ranges::all_of(call.storages, [&](auto& storage) {
      return storage.elements <= 8 * settings->max_elements;
    });
  };
  return settings && speed_limit_.empty() && corpus::op_count(stored) <= settings->max_ops &&
         std::ranges::all_of(stored.calls, is_small) &&
         std::ranges::all_of(corpus::dtypes_used(stored),
                             [&](DType dtype) { return allows(settings->dtypes, dtype); });
}

corpus::Case CaseSource::drawn(bool is_program, std::uint64_t number) const {
  // A stream of its own, so that a corpus changes no case but those that become mutants.
  Choices breeding = Choices::seeded(~seed_, number);
  const std::vector<corpus::Case>& stock = is_program ? program_parents_ : fusion_parents_;
  if (!stock.empty() && breeding.percent(kMutantPercent)) {
    std::vector<corpus::Case> parents = {breeding.one_of(stock)};
    if (breeding.percent(30)) parents.push_back(breeding.one_of(stock));
    const auto mutant = is_program ? mutate_program(breeding, parents, *programs_)
                                   : mutate_fusion(breeding, parents, *fusions_);
    if (mutant) return *mutant;
  }
  Choices choices = Choices::seeded(seed_, number);
  return is_program ? generate_program(choices, *programs_, focus_) : generate(choices, *fusions_);
}

// Drawing again is far cheaper than judging, and leaves an op in all the company that it has
// anyway.
corpus::Case CaseSource::generated(std::int64_t number) const {
  // Even a rare op is in one case of a few hundred.
  constexpr std::uint64_t kMostDraws = 20'000;
  constexpr int kBitsOfANumber = 48;
  // Programs reach far more of a compiler that takes both. Shards take every Nth number.
  const bool is_program =
      programs_ && (!fusions_ || Choices::seeded(seed_ + 1, number).percent(75));
  const auto is_in_focus = [&](const std::string& op) { return focus_.contains(op); };
  for (std::uint64_t draw = 0; draw < (is_program ? kMostDraws / 100 : kMostDraws); ++draw) {
    corpus::Case one = drawn(is_program, number + (draw << kBitsOfANumber));
    if (!speed_limit_.empty() && !is_worth_timing(one)) continue;
    if (focus_.empty() || std::ranges::any_of(corpus::op_names(one), is_in_focus)) return one;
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

bool holds_only_programs(std::span<const fs::path> paths) {
  const auto is_program = [](const fs::path& file) {
    try {
      // A pipe can be read only once.
      return fs::is_regular_file(file) && corpus::load_case(file).program.has_value();
    } catch (const UserError&) {
      return false;  // The command itself says what is wrong with it.
    }
  };
  return std::ranges::all_of(paths, [&](const fs::path& path) {
    if (std::error_code unreadable; !fs::is_directory(path, unreadable)) return is_program(path);
    return std::ranges::all_of(files_under(path), [&](const fs::path& file) {
      return !is_case_file(file) || is_program(file);
    });
  });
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
