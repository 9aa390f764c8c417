// Clusters, grid barriers and asynchronous copies.
#include <numeric>

#include "compiler/simulator/simulator.h"
#include "tests/compiler/kernel/assembler.h"

namespace fissure::kernel {
namespace {

using simulator::Check;
using testing::ElementsAre;

// Two warps and one buffer of 256 integers that count from 0.
struct Cooperation : testing::Test {
  Cooperation() { std::iota(data.begin(), data.end(), 0); }

  std::optional<Check> run(std::int64_t blocks, const DeviceDescription& device = {}) {
    try {
      simulator::Machine(device).run(a.kernel, {blocks, {pointer_to(data)}});
    } catch (const simulator::CheckFailed& failed) {
      const std::string_view message = failed.what();
      EXPECT_EQ(simulator::check_in(message.substr(0, message.find('\n'))), failed.check());
      return failed.check();
    }
    return std::nullopt;
  }
  void reset() {
    a = Assembler(64);
    a.global(DType::I32);
  }
  Reg leads() { return a.below(a.thread(), 1); }
  Reg other_block() { return a.op(Op::BitwiseXor, {a.block(), a.index(1)}); }
  Reg number() { return a.cast(a.block(), Type::I32); }

  /// Each block of a pair stores the other's number, with these statements around its read.
  void swap_in_clusters(const std::vector<Code>& before, const std::vector<Code>& after) {
    reset();
    a.kernel.cluster_blocks = 2;
    array = a.shared(DType::I32, 1);
    a.store(array, a.index(0), {number()}, leads());
    for (const Code code : before) a.statement(code);
    const Reg rank = a.emit(Code::Residue, {other_block(), a.index(2)});
    const Reg read = a.define(Type::I32, {.code = Code::Load,
                                          .access = Access::Peer,
                                          .slot = array,
                                          .operands = {a.index(0), rank}});
    a.store(slot, a.block(), {read}, leads());
    for (const Code code : after) a.statement(code);
  }

  void copy(Reg predicate = kNoReg) {
    const Reg at = a.op(Op::Mul, {a.thread(), a.index(4)});
    a.kernel.body.push_back({.code = Code::AsyncCopy,
                             .width = 4,
                             .slot = slot,
                             .target = array,
                             .predicate = predicate,
                             .operands = {at, at}});
  }
  void await(Bits batches_left) {
    a.kernel.body.push_back({.code = Code::AwaitCopies, .bits = batches_left});
  }

