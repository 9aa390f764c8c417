#include "compiler/simulator/interpreter.h"

#include <array>
#include <numeric>

#include "compiler/check.h"
#include "compiler/simulator/philox.h"

namespace fissure::simulator {

using kernel::Code;
using kernel::Instruction;
using kernel::kWarpSize;
using kernel::Reg;

class Block::Interpreter {
 public:
  Interpreter(const kernel::Kernel& kernel, const DecodedKernel& decoded,
              const kernel::Launch& launch, Memory& memory)
      : kernel_(kernel),
        launch_(launch),
        memory_(memory),
        decoded_(decoded),
        // One place more serves as scratch, and each is padded so that they spread over the cache.
        storage_(new Bits[(decoded_.place_count + 1) * (kernel.block_threads + kPadding)]),
        defining_threads_(decoded_.place_count) {
    for (int place = 0; place <= decoded_.place_count; ++place) {
      places_.emplace_back(&storage_[place * (kernel.block_threads + kPadding)]);
    }
    // Each open scope may hold a list of threads, and an access needs one more.
    int depth = 0;
    int deepest = 0;
    for (const Instruction& instruction : kernel.body) {
      depth += (instruction.code == Code::Loop || instruction.code == Code::If ? 1 : 0) -
               (instruction.code == Code::End ? 1 : 0);
      deepest = std::max(deepest, depth);
    }
    thread_lists_.resize((deepest + 2) * kernel.block_threads);
    std::iota(thread_lists_.begin(), thread_lists_.begin() + kernel.block_threads, 0);
    active_ = {thread_lists_.data(), static_cast<std::size_t>(kernel.block_threads)};
  }

  void start(std::int64_t block) {
    block_ = block;
    position_ = 0;
  }

  const Instruction* resume() {
    try {
      for (; position_ < kernel_.body.size(); ++position_) {
        const Instruction& instruction = kernel_.body[position_];
        execute(instruction);
        if (instruction.code == Code::ClusterBarrier || instruction.code == Code::GridBarrier) {
          return &kernel_.body[position_++];
        }
      }
      if (peer_reader_) {
        throw Breach{Check::PeerMayHaveEnded, *peer_reader_, "no cluster barrier follows its read"};
      }
      return nullptr;
    } catch (const Breach& breach) {
      throw CheckFailed(
          breach.check,
          fmt::format("{} kernel, instruction {}, block {}, thread {}: {}", kernel_.title,
                      position_, block_, breach.thread, breach.details));
    }
  }

 private:
  static constexpr int kPadding = 8;

  Lanes& lanes(Reg reg) { return places_[decoded_.places[reg]]; }

  // No lane from here on is active. A result is visible only while the active threads are these or
  // fewer, so it need not be right for later ones.
  [[nodiscard]] int reach() const { return active_.back() + 1; }

  // The active threads that `keep` holds for. `tail` is a thread from which on it does not change.
  // The list is valid until this is next called with as few scopes open.
  template <typename Predicate>
  Threads select(int tail, const Predicate& keep) {
    if (tail == 0) return keep(0) ? active_ : Threads{};
    const int stop = keep(tail) ? kernel_.block_threads : tail;
    std::uint16_t* list = &thread_lists_[(enclosing_.size() + 1) * kernel_.block_threads];
    std::size_t count = 0;
    for (const int thread : active_) {
      if (thread >= stop) break;
      list[count] = thread;
      count += keep(thread) ? 1 : 0;
    }
    return {list, count};
  }

  Threads select(Reg condition) {
    if (condition == kernel::kNoReg) return active_;
    const Lanes values = lanes(condition);
    return select(values.stored() - 1, [values](int thread) { return values[thread] != 0; });
  }

