#include "case_format/case.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "case_format/data.h"
#include "compiler/graph/arithmetic.h"

namespace fissure::corpus {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// Version 1 of the format, as it is printed. Every release must read it.
constexpr std::string_view kEverything = R"(# Every statement.
#
#   Indented.
fissure 1

x0 = input f32[?, 4] split(1, 2) reorder(1, 0, 2) merge(1) contiguity=[free, dense]
x1 = input f32[4] contiguous
x2 = scalar_input i64
x3 = host_input f64
t0 = slice(x0, axes=[0, 1], step=[1, 2], start=[0, -3], stop=[x2, 4])  # f32[?, 2]
t1 = pad(t0, -0, axes=[1], before=[3], after=[-1])  # f32[?, 4]
t2 = mul(t1, 0.1)
s3 = size(x0, axis=0)
t4 = full(bf16(0.3), shape=[s3, 2])  # bf16[?, 2]
t5 = argsort(x1, axis=0, descending=true)
t6 = cast(t5, dtype=f16)
t7 = var(t2, 1, axes=[1])  # f32[?]
t8 = neg(x1)
update x1 = t8
output t4 order=[1, 0]
output t7

disable cse, merge
force transpose
device multiprocessors=2 index_limit=100
style shapes = dynamic

call
  x0 = [3, 4] strides=[2, 1] offset=1 integers(-4, 4, seed=18446744073709551615)
  x1 = [4] values(1, 0.5, nan, -inf)
  x2 = -9223372036854775808
  x3 = [] special(-1e-300, 0.5)

call must_refuse
  m0 = storage f32[10] uniform(-1, 1)
  x0 = [2, 4] in m0
  x1 = [3] offset=6 in m0
  x2 = 2.0
  x3 = true

end
)";

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  for (std::size_t at = 0; (at = result.find(from, at)) != std::string::npos; at += to.size()) {
    result.replace(at, from.size(), to);
  }
  return result;
}

std::string reprinted(std::string_view text) { return print_case(parse_case(text, "f")); }

std::string error_of(std::string_view text) {
  try {
    parse_case(text, "f");
  } catch (const UserError& error) {
    return error.what();
  }
  return "accepted";
}

template <typename T>
std::vector<T> filled(const Storage& storage) {
  std::vector<T> memory(storage.elements);
  fill(storage, memory.data());
  return memory;
}

TEST(CaseFormat, ReadsAndPrintsEveryStatement) {
  const Case parsed = parse_case(kEverything, "f");
  EXPECT_EQ(print_case(parsed), kEverything);
  EXPECT_EQ(parsed.comment, "Every statement.\n\n  Indented.");
  EXPECT_THAT(parsed.options.disabled, ElementsAre("cse", "merge"));
  EXPECT_EQ(parsed.options.device, (DeviceDescription{.multiprocessors = 2, .index_limit = 100}));
  EXPECT_EQ(parsed.calls[0].storages[0].elements, 9);
  EXPECT_EQ(parsed.calls[1].storages.size(), 1);
  EXPECT_TRUE(parsed.calls[1].must_refuse);
  const Node& slice = parsed.fusion[Value{7}];
  EXPECT_THAT(slice.attributes, ElementsAre(0, 1, 1, 2));
  EXPECT_EQ(parsed.fusion[slice.operands[3]].constant, Scalar(std::int64_t{-3}));
}

TEST(CaseFormat, HowAFileWasSavedDoesNotMatter) {
  const std::string text(kEverything);
  for (const std::string& variant :
       {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"), "\xef\xbb\xbf" + text,
        replaced(text, "\n  ", "\n\t"), replaced(text, " = ", "\xc2\xa0= "),
        replaced(text, " = ", "="), replaced(text, "\n", " \t\n\n"), text + "# Done.",
        replaced(text, "call\n", "call # First.\n# Note.\n"), text.substr(0, text.size() - 1)}) {
    EXPECT_EQ(reprinted(variant), kEverything);
  }
}

TEST(CaseFormat, EveryTruncationIsRefused) {
  for (std::size_t size = 0; size + 1 < kEverything.size(); ++size) {
    EXPECT_THAT(error_of(kEverything.substr(0, size)), StartsWith("f:")) << size;
  }
  EXPECT_THAT(error_of(kEverything.substr(0, 200)), HasSubstr("truncated"));
}

