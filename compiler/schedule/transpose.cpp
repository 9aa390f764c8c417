#include <algorithm>
#include <ranges>

#include "compiler/schedule/evaluate.h"
#include "compiler/schedule/row_shape.h"
#include "compiler/schedule/schedulers.h"
#include "compiler/schedule/vectors.h"

namespace fissure {
namespace {

constexpr int kBlockThreads = 256;
constexpr int kElementsPerThread = 16;
// Axes join an edge until it is this long, so that little is lost in its last tile.
constexpr int kLongEdge = 1024;

// The merged body's axes.
constexpr int kBatchAxis = 0;
constexpr int kCrossAxis = 1;  // Fastest for the staged accesses.
constexpr int kMainAxis = 2;   // Fastest for the others.

struct Tiling {
  std::string_view obstacle;
  std::array<Dims, 3> groups;
  std::vector<int> staged;
  std::vector<int> direct;
  std::array<int, 3> edges{1, 1, 1};
};

/// An odd number of words, so that a column of the tile lies in different banks.
int pitch_of(int edge, DType dtype) { return edge + std::max(4 / size_of(dtype), 1); }

std::int64_t shared_bytes_of(const Body& body, const Tiling& tiling) {
  std::int64_t bytes = 0;
  for (const int id : tiling.staged) {
    const DType dtype = body.terms[id].dtype;
    bytes += (tiling.edges[kCrossAxis] * pitch_of(tiling.edges[kMainAxis], dtype) * size_of(dtype) +
              15) /
             16 * 16;
  }
  return bytes;
}

/// Adds the next of the innermost axes of `order` until the edge is long enough, or one is taken.
void extend_edge(Dims& edge, const Body& body, const Dims& order, const Dims& taken, int enough) {
  for (const auto axis : order | std::views::reverse | std::views::drop(edge.size())) {
    if (std::ranges::count(taken, axis) > 0 ||
        ask(product_of(pick_axes(body.axes, edge, true)) >= enough, Topic::Cost)) {
      return;
    }
    edge.insert(edge.begin(), axis);
  }
}

std::string_view choose_edges(Planning& planning, const Body& body, Tiling& tiling) {
  const int most = std::min(kBlockThreads, planning.device.block_threads) * kElementsPerThread;
  for (const int axis : {kCrossAxis, kMainAxis}) {
    const Size length = product_of(pick_axes(body.axes, tiling.groups[axis], true));
    if (!planning.switches.forced(Pass::Transpose) &&
        ask(length < kShortestTileEdge, Topic::Cost)) {
      return "a fastest axis is so short that the cache does as well";
    }
    tiling.edges[axis] = bucket(length, kShortestTileEdge, most / kShortestTileEdge);
  }
  int& cross = tiling.edges[kCrossAxis];
  int& main = tiling.edges[kMainAxis];
  while (cross * main > most || shared_bytes_of(body, tiling) > planning.device.shared_bytes) {
    if (cross * main == kernel::kWarpSize) return "its tiles don't fit shared memory";
    (cross >= main ? cross : main) /= 2;
  }
  return {};
}

bool may_be_staged(const Term& access, const Motion& motion, std::int64_t main) {
  return crosses(motion, main) && access.checks.empty();
}

/// The tiling for the accesses among `crossing` whose fastest axis has the most bytes.
Tiling tiling_for(Planning& planning, const Body& body, std::span<const int> accesses,
                  std::span<const Motion> motions, std::span<const Motion> crossing) {
  const Dims order = memory_order(motions, body.axes.size());
  // An axis along which these accesses stand still is no part of their edge.
  Dims cross_order = memory_order(crossing, body.axes.size());
  std::erase_if(cross_order, [&](std::int64_t axis) {
    return std::ranges::all_of(crossing,
                               [&](const Motion& motion) { return motion.steps[axis] == 0; });
  });
  if (cross_order.back() == order.back()) return {"all accesses agree on the fastest axis"};
  Tiling tiling;
  auto& [batch, cross_axes, main_axes] = tiling.groups;
  cross_axes = {cross_order.back()};
  // Each edge gets a warp's width before either gets more.
  for (const int enough : {kernel::kWarpSize, kLongEdge}) {
    extend_edge(main_axes, body, order, cross_axes, enough);
    extend_edge(cross_axes, body, cross_order, main_axes, enough);
  }
  batch = order;
  std::erase_if(batch, [&](std::int64_t axis) {
    return std::ranges::count(tiling.groups[kCrossAxis], axis) +
               std::ranges::count(tiling.groups[kMainAxis], axis) >
           0;
  });
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const bool staged = may_be_staged(body.terms[accesses[i]], motions[i], order.back()) &&
                        motions[i].fastest == cross_axes.back();
    (staged ? tiling.staged : tiling.direct).push_back(accesses[i]);
  }
  if (tiling.staged.empty()) return {"no second axis is the fastest of any access"};
  tiling.obstacle = choose_edges(planning, body, tiling);
  return tiling;
}

Tiling tiling_of(Planning& planning, const Body& body) {
  if (!planning.switches.on(Pass::Transpose)) return {"it is switched off"};
  if (body.kind != Segment::Kind::Map || body.axes.size() < 2)
    return {"it has no two axes to tile"};
  const std::vector<int> accesses = full_accesses(body);
  const std::vector<Motion> motions = motions_of(body, accesses);
  const std::int64_t main = memory_order(motions, body.axes.size()).back();
  std::vector<Motion> crossing;
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    if (may_be_staged(body.terms[accesses[i]], motions[i], main)) crossing.push_back(motions[i]);
  }
  // Where one layout needs no tile, a third one still may.
  Tiling tiling{"all accesses agree on the fastest axis"};
  while (!crossing.empty() && !tiling.obstacle.empty()) {
    tiling = tiling_for(planning, body, accesses, motions, crossing);
    const Dims& tried = tiling.groups[kCrossAxis];
    const auto was_tried = [&](const Motion& motion) { return motion.fastest == tried.back(); };
    if (tried.empty() || std::erase_if(crossing, was_tried) == 0) break;
  }
  return tiling;
}

