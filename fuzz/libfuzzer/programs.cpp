// The generator of programs, through the case format, eager and the reducer.
#include "case_format/body.h"
#include "fuzz/libfuzzer/choice_mutator.h"
#include "fuzz/libfuzzer/on_record.h"
#include "fuzz/program/eager.h"
#include "fuzz/program/generator.h"
#include "fuzz/reducer/reducer.h"

namespace fissure::fuzz {
namespace {

void run(std::span<const std::uint8_t> bytes) {
  Choices choices = Choices::from_bytes(bytes);
  const corpus::Case generated = generate_program(choices);
  const OnRecord record(corpus::print_case(generated));
  const auto check = [&](const corpus::Case& test_case) {
    const std::string text = corpus::print_case(test_case);
    try {
      const corpus::Case read = corpus::parse_case(text, "the case");
      if (corpus::print_case(read) != text) record.fail("This reads back otherwise:\n" + text);
      for (const corpus::Call& call : read.calls) {
        if (validity_of(*read.program, call) != Validity::Defined)
          record.fail("This is not defined:\n" + text);
      }
    } catch (const Error& error) {
      record.fail(error.what());
    }
    return 2 * corpus::op_count(test_case) > corpus::op_count(generated);
  };
  check(generated);
  reduce(generated, check, {.attempts = 4});
}

}  // namespace
}  // namespace fissure::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fissure::fuzz::run({data, size});
  return 0;
}
