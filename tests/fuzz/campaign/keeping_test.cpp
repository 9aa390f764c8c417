// No command loses a file that someone has made or edited.
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/promote.h"
#include "fuzz/campaign/reduce_file.h"
#include "fuzz/campaign/replay.h"
#include "reports/formats.h"
#include "reports/known_bugs_edits.h"
#include "tests/fuzz/campaign/fake.h"

namespace fissure::fuzz {
namespace {

using reports::read_file;
using reports::write_file;
using testing::HasSubstr;

class Keeping : public CampaignTest {
 protected:
  Keeping() {
    write_cases(1, {{0, "exp"}});
    fail_on(Op::Exp, kWrongValue);
  }
  void reduce_into(const fs::path& out) {
    reduce_file(testbed, case_file(0), out, {}, settings.log);
  }
};

TEST_F(Keeping, AFolderWithOthersFilesOfTheSameNamesIsRefused) {
  for (const char* name : {"repro.py", "report.md", "case.fusion"}) {
    const fs::path file = folder / fmt::format("with {}", name) / name;
    write_file(file, "mine");
    EXPECT_THAT(refusal_of([&] { reduce_into(file.parent_path()); }), HasSubstr(file.string()));
    EXPECT_EQ(read_file(file), "mine");
  }
  write_file(settings.out / "report.html", "mine");
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("report.html: this would be overwritten"));
  EXPECT_THAT(
      refusal_of([&] { replay(testbed, {.paths = {case_file(0)}, .junit = case_file(0)}); }),
      HasSubstr("no JUnit file"));
}

TEST_F(Keeping, AnEditedFileOfAFindingMovesAside) {
  reduce_into(settings.out);
  write_file(settings.out / "repro.py", "my notes");
  write_cases(1, {{0, "cos"}});
  fail_on(Op::Cos, kWrongValue);
  reduce_into(settings.out);
  EXPECT_EQ(read_file(settings.out / "repro.py.~1~"), "my notes");
  EXPECT_THAT(read_file(settings.out / "repro.py"), HasSubstr("cos"));
  EXPECT_FALSE(fs::exists(settings.out / "report.md.~1~"));
}

TEST_F(Keeping, PromotionUpgradesAKnownBugsFileAndKeepsItsComments) {
  reduce_into(settings.out);
  write_file(folder / "a.fusion", case_text(0));
  const auto list = [](int version, std::string_view member) {
    return fmt::format(
        "// Ours, \"bugs\": [].\n{{\"version\": {}, \"owner\": \"us\", \"bugs\": [\n"
        "  {{\"signature\": \"a]\", {} /* }} */}}",
        version, member);
  };
  const std::string after = " // Until March, ]";
  const Promotion promotion{.finding = settings.out, .known_bugs = folder / "bugs.json"};
  write_file(promotion.known_bugs,
             list(1, R"("case": "a.fusion")") + after + "\n] /* No more. */ }\n");
  promote(promotion);
  const std::string text = read_file(promotion.known_bugs);
  EXPECT_THAT(text, testing::StartsWith(list(2, R"("cases": ["a.fusion"])") + ',' + after));
  EXPECT_THAT(text, testing::EndsWith("] /* No more. */ }\n"));

  const auto bugs_in = [&](const std::string& edited) {
    write_file(promotion.known_bugs, edited);
    std::string all;
    for (const reports::KnownBug& bug : read_known_bugs(promotion.known_bugs))
      all += bug.link + bug.signature + ';';
    return all;
  };
  EXPECT_EQ(bugs_in(reports::with_link(reports::with_link(text, 0, "\"x"), 1, "y")),
            "\"xa];ywrong-result: exp;");
  EXPECT_EQ(bugs_in(reports::without_known_bug(text, 0)), "wrong-result: exp;");
  EXPECT_EQ(bugs_in(reports::without_known_bug(text, 1)), "a];");
}

TEST_F(Keeping, AFolderWithoutAListOfItsFilesKeepsOnlyWhatWasEdited) {
  const fs::path dir = settings.out / run().findings.at(0).dir;
  fs::remove(dir / ".fissure-files");
  write_file(dir / "report.md",
             "# wrong-result: exp\n\n## What differs\n\n```text\n1 is not 2\n```\n");
  write_file(dir / "repro.py", read_file(dir / "repro.py") + "# Ask Ann about this.\n");
  run();
  EXPECT_FALSE(fs::exists(dir / "report.md.~1~"));
  EXPECT_THAT(read_file(dir / "repro.py.~1~"), HasSubstr("Ask Ann"));
}

TEST_F(Keeping, AKnownBugsFileInUtf16IsNamedAsSuch) {
  write_file(folder / "bugs.json", std::string_view("\xff\xfe{\0}\0", 6));
  EXPECT_THAT(refusal_of([&] { read_known_bugs(folder / "bugs.json"); }),
              HasSubstr("save it as UTF-8"));
}

}  // namespace
}  // namespace fissure::fuzz
