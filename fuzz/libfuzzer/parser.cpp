// The case parser: any text is refused with a file and a line, or is a case that prints and reads
// back the same, and whose data can be made.
#include "case_format/data.h"
#include "fuzz/libfuzzer/on_record.h"

namespace fissure::fuzz {
namespace {

void fill_small_storages(const corpus::Case& test_case) {
  constexpr std::int64_t kSmall = 2000;
  for (const corpus::Call& call : test_case.calls) {
    for (const corpus::Storage& storage : call.storages) {
      if (storage.elements > kSmall) continue;
      std::vector<std::byte> memory(storage.elements * size_of(storage.dtype));
      corpus::fill(storage, memory.data());
    }
  }
}

void run(std::string_view text) {
  const OnRecord record(text);
  std::string printed;
  try {
    const corpus::Case parsed = corpus::parse_case(text, "text");
    fill_small_storages(parsed);
    printed = corpus::print_case(parsed);
    if (corpus::print_case(corpus::parse_case(printed, "printed")) != printed) {
      record.fail("The case changes when it is printed and read again:\n" + printed);
    }
  } catch (const UserError& error) {
    if (!std::string_view(error.what()).starts_with("text:")) record.fail(printed + error.what());
  }
}

}  // namespace
}  // namespace fissure::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  fissure::fuzz::run({data, size});
  return 0;
}
