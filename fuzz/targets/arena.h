// The memory of one run of a call: poisoned buffers between guard bands.
//
// Many workers share a GPU, and each wait for it costs a turn. So buffers are cut from one block
// that is kept between calls, and goes to the GPU in one copy and comes back in another.
#pragma once

#include <fissure/context.h>

#include "oracles/memory.h"

namespace fissure::fuzz {

class Arena {
 public:
  Arena(Place place, std::byte poison);

  /// Forgets all buffers, and queues the upload of copies of these as the first.
  void start(std::span<const oracles::Bytes> contents);

  /// A new buffer, which holds poison by the time that the next kernel runs.
  std::byte* allocate(std::size_t bytes);

  /// Where the kernels find a buffer.
  [[nodiscard]] std::byte* address(int buffer) const { return buffers_[buffer].address; }

  /// The buffer that starts there, or -1.
  [[nodiscard]] int buffer_at(const void* address) const;

  /// Queues the download. The run's buffers can be read once the place is synchronized.
  oracles::CallResult finish();

  [[nodiscard]] std::byte poison() const { return poison_; }

 private:
  /// On the simulator the memory is its own mirror.
  struct Block {
    std::shared_ptr<void> memory;
    std::shared_ptr<void> mirror;
    std::size_t capacity = 0;
    std::size_t used = 0;
  };

  struct Buffer {
    std::byte* address;
    std::byte* mirror;
    std::size_t bytes;
  };

  [[nodiscard]] bool on_gpu() const { return place_.device != Place::kSimulator; }
  Block& add_block(std::size_t capacity);
  Buffer cut(std::size_t bytes);

  Place place_;
  std::byte poison_;
  std::vector<Block> blocks_;  // The first is kept; the others hold one large buffer each.
  std::vector<Buffer> buffers_;
};

}  // namespace fissure::fuzz
