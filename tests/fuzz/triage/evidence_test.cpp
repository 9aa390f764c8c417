#include "fuzz/triage/evidence.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "fuzz/generator/generator.h"
#include "fuzz/triage/form.h"
#include "fuzz/triage/stack.h"
#include "fuzz/triage/stages.h"
#include "fuzz/triage/summarize.h"
#include "fuzz/triage/trigger.h"
#include "fuzz/triage/variations.h"
#include "reports/folder.h"

namespace fissure::fuzz {
namespace {

using oracles::Failure;
using oracles::FailureKind;
using testing::ElementsAre;
using testing::IsEmpty;

std::string form(std::string_view body, std::string_view data = "values(1)") {
  return form_of(corpus::parse_case(
      fmt::format("fissure 1\n{}\ncall\nx = [2] {}\ny = [2] values(2)\nend\n", body, data),
      "test"));
}

TEST(Form, IgnoresNamesDataAndTheOrderOfStatements) {
  const std::string_view body =
      "x = input f32[2]\ny = input f32[2]\na = exp(x)\nb = sin(y)\noutput a\noutput b";
  EXPECT_EQ(form(body),
            form("y = input f32[2]\nx = input f32[2]\np = sin(y)\nq = exp(x)\noutput p\noutput q",
                 "values(7)"));
  EXPECT_NE(form(body), form(body, "values(nan)"));
  EXPECT_NE(form(body), form(body, "strides=[2] values(1)"));
  EXPECT_NE(form("x = input f32[2]\ny = input f32[2]\na = sub(x, y)\nupdate x = a"),
            form("x = input f32[2]\ny = input f32[2]\na = sub(x, y)\nupdate y = a"));
}

TEST(Variations, OfGeneratedCasesAreCases) {
  for (int index = 0; index < 30; ++index) {
    const corpus::Case test_case = generate(1, index, {.max_ops = 5, .max_calls = 2});
    for (const corpus::Case& edited : variations_of(test_case))
      ASSERT_EQ(form_of(corpus::parse_case(corpus::print_case(edited), "an edit")), form_of(edited))
          << index;
  }
}

TEST(Trigger, NeedsAnOpWithoutWhichNothingCanBeJudged) {
  const corpus::Case reduced = corpus::parse_case(
      "fissure 2\nprogram\nx = input f32\ny = x.cumsum(0)\noutput y\ncall\nx = [2] "
      "values(1)\nend\n",
      "test");
  const oracles::Verdict wrong{.failure = Failure()};
  const auto judge = [&](const corpus::Case& edited) {
    return properties_of(edited).contains("op:cumsum") ? std::optional(wrong) : std::nullopt;
  };
  EXPECT_THAT(learn_trigger(reduced, wrong, {judge}).needs, ElementsAre(ElementsAre("op:cumsum")));
}

reports::Evidence located(std::string_view stage, std::vector<Properties> needs) {
  reports::Trigger trigger{.needs = std::move(needs),
                           .properties = {"update:any", "ir:store-input", "ir:load-input"},
                           .symptoms = {"wrong-value"}};
  trigger.needs.insert(trigger.needs.end(), {{"update:any"}, {"ir:store-input"}});
  for (const Properties& need : trigger.needs) trigger.properties.insert(need.begin(), need.end());
  return {.kind = std::string(kWrongResult),
          .form = fmt::format("{}{}", stage, trigger.properties),
          .layer = std::string(stage),
          .trigger = trigger};
}

TEST(Evidence, OneMistakeReachedThroughTwoOpsIsOneBug) {
  const reports::Evidence flipped = located(stages::kOtherReader, {{"op:flip"}});
  EXPECT_TRUE(has_same_cause(flipped, located(stages::kOtherReader, {{"op:permute"}})));
  EXPECT_FALSE(has_same_cause(flipped, located(stages::kLoadAddress, {{"op:flip"}})));
  EXPECT_FALSE(has_same_cause(located(stages::kGraph, {{"op:flip"}}),
                              located(stages::kGraph, {{"op:permute"}})));
}

TEST(Evidence, ABroaderBugAtTheSamePlaceIsAnother) {
  EXPECT_FALSE(has_same_cause(located(stages::kMissingUpdate, {{"target:misaligned"}}),
                              located(stages::kMissingUpdate, {})));
}

Failure raised(std::string_view caller, std::string_view statement, std::string_view words) {
  const std::string check = "KeyError in ir.py:find";
  return {.kind = FailureKind::InternalError,
          .check = check,
          .message =
              fmt::format("{}\nTraceback (most recent call last):\n  File \"/a/graph.py\", line 1, "
                          "in {}\n    find()\n"
                          "  File \"/a/ir.py\", line 2, in find\n    {}\n    ^^^\nKeyError: {}\n",
                          check, caller, statement, words)};
}

TEST(Stack, AnErrorIsKnownByItsFramesAndItsWords) {
  const Failure first = raised("run", "buffers[name]", "'buf3' of size [2, 3] at s0");
  EXPECT_THAT(frames_of(first), ElementsAre("ir.py:find", "graph.py:run"));
  EXPECT_EQ(message_of(first),
            message_of(raised("run", "buffers[name]", "'arg' of size [] at s77")));
  EXPECT_NE(message_of(first),
            message_of(raised("run", "sizes[name]", "'buf3' of size [2, 3] at s0")));
  EXPECT_NE(message_of(first), message_of(raised("run", "buffers[name]", "'buf3' is freed")));
}

TEST(Stack, WhatOnlyBringsTheNewsIsNoPlace) {
  for (const char* check : {"AssertionError in generated code:call", "graph: a step is empty",
                            "CalledProcessError in a compiler: _ was not declared"}) {
    EXPECT_THAT(frames_of({.kind = FailureKind::InternalError, .check = check}), IsEmpty());
  }
  const auto crash = [](const std::string& output) {
    return frames_of({.kind = FailureKind::Crash, .message = output});
  };
  const std::string caller = "  at c10::free_cpu (libc10.so)\n";
  EXPECT_THAT(crash(caller), ElementsAre("libc10.so:c10::free_cpu"));
  EXPECT_THAT(crash("  at free (libc.so.6)\n" + caller), IsEmpty());
}

TEST(Summary, ACampaignOfVersion1KeepsItsVerdict) {
  const reports::Summary summary = summarize(reports::load_campaign("tests/reports/version-1"));
  EXPECT_EQ(summary.tally.cases, 20);
  EXPECT_EQ(summary.plans.at(0).seed, 1);
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_EQ(summary.count(reports::Status::Known), 1);
  EXPECT_EQ(summary.fixed.size(), 1);
}

}  // namespace
}  // namespace fissure::fuzz