  void set_uniform(Reg reg, Bits bits) {
    const auto value = static_cast<std::int64_t>(bits);
    if (kernel_.index_bits == 32 && kernel_.registers[reg] == kernel::Type::Index &&
        value != static_cast<std::int32_t>(value)) {
      throw Breach{Check::IndexOverflow, active_.front(),
                   fmt::format("{} does not fit 32 bits", value)};
    }
    *lanes(reg).overwrite(1) = bits;
  }

  void copy(Lanes& from, Lanes& to) const {
    const int count = std::min(from.stored(), reach());
    if (&from != &to) std::copy_n(from.first(count), count, to.overwrite(count));
  }

  void compute(const DecodedInstruction& step, Lanes& result, std::span<const Reg> operands) {
    Lanes& first = lanes(operands.front());
    Lanes& second = lanes(operands[operands.size() / 2]);
    Lanes& third = lanes(operands.back());
    const int count =
        std::min(reach(), std::max({first.stored(), second.stored(), third.stored()}));
    const Bits* a = first.first(count);
    const Bits* b = second.first(count);
    const Bits* c = third.first(count);
    Bits* out = result.overwrite(count);
    if (step.checked == nullptr) {
      step.plain(out, a, b, c, count);
    } else if (!step.checked(out, a, b, c, count)) {
      for (const int thread : active_) {
        const int i = std::min(thread, count - 1);
        if (!step.checked(out + i, a + i, b + i, c + i, 1)) bad_arithmetic(operands, thread);
      }
    }
    result.trim();
  }

  [[noreturn]] void bad_arithmetic(std::span<const Reg> operands, int thread) {
    const Instruction& instruction = kernel_.body[position_];
    std::string details = "the operands are";
    for (const Reg reg : operands) {
      details += fmt::format(" {}", static_cast<std::int64_t>(lanes(reg)[thread]));
    }
    const bool overflows = instruction.code == Code::End ||
                           (instruction.code == Code::Compute && instruction.op != Op::ShiftRight);
    throw Breach{overflows ? Check::IndexOverflow : Check::IndexOperand, thread, details};
  }

  void philox(const Instruction& instruction) {
    const Lanes key = lanes(instruction.operands[0]);
    const Lanes low = lanes(instruction.operands[1]);
    const Lanes high = lanes(instruction.operands[2]);
    const int count = std::min(reach(), std::max({key.stored(), low.stored(), high.stored()}));
    for (int thread = 0; thread < count; ++thread) {
      const auto words = philox_words(key[thread], low[thread], high[thread]);
      for (int i = 0; i < words.size(); ++i) {
        lanes(instruction.result + i).overwrite(count)[thread] = words[i];
      }
    }
  }

  void assign(Reg variable, Reg value) {
    // Sets of active threads nest, so equal sizes mean equal sets.
    if (defining_threads_[decoded_.places[variable]] == active_.size()) {
      return copy(lanes(value), lanes(variable));
    }
    const Bits* from = lanes(value).first(reach());
    Bits* to = lanes(variable).modify(std::min(reach() + 1, kernel_.block_threads));
    for (const int thread : active_) to[thread] = from[thread];
  }

  void load(const Instruction& instruction) {
    Threads threads = select(instruction.predicate);
    Lanes& index = lanes(instruction.operands[0]);
    // One lane past the last reader holds the zero of all later threads.
    int count = threads.empty() ? 1 : std::min(threads.back() + 2, reach());
    if (threads.size() == reach() && !memory_.is_written(instruction.slot)) {
      count = std::min(count, index.stored());
      threads = threads.first(count);
    }
    std::array<Bits*, kernel::kVectorBytes> values{};
    for (int element = 0; element < instruction.width; ++element) {
      values[element] = lanes(instruction.result + element).overwrite(count);
      if (threads.size() != count) std::fill_n(values[element], count, 0);
    }
    if (!threads.empty()) memory_.load(instruction, threads, index.first(count), values.data());
  }

