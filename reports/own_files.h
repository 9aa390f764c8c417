// The files that Fissure derives, in a folder where people also work. A hidden list holds a digest
// of each as it was written, so a file that someone has made or edited is never lost.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace fissure::reports {

class OwnFiles {
 public:
  explicit OwnFiles(std::filesystem::path folder);

  /// Someone else's file of that name first moves to NAME.~1~, or to the next number that is free.
  void write(const std::string& name, std::string_view text);

  /// Only if it is as it was written. Returns whether it is gone.
  bool remove(const std::string& name);

  /// Whether the folder has no list.
  [[nodiscard]] bool empty() const { return written_.empty(); }

  /// Also the list, and the folder if nothing else is in it.
  void remove_all();

 private:
  [[nodiscard]] bool is_own(const std::string& name) const;
  void save() const;

  std::filesystem::path folder_;
  std::set<std::pair<std::string, std::string>> written_;  // Names and digests.
};

}  // namespace fissure::reports
