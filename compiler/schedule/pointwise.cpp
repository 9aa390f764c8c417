// A thread takes a few strips of neighbouring elements. Where a large operand is broadcast over the
// outer axes, they lie one below the other, and share one load of it.
#include <algorithm>
#include <bit>

#include "compiler/schedule/evaluate.h"
#include "compiler/schedule/row_shape.h"
#include "compiler/schedule/schedulers.h"
#include "compiler/schedule/vectors.h"

namespace fissure {
namespace {

constexpr int kBlockThreads = 128;
// What each thread must have in flight for the resident ones to cover the latency of memory.
constexpr int kBytesInFlight = 32;
constexpr int kMostUnrolledTerms = 1024;

/// Per element, from the buffer that gives the most: what is broadcast comes from a cache.
int loaded_bytes(const Body& body, std::span<const int> accesses, std::span<const Motion> motions) {
  std::map<int, std::pair<double, int>> by_buffer;
  std::pair<double, int> largest;
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const Term& term = body.terms[accesses[i]];
    if (term.kind != Term::Kind::Load) continue;
    auto& loaded = by_buffer[term.buffer];
    loaded = {loaded.first + motions[i].bytes, loaded.second + size_of(term.dtype)};
    largest = std::max(largest, loaded);
  }
  return largest.second;
}

/// The order of memory, except where an access interleaves a few elements along outer axes, as a
/// store of RGB planes into pixels does. Those axes go innermost, or else each of that access's
/// sectors would be visited once for each plane.
Dims sweep_order(const Body& body, std::span<const Motion> motions) {
  Dims order = memory_order(motions, body.axes.size());
  if (body.kind != Segment::Kind::Map || order.empty()) return order;
  const std::int64_t main = order.back();
  if (body.axes[main].hint() < kBlockThreads) return order;
  for (const Motion& motion : motions) {
    if (!crosses(motion, main) || std::ranges::count(motion.steps, 0) > 0) continue;
    Dims inner = memory_order({&motion, 1}, order.size());
    inner.erase(inner.begin(), std::ranges::find(inner, main) + 1);
    if (product_of(pick_axes(body.axes, inner, true)).hint() >= kShortestTileEdge) continue;
    std::erase_if(order, [&](std::int64_t axis) { return std::ranges::count(inner, axis) > 0; });
    order.insert(order.end(), inner.begin(), inner.end());
    break;
  }
  return order;
}

class PointwiseKernel {
 public:
  PointwiseKernel(Scheduling& scheduling, const Body& body)
      : scheduling_(scheduling),
        planning_(scheduling.planning),
        body_(body),
        accesses_(full_accesses(body)),
        motions_(motions_of(body, accesses_)),
        order_(sweep_order(body, motions_)),
        stores_(stores_of(body, Scope::Full)),
        plain_(!planning_.switches.on(Pass::Pointwise)),
        scatters_(body.kind == Segment::Kind::Scatter),
        threads_(std::min(kBlockThreads, planning_.device.block_threads)),
        emitter_(scheduling, scatters_ ? "scatter" : "pointwise", threads_) {}

  void emit() {
    planning_.features.insert(scatters_ ? "scheduler:scatter" : "scheduler:pointwise");
    if (plain_ || !emit_in_rows()) emit_flat();
    emitter_.deliver();
  }

 private:
  int choose_strips(int width) {
    const int bytes = loaded_bytes(body_, accesses_, motions_);
    const unsigned wanted = std::min<unsigned>(kBytesInFlight / std::max(bytes * width, 4),
                                               kMostUnrolledTerms / (body_.terms.size() * width));
    const int strips = static_cast<int>(std::bit_floor(std::max(wanted, 1U)));
    // Giving each scheduler of the device a few warps comes first.
    const bool plenty = strips > 1 && ask(product_of(body_.axes) * 4 >=
                                              planning_.resident_threads() * width * strips,
                                          Topic::Cost);
    return plenty ? strips : 1;
  }

  void explain(int strips, int width, std::string_view remark) {
    planning_.explain([&] {
      return fmt::format("  pointwise takes it: {} threads, each with {} x {} elements{}", threads_,
                         strips, width, remark);
    });
  }