/// A reshape may have merged the very axes that are transposed, as in `x.T.flatten()`. The tiling
/// is then that of the body which comes with it.
std::pair<std::optional<Body>, Tiling> tiled(Planning& planning, const Body& body) {
  Tiling tiling = tiling_of(planning, body);
  if (!tiling.obstacle.empty() && body.kind == Segment::Kind::Map &&
      planning.switches.on(Pass::Transpose)) {
    if (std::optional<Body> split = split_axes(planning.algebra, body)) {
      if (Tiling other = tiling_of(planning, *split); other.obstacle.empty())
        return {std::move(split), std::move(other)};
    }
  }
  return {std::nullopt, std::move(tiling)};
}

/// Wide elements take twice the threads, which keeps the bytes of each the same.
int most_threads(const Body& body, const Tiling& tiling) {
  const bool wide = std::ranges::all_of(tiling.staged,
                                        [&](int id) { return size_of(body.terms[id].dtype) >= 4; });
  return wide ? 2 * kBlockThreads : kBlockThreads;
}

class TransposeKernel {
 public:
  TransposeKernel(Scheduling& scheduling, const Body& body, const Tiling& tiling)
      : body_(body),
        tiling_(tiling),
        elements_(tiling.edges[kCrossAxis] * tiling.edges[kMainAxis]),
        emitter_(scheduling, "transpose",
                 std::clamp(elements_ / 8, kernel::kWarpSize,
                            std::min(most_threads(body, tiling),
                                     scheduling.planning.device.block_threads))) {
    for (const int axis : {kCrossAxis, kMainAxis}) {
      const int width =
          choose_width(scheduling, body, axis == kMainAxis ? tiling.direct : tiling.staged, axis);
      widths_[axis] = std::min({width, tiling.edges[axis], elements_ / emitter_.threads()});
    }
    for (const int id : tiling.staged) {
      const DType dtype = body.terms[id].dtype;
      tiles_[id] = emitter_.shared(
          dtype, tiling.edges[kCrossAxis] * pitch_of(tiling.edges[kMainAxis], dtype));
    }
  }

  void emit() {
    Sizes tiles;
    for (int axis = 0; axis < 3; ++axis)
      tiles.push_back(ceil_div(body_.axes[axis], tiling_.edges[axis]));
    emitter_.for_each_block(product_of(tiles),
                            [&](Index block) { emit_tile(unflatten(block, tiles)); });
    emitter_.deliver();
  }

 private:
  /// A thread's strips along one axis, and where each starts within the tile.
  struct Share {
    std::vector<Strip> strips;
    std::vector<Indices> starts;
  };