  void store(const Instruction& instruction) {
    const Threads threads = select(instruction.predicate);
    if (threads.empty()) return;
    std::array<const Bits*, 1 + kernel::kVectorBytes> operands{};
    std::ranges::transform(instruction.operands, operands.begin(),
                           [&](Reg reg) { return lanes(reg).first(threads.back() + 1); });
    memory_.store(instruction, threads, operands[0], &operands[1]);
  }

  void prefetch(const Instruction& instruction) {
    const Threads threads = select(instruction.predicate);
    if (threads.empty()) return;
    memory_.prefetch(instruction, threads,
                     lanes(instruction.operands[0]).first(threads.back() + 1));
  }

  void shuffle(const Instruction& instruction) {
    const Lanes value = lanes(instruction.operands[0]);
    const Bits* source = lanes(instruction.operands[1]).first(reach());
    for (std::size_t i = 0; i < active_.size(); i += kWarpSize) {
      const int first = active_[i];
      if (first % kWarpSize != 0 || i + kWarpSize > active_.size() ||
          active_[i + kWarpSize - 1] != first + kWarpSize - 1) {
        throw Breach{Check::DivergentShuffle, first, "it is active"};
      }
      const Bits* warp = source + first;
      if (std::reduce(warp, warp + kWarpSize, Bits{0}, std::bit_or()) >= kWarpSize) {
        const Bits* worst = std::max_element(warp, warp + kWarpSize);
        throw Breach{Check::ShuffleLane, static_cast<int>(worst - source),
                     fmt::format("the lane is {}", static_cast<std::int64_t>(*worst))};
      }
    }
    // A warp that lies wholly in the value's tail shuffles equal values.
    const int varying = (value.stored() - 1 + kWarpSize - 1) / kWarpSize * kWarpSize;
    const int count = std::min(varying + 1, reach());
    Bits* result = lanes(instruction.result).overwrite(count);
    for (int thread = 0; thread < count; ++thread) {
      result[thread] = value[(thread & -kWarpSize) + source[thread] % kWarpSize];
    }
    lanes(instruction.result).trim();
  }

  void load_from_peers(const Instruction& instruction) {
    peer_reader_ = active_.front();
    Bits* values = lanes(instruction.result).overwrite(reach());
    std::fill_n(values, reach(), 0);
    memory_.load_from_peers(instruction, active_, lanes(instruction.operands[0]).first(reach()),
                            lanes(instruction.operands[1]).first(reach()), values);
  }

  void start_copies(const Instruction& instruction) {
    memory_.start_copies(instruction, active_, select(instruction.predicate),
                         lanes(instruction.operands[0]).first(reach()),
                         lanes(instruction.operands[1]).first(reach()));
  }

  void expect_first(int threads) const {
    if (active_.size() == threads && reach() == threads) return;
    throw Breach{Check::DivergentBarrier, active_.front(),
                 fmt::format("{} of {} do", active_.size(), threads)};
  }

  void barrier(const Instruction& instruction) {
    const int threads =
        instruction.bits != 0 ? static_cast<int>(instruction.bits) : kernel_.block_threads;
    expect_first(threads);
    memory_.barrier(threads);
  }

  // The active threads that run the loop once more. It may overwrite the list of active threads.
  Threads continuing(const Instruction& loop) {
    const Lanes counter = lanes(loop.result);
    const Lanes stop = lanes(loop.operands[1]);
    return select(std::max(counter.stored(), stop.stored()) - 1, [&](int thread) {
      return static_cast<std::int64_t>(counter[thread]) < static_cast<std::int64_t>(stop[thread]);
    });
  }

  void open_scope(Threads threads) {
    if (threads.empty()) {
      position_ = decoded_.instructions[position_].partner;
    } else {
      enclosing_.push_back(active_);
      active_ = threads;
    }
  }