  Assembler a{64};
  int slot = a.global(DType::I32);
  int array = 0;
  std::vector<std::int32_t> data = std::vector<std::int32_t>(256);
};

TEST_F(Cooperation, BlocksOfAClusterReadEachOthersSharedMemory) {
  swap_in_clusters({Code::ClusterBarrier}, {Code::ClusterBarrier});
  ASSERT_EQ(run(4), std::nullopt);
  EXPECT_THAT(std::span(data).first(4), ElementsAre(1, 0, 3, 2));
  EXPECT_EQ(run(3), Check::LaunchLimits);
  EXPECT_EQ(run(4, {.cluster_blocks = 1}), Check::LaunchLimits);
}

TEST_F(Cooperation, AReadFromAPeerNeedsAClusterBarrierOnBothSides) {
  swap_in_clusters({Code::Barrier}, {Code::ClusterBarrier});
  EXPECT_EQ(run(2), Check::UnwrittenShared);
  swap_in_clusters({Code::ClusterBarrier}, {});
  EXPECT_EQ(run(2), Check::PeerMayHaveEnded);
  for (const Code barrier : {Code::Barrier, Code::ClusterBarrier}) {
    swap_in_clusters({Code::ClusterBarrier}, {barrier});
    a.store(array, a.index(0), {number()}, leads());
    a.statement(Code::ClusterBarrier);
    EXPECT_EQ(run(2), barrier == Code::Barrier ? std::optional(Check::ClusterRace) : std::nullopt);
  }
}

TEST_F(Cooperation, OnlyAGridBarrierOrdersGlobalMemoryBetweenBlocks) {
  for (const Code barrier : {Code::Barrier, Code::ClusterBarrier, Code::GridBarrier}) {
    reset();
    a.kernel.cluster_blocks = barrier == Code::ClusterBarrier ? 2 : 1;
    a.kernel.cooperative = barrier == Code::GridBarrier;
    a.store(slot, a.block(), {a.op(Op::Neg, {number()})}, leads());
    a.statement(barrier);
    a.store(slot, a.op(Op::Add, {a.block(), a.index(4)}), {a.load(slot, other_block())}, leads());
    EXPECT_EQ(run(4),
              a.kernel.cooperative ? std::nullopt : std::optional(Check::GlobalRaceBetweenBlocks));
  }
  EXPECT_THAT(std::span(data).subspan(4, 4), ElementsAre(-1, 0, -3, -2));
}

TEST_F(Cooperation, AWriteRacesWithTheReadOfAPeerThatWasSuspendedInBetween) {
  a.kernel.cluster_blocks = 2;
  a.load(slot, a.index(0));
  a.statement(Code::ClusterBarrier);
  a.store(slot, a.index(0), {number()}, a.below(a.position(), 1));
  EXPECT_EQ(run(2), Check::GlobalRaceBetweenBlocks);
}

TEST_F(Cooperation, AllBlocksMustReachAGridBarrier) {
  a.kernel.cooperative = true;
  a.statement(Code::If, {a.below(a.block(), 2)});
  a.statement(Code::GridBarrier);
  a.statement(Code::End);
  EXPECT_EQ(run(2), std::nullopt);
  EXPECT_EQ(run(3), Check::DivergentBlocks);
}

TEST_F(Cooperation, BlocksThatWaitForEachOtherMustFitTheDevice) {
  a.kernel.cooperative = true;
  a.statement(Code::GridBarrier);
  DeviceDescription device{
      .multiprocessors = 2, .threads_per_multiprocessor = 192, .block_threads = 64};
  EXPECT_EQ(run(2, device), std::nullopt);
  EXPECT_EQ(run(3, device), Check::NotResident);
  a.kernel.resident_blocks = 4;
  EXPECT_EQ(run(6, device), std::nullopt);
  EXPECT_EQ(run(7, device), Check::NotResident);
  a.shared(DType::I32, 100 * 256);
  EXPECT_EQ(run(4, device), std::nullopt);
  EXPECT_EQ(run(5, device), Check::NotResident);
}

TEST_F(Cooperation, ACopyGivesItsElementsOrZerosOnceItIsAwaited) {
  array = a.shared(DType::I32, 256);
  copy(a.below(a.thread(), 2));
  await(0);
  a.statement(Code::Barrier);
  a.store(slot, a.thread(), {a.load(array, a.op(Op::Add, {a.thread(), a.index(6)}))});
  ASSERT_EQ(run(1), std::nullopt);
  EXPECT_THAT(std::span(data).first(4), ElementsAre(6, 7, 0, 0));
}

TEST_F(Cooperation, ACopyIsInFlightUntilItsBatchIsAwaited) {
  for (const int waits : {0, 1, 2}) {
    reset();
    array = a.shared(DType::I32, 256);
    copy();
    for (int i = 0; i < waits; ++i) await(1);
    a.statement(Code::Barrier);
    a.load(array, a.thread());
    EXPECT_EQ(run(1), waits < 2 ? std::optional(Check::CopyInFlight) : std::nullopt);
  }
}

TEST_F(Cooperation, ABarrierBeforeTheWaitDoesNotPublishACopy) {
  array = a.shared(DType::I32, 256);
  copy();
  a.statement(Code::Barrier);
  await(0);
  a.load(array, a.thread());
  EXPECT_EQ(run(1), Check::SharedRace);
}

TEST_F(Cooperation, ABarrierOfSomeWarpsNeedsTheOthersIdle) {
  a.statement(Code::If, {a.below(a.thread(), 32)});
  a.store(slot, a.thread(), {number()});
  a.kernel.body.push_back({.code = Code::Barrier, .bits = 32});
  a.load(slot, a.index(0));
  a.statement(Code::End);
  EXPECT_EQ(run(1), std::nullopt);
  a.load(slot, a.index(0));
  EXPECT_EQ(run(1), Check::DivergentBarrier);
}

}  // namespace
}  // namespace fissure::kernel
