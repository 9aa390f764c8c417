// A campaign over numbered cases, on a target that misbehaves as a test tells it to.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "fuzz/campaign/campaign.h"
#include "fuzz/process/process.h"
#include "fuzz/triage/summarize.h"
#include "reports/files.h"
#include "reports/folder.h"

namespace fissure::fuzz {

namespace fs = std::filesystem;
using corpus::Case;
using oracles::Failure;
using oracles::FailureKind;

inline bool has(const Case& test_case, Op op) {
  return std::ranges::count(test_case.fusion.nodes(), op, &Node::op) > 0;
}

/// The number that `CampaignTest::write_cases` put into the case's style.
inline int number_of(const Case& test_case) {
  const auto style = test_case.style.find("number");
  return style == test_case.style.end() ? -1 : std::stoi(style->second);
}

struct Behaviour {
  std::function<std::optional<Failure>(const Case&)> judge = [](auto&) { return std::nullopt; };
  std::function<void(std::span<const Case>)> prepare = [](auto) {};
  std::function<void(const Case&, oracles::Verdict&)> amend = [](auto&, auto&) {};
};

class FakeRunner : public Runner {
 public:
  explicit FakeRunner(Behaviour behaviour) : behaviour_(std::move(behaviour)) {}

  TargetFacts facts(GeneratorSettings wanted) override { return {std::move(wanted)}; }
  [[nodiscard]] std::vector<std::pair<std::string, Case>> remedies(
      const Case& test_case) const override {
    Case eager = test_case;
    eager.style["layer"] = "eager";
    return {{"nothing", test_case}, {"inductor", eager}, {"everything", eager}};
  }
  void prepare(std::span<const Case> cases) override { behaviour_.prepare(cases); }
  oracles::Verdict judge(const Case& test_case) override {
    oracles::Verdict verdict{.failure = behaviour_.judge(test_case),
                             .calls = 1,
                             .features = {fmt::format("number:{}", number_of(test_case))}};
    behaviour_.amend(test_case, verdict);
    return verdict;
  }

 private:
  Behaviour behaviour_;
};

class CampaignTest : public testing::Test {
 protected:
  CampaignTest() {
    testbed.make_runner = [this](auto&) { return std::make_unique<FakeRunner>(behaviour); };
    settings = {.out = folder / "out", .seed = 1, .jobs = 2, .log = std::tmpfile()};
  }
  ~CampaignTest() override {
    std::fclose(settings.log);
    fs::remove_all(folder);
  }

  static std::string case_text(int number, std::string_view op = "sin") {
    return fmt::format(
        "fissure 1\nx = input f32[?, ?]\na = neg(x)\nb = {}(a)\nc = abs(b)\noutput c\n"
        "style number = \"{}\"\ncall\n  x = [4, 6] integers(1, 3)\nend\n",
        op, number);
  }

  /// The campaign gets `count` cases of three ops. The middle one is "sin", but for those in `ops`.
  void write_cases(int count, const std::map<int, std::string>& ops = {}) {
    settings.corpus = folder / "corpus";
    fs::create_directories(settings.corpus);
    for (int number = 0; number < count; ++number) {
      std::ofstream(case_file(number))
          << case_text(number, ops.contains(number) ? ops.at(number) : "sin");
    }
  }

  [[nodiscard]] fs::path case_file(int number) const {
    return settings.corpus / fmt::format("{:04}.fusion", number);
  }

  /// Cases with `op` do this, and the others pass.
  void on(Op op, const std::function<std::optional<Failure>()>& act) {
    behaviour.judge = [op, act, rest = behaviour.judge](const Case& test_case) {
      return has(test_case, op) ? act() : rest(test_case);
    };
  }

  void fail_on(Op op, const Failure& failure) {
    on(op, [failure] { return failure; });
  }

  reports::Summary run() {
    settings.began = now();
    return run_campaign(testbed, settings);
  }

  [[nodiscard]] std::string logged() const {
    return reports::read_file(fmt::format("/proc/self/fd/{}", fileno(settings.log)));
  }

  /// Cases that killed their worker have no verdict, and so are `uncounted` by number.
  static void expect_each_counted_once(const reports::Summary& summary, int count,
                                       int uncounted = 0) {
    EXPECT_EQ(summary.tally.cases, count);
    int counted = 0;
    for (const auto& [feature, cases] : summary.tally.features) {
      if (!feature.starts_with("number:")) continue;
      EXPECT_EQ(cases, 1) << feature;
      ++counted;
    }
    EXPECT_EQ(counted, count - uncounted);
  }

  void overwrite(const reports::Record& record) const {
    reports::save_campaign(record, summarize(record), settings.out);
  }

  static const reports::Finding& only_finding(const reports::Summary& summary) {
    EXPECT_EQ(summary.findings.size(), 1);
    return summary.findings.at(0).finding;
  }

  const fs::path folder = fs::temp_directory_path() / fmt::format("fissure-test-{}", fresh_seed());
  Behaviour behaviour;
  Testbed testbed;
  CampaignSettings settings;
};

inline const Failure kWrongValue{.kind = FailureKind::WrongValue, .message = "1 is not 2"};

template <typename Call>
std::string refusal_of(Call call) {
  try {
    call();
  } catch (const UserError& error) {
    return error.what();
  }
  return "nothing was refused";
}

}  // namespace fissure::fuzz