TEST(CaseFormat, AnErrorNamesTheLineAndTheCause) {
  const std::array<std::string_view, 3> mistakes[] = {
      {"fissure 1", "fissure 3", "f:4: the case has format version 3"},
      {"neg(x1)", "negate(x1)",
       "f:18: expected input, host_input, scalar_input or the name of an op, found 'negate'"},
      {"neg(x1)", "neg(y)", "f:18: 'y' is not defined"},
      {"neg(x1)", "add(x1, t6)", "f:18: "},
      {"t8 = neg", "t7 = neg", "f:18: 't7' is already defined"},
      {"before=[3]", "before=[3.5]", "f:11: 3.5 is not a value of i64"},
      {"0.1)", "1e39)", "f:12: 1e+39 is not a value of f32"},
      {", after=[-1]", "", "f:11: 'after=' is missing"},
      {"axis=0)", "dim=0)", "f:13: size has no keyword 'dim'"},
      {"disable cse", "disable CSE", "f:23: there is no pass or scheduler named 'CSE'"},
      {"force transpose", "force casts", "f:24: 'casts' can be disabled, but not forced"},
      {"disable cse", "disable transpose", "f:24: 'transpose' is both disabled and forced"},
      {"multiprocessors=2", "block_threads=48", "f:25: device: block_threads is 48"},
      {"multiprocessors", "cores", "f:25: a device has no field 'cores'"},
      {"offset=6", "offset=8", "f:37: the tensor leaves its storage: it needs 11 elements"},
      {"[3, 4] s", "[3, 5] s", "f:29: axis 1 of 'x0' is declared with size 4, not 5"},
      {"[3, 4] s", "[1099511627776, 4] s", "f:29: the sizes [1099511627776, 4] are past the limit"},
      {"[2, 1]", "[1099511627776, 1]", "f:29: the tensor's storage is past the limit"},
      {"[2, 1]", "[2, -1]", "f:29: a stride must be from 0"},
      {"(-4, 4", "(4, -4", "f:29: 4 to -4 is not a finite, ascending range"},
      {"  x3 = true\n", "", "f:40: the call that ends here gives nothing for 'x3'"},
      {"end\n", "end\nfissure 1\n", "f:42: expected nothing after 'end'"},
  };
  for (const auto& [from, to, message] : mistakes) {
    EXPECT_THAT(error_of(replaced(kEverything, from, to)), StartsWith(std::string(message)));
  }
  EXPECT_THAT(error_of("\xff\xfe#"), HasSubstr("UTF-16"));
}

TEST(CaseFormat, AFilePastTheLimitIsRefused) {
  EXPECT_THAT(error_of(std::string(kEverything) + std::string(16 << 20, '\n')),
              HasSubstr("16 MiB"));
}

TEST(CaseFormat, AFileThatCannotBeReadIsNamed) {
  EXPECT_THAT([] { load_case("no/such.fusion"); },
              testing::ThrowsMessage<UserError>(HasSubstr("no/such.fusion: cannot be read")));
  EXPECT_THAT([] { load_case("docs"); }, testing::ThrowsMessage<UserError>(HasSubstr("directory")));
}

TEST(CaseFormat, NumbersKeepTheirBits) {
  std::mt19937_64 random(1);
  for (const DType dtype : {DType::F64, DType::F32, DType::F16, DType::BF16, DType::I64}) {
    Case original;
    original.fusion.output(original.fusion.input(dtype, {1}));
    Storage storage{dtype, 1, {.kind = Data::Kind::Values, .values = special_values(dtype)}};
    for (int i = 0; i < 2000; ++i) {
      storage.data.values.push_back(from_bits(random() >> (64 - 8 * size_of(dtype)), dtype));
    }
    original.calls.push_back({{storage}, {TensorArgument{0, {1}, {1}}}});
    const Data read = parse_case(print_case(original), "f").calls[0].storages[0].data;
    ASSERT_EQ(read.values.size(), storage.data.values.size());
    for (std::size_t i = 0; i < read.values.size(); ++i) {
      const Scalar& value = storage.data.values[i];
      if (is_floating(dtype) && std::isnan(std::get<double>(value))) {
        EXPECT_TRUE(std::isnan(std::get<double>(read.values[i])));
      } else {
        EXPECT_EQ(to_bits(read.values[i], dtype), to_bits(value, dtype));
      }
    }
  }
}

// The expected elements come from the PyTorch definition in docs/reference/case-format.md.
TEST(CaseData, RecipesGiveTheDocumentedElements) {
  EXPECT_THAT(filled<std::int32_t>({DType::I32, 8, {Data::Kind::Integers, -9, 9, 1}}),
              ElementsAre(4, 5, 3, 9, 5, 2, 6, -3));
  EXPECT_THAT(filled<double>({DType::F64, 2, {Data::Kind::Uniform, -1, 2.5, 77}}),
              ElementsAre(-0.16237879416439682, -0.08822458190843463));
  EXPECT_THAT(filled<std::uint16_t>({DType::F16, 8, {Data::Kind::Special, 0, 1, 5}}),
              ElementsAre(14716, 1024, 12989, 14238, 14251, 14765, 13288, 14812));
}

TEST(CaseData, ValuesRepeat) {
  const Data data{.kind = Data::Kind::Values, .values = {1.0, std::int64_t{2}, true}};
  EXPECT_THAT(filled<float>({DType::F32, 8, data}), ElementsAre(1, 2, 1, 1, 2, 1, 1, 2));
  EXPECT_THAT(filled<float>({DType::F32, 2, data}), ElementsAre(1, 2));
}

TEST(CaseData, AnElementDependsOnlyOnItsPosition) {
  const Storage storage{DType::I64, 2000, {Data::Kind::Special, -1000, 1000, 3}};
  const std::vector<std::int64_t> memory = filled<std::int64_t>(storage);
  for (std::int64_t i = 0; i < storage.elements; ++i) {
    ASSERT_EQ(element_at(storage, i), Scalar(memory[i]));
  }
}

}  // namespace
}  // namespace fissure::corpus
