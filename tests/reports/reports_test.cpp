#include <fissure/error.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "reports/files.h"
#include "reports/folder.h"
#include "reports/formats.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/markup.h"
#include "reports/signature.h"

namespace fissure::reports {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Written by the first release. These files never change.
const fs::path kVersion1 = "tests/reports/version-1";

class Formats : public testing::Test {
 protected:
  ~Formats() override { fs::remove(file); }

  std::vector<KnownBug> known_bugs_from(const std::string& text) {
    write_file(file, text);
    return load_known_bugs(file);
  }

  const fs::path file = fs::temp_directory_path() / fmt::format("fissure-{}.json", getpid());
};

TEST_F(Formats, ACampaignOfVersion1StaysReadable) {
  const Summary summary = summarize(load_campaign(kVersion1));
  EXPECT_EQ(summary.tally.cases, 20);
  EXPECT_EQ(summary.plans.at(0).seed, 1);
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_EQ(summary.fixed.size(), 1);
  for (const Entry& entry : summary.findings) {
    EXPECT_EQ(corpus::parse_case(entry.finding.reduced, "").fusion.op_count(), entry.finding.ops);
  }
}

TEST_F(Formats, ARecordReadsBackAsItWasWritten) {
  const std::string text = print_record(load_campaign(kVersion1));
  write_file(file, text);
  EXPECT_EQ(print_record(load_record(file)), text);
}

TEST_F(Formats, KnownBugsOfVersion1StayReadable) {
  const std::vector<KnownBug> bugs = load_known_bugs(kVersion1 / "known-bugs.json");
  ASSERT_EQ(bugs.size(), 2);
  EXPECT_EQ(bugs[0].link, "https://example.com/bugs/1");
  EXPECT_TRUE(fs::exists(kVersion1 / bugs[0].case_path));
}

TEST_F(Formats, KnownBugsMayBeSavedOnWindowsAndHaveComments) {
  const auto bugs = known_bugs_from(
      "\xEF\xBB\xBF{\"version\": 1, // Ours.\r\n\"bugs\": [{\"signature\": \"s\", \"case\": "
      "\"c\"}]}\r\n");
  EXPECT_EQ(bugs.at(0).signature, "s");
}

TEST_F(Formats, ABadFileIsRefusedWithItsCause) {
  const auto refuses = [&](const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { known_bugs_from(text); }, ThrowsMessage<UserError>(testing::AllOf(
                                                    HasSubstr(file.string()), HasSubstr(cause))));
  };
  refuses(R"({"version": 2, "bugs": []})", "its version is 2");
  refuses("{\"version\": 1,\n\"bugs\": [", "line 2");
  refuses(R"({"version": 1, "bugs": [{"signature": "s"}]})", R"(bug 1 needs "case")");
  refuses(std::string(1'000'000, '['), "nested too deeply");
}

TEST(Signature, CoversOnlyThoseOfItsKindThatNeedMore) {
  EXPECT_TRUE(covers("wrong-result, with update", "wrong-result, with strides+update"));
  EXPECT_TRUE(covers("wrong-result in split", "wrong-result in split, with scan"));
  EXPECT_FALSE(covers("wrong-result, with strides+update", "wrong-result, with update"));
  EXPECT_FALSE(covers("wrong-result, with update", "wrong-result in cse, with update"));
  EXPECT_TRUE(covers("wrong-result, with scan+update", "wrong-result in cse, with scan+update"));
  EXPECT_TRUE(covers("wrong-result in split, with kernels+scan",
                     "wrong-result in scan, with kernels+scan"));
  EXPECT_FALSE(
      covers("wrong-result in split, with half+scan", "wrong-result in scan, with half+scan"));
  EXPECT_FALSE(
      covers("wrong-result in split, with kernels+scan", "wrong-result, with kernels+scan"));
  EXPECT_TRUE(covers("wrong-result: plain arithmetic", "wrong-result: full"));
  EXPECT_FALSE(covers("wrong-result: plain arithmetic", "wrong-result"));
  EXPECT_FALSE(covers("wrong-result: plain arithmetic", "wrong-result, with update"));
  EXPECT_TRUE(is_more_general("wrong-result: plain arithmetic", "wrong-result: full"));
  EXPECT_FALSE(covers("wrong-alias", "wrong-alias, with offset"));
  EXPECT_FALSE(covers("crash: bind: a", "crash: bind: a, with b"));
  EXPECT_TRUE(covers("wrong-result: flip", "wrong-result: flip+reshape"));
  EXPECT_FALSE(covers("wrong-result: flip+reshape", "wrong-result: flip"));
  EXPECT_FALSE(covers("wrong-result: flip", "wrong-alias: flip"));
  EXPECT_FALSE(covers("crash: a", "crash: a+b"));
}

