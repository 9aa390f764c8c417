#include "fuzz/campaign/sandbox.h"

#include "compiler/check.h"

namespace fissure::fuzz {
namespace {

using Kind = Request::Kind;
using Phase = Activity::Phase;

corpus::Case parse(const std::string& text) {
  return corpus::parse_case(text, "the case as printed");
}

std::string reply_to(const Request& request, const Testbed& testbed, WatchedRunner& runner) {
  std::vector<std::string> texts;
  switch (request.kind) {
    case Kind::Judge: {
      corpus::Case test_case = parse(request.texts[0]);
      return encode(runner.judge(test_case));
    }
    case Kind::Facts:
      return encode(runner.runner().facts(testbed.generator));
    case Kind::RunScript:
      return runner.runner().run_script(request.texts[0]);
    case Kind::Inspect:
      return runner.runner().inspect(request.texts[0]);
    case Kind::Prepare: {
      std::vector<corpus::Case> cases;
      std::ranges::transform(request.texts, std::back_inserter(cases), parse);
      runner.prepare(cases);
      break;
    }
    case Kind::Remedies:
      for (const auto& [name, changed] : runner.runner().remedies(parse(request.texts[0]))) {
        texts.insert(texts.end(), {name, corpus::print_case(changed)});
      }
  }
  return encode(texts);
}

void serve(const Testbed& testbed, Channel& parent, Activity& activity) {
  WatchedRunner runner(testbed, activity);
  while (const std::optional<std::string> message = parent.receive()) {
    const std::string reply = reply_to(decode<Request>(*message), testbed, runner);
    activity.begin(Phase::Idle);
    parent.send(reply);
  }
}

}  // namespace

TargetFacts Sandbox::facts() {
  send({Kind::Facts});
  return decode<TargetFacts>(answer());
}

std::string Sandbox::run_script(const std::string& script) {
  send({Kind::RunScript, {script}});
  return answer();
}

std::string Sandbox::inspect(const std::string& question) {
  send({Kind::Inspect, {question}});
  return answer();
}

Remedies Sandbox::remedies(const corpus::Case& test_case) {
  send(Kind::Remedies, {&test_case, 1});
  const auto texts = decode<std::vector<std::string>>(answer());
  Remedies remedies;
  for (std::size_t i = 0; i < texts.size(); i += 2)
    remedies.emplace_back(texts[i], parse(texts[i + 1]));
  return remedies;
}

void Sandbox::prepare(std::span<const corpus::Case> cases) {
  send(Kind::Prepare, cases);
  await();  // Whatever went wrong, `judge` will meet again in the case that caused it.
}

oracles::Verdict Sandbox::judge(const corpus::Case& test_case) {
  submit(test_case);
  return collect();
}

void Sandbox::submit(const corpus::Case& test_case) { send(Kind::Judge, {&test_case, 1}); }

oracles::Verdict Sandbox::collect() {
  const Reply reply = await();
  if (const auto* death = std::get_if<oracles::Failure>(&reply)) return {.failure = *death};
  auto verdict = decode<oracles::Verdict>(std::get<std::string>(reply));
  if (verdict.failure && is_fatal(*verdict.failure)) {
    add_output(*verdict.failure, child_->finish());
    discard();
  }
  return verdict;
}

void Sandbox::send(Kind kind, std::span<const corpus::Case> cases) {
  Request request{kind};
  std::ranges::transform(cases, std::back_inserter(request.texts), corpus::print_case);
  send(request);
}

void Sandbox::send(const Request& request) {
  if (child_) {
    child_->forget_output();
    activity_->begin(Phase::Idle);
  } else {
    activity_ = make_shared_with_children<Activity>();
    child_.emplace([&](Channel& parent) { serve(testbed_, parent, *activity_); });
  }
  child_->channel().send(encode(request));
}

Sandbox::Reply Sandbox::await() {
  try {
    Channel& channel = child_->channel();
    do {
      if (stop_requested() || now() > testbed_.deadline) throw Stopped();
      if (testbed_.on_wait) testbed_.on_wait();
    } while (!channel.ready(0.05) && !activity_->overdue(testbed_));
    if (stop_requested()) throw Stopped();  // The same signal may have hit the target.
    if (channel.ready()) {
      if (std::optional<std::string> reply = channel.receive()) return *reply;
    }
  } catch (...) {
    discard();
    throw;
  }
  oracles::Failure death = reap(*child_, *activity_);
  discard();
  if (activity_->phase == Phase::Starting) refuse("the target could not start. {}", death.message);
  return death;
}

std::string Sandbox::answer() {
  const Reply reply = await();
  if (const auto* death = std::get_if<oracles::Failure>(&reply)) {
    refuse("the target did not answer. {}", death->message);
  }
  return std::get<std::string>(reply);
}

}  // namespace fissure::fuzz
