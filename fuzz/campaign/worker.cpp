#include "fuzz/campaign/worker.h"

#include <algorithm>
#include <utility>

#include "compiler/check.h"
#include "fuzz/generator/features.h"

namespace fissure::fuzz {
namespace {

using Phase = Activity::Phase;
using reports::Range;

// A process is replaced after this many cases. That keeps memory flat whatever a target leaks, and
// bounds what a triage must replay for a failure that shows only after earlier cases.
constexpr std::int64_t kLifetime = 4096;
// Another compiler takes a second for a case, and leaves its files in the process's scratch folder.
constexpr std::int64_t kForeignLifetime = 256;

// NVRTC's cost per kernel is flat from about 32 kernels to a program, which is a second's work.
constexpr double kBatchSeconds = 1.5;

// A message for each case would load the supervisor, and what is not yet reported is only run
// again.
constexpr double kReportSeconds = 0.1;

constexpr int kIdleDeathsAllowed = 3;

void extend(std::vector<Range>& ranges, Range more) {
  if (!ranges.empty() && ranges.back().end == more.begin) {
    ranges.back().end = more.end;
  } else if (more.size() > 0) {
    ranges.push_back(more);
  }
}

// Adds a verdict to what is to be reported.
void count(const corpus::Case& test_case, std::int64_t index, oracles::Verdict verdict,
           BatchReport& progress) {
  if (verdict.failure && lacks_resources(*verdict.failure)) {
    const int calls = static_cast<int>(test_case.calls.size());
    verdict = {.calls = calls, .declined = calls, .declines = {{verdict.failure->check, calls}}};
  }
  verdict.features.merge(case_features(test_case));
  progress.tally.add(verdict);
  ++progress.end;
  if (!verdict.failure) return;
  progress.suspects.push_back(
      {.index = index,
       .text = verdict.culprit.empty() ? corpus::print_case(test_case) : verdict.culprit,
       .failure = *verdict.failure,
       .script = std::move(verdict.script)});
}

// The child's side.
void work(const Testbed& testbed, const CaseSource& source, const reports::Plan& plan,
          Channel& supervisor, Activity& activity) {
  WatchedRunner runner(testbed, activity);
  while (const std::optional<std::string> message = supervisor.receive()) {
    const auto [positions, compile_ahead, throttles] = decode<Batch>(*message);
    std::vector<corpus::Case> cases;
    std::vector<bool> is_run;
    for (std::int64_t position = positions.begin; position < positions.end; ++position) {
      activity.begin(Phase::Generating, position);
      const std::int64_t index = plan.index_at(position);
      corpus::Case test_case = source.at(index);
      is_run.push_back(index < source.corpus_size() ||
                       !is_passed_over(test_case, index, throttles));
      if (is_run.back()) cases.push_back(std::move(test_case));
    }
    if (compile_ahead) runner.prepare(cases);

    BatchReport progress{.end = positions.begin};
    double reported_at = now();
    for (auto next = cases.begin(); const bool runs : is_run) {
      bool fatal = false;
      if (runs) {
        oracles::Verdict verdict = runner.judge(*next, progress.end);
        fatal = verdict.failure && is_fatal(*verdict.failure);
        activity.begin(Phase::Idle);
        if (stop_requested()) return;  // The same signal may have hit the target.
        count(*next++, plan.index_at(progress.end), std::move(verdict), progress);
      } else {
        activity.begin(Phase::Idle);
        ++progress.tally.passed_over;
        ++progress.end;
      }
      const bool last = fatal || activity.wind_down;
      if (last || progress.end == positions.end || !progress.suspects.empty() ||
          now() > reported_at + kReportSeconds) {
        supervisor.send(encode(std::exchange(progress, {.end = progress.end})));
        reported_at = now();
      }
      if (last) return;
    }
  }
}

}  // namespace

Worker::Worker(const Testbed& testbed, const CaseSource& source, const reports::Plan& plan)
    : testbed_(testbed),
      source_(source),
      plan_(plan),
      batch_size_(std::min(testbed.batch_size, testbed.is_own_compiler() ? 16 : 4)) {}

void Worker::assign(const Batch& batch) {
  if (!child_ || age_ >= (testbed_.is_own_compiler() ? kLifetime : kForeignLifetime)) {
    child_.reset();
    history_.clear();
    age_ = 0;
    activity_ = make_shared_with_children<Activity>();
    child_.emplace([&](Channel& parent) { work(testbed_, source_, plan_, parent, *activity_); });
  } else {
    child_->forget_output();
  }
  owed_ = batch.positions;
  assigned_ = owed_.size();
  activity_->since = assigned_at_ = now();
  channel().send(encode(batch));
}

Worker::News Worker::poll() {
  News news;
  while (busy() && channel().ready()) {
    if (const std::optional<std::string> message = channel().receive()) {
      auto progress = decode<BatchReport>(*message);
      if (!progress.suspects.empty() && is_fatal(progress.suspects.back().failure))
        add_output(progress.suspects.back().failure, child_->finish());
      take(std::move(progress), news);
    } else {
      handle_death(news);
    }
  }
  if (!busy()) return news;
  const Phase phase = activity_->phase;
  if (activity_->wind_down && phase != Phase::Judging && phase != Phase::Idle) {
    replace(news);
  } else if (activity_->overdue(testbed_)) {
    handle_death(news);
  }
  return news;
}

void Worker::wind_down() {
  if (busy()) activity_->wind_down = true;
}

std::optional<Worker::Underway> Worker::underway() const {
  const Phase phase = busy() ? activity_->phase.load() : Phase::Idle;
  if (phase != Phase::Judging && phase != Phase::Compiling) return std::nullopt;
  const std::int64_t position = phase == Phase::Judging ? activity_->position.load() : owed_.begin;
  return Underway{plan_.index_at(position), phase == Phase::Compiling, now() - activity_->since};
}

void Worker::take(BatchReport progress, News& news) {
  idle_deaths_ = 0;
  news.tally += progress.tally;
  age_ += progress.end - owed_.begin;
  bool fatal = false;
  for (reports::Suspect& suspect : progress.suspects) {
    suspect.history = history_;
    extend(suspect.history, {owed_.begin, progress.end - 1});
    fatal = is_fatal(suspect.failure);
    news.suspects.push_back(std::move(suspect));
  }
  extend(history_, {owed_.begin, progress.end});
  owed_.begin = progress.end;
  if (fatal) {
    replace(news);
  } else if (!busy()) {
    adapt_batch_size();
  }
}

void Worker::handle_death(News& news) {
  oracles::Failure failure = reap(*child_, *activity_);
  const Phase phase = activity_->phase;
  const std::int64_t position = activity_->position;
  if (phase == Phase::Judging) {
    // The cases before it have run, but their counts died with the process.
    const Range unreported{owed_.begin, position};
    if (unreported.size() > 0) news.handed_back.push_back({unreported});
    extend(history_, unreported);
    owed_.begin = position;
    BatchReport progress{.end = position};
    const std::int64_t index = plan_.index_at(position);
    count(source_.at(index), index, {.failure = std::move(failure)}, progress);
    take(std::move(progress), news);
    return;
  }
  // Generating a program runs eager, whose crashes are not the target's.
  if (phase == Phase::Generating && plan_.languages.contains("program")) {
    if (position > owed_.begin) news.handed_back.push_back({{owed_.begin, position}});
    owed_.begin = position;
    BatchReport progress{.end = position + 1};
    progress.tally.add(
        {.calls = 1, .declined = 1, .declines = {{"libtorch crashed while it was generated", 1}}});
    take(std::move(progress), news);
    return replace(news);
  }
  if (phase != Phase::Compiling && ++idle_deaths_ > kIdleDeathsAllowed) {
    if (phase != Phase::Generating)
      refuse("workers die before they run a case. {}", failure.message);
    fail("the generator fails on " + source_.origin(plan_.index_at(position)), failure.message);
  }
  // A batch that kills the compiler is run a case at a time, which finds the one to blame.
  replace(news, phase != Phase::Compiling);
}

void Worker::replace(News& news, bool compile_ahead) {
  if (busy()) news.handed_back.push_back({owed_, compile_ahead});
  owed_ = {};
  child_.reset();
}

std::int64_t Worker::batch_size(double seconds) const {
  seconds = std::max(seconds, 0.0);
  if (seconds >= seconds_per_case_ * static_cast<double>(batch_size_)) return batch_size_;
  return 1 + static_cast<std::int64_t>(seconds / seconds_per_case_);
}

void Worker::adapt_batch_size() {
  const double seconds = now() - assigned_at_;
  seconds_per_case_ = seconds / static_cast<double>(assigned_);
  // Another compiler's batches pay all the more, the larger they are.
  if (seconds < kBatchSeconds || !testbed_.is_own_compiler())
    batch_size_ = std::min<std::int64_t>(batch_size_ * (testbed_.is_own_compiler() ? 2 : 8),
                                         testbed_.batch_size);
}

}  // namespace fissure::fuzz
