// What can be checked of the corpus's kernels without a GPU. `fissure replay` judges their results.
#include <gtest/gtest.h>

#include <algorithm>

#include "case_format/case.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/runtime/inspect.h"
#include "fuzz/campaign/diagnose.h"

namespace fissure {
namespace {

std::vector<cuda::Source> kernels_of(const std::filesystem::path& path) {
  const corpus::Case test_case = corpus::load_case(path);
  if (test_case.program) return {};
  Executable executable(test_case.fusion, test_case.options);
  std::vector<cuda::Source> kernels;
  for (const corpus::Call& call : test_case.calls) {
    if (call.must_refuse) continue;
    const fuzz::PlannedArguments arguments(test_case.fusion, call);
    std::ranges::move(sources_for(executable, arguments.get(), {}), std::back_inserter(kernels));
  }
  return kernels;
}

TEST(Corpus, EveryKernelCompilesWithNvrtc) {
  std::size_t compiled = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("corpus")) {
    if (file.path().extension() != ".fusion") continue;
    SCOPED_TRACE(file.path().string());
    const std::vector<cuda::Source> kernels = kernels_of(file.path());
    if (kernels.empty()) continue;
    EXPECT_NO_THROW(cuda::compile(kernels));
    compiled += kernels.size();
  }
  EXPECT_GT(compiled, 100);
}

TEST(Corpus, RotaryEmbeddingAtFullSizeIsOneKernel) {
  EXPECT_EQ(kernels_of("corpus/large/rotary-embedding.fusion").size(), 1);
}

}  // namespace
}  // namespace fissure
