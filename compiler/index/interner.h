// Hash-consing: one object per key, at a stable address, numbered in the order of creation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace fissure {

using Key = std::vector<std::int64_t>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    std::uint64_t hash = key.size();
    for (const std::int64_t word : key) {
      hash = (hash ^ static_cast<std::uint64_t>(word)) * 0x9e37'79b9'7f4a'7c15ULL;
      hash ^= hash >> 29;
    }
    return hash;
  }
};

template <typename T>
using KeyMap = std::unordered_map<Key, T, KeyHash>;

/// The keys lie end to end, under an open-addressed table. A large plan has hundreds of thousands,
/// and with a node for each its time goes into cache misses and `free`.
template <typename T>
class Interner {
 public:
  /// `make` runs only for a new key. Ids start at 1, so that 0 can stand for "none" in a key.
  template <typename Make>
  const T* intern(const Key& key, Make make) {
    const auto hash = static_cast<std::uint32_t>(KeyHash()(key));
    for (std::size_t at = hash & mask(); table_[at].id != 0; at = (at + 1) & mask()) {
      const int id = table_[at].id;
      if (table_[at].hash == hash && std::ranges::equal(key_of(id), key)) return &objects_[id - 1];
    }
    T& object = objects_.emplace_back(make());
    object.id = static_cast<int>(objects_.size());
    words_.insert(words_.end(), key.begin(), key.end());
    ends_.push_back(words_.size());
    if (2 * objects_.size() > table_.size()) grow();
    place({hash, object.id});
    return &object;
  }

 private:
  struct Entry {
    std::uint32_t hash = 0;
    int id = 0;
  };

  [[nodiscard]] std::size_t mask() const { return table_.size() - 1; }

  [[nodiscard]] std::span<const std::int64_t> key_of(int id) const {
    return std::span(words_).subspan(ends_[id - 1], ends_[id] - ends_[id - 1]);
  }

  void place(Entry entry) {
    std::size_t at = entry.hash & mask();
    while (table_[at].id != 0) at = (at + 1) & mask();
    table_[at] = entry;
  }

  void grow() {
    for (const Entry entry : std::exchange(table_, std::vector<Entry>(2 * table_.size()))) {
      if (entry.id != 0) place(entry);
    }
  }

  std::deque<T> objects_;
  std::vector<std::int64_t> words_;
  std::vector<std::size_t> ends_{0};  // Of each key among the words, by id.
  std::vector<Entry> table_ = std::vector<Entry>(64);
};

}  // namespace fissure