TEST(Signature, ARareNeedOrItsOwnSchedulerMakesACureChance) {
  EXPECT_TRUE(covers("wrong-result, with special", "wrong-result in cse, with special+update"));
  EXPECT_TRUE(covers("wrong-result, with scan", "wrong-result in scan, with scan"));
  EXPECT_FALSE(covers("wrong-result, with scan", "wrong-result in split, with scan"));
  EXPECT_FALSE(covers("wrong-result, with special", "wrong-alias in cse, with special"));
}

TEST(Signature, AScanCountsAsAReductionBesideAnotherNeed) {
  EXPECT_TRUE(covers("wrong-result, with half+reduction", "wrong-result, with half+scan"));
  EXPECT_TRUE(covers("wrong-result, with half+scan", "wrong-result, with half+reduction"));
  EXPECT_FALSE(covers("wrong-result, with reduction", "wrong-result, with scan"));
  EXPECT_FALSE(covers("wrong-result, with reduction+scan", "wrong-result, with reduction"));
}

TEST(Signature, SeveralOpsCoverACaseThatHasThemBesideItsNeeds) {
  const Finding finding{
      .signature = "wrong-result, with resize",
      .reduced =
          "fissure 1\nx = input f32[2]\na = cat(x, x, axis=0)\nb = reshape(a, shape=[2, 2])\n"
          "c = flip(b, axes=[0])\noutput c\ncall\nx = [2] values(1)\nend\n"};
  EXPECT_TRUE(covers("wrong-result: flip+reshape", finding));
  EXPECT_TRUE(is_more_general("wrong-result: flip+reshape", finding.signature));
  EXPECT_FALSE(covers("wrong-result: flip", finding));
  EXPECT_FALSE(covers("wrong-result: flip+slice", finding));
  EXPECT_FALSE(covers("wrong-alias: flip+reshape", finding));
}

TEST(Signature, AnOutputsOrderIsStridesAndALibraryOpIsAKernel) {
  const corpus::Case reduced = corpus::parse_case(
      "fissure 1\nx = input f32[2, 2]\na = neg(x)\nb = matmul(a, x)\noutput b order=[1, 0]\n"
      "call\nx = [2, 2] values(1)\nend\n",
      "test");
  const Finding finding{.failure = {.kind = oracles::FailureKind::WrongValue}, .kernels = {"neg"}};
  EXPECT_EQ(signature_of(finding, reduced, {"layout:output-order"}),
            "wrong-result, with kernels+matmul+strides");
}