  Share share_of(const Indices& tile, int along) {
    const int across = along == kMainAxis ? kCrossAxis : kMainAxis;
    const int width = widths_[along];
    const int per_line = tiling_.edges[along] / width;
    Share share;
    for (int first = 0; first < elements_ / width; first += emitter_.threads()) {
      const auto [line, column] = divide(emitter_.thread() + Size(first), per_line);
      std::array<Position, 3> positions{{{tile[kBatchAxis]}}};
      positions[along] =
          emitter_.position(tile[along] * per_line + column, body_.axes[along] / width);
      positions[across] =
          emitter_.position(tile[across] * tiling_.edges[across] + line, body_.axes[across]);
      share.strips.push_back(strip_at(emitter_, positions, along, width));
      Indices& start = share.starts.emplace_back(3);
      start[along] = column * width;
      start[across] = line;
    }
    return share;
  }

  /// Moves the values of the staged accesses into or out of their tiles.
  void exchange(Share& share, std::span<const int> accesses, bool write) {
    for (std::size_t i = 0; i < share.strips.size(); ++i) {
      Strip& strip = share.strips[i];
      for (const int id : accesses) {
        const Term& term = body_.terms[id];
        Lanes& lanes = strip.values[term.kind == Term::Kind::Store ? term.operands[0] : id];
        lanes.resize(strip.width);
        for (int lane = 0; lane < strip.width; ++lane) {
          Indices at = share.starts[i];
          at[strip.axis] = at[strip.axis] + Size(lane);
          const Reg place = emitter_.reg(
              at[kCrossAxis] * pitch_of(tiling_.edges[kMainAxis], term.dtype) + at[kMainAxis]);
          if (write) {
            emitter_.store(tiles_.at(id), place, {&lanes[lane], 1});
          } else {
            lanes[lane] = emitter_.load(tiles_.at(id), place);
          }
        }
      }
    }
  }

  void emit_tile(const Indices& tile) {
    std::vector<int> staged_loads;
    std::vector<int> staged_stores;
    std::vector<int> early;
    std::vector<int> roots;
    for (const int id : tiling_.staged) {
      const bool stores = body_.terms[id].kind == Term::Kind::Store;
      (stores ? staged_stores : staged_loads).push_back(id);
      if (stores) roots.push_back(body_.terms[id].operands[0]);
    }
    for (const int id : tiling_.direct) {
      const Term& term = body_.terms[id];
      if (term.kind == Term::Kind::Store) roots.push_back(id);
      if (term.kind == Term::Kind::Load && term.checks.empty()) early.push_back(id);
    }

    Share cross = share_of(tile, kCrossAxis);
    Share main = share_of(tile, kMainAxis);
    evaluate(emitter_, body_, staged_loads, cross.strips);
    evaluate(emitter_, body_, early, main.strips);
    exchange(cross, staged_loads, true);
    if (!staged_loads.empty()) emitter_.barrier();
    exchange(main, staged_loads, false);
    evaluate(emitter_, body_, roots, main.strips);
    exchange(main, staged_stores, true);
    if (!staged_stores.empty()) emitter_.barrier();
    exchange(cross, staged_stores, false);
    evaluate(emitter_, body_, staged_stores, cross.strips);
    if (emitter_.in_loop()) emitter_.barrier();
  }

  const Body& body_;
  const Tiling& tiling_;
  int elements_;  // Of a tile.
  Emitter emitter_;
  std::array<int, 3> widths_{1, 1, 1};
  std::map<int, int> tiles_;  // From a staged access to its shared buffer.
};

}  // namespace

std::string_view transpose_declines(Planning& planning, const Body& body) {
  return tiled(planning, body).second.obstacle;
}

void schedule_transpose(Scheduling& scheduling, const Body& body) {
  Planning& planning = scheduling.planning;
  const std::pair<std::optional<Body>, Tiling> chosen = tiled(planning, body);
  const Body& split = chosen.first ? *chosen.first : body;
  const Tiling& tiling = chosen.second;
  planning.features.insert("scheduler:transpose");
  if (chosen.first) planning.features.insert("transpose:split-axes");
  planning.explain([&] {
    return fmt::format(
        "  transpose takes it: tiles of {} x {}; {} of {} accesses go through shared memory",
        tiling.edges[kCrossAxis], tiling.edges[kMainAxis], tiling.staged.size(),
        tiling.staged.size() + tiling.direct.size());
  });
  TransposeKernel(scheduling, merge_axes(planning.algebra, split, tiling.groups), tiling).emit();
}

}  // namespace fissure