  // The threads that run the scope again.
  Threads repeat(int opening) {
    const Instruction& loop = kernel_.body[opening];
    if (loop.code != Code::Loop) return {};
    const Lanes& step = lanes(loop.operands[2]);
    for (const int thread : step.stored() == 1 ? active_.first(1) : active_) {
      const auto value = static_cast<std::int64_t>(step[thread]);
      if (value <= 0) {
        throw Breach{Check::LoopStep, thread, fmt::format("it is {}", value)};
      }
    }
    compute(decoded_.instructions[opening], places_.back(),
            std::array{loop.result, loop.operands[2]});
    std::swap(places_.back(), lanes(loop.result));
    return continuing(loop);
  }

  void close_scope() {
    const Threads outside = enclosing_.back();
    enclosing_.pop_back();
    const int opening = decoded_.instructions[position_].partner;
    const Threads again = repeat(opening);
    active_ = outside;
    if (!again.empty()) {
      position_ = opening;
      open_scope(again);
    }
  }

  void execute(const Instruction& instruction) {
    switch (instruction.code) {
      case Code::Constant:
        return set_uniform(instruction.result, instruction.bits);
      case Code::Parameter:
        return set_uniform(instruction.result, launch_.scalars[instruction.slot]);
      case Code::BlockIndex:
        return set_uniform(instruction.result, block_);
      case Code::ThreadIndex: {
        Bits* values = lanes(instruction.result).overwrite(reach());
        return std::iota(values, values + reach(), 0);
      }
      case Code::Compute:
      case Code::Quotient:
      case Code::Residue:
      case Code::MagicQuotient:
        return compute(decoded_.instructions[position_], lanes(instruction.result),
                       instruction.operands);
      case Code::Philox:
        return philox(instruction);
      case Code::Variable:
        defining_threads_[decoded_.places[instruction.result]] = active_.size();
        return copy(lanes(instruction.operands[0]), lanes(instruction.result));
      case Code::Assign:
        return assign(instruction.operands[0], instruction.operands[1]);
      case Code::Load:
        return instruction.access == kernel::Access::Peer ? load_from_peers(instruction)
                                                          : load(instruction);
      case Code::Store:
        return store(instruction);
      case Code::Prefetch:
        return prefetch(instruction);
      case Code::Shuffle:
        return shuffle(instruction);
      case Code::Barrier:
        return barrier(instruction);
      case Code::ClusterBarrier:
      case Code::GridBarrier:
        peer_reader_.reset();
        return expect_first(kernel_.block_threads);
      case Code::AsyncCopy:
        return start_copies(instruction);
      case Code::AwaitCopies:
        expect_first(kernel_.block_threads);
        return memory_.await_copies(instruction.bits);
      case Code::Loop:
        copy(lanes(instruction.operands[0]), lanes(instruction.result));
        return open_scope(continuing(instruction));
      case Code::If:
        return open_scope(select(instruction.operands[0]));
      case Code::End:
        return close_scope();
    }
  }

  const kernel::Kernel& kernel_;
  const kernel::Launch& launch_;
  Memory& memory_;
  const DecodedKernel& decoded_;
  std::unique_ptr<Bits[]> storage_;
  std::vector<Lanes> places_;
  std::vector<std::size_t> defining_threads_;  // By place: how many were active at the Variable.
  std::vector<std::uint16_t> thread_lists_;
  Threads active_;                  // Never empty.
  std::vector<Threads> enclosing_;  // What was active outside each open scope.
  std::int64_t block_ = 0;
  std::size_t position_ = 0;
  std::optional<int>
      peer_reader_;  // A thread that has read from a peer since the last cluster barrier.
};

Block::Block(const kernel::Kernel& kernel, const DecodedKernel& decoded,
             const kernel::Launch& launch, Memory& memory)
    : interpreter_(std::make_unique<Interpreter>(kernel, decoded, launch, memory)) {}
Block::~Block() = default;

void Block::start(std::int64_t number) { interpreter_->start(number); }

const Instruction* Block::resume() { return interpreter_->resume(); }

}  // namespace fissure::simulator
