#include <fissure/error.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "reports/files.h"
#include "reports/folder.h"
#include "reports/formats.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/title.h"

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
    return load_known_bugs(file).bugs;
  }

  const fs::path file = fs::temp_directory_path() / fmt::format("fissure-{}.json", getpid());
};

TEST_F(Formats, ARecordReadsBackAsItWasWritten) {
  const std::string text = print_record(load_campaign(kVersion1));
  write_file(file, text);
  EXPECT_EQ(print_record(load_record(file)), text);
}

TEST_F(Formats, KnownBugsOfVersion1StayReadable) {
  const std::vector<KnownBug> bugs = load_known_bugs(kVersion1 / "known-bugs.json").bugs;
  ASSERT_EQ(bugs.size(), 2);
  EXPECT_EQ(bugs[0].link, "https://example.com/bugs/1");
  EXPECT_TRUE(fs::exists(kVersion1 / bugs[0].name()));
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
  refuses(R"({"version": 3, "bugs": []})", "its version is 3");
  refuses(R"({"version": 2, "bugs": [{"signature": "s", "cases": []}]})", "bug 1 has no case");
  refuses("{\"version\": 1,\n\"bugs\": [", "line 2");
  refuses(R"({"version": 1, "bugs": [{"signature": "s"}]})", R"(bug 1 needs "case")");
  refuses(std::string(1'000'000, '['), "nested too deeply");
}

TEST(Junit, TextStaysText) {
  const TestResult result = {.name = "\"><",
                             .outcome = TestResult::Outcome::Failed,
                             .reason = "</a>&{{name}}",
                             .details = "é\x1b\xc3<\xef\xbf\xbf"};
  const std::string xml = print_junit("suite", {&result, 1});
  EXPECT_THAT(xml, HasSubstr(R"(name="&quot;&gt;&lt;")"));
  EXPECT_THAT(xml, HasSubstr(R"(message="&lt;/a&gt;&amp;{{name}}">é��&lt;�</failure>)"));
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

Finding lost_read() {
  return {
      .failure = {.mismatch = oracles::Mismatch{"output 0", {2, 3}, 1, {{{1, 2}, "4", "a|b"}}}},
      .reduced = read_file("corpus/inductor-cpu/addition-reads-updated-input.fusion"),
      .evidence = {.culprits = {"reinplace"},
                   .trigger = {.needs = {{"update:any"}, {"layout:expanded", "layout:strided"}},
                               .irrelevant = {"dtype:f64"},
                               .symptoms = {"wrong-value"}}},
      .environment = {
          .target = "inductor", .compiler = "torch.compile", .versions = {{"torch", "2.11.0"}}}};
}

TEST(Title, SaysWhatGoesWrong) {
  EXPECT_EQ(
      title_of(lost_read()),
      "`x.copy_(x + y)` changes an earlier `z + x` under torch.compile, with an expanded input");
}

TEST(Markdown, NeedsNothingOfFissureToBeRead) {
  const std::string text =
      markdown_report(lost_read(), std::vector<Repro>{{"repro.py", "import torch\n"}});
  EXPECT_THAT(text, HasSubstr("```python\nimport torch\n```"));
  EXPECT_THAT(text, HasSubstr(R"(| \[1, 2\] | 4 | a\|b |)"));
  EXPECT_THAT(
      text,
      HasSubstr("It needs an in-place write and an expanded input; the dtype does not matter."));
  EXPECT_THAT(text, HasSubstr("**Passes without:** `reinplace`"));
  EXPECT_THAT(text, HasSubstr("**torch:** 2.11.0"));
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("issure|fusion|wrong-")));
}

TEST(Markdown, KeepsTextAsTextAndFitsAnIssue) {
  Finding finding = lost_read();
  finding.environment = {.torch = "@all"};
  finding.failure = {.kind = oracles::FailureKind::InternalError,
                     .check = "`<b>",
                     .message = "```\n# no heading" + std::string(99'000, 'x')};
  finding.explanation = finding.sanitizer = std::string(99'000, 'y');
  const std::string text =
      markdown_report(finding, std::vector<Repro>{{"repro.py", finding.explanation}});
  EXPECT_LT(text.size(), 65'536);
  EXPECT_THAT(text, HasSubstr("fails with `'<b>`"));
  EXPECT_THAT(text, HasSubstr("````text\n```\n# no heading"));
  EXPECT_THAT(text, HasSubstr(R"(\@all)"));
}

}  // namespace
}  // namespace fissure::reports
