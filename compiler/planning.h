// What every stage of one planning shares.
#pragma once

#include <fissure/options.h>

#include <bitset>
#include <set>
#include <string>

#include "compiler/check.h"
#include "compiler/index/algebra.h"

namespace fissure {

/// The rows of `switches()`.
enum class Pass : std::uint8_t {
  Cse,
  Constants,
  Casts,
  Welford,
  OnlineSoftmax,
  Inline,
  Merge,
  InPlace,
  Vectorize,
  Pointwise,
  Transpose,
  Reduction,
  Persistent,
  Split,
  InnerOuter,
  Scan,
  Atomics,
  Cluster,
  SharedRows,
  Unroll,
  Horizontal,
  GridBarrier,
};

class Switches {
 public:
  /// Refuses a name that is unknown, or that can't be forced.
  explicit Switches(const Options& options);

  void disable(Pass pass) { disabled_.set(static_cast<int>(pass)); }

  [[nodiscard]] bool on(Pass pass) const { return !disabled_[static_cast<int>(pass)]; }
  [[nodiscard]] bool forced(Pass pass) const { return forced_[static_cast<int>(pass)]; }

  /// Whether to use a pass where it is correct. `pays` is called only if that decides.
  template <typename Pays>
  [[nodiscard]] bool use(Pass pass, Pays pays) const {
    return on(pass) && (forced(pass) || pays());
  }

 private:
  std::bitset<32> disabled_;
  std::bitset<32> forced_;
};

/// Refuses a description with a field out of its range.
void check_device(const DeviceDescription& device);

struct Planning {
  Switches switches;
  DeviceDescription device;
  Hook& hook;
  bool verify = false;
  bool explaining = false;
  /// The most ops in one kernel. It keeps compile time linear, and parameters within their limit.
  int kernel_ops = 384;

  Algebra algebra;
  std::set<std::string_view> features;  // From `plan_features()`.
  std::string explanation;

  /// Adds a line to the explanation. `line` is called only if one is wanted.
  template <typename Line>
  void explain(Line line) {
    if (explaining) explanation += std::string(line()) + '\n';
  }

  [[nodiscard]] std::int64_t resident_threads() const {
    return std::int64_t{device.multiprocessors} * device.threads_per_multiprocessor;
  }

  /// The most 4-byte values of one row that a block keeps in registers. A full block leaves each
  /// thread only half of what a small one may spend.
  [[nodiscard]] std::int64_t row_capacity() const {
    return std::int64_t{device.block_threads} * std::max(device.row_registers / 2, 1);
  }
};

}  // namespace fissure
