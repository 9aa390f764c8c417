#include "compiler/schedule/row_shape.h"

#include <algorithm>
#include <bit>

#include "compiler/schedule/folder.h"
#include "compiler/schedule/vectors.h"
#include "compiler/segment/alignment.h"

namespace fissure {
namespace {

using kernel::kWarpSize;

constexpr int kBlockThreads = 256;
constexpr int kSmallestBlock = 128;
// For rows that cost little but their loads: the fewer are read at once, the better memory does.
constexpr int kWideBlock = 512;
// The threads that a multiprocessor has registers for while they hold rows, or columns as well.
constexpr int kHoldingThreads = 1024;
constexpr int kColumnThreads = 768;
// What each thread must have in flight for the resident ones to cover the latency of memory.
constexpr int kBytesInFlight = 64;
constexpr int kSectorBytes = 32;
// Per thread: more than this, prefetched, would push itself out of the cache.
constexpr int kMostPrefetchedBytes = 128;
// Terms times elements per thread: past it, unrolling costs more compile time than it saves.
constexpr int kMostUnrolledTerms = 4096;
// Short rows share a kernel with all of up to twice their length, and long ones are fitted closely.
constexpr int kShortRow = 512;
constexpr int kLongRow = 4096;
// Of a long row with several passes, per thread: fewer make blocks too wide to overlap their waits.
constexpr int kLeastLongElements = 16;
constexpr int kMostLightTerms = 8;

int floor_power(std::int64_t value) {
  return static_cast<int>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

class Chooser {
 public:
  Chooser(const Scheduling& scheduling, const RowBody& rows)
      : scheduling_(scheduling),
        planning_(scheduling.planning),
        device_(planning_.device),
        body_(rows.body),
        accesses_(full_accesses(body_)),
        passes_(passes_of(body_)),
        columns_(columns_of(body_)),
        scans_(body_.kind == Segment::Kind::Scan),
        combines_(body_.folds[0].partial),
        shape_{rows.inner} {}

  RowShape choose() {
    for (const int id : accesses_) {
      const Term& term = body_.terms[id];
      const Dims steps = motion_of(term.index, term.dtype, body_.axes).steps;
      if (term.kind == Term::Kind::Load && steps[kElementAxis] != 0 &&
          (steps[kRowAxis] != 0 || body_.axes[kRowAxis] == 1)) {
        loaded_bytes_ += size_of(term.dtype);
      }
    }
    if (!combines_) shape_.width = choose_width(scheduling_, body_, accesses_, shape_.strip_axis());
    if (shape_.inner && !scans_ && !combines_ && columns_ == 0) peel();
    shape_.row_strips = body_.axes[kRowAxis] / (shape_.inner ? 1 : shape_.width);
    shape_.element_strips = body_.axes[kElementAxis] / (shape_.inner ? shape_.width : 1);
    const int elements = std::min({wanted_elements(), most_elements(),
                                   kMostUnrolledTerms / 4 / static_cast<int>(body_.terms.size())});
    shape_.strips = std::min(floor_power(elements / shape_.width), scans_ ? 4 : 16);

    if (shape_.inner) {
      lay_along_rows();
    } else {
      lay_across_rows();
    }
    hold();
    if (shape_.held) reside();
    split();
    return shape_;
  }

 private:
  /// That a thread can hold.
  [[nodiscard]] int most_elements() const {
    return std::max(device_.row_registers / 2 / (std::max(loaded_bytes_ / 4, 1) + columns_), 1);
  }

  /// That a thread should handle at a time.
  [[nodiscard]] int wanted_elements() const {
    const int elements = kBytesInFlight / std::max(loaded_bytes_, 2);
    const bool too_few = elements < kLeastLongElements && shape_.inner && passes_ > 1 &&
                         columns_ == 0 && ask(body_.axes[kElementAxis] > kLongRow, Topic::Cost);
    return too_few ? kLeastLongElements : elements;
  }

  /// Whether the kernel does little but read enough long rows to fill the device.
  [[nodiscard]] bool only_reads() const {
    const auto is_simple = [](const Fold& fold) { return fields_of(fold).size() == 1; };
    return passes_ == 1 && columns_ == 0 && !scans_ && !combines_ &&
           body_.terms.size() <= kMostLightTerms && std::ranges::all_of(body_.folds, is_simple) &&
           stores_of(body_, Scope::Full).empty() &&
           ask(shape_.element_strips >= block(kWideBlock) * shape_.strips / 2, Topic::Cost) &&
           ask(shape_.row_strips >= 2 * device_.multiprocessors, Topic::Cost);
  }

  [[nodiscard]] int block(int threads) const { return std::min(threads, device_.block_threads); }

  [[nodiscard]] bool cooperates() const {
    return planning_.switches.on(scans_ ? Pass::Scan : Pass::Reduction) &&
           (shape_.inner || !scans_);
  }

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

  /// Whether the states that warps hand each other fit, each field in an array of its own.
  [[nodiscard]] bool fits_shared(std::int64_t states) const {
    std::int64_t bytes = 0;
    for (const Fold& fold : body_.folds) {
      for (const DType field : fields_of(fold)) bytes += (states * size_of(field) + 15) / 16 * 16;
    }
    return bytes * (scans_ ? shape_.strips : 1) <= device_.shared_bytes;
  }

  void lay_along_rows() {
    int most =
        block(passes_ > 1 || columns_ > 0 || combines_ ? device_.block_threads : kSmallestBlock);
    if (cooperates() && only_reads()) {
      most = block(kWideBlock);
      // Transient lines crowd each other out unless fewer are in flight, and that pays only if no
      // thread is idle.
      shape_.transient = shape_.strips > 1 &&
                         ask(divides(most * shape_.strips / 2, shape_.element_strips), Topic::Cost);
      if (shape_.transient) shape_.strips /= 2;
    }
    if (!fits_shared(std::max(most, block(kSmallestBlock)) / kWarpSize)) most = kWarpSize;
    if (cooperates()) {
      // Enough threads to fill a sector; and the shortest rows all get one kernel.
      const int bytes = shape_.width * std::clamp(loaded_bytes_, 1, 4);
      const int least =
          shape_.row_start ? 2 * shape_.width : std::min(floor_power(kSectorBytes / bytes), most);
      shape_.row_threads =
          bucket(shape_.element_strips, least * shape_.strips, most * shape_.strips) /
          shape_.strips;
      // Half the threads with half as much again each waste less on a row a little past a power of
      // two.
      if (passes_ > 1 && shape_.row_threads > kWarpSize &&
          shape_.strips * 3 / 2 * shape_.width <= most_elements() &&
          ask(body_.axes[kElementAxis] > kLongRow, Topic::Cost) &&
          ask(shape_.element_strips <= shape_.row_threads / 2 * (shape_.strips * 3 / 2),
              Topic::Cost)) {
        shape_.row_threads /= 2;
      }
    }
    shape_.block_rows = std::max(block(kSmallestBlock) / shape_.row_threads, 1);
  }

  void lay_across_rows() {
    int threads = block(combines_ ? device_.block_threads : kBlockThreads);
    while (threads > kWarpSize && !fits_shared(std::int64_t{threads} * shape_.width)) threads /= 2;
    // Partial results come from a cache, so many blocks matter more there than wide reads.
    const bool narrow =
        combines_ && ask(shape_.row_strips < kWarpSize * device_.multiprocessors, Topic::Cost);
    const int across = bucket(shape_.row_strips, 1, std::min(narrow ? 8 : kWarpSize, threads / 8));
    shape_.strips = std::min(shape_.strips, shape_.width == 1 ? 16 : 8);
    if (cooperates() && fits_shared(std::int64_t{threads} * shape_.width)) {
      shape_.row_threads =
          bucket(shape_.element_strips, shape_.strips, threads / across * shape_.strips) /
          shape_.strips;
    }
    if (combines_)
      threads = std::max(across * shape_.row_threads, std::min(threads, kSmallestBlock));
    shape_.block_rows = threads / shape_.row_threads;
  }

  void hold() {
    const Size needed = ceil_div(shape_.element_strips, shape_.row_threads);
    const int terms = static_cast<int>(body_.terms.size());
    int most = shape_.strips;
    if (passes_ > 1) {
      // The widest block has no registers to spare for more than one operand and one result.
      const bool crowded = shape_.row_threads == device_.block_threads && accesses_.size() > 2;
      const int elements = most_elements() / (crowded ? 2 : 1);
      most = std::max(most, std::min(elements, kMostUnrolledTerms / terms) / shape_.width);
    }
    const bool wanted =
        planning_.switches.on(Pass::Persistent) && !planning_.switches.forced(Pass::Split);
    shape_.held = columns_ > 0 || (wanted && ask(needed <= most, Topic::Cost));
    if (!shape_.held) return;
    if (needed.is_literal() || needed.hint() > shape_.strips ||
        body_.axes[kElementAxis].hint() > kShortRow) {
      shape_.strips = static_cast<int>(needed.hint());
      ask(needed >= shape_.strips, Topic::Cost);
    }
    ask(needed <= shape_.strips, Topic::Cost);
  }

  void reside() {
    const int threads =
        columns_ > 0 && shape_.threads() < kWideBlock ? kColumnThreads : kHoldingThreads;
    shape_.resident_blocks =
        std::max(std::min(device_.threads_per_multiprocessor, threads) / shape_.threads(), 1);
    shape_.prefetches = shape_.inner && passes_ > 1 && shape_.row_threads >= kWarpSize &&
                        shape_.strips * shape_.width * loaded_bytes_ < kMostPrefetchedBytes;
  }

  void split() {
    if (shape_.held || scans_ || combines_ || passes_ > 1) return;
    // Twelve blocks to a multiprocessor end together, whether two, three, four or six fit at once.
    const std::int64_t wanted = planning_.resident_threads() * 3 / 2 / shape_.threads();
    const bool pays = planning_.switches.use(Pass::Split, [&] {
      return ask(shape_.rounds() >= 4, Topic::Cost) &&
             ask(shape_.row_blocks() * 4 <= wanted, Topic::Cost);
    });
    if (!pays) return;
    shape_.splits = max_of(min_of(Size(wanted) / shape_.row_blocks(), shape_.rounds() / 2), 2);
  }

  const Scheduling& scheduling_;
  Planning& planning_;
  const DeviceDescription& device_;
  const Body& body_;
  std::vector<int> accesses_;
  int passes_;
  int columns_;
  bool scans_;
  bool combines_;
  int loaded_bytes_ = 0;  // Per element, of what no other row or element shares.
  RowShape shape_;
};

}  // namespace

int columns_of(const Body& body) {
  return static_cast<int>(std::ranges::count(body.folds, Scope::Column, &Fold::scope));
}

int bucket(Size size, int low, int high) {
  const auto above = std::bit_ceil(static_cast<std::uint64_t>(size.hint()));
  const int chosen = static_cast<int>(std::clamp<std::uint64_t>(above, low, high));
  if (chosen > low) ask(size > chosen / 2, Topic::Cost);
  if (chosen < high) ask(size <= chosen, Topic::Cost);
  return chosen;
}

Rows rows_in(const Sizes& axes, const Dims& reduced, const Dims& order) {
  return {product_of(pick_axes(axes, reduced, false)), product_of(pick_axes(axes, reduced, true)),
          std::ranges::count(reduced, order.back()) > 0};
}

bool passes_stay_together(Planning& planning, const Rows& rows) {
  if (planning.switches.forced(Pass::Split)) return false;
  if (!planning.switches.on(Pass::Split)) return true;
  // A block takes one row, or about four warps' width of them; two blocks fill a multiprocessor.
  const std::int64_t rows_per_block = rows.inner ? 1 : 4 * kWarpSize;
  return ask(rows.length <= std::max<std::int64_t>(planning.row_capacity() / rows_per_block, 2),
             Topic::Cost) ||
         ask(rows.count >= 2 * rows_per_block * planning.device.multiprocessors, Topic::Cost);
}

bool takes_columns(Planning& planning, const Rows& rows, int columns) {
  const Switches& switches = planning.switches;
  // With little shared memory a row may be left to one warp.
  const std::int64_t capacity =
      planning.device.shared_bytes >= 1024
          ? planning.row_capacity()
          : planning.row_capacity() / planning.device.block_threads * kWarpSize;
  return rows.inner && switches.on(Pass::InnerOuter) && switches.on(Pass::Persistent) &&
         switches.on(Pass::Reduction) && ask(rows.length * (1 + columns) <= capacity, Topic::Cost);
}

RowBody in_rows(Algebra& algebra, const Body& body) {
  const Dims order = memory_order(motions_of(body, full_accesses(body)), body.axes.size());
  std::array<Dims, 2> groups;
  for (const std::int64_t axis : order) {
    groups[std::ranges::count(body.reduced, axis) > 0 ? kElementAxis : kRowAxis].push_back(axis);
  }
  return {merge_axes(algebra, body, groups),
          rows_in(body.axes, body.reduced, order).inner || columns_of(body) > 0};
}

int passes_of(const Body& body) {
  if (body.kind == Segment::Kind::Scan) return 1;
  const std::vector<int> stored = terms_behind(body, stores_of(body, Scope::Full));
  int passes = 1;
  for (const Fold& fold : body.folds) {
    passes =
        std::max(passes, fold.pass + (std::ranges::binary_search(stored, fold.result) ? 2 : 1));
  }
  return passes;
}

RowShape choose_row_shape(const Scheduling& scheduling, const RowBody& rows) {
  return Chooser(scheduling, rows).choose();
}

}  // namespace fissure
