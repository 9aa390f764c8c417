// A call with eager's own results as a target's, for tests to spoil and have judged.
#pragma once

#include <fmt/format.h>

#include <cstring>
#include <deque>
#include <utility>

#include "compiler/graph/arithmetic.h"
#include "oracles/judge.h"
#include "oracles/structure.h"

namespace fissure::oracles {

class Trial {
 public:
  /// From a case file's statements, without its first and last.
  explicit Trial(std::string_view statements)
      : case_(corpus::parse_case(fmt::format("fissure 1\n{}\nend\n", statements), "trial")),
        inputs_(inputs_of(case_.calls[0])),
        reference_(case_.fusion, inputs_, INT64_MAX) {
    add_run(std::byte{0x5a});
  }

  CallResult& add_run(std::byte poison) {
    CallResult& run =
        outcome.runs.emplace_back(CallResult{.poison = poison, .guard_bytes = kGuard});
    for (const Bytes buffer : inputs_.buffers) add_buffer(buffer);
    if (reference_.objection()) return run;
    for (const Update& update : case_.fusion.updates()) {
      const View target = *reference_.in_input(update.target);
      const std::byte* next = reference_.elements(update.value).data();
      for_each_offset(target, [&](std::int64_t offset) {
        const int size = size_of(target.dtype);
        std::memcpy(bytes(target.buffer) + offset * size, std::exchange(next, next + size), size);
      });
    }
    for (const Output& output : case_.fusion.outputs()) {
      run.outputs.push_back(reference_.in_input(output.value).value_or(copy_of(output.value)));
    }
    return run;
  }

  /// In a new buffer of the latest run.
  View copy_of(Value value) {
    const Dims& sizes = reference_.sizes(value);
    return {add_buffer(reference_.elements(value)), case_.fusion[value].dtype, sizes,
            row_major_strides(sizes)};
  }

  View copy_of_output(int i) { return copy_of(case_.fusion.outputs()[i].value); }
  View& output(int i = 0) { return outcome.runs.back().outputs[i]; }

  std::byte* bytes(int buffer) {
    return const_cast<std::byte*>(outcome.runs.back().buffers[buffer].data());
  }

  /// Of the first output, if that is row-major.
  std::byte* element(std::int64_t position) {
    return bytes(output().buffer) + position * size_of(output().dtype);
  }

  double get(std::int64_t position) {
    Bits bits = 0;
    std::memcpy(&bits, element(position), size_of(output().dtype));
    return std::visit([](auto x) -> double { return x; }, from_bits(bits, output().dtype));
  }

  void set(std::int64_t position, double value) {
    const Bits bits = to_bits(value, output().dtype);
    std::memcpy(element(position), &bits, size_of(output().dtype));
  }

  /// The kind of failure, or "pass".
  std::string_view judged(const JudgeSettings& settings = {}) {
    verdict = {};
    Judge(case_.fusion, inputs_, settings).judge(outcome, verdict);
    return verdict.failure ? name_of(verdict.failure->kind) : "pass";
  }

  [[nodiscard]] std::string objection() const { return reference_.objection().value_or(""); }

  Outcome outcome;
  Verdict verdict;

 private:
  static constexpr std::size_t kGuard = 16;

  int add_buffer(Bytes content) {
    CallResult& run = outcome.runs.back();
    auto& memory = memory_.emplace_back(content.size() + 2 * kGuard, *run.poison);
    std::copy(content.begin(), content.end(), memory.begin() + kGuard);
    run.buffers.emplace_back(memory.data() + kGuard, content.size());
    return static_cast<int>(run.buffers.size()) - 1;
  }

  corpus::Case case_;
  Inputs inputs_;
  Reference reference_;
  std::deque<std::vector<std::byte>> memory_;
};

}  // namespace fissure::oracles