  void emit_flat() {
    const Body body = merge_axes(planning_.algebra, body_, {&order_, 1});
    const int width = plain_ ? 1 : choose_width(scheduling_, body, accesses_, 0, true);
    const int strips = plain_ ? 1 : choose_strips(width);
    const Size vectors = body.axes[0] / width;
    const bool has_tail = !ask(divides(width, body.axes[0]), Topic::Alignment);
    explain(strips, width, has_tail ? ", and a tail" : "");

    emitter_.for_each_block(ceil_div(vectors, threads_ * strips), [&](Index block) {
      std::vector<Strip> mine;
      for (int strip = 0; strip < strips; ++strip) {
        const Position position = emitter_.position(
            (block * strips + Size(strip)) * threads_ + emitter_.thread(), vectors);
        mine.push_back(strip_at(emitter_, {&position, 1}, 0, width));
      }
      evaluate(emitter_, body, stores_, mine);
      if (!has_tail) return;

      planning_.features.insert("pointwise:tail");
      emitter_.begin_if(emitter_.compute(Op::Eq, {emitter_.reg(block), emitter_.integer(0)}));
      const Position position =
          emitter_.position(emitter_.thread() + vectors * width, body.axes[0]);
      Strip tail = strip_at(emitter_, {&position, 1}, 0, 1);
      evaluate(emitter_, body, stores_, {&tail, 1});
      emitter_.end();
    });
  }

  /// Of a load that is broadcast over the outer axes.
  struct Sharing {
    double bytes = 0;
    std::array<Dims, 2> groups;  // Those axes, and the rest.
  };

  [[nodiscard]] Sharing largest_sharing() const {
    Sharing largest;
    for (const Motion& motion : motions_) {
      const auto moving =
          std::ranges::find_if(order_, [&](std::int64_t axis) { return motion.steps[axis] != 0; });
      if (moving != order_.begin() && moving != order_.end() && motion.bytes > largest.bytes) {
        largest = {motion.bytes, {Dims(order_.begin(), moving), Dims(moving, order_.end())}};
      }
    }
    return largest;
  }

  /// False if the flat kernel does as well.
  bool emit_in_rows() {
    // Shared memory is the measure of a multiprocessor's own cache, which keeps a small operand.
    const double cached_bytes = planning_.device.shared_bytes;
    const auto [bytes, groups] = largest_sharing();
    if (bytes <= cached_bytes) return false;
    const Body body = merge_axes(planning_.algebra, body_, groups);
    const Size rows = body.axes[0];
    const int width = choose_width(scheduling_, body, accesses_, 1);
    const Size vectors = body.axes[1] / width;
    int strips = choose_strips(width);
    if (strips > 2 && !ask(rows >= strips, Topic::Cost)) strips = bucket(rows, 2, strips);
    if (strips == 1 || !ask(vectors >= threads_, Topic::Cost)) {
      return false;
    }
    planning_.features.insert("pointwise:rows");
    explain(strips, width, ", in rows that share what is broadcast");

    // Blocks follow memory, unless the operand would leave even the L2 cache within one row.
    const int down = bytes > cached_bytes * planning_.device.multiprocessors ? 1 : 0;
    const int along = 1 - down;
    Sizes blocks(2);
    blocks[down] = ceil_div(rows, strips);
    blocks[along] = ceil_div(vectors, threads_);
    emitter_.for_each_block(product_of(blocks), [&](Index block) {
      const Indices at = unflatten(block, blocks);
      const Position column = emitter_.position(at[along] * threads_ + emitter_.thread(), vectors);
      std::vector<Strip> mine;
      for (int strip = 0; strip < strips; ++strip) {
        const Position row = emitter_.position(at[down] * strips + Size(strip), rows);
        mine.push_back(strip_at(emitter_, std::array{row, column}, 1, width));
      }
      evaluate(emitter_, body, stores_, mine);
    });
    return true;
  }

  Scheduling& scheduling_;
  Planning& planning_;
  const Body& body_;
  const std::vector<int> accesses_;
  const std::vector<Motion> motions_;
  const Dims order_;
  const std::vector<int> stores_;
  const bool plain_;
  const bool scatters_;
  const int threads_;
  Emitter emitter_;
};

}  // namespace

void schedule_pointwise(Scheduling& scheduling, const Body& body) {
  // A reshape may have merged the planes that an access interleaves.
  Planning& planning = scheduling.planning;
  if (body.kind == Segment::Kind::Map && planning.switches.on(Pass::Pointwise)) {
    if (const std::optional<Body> split = split_axes(planning.algebra, body)) {
      const std::vector<Motion> motions = motions_of(*split, full_accesses(*split));
      if (sweep_order(*split, motions) != memory_order(motions, split->axes.size()))
        return PointwiseKernel(scheduling, *split).emit();
    }
  }
  PointwiseKernel(scheduling, body).emit();
}

}  // namespace fissure
