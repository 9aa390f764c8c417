// No command loses a file that someone has made or edited.
#include "fuzz/campaign/known_bugs.h"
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
  void reduce_into(const fs::path& out) { reduce_file(rig, case_file(0), out, {}, settings.log); }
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
  EXPECT_THAT(refusal_of([&] { replay(rig, {.paths = {case_file(0)}, .junit = case_file(0)}); }),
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

TEST_F(Keeping, PromotionKeepsTheCommentsOfAKnownBugsFile) {
  reduce_into(settings.out);
  const std::string before =
      "// Ours, \"bugs\": [].\n{\"version\": 1, \"owner\": \"us\", \"bugs\": [\n"
      "  {\"signature\": \"a]\", \"case\": \"a.fusion\" /* } */}";
  const std::string after = " // Until March, ]";
  const Promotion promotion{.finding = settings.out, .known_bugs = folder / "bugs.json"};
  write_file(promotion.known_bugs, before + after + "\n] /* No more. */ }\n");
  promote(promotion);
  const std::string text = read_file(promotion.known_bugs);
  EXPECT_THAT(text, testing::StartsWith(before + ',' + after));
  EXPECT_THAT(text, testing::EndsWith("] /* No more. */ }\n"));

  write_file(promotion.known_bugs, reports::with_link(reports::with_link(text, 0, "\"x"), 1, "y"));
  const std::vector<reports::KnownBug> bugs = reports::load_known_bugs(promotion.known_bugs);
  ASSERT_EQ(bugs.size(), 2);
  EXPECT_EQ(bugs[0].link + bugs[1].link + bugs[1].signature, "\"xywrong-result: exp");
}

TEST_F(Keeping, AKnownBugsFileInUtf16IsNamedAsSuch) {
  write_file(folder / "bugs.json", std::string_view("\xff\xfe{\0}\0", 6));
  EXPECT_THAT(refusal_of([&] { read_known_bugs(folder / "bugs.json"); }),
              HasSubstr("save it as UTF-8"));
}

}  // namespace
}  // namespace fissure::fuzz
