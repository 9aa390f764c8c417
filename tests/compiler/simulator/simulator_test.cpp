#include "compiler/simulator/simulator.h"

#include <numeric>
#include <random>

#include "tests/compiler/kernel/assembler.h"

namespace fissure::kernel {
namespace {

using testing::HasSubstr;

// Two warps and one buffer of 128 integers, unless a test says otherwise.
struct Simulator : testing::Test {
  std::string run(std::int64_t blocks = 1, const DeviceDescription& device = {}) {
    simulator::Machine machine(device);
    return run(machine, blocks);
  }
  std::string run(simulator::Machine& machine, std::int64_t blocks = 1) {
    return failure_of([&] { machine.run(a.kernel, {blocks, pointers, scalars}); });
  }
  void reset(int index_bits = 32) {
    a = Assembler(64, index_bits);
    a.global(DType::I32);
  }
  Reg one() { return a.constant(Type::I32, 1); }
  Reg neighbour() { return a.op(Op::BitwiseXor, {a.thread(), a.index(1)}); }

  Assembler a{64};
  int slot = a.global(DType::I32);
  std::vector<std::int32_t> data = std::vector<std::int32_t>(128);
  std::vector<Pointer> pointers = {pointer_to(data)};
  std::vector<Bits> scalars;
};

TEST_F(Simulator, SumsEachBlockThroughShufflesAndSharedMemory) {
  std::vector<std::int32_t> input(400);
  std::iota(input.begin(), input.end(), 1);
  pointers.push_back(pointer_to(input));
  const Reg at = a.op(Op::Mul, {a.position(), a.index(4)});
  const Reg loaded = a.load(a.global(DType::I32, true), at, 4, a.below(at, 400));
  Reg sum = loaded;
  for (int i = 1; i < 4; ++i) sum = a.op(Op::Add, {sum, loaded + i});
  const Reg lane = a.emit(Code::Residue, {a.thread(), a.index(32)});
  for (int step = 16; step > 0; step /= 2) {
    const Reg other = a.emit(Code::Shuffle, {sum, a.op(Op::BitwiseXor, {lane, a.index(step)})});
    sum = a.op(Op::Add, {sum, other});
  }
  const int partial = a.shared(DType::I32, 2);
  a.store(partial, a.emit(Code::Quotient, {a.thread(), a.index(32)}), {sum}, a.below(lane, 1));
  a.statement(Code::Barrier);
  const Reg both = a.load(partial, a.index(0), 2);
  a.store(slot, a.block(), {a.op(Op::Add, {both, both + 1})}, a.below(a.thread(), 1));
  ASSERT_EQ(run(3), "");
  EXPECT_THAT(std::span(data).first(3),
              testing::ElementsAre(256 * 257 / 2, 400 * 401 / 2 - 256 * 257 / 2, 0));
}

TEST_F(Simulator, ReportsAccessesOutOfBounds) {
  a.load(slot, a.position());
  EXPECT_EQ(run(2), "");
  EXPECT_THAT(run(3), HasSubstr("simulator: an access out of bounds\n"));
  reset();
  a.store(slot, a.op(Op::Sub, {a.thread(), a.index(1)}), {one()});
  EXPECT_THAT(run(), HasSubstr("out of bounds"));
  reset();
  a.load(slot, a.index(124), 4);
  pointers[0].bytes -= 4;
  EXPECT_THAT(run(), HasSubstr("out of bounds"));
}

TEST_F(Simulator, FindsRacesAfterItsEpochsHaveRunOut) {
  const auto rewrite_after_many_barriers = [&](int blocks) {
    reset();
    const auto write_if_first = [&](int thread) {
      const Reg is_it = a.op(Op::Eq, {a.position(), a.index(thread)});
      a.store(slot, a.index(0), {one()}, is_it);
    };
    write_if_first(0);
    a.emit(Code::Loop, {a.index(0), a.index((1 << 20) / blocks + 9), a.index(1)});
    a.statement(Code::Barrier);
    a.statement(Code::End);
    write_if_first(64 * blocks - 1);
    return run(blocks);
  };
  EXPECT_EQ(rewrite_after_many_barriers(1), "");
  EXPECT_THAT(rewrite_after_many_barriers(2), HasSubstr("between blocks"));
}

TEST_F(Simulator, ReportsMisalignedVectors) {
  a.load(slot, a.index(4), 4);
  EXPECT_EQ(run(), "");
  pointers[0] = pointer_to(data, 2);
  EXPECT_THAT(run(), HasSubstr("misaligned"));
}

TEST_F(Simulator, RemembersAcrossLaunchesWhatWasNeverWritten) {
  simulator::Machine machine({});
  machine.mark_unwritten(pointer_to(data));
  a.store(slot, a.thread(), {one()});
  EXPECT_EQ(run(machine), "");
  reset();
  a.load(slot, a.position());
  EXPECT_EQ(run(machine, 1), "");
  EXPECT_THAT(run(machine, 2), HasSubstr("global memory never written"));
  machine.forget({pointer_to(data, 64).data, 63 * sizeof(std::int32_t)});
  EXPECT_THAT(run(machine, 2), HasSubstr("element 127"));
  machine.forget(pointer_to(data, 127));
  EXPECT_EQ(run(machine, 2), "");
}

TEST_F(Simulator, ChecksOnlyTheAddressOfAPrefetch) {
  a.prefetch(slot, a.position());
  a.prefetch(slot, a.op(Op::Add, {a.thread(), a.index(100)}), a.below(a.thread(), 28));
  a.store(slot, a.op(Op::BitwiseXor, {a.position(), a.index(1)}), {one()});
  EXPECT_EQ(run(2), "");
  reset();
  a.prefetch(slot, a.position());
  EXPECT_THAT(run(3), HasSubstr("a prefetch of 1 at element 128"));
}

TEST_F(Simulator, GivesEachBlockUnwrittenSharedMemory) {
  const int scratch = a.shared(DType::I32, 64);
  a.store(scratch, a.thread(), {one()}, a.below(a.block(), 1));
  a.load(scratch, a.thread());
  EXPECT_EQ(run(1), "");
  EXPECT_THAT(run(2), HasSubstr("shared memory never written"));
}

TEST_F(Simulator, NeedsABarrierOnEachSideOfAnExchange) {
  for (const bool is_shared : {true, false}) {
    for (const int barriers : {0b00, 0b01, 0b10, 0b11}) {
      reset();
      const int buffer = is_shared ? a.shared(DType::I32, 64) : slot;
      a.store(buffer, a.thread(), {one()});
      if ((barriers & 1) != 0) a.statement(Code::Barrier);
      a.load(buffer, neighbour());
      a.load(buffer, a.thread());
      if ((barriers & 2) != 0) a.statement(Code::Barrier);
      a.store(buffer, a.thread(), {one()});
      if (barriers == 0b11) {
        EXPECT_EQ(run(), "");
      } else {
        EXPECT_THAT(run(),
                    HasSubstr(is_shared ? "race in shared" : "race in global memory within"));
      }
    }
  }
}

TEST_F(Simulator, OrdersNothingBetweenBlocks) {
  a.load(slot, a.index(0));
  a.statement(Code::Barrier);
  a.store(slot, a.thread(), {one()}, a.op(Op::Eq, {a.block(), a.index(1)}));
  EXPECT_THAT(run(2), HasSubstr("between blocks"));
}

TEST_F(Simulator, LetsAThreadUpdateItsOwnElementsUnlessTheyAreReadOnly) {
  pointers.push_back(pointers[0]);
  const int alias = a.global(DType::I32);
  for (int i = 0; i < 2; ++i) {
    a.store(slot, a.position(), {a.op(Op::Add, {a.load(alias, a.position()), one()})});
  }
  EXPECT_EQ(run(2), "");
  EXPECT_THAT(data, testing::Each(2));
  a.kernel.buffers[alias].read_only = true;
  EXPECT_THAT(run(2), HasSubstr("read as read-only"));
}

TEST_F(Simulator, FindsRacesBetweenBuffersOfDifferentDtypes) {
  pointers.push_back(pointers[0]);
  const Reg own =
      a.op(Op::Add, {a.op(Op::Mul, {a.thread(), a.index(4)}), a.parameter(Type::Index)});
  a.load(a.global(DType::Bool), own);
  a.store(slot, a.thread(), {one()});
  scalars = {3};
  EXPECT_EQ(run(), "");
  scalars = {4};
  EXPECT_THAT(run(), HasSubstr("data race"));
}

TEST_F(Simulator, LetsAtomicStoresMeetOnlyEachOther) {
  a.store(slot, a.index(0), {one()}, kNoReg, Access::Atomic);
  EXPECT_EQ(run(2), "");
  a.load(slot, a.index(0), 1, a.op(Op::Eq, {a.thread(), a.index(63)}));
  EXPECT_THAT(run(), HasSubstr("data race"));
  reset();
  a.store(slot, a.index(0), {one()});
  EXPECT_THAT(run(), HasSubstr("data race"));
}

TEST_F(Simulator, OrdersAtomicStoresAfterAPlainOneOnlyWithinItsBlock) {
  a.store(slot, a.index(0), {one()}, a.below(a.position(), 1));
  a.statement(Code::Barrier);
  a.store(slot, a.index(0), {one()}, kNoReg, Access::Atomic);
  EXPECT_EQ(run(1), "");
  EXPECT_THAT(run(2), HasSubstr("between blocks"));
}

TEST_F(Simulator, ReportsBarriersAndShufflesThatSomeThreadsMiss) {
  const auto with_threads = [&](int count, Code code, std::int64_t lane = 0) {
    reset();
    a.statement(Code::If, {a.below(a.thread(), count)});
    if (code == Code::Barrier) a.statement(code);
    if (code == Code::Shuffle) a.emit(code, {one(), a.index(lane)});
    a.statement(Code::End);
    return run();
  };
  EXPECT_EQ(with_threads(0, Code::Barrier), "");
  EXPECT_THAT(with_threads(32, Code::Barrier), HasSubstr("a barrier that not all"));
  EXPECT_EQ(with_threads(32, Code::Shuffle, 31), "");
  EXPECT_THAT(with_threads(63, Code::Shuffle), HasSubstr("a shuffle that not all"));
  EXPECT_THAT(with_threads(64, Code::Shuffle, 32), HasSubstr("outside the warp"));
}

TEST_F(Simulator, ReportsIndexOverflowOnlyInActiveThreads) {
  for (const int bits : {32, 64}) {
    const std::int64_t top = bits == 32 ? INT32_MAX : INT64_MAX;
    for (const auto& [op, operand] :
         {std::pair{Op::Add, top - 1}, {Op::Sub, 2 - top - 1}, {Op::Mul, top}}) {
      for (const Op comparison : {Op::Lt, Op::Le}) {
        reset(bits);
        // Threads 0 to 2 of each warp see 0, 1 and 2, and 2 overflows.
        const Reg lane = a.emit(Code::Residue, {a.thread(), a.index(32)});
        a.statement(Code::If, {a.op(comparison, {lane, a.index(2)})});
        a.op(op, {lane, a.index(operand)});
        a.statement(Code::End);
        EXPECT_EQ(run().starts_with("simulator: overflow of an index"), comparison == Op::Le);
      }
    }
  }
}

TEST_F(Simulator, ReportsIndicesThatDoNotFit) {
  a.cast(a.constant(Type::I64, Bits{1} << 31), Type::Index);
  EXPECT_THAT(run(), HasSubstr("overflow"));
  reset();
  a.emit(Code::Loop, {a.index(INT32_MAX - 1), a.index(INT32_MAX), a.index(2)});
  a.statement(Code::End);
  EXPECT_THAT(run(), HasSubstr("overflow"));
  reset();
  a.parameter(Type::Index);
  scalars = {Bits{1} << 31};
  EXPECT_THAT(run(), HasSubstr("overflow"));
}

TEST_F(Simulator, HoldsSizeParametersToTheDevicesIndexLimit) {
  a.parameter(Type::Index);
  scalars = {64};
  EXPECT_EQ(run(1, {.index_limit = 64}), "");
  EXPECT_THAT(run(1, {.index_limit = 63}), HasSubstr("overflow of a 32-bit index"));
}

TEST_F(Simulator, HoldsAccessesButNotArithmeticToTheDevicesIndexLimit) {
  a.op(Op::Mul, {a.thread(), a.index(1000)});
  a.load(slot, a.thread());
  EXPECT_EQ(run(1, {.index_limit = 63}), "");
  EXPECT_THAT(run(1, {.index_limit = 62}), HasSubstr("overflow of a 32-bit index"));
  a.kernel.index_bits = 64;
  EXPECT_EQ(run(1, {.index_limit = 62}), "");
}

TEST_F(Simulator, ReportsBadDivisionsAndSteps) {
  a.emit(Code::Quotient, {a.index(1), a.thread()});
  EXPECT_THAT(run(), HasSubstr("operand out of range"));
  reset();
  a.emit(Code::Residue, {a.index(-1), a.index(3)});
  EXPECT_THAT(run(), HasSubstr("operand out of range"));
  reset();
  a.emit(Code::Loop, {a.index(0), a.index(1), a.thread()});
  a.statement(Code::End);
  EXPECT_THAT(run(), HasSubstr("step is not positive"));
}

TEST_F(Simulator, DividesByMultiplying) {
  for (const auto& [bits, seventh] :
       {std::pair{32, 0x2492'4925LL}, {64, 0x2492'4924'9249'2493LL}}) {
    reset(bits);
    const Reg dividend = a.op(Op::Sub, {a.index(INT32_MAX), a.thread()});
    const Reg quotient = a.emit(Code::MagicQuotient, {dividend, a.index(seventh), a.index(3)});
    a.store(slot, a.thread(), {a.cast(quotient, Type::I32)});
    ASSERT_EQ(run(), "");
    for (int thread = 0; thread < 64; ++thread) EXPECT_EQ(data[thread], (INT32_MAX - thread) / 7);
  }
}

TEST_F(Simulator, ReportsLaunchesBeyondTheDevice) {
  a.shared(DType::Bool, 1);
  a.shared(DType::F32, 4);
  EXPECT_EQ(run(2, {.block_threads = 64, .shared_bytes = 32, .grid_blocks = 2}), "");
  EXPECT_THAT(run(0), HasSubstr("beyond the device's limits"));
  EXPECT_THAT(run(3, {.grid_blocks = 2}), HasSubstr("3 blocks"));
  EXPECT_THAT(run(1, {.block_threads = 32}), HasSubstr("64 threads"));
  EXPECT_THAT(run(1, {.shared_bytes = 31, .opt_in_shared_bytes = 0}),
              HasSubstr("32 bytes of shared"));
}

// A random nest of loops, branches and assignments whose values stay below 64.
void add_random_scope(Assembler& a, std::vector<Reg> values, std::vector<Reg> variables, int depth,
                      std::mt19937& random) {
  const auto any = [&](const std::vector<Reg>& regs) { return regs[random() % regs.size()]; };
  for (int step = 0; step < 8; ++step) {
    const Reg x = any(values);
    const Reg y = random() % 3 == 0 ? a.index(random() % 64) : any(values);
    const int kind = random() % (depth < 3 ? 7 : 5);
    if (kind == 0) values.push_back(a.op(Op::Minimum, {x, y}));
    if (kind == 1) values.push_back(a.op(Op::BitwiseXor, {x, y}));
    if (kind == 2) values.push_back(variables.emplace_back(a.emit(Code::Variable, {y})));
    if (kind == 3) a.statement(Code::Assign, {any(variables), x});
    if (kind == 4) values.push_back(a.cast(a.load(1, x, 1, a.op(Op::Lt, {x, y})), Type::Index));
    if (kind < 5) continue;
    std::vector<Reg> inner = values;
    if (kind == 5) a.statement(Code::If, {a.op(Op::Lt, {x, y})});
    if (kind == 6) inner.push_back(a.emit(Code::Loop, {x, y, a.index(20)}));
    add_random_scope(a, inner, variables, depth + 1, random);
    a.statement(Code::End);
  }
  a.statement(Code::Assign, {variables[0], a.op(Op::BitwiseXor, {variables[0], values.back()})});
}

// What one thread of such a kernel stores, found without lanes, masks or shared places.
std::int64_t run_alone(const Kernel& kernel, int thread, const std::vector<std::int32_t>& table) {
  std::vector<std::int64_t> r(kernel.registers.size());
  std::vector<std::size_t> open;
  for (std::size_t at = 0;; ++at) {
    const Instruction& i = kernel.body[at];
    const std::int64_t x = i.operands.empty() ? 0 : r[i.operands.front()];
    const std::int64_t y = i.operands.size() < 2 ? 0 : r[i.operands[1]];
    if (i.code == Code::Store) return y;
    if (i.code == Code::Constant) r[i.result] = i.bits;
    if (i.code == Code::ThreadIndex) r[i.result] = thread;
    if (i.code == Code::Variable || i.code == Code::Loop || i.op == Op::Cast) r[i.result] = x;
    if (i.code == Code::Assign) r[i.operands[0]] = y;
    if (i.code == Code::Load) r[i.result] = r[i.predicate] != 0 ? table[x] : 0;
    if (i.op == Op::Minimum) r[i.result] = std::min(x, y);
    if (i.op == Op::BitwiseXor) r[i.result] = x ^ y;
    if (i.op == Op::Lt) r[i.result] = x < y;
    if (i.code == Code::End) {
      const Instruction& head = kernel.body[open.back()];
      if (head.code == Code::Loop) r[head.result] += r[head.operands[2]];
      if (head.code == Code::Loop && r[head.result] < r[head.operands[1]]) {
        at = open.back();
      } else {
        open.pop_back();
      }
    } else if ((i.code == Code::If && x != 0) || (i.code == Code::Loop && x < y)) {
      open.push_back(at);
    } else if (i.code == Code::If || i.code == Code::Loop) {
      for (int depth = 1; depth > 0;) {
        const Code code = kernel.body[++at].code;
        depth += int{code == Code::If || code == Code::Loop} - int{code == Code::End};
      }
    }
  }
}

TEST_F(Simulator, AgreesWithRunningEachThreadAlone) {
  std::vector<std::int32_t> table(64);
  pointers.push_back(pointer_to(table));
  for (int seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::ranges::generate(table, [&] { return random() % 64; });
    reset();
    a.global(DType::I32, true);
    const Reg result = a.emit(Code::Variable, {a.index(0)});
    add_random_scope(a, {a.thread(), result}, {result}, 0, random);
    a.store(slot, a.thread(), {a.cast(result, Type::I32)});
    ASSERT_EQ(run(), "") << "seed " << seed;
    for (int thread = 0; thread < 64; ++thread) {
      ASSERT_EQ(data[thread], run_alone(a.kernel, thread, table)) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace fissure::kernel
