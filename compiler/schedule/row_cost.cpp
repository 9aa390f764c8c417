#include "compiler/schedule/row_cost.h"

#include <bit>
#include <cmath>

#include "compiler/cost_model.h"
#include "compiler/graph/op_table.h"
#include "compiler/schedule/folder.h"
#include "compiler/segment/alignment.h"

namespace fissure {
namespace {

using kernel::kWarpSize;

// Counted in the machine code of small kernels.
constexpr double kAccessInstructions = 3;    // An address of 64 bits, and the access.
constexpr double kDivisionInstructions = 4;  // A quotient or residue in an address.
constexpr double kRoundInstructions = 10;    // A loop's counter, test and branch, and first index.
constexpr double kThreadInstructions = 30;   // Finding its row, and storing the row's results.
constexpr double kRunBytes = 48;  // What the start of a run of sectors costs: most of a DRAM burst.
// For each doubling of a cluster, whose blocks start together and wait for the slowest.
constexpr double kClusterLoss = 0.015;
// A cluster past the portable size needs nearly a whole GPC, and waits until one is free.
constexpr int kPortableClusterBlocks = 8;
constexpr double kLargeClusterLoss = 0.2;
// A multiprocessor starts one block at a time, and the blocks of a cluster only when all have room.
constexpr double kBlockStart = 30;
constexpr double kClusterStart = 70;  // For each doubling.
constexpr double kStripLatency = 90;  // A later pass takes its strips in turn: a load, and a store.
// States are stored, and then loaded by a kernel that has too few blocks to use the whole cache.
constexpr double kStateTraffic = 10;
constexpr int kLeastRegisters = 24;  // Indices, predicates and temporaries.

/// To add one element to a state, and to merge two states.
std::pair<double, double> instructions_of(const Fold& fold) {
  const double exp = fold.dtype == DType::F32 ? 2 : info(Op::Exp).cost;  // See exp_below.
  if (fold.combine == Combine::SumExp) return {exp + 3, 2 * exp + 7};
  if (fold.combine == Combine::Deviation) return {3, info(Op::Div).cost + 8};
  return gives_position(fold.combine) ? std::pair{10, 10} : std::pair{1, 1};
}

double registers_for(DType dtype) { return std::max(size_of(dtype) / 4, 1); }

/// Per term: whether it differs between the elements of a row.
std::vector<bool> varying_terms(const Body& body) {
  std::vector<bool> varies;
  for (const Term& term : body.terms) {
    const auto does = [&](int id) -> bool { return varies[id]; };
    varies.push_back(std::ranges::count(axes_in({&term.index, 1}), kElementAxis) > 0 ||
                     std::ranges::any_of(term.operands, does) ||
                     std::ranges::any_of(term.checks, does) ||
                     (term.kind == Term::Kind::Result && body.kind == Segment::Kind::Scan));
  }
  return varies;
}

double instructions_of(const Term& term) {
  if (term.kind == Term::Kind::Random) return info(Op::Uniform).cost;
  if (term.kind == Term::Kind::Compute)
    return term.op == Op::Copy ? 0 : std::max<int>(info(term.op).cost, 1);
  return term.is_access() || term.kind == Term::Kind::Result ? 0 : 2;
}

void add_accesses(RowWork& work, const RowBody& rows, const std::vector<bool>& varies) {
  for (const int id : full_accesses(rows.body)) {
    const Term& term = rows.body.terms[id];
    if (!varies[id]) continue;
    const bool is_streamed = std::ranges::count(rows.streamed, id) > 0;
    const bool is_store = term.kind == Term::Kind::Store;
    (is_store               ? work.stored_bytes
     : is_streamed          ? work.streamed_bytes
     : !term.checks.empty() ? work.gathered_bytes
                            : work.broadcast_bytes) += size_of(term.dtype);
    if (is_store || is_streamed)
      work.element_bytes = std::max(work.element_bytes, size_of(term.dtype));
    ++work.accesses;
    const auto divisions = term.index.weight() - std::ssize(term.index.terms());
    work.strip_instructions +=
        kAccessInstructions + kDivisionInstructions * std::min<double>(divisions, 4);
  }
}

void add_folds(RowWork& work, const Body& body) {
  std::set<int> passes;
  for (const Fold& fold : body.folds) {
    const auto [per_element, per_merge] = instructions_of(fold);
    work.instructions += work.scans ? 2 : fold.partial ? per_merge : per_element;
    for (const DType field : fields_of(fold)) {
      if (fold.scope == Scope::Column) {
        work.column_registers += registers_for(field);
      } else {
        work.state_bytes += size_of(field);
        ++work.state_fields;
      }
    }
    if (fold.scope == Scope::Column) continue;
    work.merge_instructions += per_merge;
    passes.insert(fold.pass);
  }
  work.exchanges = static_cast<int>(work.scans ? body.folds.size() : passes.size());
  work.repeated_instructions = work.instructions;
}

void add_passes(RowWork& work, const RowBody& rows, const std::vector<bool>& varies) {
  const Body& body = rows.body;
  // Per term: the pass that computes it if the row is held, and the last one that then reads it.
  std::vector<int> first(body.terms.size(), -1);
  std::vector<int> last(body.terms.size(), -1);
  for (const int id : rows.streamed) first[id] = 0;
  for (int pass = 0; pass < work.passes; ++pass) {
    const std::vector<int> roots = roots_of_pass(body, pass);
    for (const int root : roots) last[root] = pass;
    for (const int id : terms_behind(body, roots)) {
      if (!varies[id]) continue;
      work.repeated_instructions += instructions_of(body.terms[id]);
      if (first[id] >= 0) continue;
      first[id] = pass;
      work.instructions += instructions_of(body.terms[id]);
      for (const int operand : body.terms[id].operands) last[operand] = pass;
    }
  }
  work.held_registers =
      work.scans ? std::max(work.streamed_bytes, 4.0) / 4 : work.streamed_bytes / 4;
  for (int pass = 1; pass < work.passes; ++pass) {
    double live = 0;
    for (std::size_t id = 0; id < body.terms.size(); ++id) {
      const Term& term = body.terms[id];
      if (first[id] < 0 || first[id] >= pass || last[id] < pass) continue;
      live += term.kind == Term::Kind::Load ? size_of(term.dtype) / 4.0 : registers_for(term.dtype);
    }
    // Short of registers, the compiler keeps the operands, widened, and computes the rest again.
    const double operands = std::max((work.streamed_bytes + work.gathered_bytes) / 2, 1.0);
    work.held_registers = std::max(work.held_registers, std::min(live, operands));
  }
}

double ceil_of(double a, double b) { return std::ceil(a / b); }

/// The instructions and waits by which the threads of a row join their states once in each
/// exchange.
void add_exchanges(cost::BlockWork& block, const RowWork& work, const RowShape& shape,
                   double times) {
  const int in_warp = shape.row_threads_in_warp();
  double shuffles = std::log2(in_warp) * (work.scans && shape.inner ? shape.strips : 1);
  double loads = 0;
  double latency = std::log2(in_warp) * cost::kShuffleLatency;
  for (const auto& [parts, barrier] :
       {std::pair{shape.row_threads / in_warp, cost::kBarrierLatency},
        {shape.cluster_blocks, cost::kClusterBarrierLatency}}) {
    if (parts == 1) continue;
    const double steps = work.scans ? 0 : std::ceil(std::log2(std::min(parts, in_warp)));
    shuffles += steps;
    loads += 1 + (work.scans ? parts : ceil_of(parts, in_warp));
    latency += barrier + steps * cost::kShuffleLatency;
  }
  // Shuffles and accesses to shared memory issue at a quarter of the rate.
  block.instructions += times * shape.lanes() * (shuffles + loads) *
                        (4 * work.state_fields + 2 * work.merge_instructions);
  block.latency += times * work.exchanges * latency;
}

}  // namespace

RowWork work_of(const RowBody& rows) {
  const Body& body = rows.body;
  RowWork work{.scans = body.kind == Segment::Kind::Scan,
               .reads_cache = body.folds[0].partial,
               .passes = passes_of(body),
               .terms = static_cast<int>(body.terms.size())};
  const std::vector<bool> varies = varying_terms(body);
  add_accesses(work, rows, varies);
  add_folds(work, body);
  add_passes(work, rows, varies);
  return work;
}

double holding_registers(const RowWork& work, const RowShape& shape) {
  const double loaded = (work.streamed_bytes + work.gathered_bytes + work.broadcast_bytes) / 4;
  const double elements = shape.strips * shape.width;
  if (shape.residence == Residence::Registers || work.scans) {
    return elements * (work.held_registers + work.column_registers);
  }
  return elements * (work.column_registers > 0 ? work.column_registers : loaded);
}

int registers_of(const RowWork& work, const RowShape& shape) {
  const double per_lane = std::max(work.state_bytes / 4, work.state_fields);
  const double in_flight = shape.residence == Residence::Registers
                               ? 0
                               : shape.width * (work.column_registers > 0 ? 3 : 1);
  return kLeastRegisters +
         static_cast<int>(holding_registers(work, shape) + per_lane * shape.lanes() + in_flight);
}

std::int64_t exchange_bytes_of(const RowWork& work, const RowShape& shape) {
  const int parts = shape.row_threads / shape.row_threads_in_warp();
  std::int64_t bytes = 0;
  const auto add_arrays = [&](std::int64_t states) {
    bytes += states * shape.lanes() * shape.block_rows * work.state_bytes +
             work.state_fields * (kernel::kVectorBytes - 1);
  };
  // A scan that is split also reduces the totals of other blocks.
  for (int i = 0; parts > 1 && i < (work.scans ? 2 : 1); ++i) add_arrays(parts);
  if (shape.cluster_blocks > 1) add_arrays(2);
  return bytes;
}

std::int64_t shared_bytes_of(const RowWork& work, const RowShape& shape) {
  const std::int64_t elements =
      std::int64_t{shape.shared_rounds} * shape.strips * shape.width * shape.threads();
  return exchange_bytes_of(work, shape) + elements * static_cast<std::int64_t>(work.streamed_bytes);
}

double cycles_of(const DeviceDescription& device, const RowWork& work, const RowShape& shape,
                 RowExtents extents, std::int64_t splits) {
  const bool has_columns = work.column_registers > 0;
  const bool is_held = shape.residence == Residence::Registers;
  const auto team = static_cast<double>(shape.cluster_blocks * std::max<std::int64_t>(splits, 1));
  const double row_blocks = ceil_of(extents.rows, shape.block_rows);
  const double rounds = ceil_of(ceil_of(extents.elements, shape.row_threads * shape.strips), team);
  const double elements = extents.rows / row_blocks * extents.elements * shape.width / team;
  const auto at_once = static_cast<double>(
      cost::resident_clusters(device, shape.resident_blocks, shape.cluster_blocks) *
      shape.cluster_blocks);
  const double running = std::min(at_once, row_blocks * team);
  cost::BlockWork block{.threads = shape.threads(), .latency = cost::kBlockLatency};

  // Memory moves whole sectors, and pays for the start of each run of them.
  const double run = std::max(work.element_bytes, 1) * shape.width *
                     (shape.inner ? shape.row_threads * shape.strips : shape.block_rows);
  const bool is_one_run = shape.inner ? rounds * team == 1 : row_blocks == 1;
  const double waste =
      is_one_run ? 1 : (std::max<double>(run, cost::kSectorBytes) + kRunBytes) / run;
  const double loaded = elements * (work.streamed_bytes + work.gathered_bytes) * waste;
  (work.reads_cache ? block.cache_bytes : block.memory_bytes) += loaded;
  block.memory_bytes += elements * work.stored_bytes * waste;
  // A multiprocessor's own cache keeps what is broadcast, if that is no more than its shared
  // memory.
  const double broadcast =
      work.broadcast_bytes * extents.elements * (shape.inner ? shape.width : 1);
  if (broadcast > device.shared_bytes) block.cache_bytes += broadcast / team;

  const double first_latency =
      work.reads_cache || shape.prefetches ? cost::kCacheLatency : cost::kMemoryLatency;
  block.latency += first_latency * (shape.residence == Residence::Memory ? rounds : 1);
  if (work.broadcast_bytes > 0 && shape.residence == Residence::Shared) {
    block.latency += rounds * cost::kCacheLatency;
  }
  if (shape.residence == Residence::Memory && work.passes > 1) {
    // Each half of the L2 cache keeps its own copy of a line, and stores take their share of it.
    const double hits = std::min(device.cache_bytes / 4.0 / std::max(running * loaded, 1.0), 1.0);
    block.cache_bytes += (work.passes - 1) * loaded * hits;
    block.memory_bytes += (work.passes - 1) * loaded * (1 - hits);
    block.latency +=
        (work.passes - 1) * rounds * std::lerp(cost::kMemoryLatency, cost::kCacheLatency, hits);
  }

  // A warp's access takes a turn of the load-store unit for each line that it touches.
  const double contiguous = std::max(work.element_bytes, 1) * shape.width *
                            std::min(shape.inner ? shape.row_threads : shape.block_rows, kWarpSize);
  const double scattered = work.accesses * 4.0 * std::max(work.element_bytes, 1) * shape.width / 4 *
                           std::max(cost::kLineBytes / contiguous - 1, 0.0);
  const int sweeps = is_held ? 1 : work.passes + (shape.residence == Residence::Shared ? 1 : 0);
  block.instructions =
      kThreadInstructions +
      rounds * shape.strips *
          (shape.width * (is_held ? work.instructions : work.repeated_instructions) +
           sweeps * work.strip_instructions + scattered) +
      (is_held ? 0
               : rounds * (sweeps * kRoundInstructions + shape.lanes() * work.merge_instructions));
  add_exchanges(block, work, shape, work.scans ? rounds * (splits > 0 ? 2 : 1) : 1);

  double after = 0;
  if (work.scans && splits > 0) {
    block.latency += rounds * (cost::kGridBarrierLatency + running * cost::kArrivalLatency +
                               cost::kCacheLatency);
    block.cache_bytes += rounds * team * shape.block_rows * shape.lanes() * work.state_bytes;
  } else if (splits > 0 || has_columns) {
    const double states = has_columns ? running / team * shape.block_rows * extents.elements *
                                            shape.width * work.column_registers * 4
                                      : team * extents.rows * shape.lanes() * work.state_bytes;
    after = cost::kLaunchLatency +
            kStateTraffic * states / (cost::kCacheBytes * device.multiprocessors);
  }
  if (is_held && work.passes > 1) block.latency += shape.strips * kStripLatency;
  if (!has_columns) block.start = kBlockStart + kClusterStart * std::log2(shape.cluster_blocks);
  if (has_columns) block.latency -= cost::kBlockLatency + (is_held ? 0 : first_latency);
  // Other lines then stay in the cache, and those that were written need not go to memory yet.
  if (shape.transient) after -= device.cache_bytes / (cost::kMemoryBytes * device.multiprocessors);
  const double in_step = 1 + kClusterLoss * std::log2(shape.cluster_blocks) +
                         (shape.cluster_blocks > kPortableClusterBlocks ? kLargeClusterLoss : 0);
  return cost::cycles(device, block, row_blocks * team, at_once) * in_step + after;
}

}  // namespace fissure
