#include "fuzz/targets/arena.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "compiler/cuda/memory.h"

namespace fissure::fuzz {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr std::size_t kGuardBytes = kAlignment;
constexpr std::size_t kKeptBytes = std::size_t{16} << 20;

std::size_t with_guards(std::size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment + 2 * kGuardBytes;
}

std::shared_ptr<void> allocate_on_heap(std::size_t bytes) {
  constexpr std::align_val_t kAligned{kAlignment};
  return {operator new(bytes, kAligned), [=](void* memory) { operator delete(memory, kAligned); }};
}

}  // namespace

Arena::Arena(Place place, std::byte poison) : place_(place), poison_(poison) {
  add_block(kKeptBytes);
}

Arena::Block& Arena::add_block(std::size_t capacity) {
  Block block = {.capacity = capacity};
  block.mirror = on_gpu() && blocks_.empty() ? cuda::allocate_pinned(capacity, place_.device)
                                             : allocate_on_heap(capacity);
  block.memory = on_gpu() ? cuda::allocate(capacity, place_.device) : block.mirror;
  return blocks_.emplace_back(std::move(block));
}

Arena::Buffer Arena::cut(std::size_t bytes) {
  const std::size_t needed = with_guards(bytes);
  Block& block = blocks_[0].used + needed <= blocks_[0].capacity ? blocks_[0] : add_block(needed);
  const std::size_t start = block.used + kGuardBytes;
  block.used += needed;
  return buffers_.emplace_back(Buffer{static_cast<std::byte*>(block.memory.get()) + start,
                                      static_cast<std::byte*>(block.mirror.get()) + start, bytes});
}

void Arena::start(std::span<const oracles::Bytes> contents) {
  buffers_.clear();
  blocks_.resize(1);
  blocks_[0].used = 0;
  for (const oracles::Bytes content : contents) {
    std::byte* mirror = cut(content.size()).mirror;
    std::fill(mirror - kGuardBytes, mirror, poison_);
    std::fill(std::copy(content.begin(), content.end(), mirror),
              mirror - kGuardBytes + with_guards(content.size()), poison_);
  }
  for (const Block& block : blocks_) {
    if (on_gpu() && block.used > 0) {
      cuda::copy(block.memory.get(), block.mirror.get(), block.used, place_);
    }
  }
}

std::byte* Arena::allocate(std::size_t bytes) {
  std::byte* address = cut(bytes).address;
  const auto poison = static_cast<std::uint8_t>(poison_);
  if (on_gpu()) {
    cuda::fill(address - kGuardBytes, poison, with_guards(bytes), place_);
  } else {
    std::memset(address - kGuardBytes, poison, with_guards(bytes));
  }
  return address;
}

int Arena::buffer_at(const void* address) const {
  const auto found = std::find_if(buffers_.begin(), buffers_.end(),
                                  [&](const Buffer& buffer) { return buffer.address == address; });
  return found == buffers_.end() ? -1 : static_cast<int>(found - buffers_.begin());
}

oracles::CallResult Arena::finish() {
  for (const Block& block : blocks_) {
    if (on_gpu() && block.used > 0) {
      cuda::copy(block.mirror.get(), block.memory.get(), block.used, place_);
    }
  }
  oracles::CallResult run = {.poison = poison_, .guard_bytes = kGuardBytes};
  for (const Buffer& buffer : buffers_) run.buffers.emplace_back(buffer.mirror, buffer.bytes);
  return run;
}

}  // namespace fissure::fuzz