TEST(Signature, NamesAStalePlanByWhatChanged) {
  const auto after = [](const std::string& second_call, const std::string& cure = "vectorize",
                        const std::set<std::string>& features = {}) {
    const corpus::Case reduced = corpus::parse_case(
        "fissure 1\nx = input f32[?]\ny = input f32[?]\ns = scalar_input f32\n"
        "t = add(x, y)\nu = mul(t, s)\noutput u\n"
        "call\nx = [2] values(1)\ny = [2] values(1)\ns = 1\ncall\n" +
            second_call + "\nend\n",
        "test");
    Finding finding;
    finding.failure.call = 1;
    finding.minimal = true;
    finding.cures = {cure};
    return signature_of(finding, reduced, features);
  };
  EXPECT_EQ(after("x = [3] values(1)\ny = [3] values(1)\ns = 2"), "stale plan after new sizes");
  EXPECT_EQ(after("x = [2] values(1)\ny = [2] values(1)\ns = 2"), "stale plan after new scalars");
  EXPECT_EQ(after("m = storage f32[3] values(1)\nx = [2] in m\ny = [2] offset=1 in m\ns = 1"),
            "stale plan after new sharing");
  EXPECT_EQ(after("x = [2] values(1)\ny = [2] values(1)\ns = 2", "cse", {"graph:runtime-extent"}),
            "stale plan after new sizes");
  const std::string spread =
      "m = storage f32[4] values(1)\nx = [2] strides=[3] in m\ny = [2] offset=1 in m\ns = 1";
  EXPECT_EQ(after(spread, "in-place"), "stale plan after new sharing");
  EXPECT_EQ(after(spread), "stale plan after new strides");
  EXPECT_EQ(after("x = [2] strides=[2] values(1)\ny = [2] values(1)\ns = 1"),
            "stale plan after new strides");
  EXPECT_EQ(after("x = [2] offset=1 values(1)\ny = [2] values(1)\ns = 1"),
            "stale plan after new offsets");
  EXPECT_EQ(after("x = [2] values(2)\ny = [2] values(1)\ns = 1"), "stale plan after new data");
}

TEST(Signature, ALayerOfAnotherTargetDoesNotCoverAllItsBugs) {
  Finding finding;
  finding.failure.kind = oracles::FailureKind::WrongValue;
  finding.environment.target = "inductor";
  finding.cures = {"inductor"};
  const corpus::Case reduced = corpus::parse_case(
      "fissure 1\nx = input f32[1]\ny = erf(x)\noutput y\ncall\nx = [1] values(1)\nend\n", "erf");
  const std::string signature = signature_of(finding, reduced, {});
  EXPECT_EQ(signature, "wrong-result in inductor: erf");
  EXPECT_TRUE(covers(signature, "wrong-result in inductor: erf+mul"));
  EXPECT_FALSE(covers(signature, "wrong-result in inductor, with update"));
}

TEST(Markup, TextStaysText) {
  EXPECT_EQ(tag("a", {{"b", "\"><"}}, "</a>&").source(),
            R"(<a b="&quot;&gt;&lt;">&lt;/a&gt;&amp;</a>)");
  EXPECT_EQ(Markup("é\x1b\xc3<\xed\xa0\x80").source(), "é��&lt;���");
}

TEST(Junit, HoldsEachOutcome) {
  using Outcome = TestResult::Outcome;
  const std::vector<TestResult> results = {
      {"a"}, {"b<", Outcome::Failed, "why", "]]>"}, {"c", Outcome::Skipped}};
  const std::string xml = print_junit("suite", results);
  EXPECT_THAT(xml, HasSubstr(R"(tests="3" failures="1" errors="0" skipped="1")"));
  EXPECT_THAT(xml,
              HasSubstr(R"(name="b&lt;" time="0.000"><failure message="why">]]&gt;</failure>)"));
}

TEST(Markdown, SaysWhatDiffersAndKeepsTextAsText) {
  const Finding finding{
      .signature = "<b>@all",
      .failure = {.message = "```\n# no heading",
                  .mismatch = oracles::Mismatch{"output 0", {2, 3}, 1, {{{1, 2}, "4", "a|b"}}}},
      .cures = {"transpose"},
      .environment = {.target = "my module:it's", .torch = "2.11.0"}};
  const std::string text = markdown_report(finding, {});
  EXPECT_THAT(text, HasSubstr(R"(# \<b\>\@all)"));
  EXPECT_THAT(text, HasSubstr("``````text\n```\n# no heading\n``````\n"));
  EXPECT_THAT(text, HasSubstr(R"(| \[1, 2\] | 4 | a\|b |)"));
  EXPECT_THAT(text, HasSubstr("it passes without transpose"));
  EXPECT_THAT(text, HasSubstr(R"(--target 'my module:it'\''s')"));
  EXPECT_THAT(text, HasSubstr("**torch:** 2.11.0"));
}

}  // namespace
}  // namespace fissure::reports
