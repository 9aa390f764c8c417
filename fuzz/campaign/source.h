// The cases of a campaign, by number: first the files of a corpus folder, if there is one, and then
// those of the seed, among which are mutants of those files. Any process can make any of them, so
// the number is all that is passed around.
#pragma once

#include <filesystem>

#include "fuzz/generator/generator.h"
#include "reports/record.h"

namespace fissure::fuzz {

class CaseSource {
 public:
  /// Of the corpus, a file that `is_case_file` is read as a case, and an input of libFuzzer's as
  /// the generator's choices. Any other is left out.
  /// Throws UserError for a bad file, and for a plan that `supported` has no cases for.
  CaseSource(const reports::Plan& plan, GeneratorSettings supported,
             const std::filesystem::path& corpus = {});

  [[nodiscard]] corpus::Case at(std::int64_t index) const;

  /// As in "case 12 of seed 7".
  [[nodiscard]] std::string origin(std::int64_t index) const;

  [[nodiscard]] std::int64_t corpus_size() const { return std::ssize(files_); }

  /// Changes with any file of the corpus. Empty without one.
  [[nodiscard]] const std::string& corpus_digest() const { return digest_; }

  /// What release 3b2c8d3 stored in its place.
  [[nodiscard]] const std::string& digest_of_names() const { return digest_of_names_; }

  [[nodiscard]] const std::vector<std::filesystem::path>& left_out() const { return left_out_; }

 private:
  void choose_languages(const reports::Plan& plan, const GeneratorSettings& supported);
  [[nodiscard]] bool can_be_parent(const corpus::Case& stored) const;
  [[nodiscard]] corpus::Case drawn(bool is_program, std::uint64_t number) const;
  [[nodiscard]] corpus::Case stored(std::int64_t index) const;
  [[nodiscard]] corpus::Case generated(std::int64_t number) const;

  std::uint64_t seed_;
  std::set<std::string> focus_;
  std::string speed_limit_;
  std::optional<GeneratorSettings> fusions_;  // For each language that is generated.
  std::optional<GeneratorSettings> programs_;
  std::vector<corpus::Case> fusion_parents_;
  std::vector<corpus::Case> program_parents_;
  std::vector<std::filesystem::path> files_;
  std::vector<std::filesystem::path> left_out_;
  std::string digest_;
  std::string digest_of_names_;
};

/// The files under a folder, sorted, without the hidden ones.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

/// Of case files, and folders of them.
bool holds_only_programs(std::span<const std::filesystem::path> paths);

/// By its name, or else by its first statement.
bool is_case_file(const std::filesystem::path& path);

}  // namespace fissure::fuzz
