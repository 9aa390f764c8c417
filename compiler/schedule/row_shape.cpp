#include "compiler/schedule/row_shape.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/cost_model.h"
#include "compiler/kernel/occupancy.h"
#include "compiler/schedule/row_cost.h"
#include "compiler/schedule/vectors.h"
#include "compiler/segment/alignment.h"
#include "compiler/segment/rows.h"

namespace fissure {
namespace {

using kernel::kWarpSize;

// A multiprocessor has places for 16 to 32 blocks, which smaller ones would use up.
constexpr int kSmallestFullBlock = 128;
constexpr int kMostRegisters = 255;
// Terms times elements per thread: past it, unrolling costs more compile time than it saves.
constexpr int kMostUnrolledTerms = 4096;
// A thread has enough loads in flight with so many elements, and a longer round only takes
// registers.
constexpr int kMostRoundElements = 32;
// Rows whose length may change share kernels: one to an octave while they are short, then two, and
// four once they are long, since idle threads then cost more than a compilation.
constexpr int kShortRow = 512;
constexpr int kLongRow = 4096;
// Up to here all numbers of rows share one, since the launch takes longer than the work.
constexpr int kFewElements = 1 << 16;
// Loads that spare the L2 cache are a few percent slower, and save writing out about a third of it.
constexpr int kMostTransientCaches = 6;

std::int64_t ceil_of(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The size, rounded up to so many significant bits and to at least `low`, which is a power of two.
std::int64_t rounded_up(Size size, int bits, std::int64_t low) {
  if (size.is_literal()) return size.literal;
  if (ask(size <= low, Topic::Cost)) return low;
  const int dropped =
      std::max<int>(std::bit_width(static_cast<std::uint64_t>(size.hint() - 1)) - bits, 0);
  const std::int64_t step = std::int64_t{1} << dropped;
  const std::int64_t above = ceil_of(size.hint(), step) * step;
  ask(size > above - step, Topic::Cost);
  ask(size <= above, Topic::Cost);
  return above;
}

class Chooser {
 public:
  Chooser(const Scheduling& scheduling, const RowBody& rows)
      : scheduling_(scheduling),
        planning_(scheduling.planning),
        device_(planning_.device),
        rows_(rows),
        body_(rows.body),
        accesses_(full_accesses(body_)),
        work_(work_of(rows)),
        has_columns_(work_.column_registers > 0),
        shape_{rows.inner} {}

  RowShape choose() {
    if (!work_.reads_cache)
      shape_.width = choose_width(scheduling_, body_, accesses_, shape_.strip_axis());
    if (shape_.inner && !work_.scans && !work_.reads_cache && !has_columns_) peel();
    shape_.row_strips = body_.axes[kRowAxis] / shape_.lanes();
    shape_.element_strips = body_.axes[kElementAxis] / (shape_.inner ? shape_.width : 1);
    ask_extents();

    if (shape_.inner) {
      lay_along_rows();
    } else {
      // A thread of narrower strips has fewer states to keep and to join, and there are more
      // threads.
      lay_across_rows();
      for (const int widest = shape_.width; shape_.width > std::max(widest / 4, 1);) {
        if (planning_.switches.forced(Pass::Vectorize)) break;
        shape_.width /= 2;
        shape_.row_strips = shape_.row_strips * 2;
        extents_.rows *= 2;
        lay_across_rows();
      }
    }
    ensure(best_.has_value(), "schedule: no shape fits the rows");
    RowShape shape = best_->shape;
    if (best_->splits == 0) return shape;
    // A scan's blocks wait for each other. A reduction's follow the number of rows in its bucket.
    const std::int64_t blocks = best_->splits * best_->row_blocks;
    shape.splits = work_.scans ? Size(best_->splits)
                               : max_of(min_of(Size(blocks) / shape.row_blocks(), shape.rounds()),
                                        std::min<std::int64_t>(best_->splits, 2));
    return shape;
  }

 private:
  struct Candidate {
    RowShape shape;
    std::int64_t splits = 0;
    std::int64_t row_blocks = 0;
    int wishes_unmet = 0;  // Of the switches that are forced.
    double cycles = 0;
  };

  [[nodiscard]] bool on(Pass pass) const { return planning_.switches.on(pass); }
  [[nodiscard]] bool cooperates() const { return on(work_.scans ? Pass::Scan : Pass::Reduction); }

  /// Keeps full vectors for rows of any length, if all accesses that belong to one row agree.
  void peel() {
    const Term* leader = nullptr;
    Dims steps;
    int smallest = kernel::kVectorBytes;
    for (const int id : accesses_) {
      const Term& term = body_.terms[id];
      const Dims own = motion_of(term.index, term.dtype, body_.axes).steps;
      if (own[kElementAxis] == 0 || (own[kRowAxis] == 0 && body_.axes[kRowAxis] != 1)) continue;
      if (!term.checks.empty() || own[kElementAxis] != 1 || (leader != nullptr && own != steps))
        return;
      leader = &term;
      steps = own;
      smallest = std::min(smallest, size_of(term.dtype));
    }
    const int width = kernel::kVectorBytes / std::max(smallest, 2);
    if (leader == nullptr || width <= shape_.width || !cooperates() ||
        !planning_.switches.on(Pass::Vectorize) ||
        !ask(body_.axes[kElementAxis] >= 2 * width * width, Topic::Cost)) {
      return;
    }
    const Indices own = variables(planning_.algebra, body_.axes);
    const Index start = leader->index - own[kElementAxis];
    // Every access's position is counted from the start, and would inherit a condition in it: that
    // the row lies in the leader's part of a pad or cat.
    bool conditional = false;
    for_each_atom(start, [&](const Atom& atom) { conditional |= atom.kind == Atom::Kind::Inside; });
    if (conditional || std::ranges::count(axes_in({&start, 1}), kElementAxis) > 0) return;
    const Size address = scheduling_.buffers[leader->buffer].address / size_of(leader->dtype);
    shape_.row_start = start + address % width;
    shape_.width = width;
    planning_.features.insert("reduction:peeled");
  }

  void ask_extents() {
    const int along = shape_.inner ? shape_.width : 1;
    const bool is_fitted =
        ask(body_.axes[kElementAxis] > kShortRow, Topic::Cost) &&
        ask(body_.axes[kElementAxis] <= planning_.row_capacity() * largest_cluster(planning_),
            Topic::Cost);
    const bool is_long = ask(body_.axes[kElementAxis] > kLongRow, Topic::Cost);
    const int bits = !is_fitted ? 1 : is_long ? 3 : 2;
    // Tiny rows share one kernel, unless there are so many that its idle threads matter.
    int least = std::max(16 / along, 1);
    if (!shape_.element_strips.is_literal() && ask(shape_.element_strips <= least, Topic::Cost) &&
        ask(shape_.row_strips >= planning_.resident_threads(), Topic::Cost)) {
      least = 1;
    }
    extents_.elements = rounded_up(shape_.element_strips, bits, least);
    // Beyond some waves of blocks, more rows change nothing.
    const std::int64_t plenty =
        std::max<std::int64_t>(16 * device_.multiprocessors * (shape_.inner ? 1 : kWarpSize),
                               16 * planning_.resident_threads() / extents_.elements);
    // Rows that one block keeps through several passes get one kernel, however many they are.
    const bool is_one_blocks = shape_.inner && work_.passes > 1 && !is_long;
    rows_are_bounded_ = shape_.row_strips.is_literal() ||
                        (!is_one_blocks && ask(shape_.row_strips <= plenty, Topic::Cost));
    const auto few = std::bit_floor<std::uint64_t>(
        std::max<std::int64_t>(std::min<std::int64_t>(kFewElements, planning_.resident_threads()) /
                                   (extents_.elements * shape_.width),
                               1));
    extents_.rows = rows_are_bounded_
                        ? rounded_up(shape_.row_strips, 1, static_cast<std::int64_t>(few))
                        : 4 * plenty;
  }

  [[nodiscard]] int most_threads() const {
    return rows_.first_kernel_threads > 0 ? rows_.first_kernel_threads : device_.block_threads;
  }

  void lay_along_rows() {
    // Each edge of a peeled row has fewer elements than a strip, and each needs a thread.
    const int least = shape_.row_start ? 2 * shape_.width : 1;
    const int full_block = std::min(kSmallestFullBlock, most_threads());
    for (const int threads :
         {1, 2, 4, 8, 16, 32, 64, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024}) {
      if (threads < least || threads > (cooperates() ? most_threads() : 1)) continue;
      if (threads > std::max(least, kWarpSize) && threads >= 2 * extents_.elements) break;
      shape_.row_threads = threads;
      shape_.block_rows = std::max(full_block / threads, 1);
      choose_residence();
      // Rows of one block find what is broadcast to them in the same cache.
      if (work_.broadcast_bytes * extents_.elements * shape_.width > device_.shared_bytes &&
          2 * shape_.threads() <= most_threads()) {
        shape_.block_rows *= 2;
        choose_residence();
      }
    }
  }

  void lay_across_rows() {
    for (int threads = kWarpSize; threads <= most_threads(); threads *= 2) {
      for (int across = cooperates() ? 1 : threads; across <= threads; across *= 2) {
        // One row to a thread always fits. Otherwise a block is full, and has work for its threads.
        const bool is_wasteful = threads < std::min(kSmallestFullBlock, most_threads() / 2) ||
                                 across >= 2 * extents_.rows ||
                                 threads / across >= 2 * extents_.elements;
        if (is_wasteful && threads > kWarpSize) continue;
        shape_.block_rows = across;
        shape_.row_threads = threads / across;
        choose_residence();
      }
    }
  }

  void choose_residence() {
    const bool may_stay = on(Pass::Persistent) && !work_.scans && rows_.group == 1;
    const bool may_be_shared = may_stay && on(Pass::SharedRows) && !rows_.streamed.empty() &&
                               (work_.passes > 1 || has_columns_);
    // A kernel with clusters is launched alone.
    const bool may_cluster =
        !work_.scans && !work_.reads_cache && rows_.group == 1 &&
        (work_.passes > 1 || has_columns_ || (on(Pass::Split) && !scheduling_.has_company));
    const bool must_cluster = planning_.switches.forced(Pass::Cluster);
    for (int blocks = 1; blocks <= (may_cluster ? largest_cluster(planning_) : 1); blocks *= 2) {
      if (blocks > (must_cluster ? 2 : 1) && blocks * shape_.row_threads > extents_.elements) break;
      RowShape shape = shape_;
      shape.cluster_blocks = blocks;
      const std::int64_t share = ceil_of(extents_.elements, blocks * shape.row_threads);
      const auto with = [&](Residence residence, std::int64_t strips,
                            std::int64_t shared_rounds = 0) {
        shape.residence = residence;
        shape.strips = static_cast<int>(std::min<std::int64_t>(strips, 1 << 20));
        shape.shared_rounds = static_cast<int>(std::min<std::int64_t>(shared_rounds, 1 << 20));
        return shape;
      };
      const bool is_short = share == 1 || share * shape.width <= kMostRoundElements;
      if ((may_stay && is_short) || has_columns_) consider(with(Residence::Registers, share));
      // While it works on one row, a block that carries columns copies the next.
      if (has_columns_ && may_be_shared) consider(with(Residence::Shared, share, 2));
      for (int strips = 1; !has_columns_ && strips <= 16 &&
                           strips * shape.width <= kMostRoundElements && strips < 2 * share;
           strips *= 2) {
        if (may_be_shared && strips <= 4)
          consider(with(Residence::Shared, strips, ceil_of(share, strips)));
        if (rows_.group == 1) consider(with(Residence::Memory, strips));
        if (blocks == 1) choose_splits(with(Residence::Memory, strips));
      }
    }
  }

  void choose_splits(RowShape shape) {
    if (!on(Pass::Split) || work_.passes > 1 || work_.reads_cache) return;
    if (work_.scans && !(on(Pass::GridBarrier) && rows_are_bounded_)) return;
    const int registers = std::max(registers_of(work_, shape), cost::kCooperativeRegisters);
    const int resident =
        cost::resident_blocks(device_, shape.threads(), registers, shared_bytes_of(work_, shape));
    const std::int64_t places =
        std::min(cost::resident_clusters(device_, resident, 1), device_.grid_blocks);
    const std::int64_t to_fill = places / ceil_of(extents_.rows, shape.block_rows);
    const std::int64_t rounds = ceil_of(extents_.elements, shape.row_threads * shape.strips);
    // A scan's blocks must all be resident, and a thread reads the totals of at most 8 others.
    const std::int64_t most =
        work_.scans ? std::min<std::int64_t>({to_fill, rounds, 8 * shape.row_threads}) : rounds;
    std::int64_t previous = 0;
    for (const std::int64_t wanted : {to_fill / 4, to_fill / 2, to_fill, 3 * to_fill}) {
      const std::int64_t splits = std::min(wanted, most);
      if (splits >= 2 && splits != std::exchange(previous, splits)) consider(shape, splits);
    }
    if (rows_.group != 1) consider(shape, 1);
    if (previous == 0 && planning_.switches.forced(Pass::Split) && (!work_.scans || to_fill >= 2))
      consider(shape, 2);
  }

  /// Whether the kernel only reads, and more than the cache holds. Transient lines crowd each other
  /// out, which in a long run costs more than the cache's contents are worth, unless few are in
  /// flight: a sector for each thread, from few rows at a time.
  [[nodiscard]] bool may_be_transient(const RowShape& shape, std::int64_t splits) const {
    const double bytes = work_.streamed_bytes * shape.width;
    const double caches = bytes * extents_.rows * extents_.elements / device_.cache_bytes;
    if (work_.passes > 1 || work_.stored_bytes > 0 || has_columns_ || work_.reads_cache ||
        shape.cluster_blocks > 1 || caches <= 1) {
      return false;
    }
    if (splits > 0) return rows_.streamed.size() == 1 && caches <= kMostTransientCaches;
    return shape.inner && work_.state_fields == 1 &&
           2 * shape.row_threads >= device_.block_threads &&
           bytes * shape.strips <= cost::kSectorBytes;
  }

  void consider(RowShape shape, std::int64_t splits = 0) {
    if (exchange_bytes_of(work_, shape) > device_.shared_bytes) return;
    // One strip a round always goes, and so do columns, which the segmenter has counted on.
    const double elements = static_cast<double>(shape.strips) * shape.width;
    const int most_registers =
        std::min(kMostRegisters,
                 kernel::kMultiprocessorRegisters / ((shape.threads() + 127) / 128 * 128) / 8 * 8);
    const double excess =
        std::max({holding_registers(work_, shape) / device_.row_registers,
                  registers_of(work_, shape) / static_cast<double>(most_registers),
                  elements * work_.terms / kMostUnrolledTerms, shape.strips / 32.0, 1.0});
    if (excess > 1 && shape.strips > 1 && !has_columns_) return;

    shape.registers = std::min(registers_of(work_, shape), most_registers);
    if (splits > 0 || has_columns_)
      shape.registers = std::max(shape.registers, cost::kCooperativeRegisters);
    shape.resident_blocks = cost::resident_blocks(device_, shape.threads(), shape.registers,
                                                  shared_bytes_of(work_, shape));
    if (shape.resident_blocks == 0) return;
    // What all resident blocks prefetch must not push itself out of the cache.
    const double prefetched = elements * work_.streamed_bytes * shape.threads() *
                              shape.resident_blocks * device_.multiprocessors;
    // Where several blocks come and go, some always load while the others reduce.
    const bool memory_idles =
        shape.cluster_blocks > 1 || shape.resident_blocks <= (has_columns_ ? 5 : 2);
    shape.prefetches =
        shape.inner && shape.row_threads >= kWarpSize && prefetched <= device_.cache_bytes / 3.0 &&
        (work_.scans ? splits > 0
                     : shape.residence == Residence::Registers && work_.passes > 1 && memory_idles);
    shape.transient = may_be_transient(shape, splits);

    const auto unmet = [&](Pass pass, bool met) {
      return planning_.switches.forced(pass) && !met ? 1 : 0;
    };
    const Candidate candidate{shape, splits, ceil_of(extents_.rows, shape.block_rows),
                              unmet(Pass::Split, splits > 0) +
                                  unmet(Pass::Cluster, shape.cluster_blocks > 1) +
                                  unmet(Pass::SharedRows, shape.residence == Residence::Shared),
                              cycles_of(device_, work_, shape, extents_, splits) * excess * excess};
    if (!best_ || std::pair{candidate.wishes_unmet, candidate.cycles} <
                      std::pair{best_->wishes_unmet, best_->cycles}) {
      best_ = candidate;
    }
  }

  const Scheduling& scheduling_;
  Planning& planning_;
  const DeviceDescription& device_;
  const RowBody& rows_;
  const Body& body_;
  const std::vector<int> accesses_;
  const RowWork work_;
  const bool has_columns_;
  RowShape shape_;                // What the candidates so far have in common.
  RowExtents extents_;            // No call of the plan has more elements,
  bool rows_are_bounded_ = true;  // nor more rows, if this holds.
  std::optional<Candidate> best_;
};

}  // namespace

int bucket(Size size, int low, int high) {
  const auto above = std::bit_ceil(static_cast<std::uint64_t>(size.hint()));
  const int chosen = static_cast<int>(std::clamp<std::uint64_t>(above, low, high));
  if (chosen > low) ask(size > chosen / 2, Topic::Cost);
  if (chosen < high) ask(size <= chosen, Topic::Cost);
  return chosen;
}

RowShape choose_row_shape(const Scheduling& scheduling, const RowBody& rows) {
  return Chooser(scheduling, rows).choose();
}

std::string to_string(const RowShape& shape) {
  constexpr std::string_view kResidences[] = {"held in registers", "a round, kept in shared memory",
                                              "a round"};
  std::string text = fmt::format("{} rows; {} threads to a row, each with {} x {} elements {}",
                                 shape.inner ? "inner" : "outer", shape.row_threads, shape.strips,
                                 shape.width, kResidences[static_cast<int>(shape.residence)]);
  if (shape.cluster_blocks > 1)
    text += fmt::format("; a cluster of {} blocks shares a row", shape.cluster_blocks);
  if (shape.splits) text += fmt::format("; split among {} blocks", shape.splits->hint());
  return text;
}

}  // namespace fissure
