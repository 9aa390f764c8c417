// The generator, through the compiler, the simulator and the oracles.
#include "fuzz/campaign/diagnose.h"
#include "fuzz/generator/generator.h"
#include "fuzz/libfuzzer/choice_mutator.h"
#include "fuzz/libfuzzer/on_record.h"
#include "fuzz/runner.h"

namespace fissure::fuzz {
namespace {

// The simulator runs kernels without printing them, so this is what reaches the CUDA printer.
void explain_first_call(const corpus::Case& test_case) {
  const corpus::Call& call = test_case.calls.front();
  if (call.must_refuse) return;
  Executable(test_case.fusion, test_case.options)
      .explain(PlannedArguments(test_case.fusion, call).get());
}

void run(std::span<const std::uint8_t> bytes) {
  static const std::unique_ptr<Runner> runner = make_runner({});
  const corpus::Case test_case = generate_from_bytes(bytes);
  const OnRecord record(corpus::print_case(test_case));
  try {
    const oracles::Verdict verdict = runner->judge(test_case);
    if (verdict.failure) record.fail(oracles::describe(*verdict.failure));
    explain_first_call(test_case);
  } catch (const Error& error) {
    record.fail(error.what());
  }
}

}  // namespace
}  // namespace fissure::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fissure::fuzz::run({data, size});
  return 0;
}
