#include "fuzz/campaign/supervisor.h"

#include <algorithm>
#include <deque>
#include <list>
#include <utility>

#include "compiler/check.h"
#include "fuzz/campaign/backlog.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/campaign/worker.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/grouping.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

using reports::Suspect;
using reports::symptom_of;

// What a kill can cost in cases to run again. A new symptom or finding is saved at once.
constexpr double kSaveSeconds = 2;
constexpr double kTurnSeconds = 0.05;

// The most of a campaign's time that its last triages may have to themselves.
constexpr double kClosingShare = 0.5;

// For each job. Past this, fuzzing waits for triage, so that no failure is left over.
constexpr int kLongestBacklog = 6;

// Past this, every other sample is dropped.
constexpr std::size_t kMostSamples = 240;

struct RunningTriage {
  RunningTriage(Waiting waiting, int jobs, const std::function<Triaged(const Suspect&)>& body)
      : failed(std::move(waiting)),
        jobs(jobs),
        child([&](Channel& parent) { parent.send(encode(body(failed.suspect))); }) {}
  Waiting failed;
  int jobs;
  double began = now();
  Process child;
};

struct RunningCheck {
  RunningCheck(reports::KnownCase& listed, const std::function<Rechecked()>& body)
      : listed(listed), child([&](Channel& parent) { parent.send(encode(body())); }) {}
  reports::KnownCase& listed;
  Process child;
};

class Supervisor {
 public:
  Supervisor(const Testbed& testbed, const CaseSource& source, const CampaignSettings& settings,
             std::int64_t end, reports::Run& run, const std::function<void()>& save)
      : testbed_(testbed),
        source_(source),
        settings_(settings),
        end_(end),
        run_(run),
        save_(save),
        log_(settings.log),
        origin_(settings.began - run.seconds),
        deadline_(run.time_limit > 0 ? settings.began + run.time_left : kNever) {
    for (int job = 0; job < settings.jobs; ++job) {
      workers_.emplace_back(testbed.for_job(job), source, run.plan);
    }
    for (const reports::Range& range : run.open) to_run_.push_back({range});
    for (reports::KnownBug& bug : run.known) {
      for (reports::KnownCase& listed : bug.cases) to_check_.push_back(&listed);
    }
    for (const Suspect& suspect : run.suspects) backlog_.add(Waiting(suspect));
    run.doubt.clear();
  }

  void loop() {
    while (!stop_requested()) {
      start_side_jobs();
      hand_out_batches();
      if (!wait()) break;
      for (Worker& worker : workers_) take(worker.poll());
      std::erase_if(triages_, [&](RunningTriage& triage) { return finish(triage); });
      std::erase_if(checks_, [&](RunningCheck& check) { return finish(check); });
      if (!notes_.empty() || now() > saved_at_ + kSaveSeconds) save();
      log_.progress(now() - origin_, run_, backlog_.failures.size() + triages_.size());
    }
    run_.cut_short = stop_requested();
    if (!run_.cut_short) conclude();
    save();
  }

 private:
  /// When the last batch is to be done.
  [[nodiscard]] double fuzzing_deadline() const {
    if (triages_done_ == 0 && backlog_.failures.empty() && triages_.empty()) return deadline_;
    // The last batches bring failures too, and a triage may take longer than any before it.
    const double last = 3 * (triages_done_ > 0 ? longest_triage_ : settings_.reduce_seconds);
    const double waiting = 2 * triage_seconds_ / std::max(triages_done_, 1) *
                           static_cast<double>(backlog_.failures.size()) / settings_.jobs;
    return deadline_ - std::min(kClosingShare * run_.time_limit, last) - waiting;
  }

  [[nodiscard]] int backlog_room() const {
    return (kLongestBacklog * settings_.jobs) - backlog_.unplaced();
  }

  [[nodiscard]] bool is_fuzzing() const {
    return now() < fuzzing_deadline() && backlog_room() > 0 &&
           (run_.next < end_ || !to_run_.empty());
  }

  [[nodiscard]] int side_jobs() const {
    auto jobs = static_cast<int>(checks_.size());
    for (const RunningTriage& triage : triages_) jobs += triage.jobs;
    return jobs;
  }

  [[nodiscard]] int free_jobs() const {
    return settings_.jobs - side_jobs() -
           static_cast<int>(std::ranges::count_if(workers_, &Worker::busy));
  }

  /// How many more jobs may turn to triage and to known bugs.
  [[nodiscard]] int side_room() const {
    if (now() >= deadline_) return 0;
    if (!is_fuzzing()) return free_jobs();
    // A lone job takes turns.
    const bool is_its_turn = 2 * side_seconds_ <= now() - began_;
    const int half = settings_.jobs == 1 && is_its_turn ? 1 : settings_.jobs / 2;
    return std::min(free_jobs(), half - side_jobs());
  }

  void hand_out_batches() {
    // An estimate may be off, and a batch that is not done at the deadline is lost.
    const double left = (fuzzing_deadline() - now()) / 2;
    for (Worker& worker : workers_) {
      if (now() >= deadline_) {
        note_stall(worker);
        worker.wind_down();
      }
      if (worker.busy() || free_jobs() <= 0 || !is_fuzzing()) continue;
      std::int64_t size = worker.batch_size(left);
      // No more than will fill the backlog, going by the cases so far.
      const std::int64_t cases = own_tally_.cases + own_tally_.passed_over;
      if (unplaced_ > 0) size = std::min(size, 1 + (backlog_room() * cases / unplaced_));
      Batch batch = next_batch(size);
      batch.throttles = throttles();
      worker.assign(batch);
    }
  }

  // Whoever asks for a number of cases gets those very cases.
  const std::vector<Throttle>& throttles() {
    constexpr double kFreshSeconds = 0.25;
    if (!settings_.cases && now() > throttled_at_ + kFreshSeconds) {
      throttles_ = throttles_for(run_.findings, run_.tally.cases);
      throttled_at_ = now();
    }
    return throttles_;
  }

  Batch next_batch(std::int64_t size) {
    if (!to_run_.empty()) {
      Batch batch = to_run_.front();
      batch.positions.end = std::min(batch.positions.end, batch.positions.begin + size);
      to_run_.front().positions.begin = batch.positions.end;
      if (to_run_.front().positions.size() == 0) to_run_.pop_front();
      return batch;
    }
    // The last cases are spread over all jobs.
    size = std::min(size, 1 + ((end_ - run_.next - 1) / settings_.jobs));
    run_.next += size;
    return {{run_.next - size, run_.next}};
  }

  /// Returns false if there is nothing left to wait for.
  bool wait() {
    std::vector<Channel*> channels;
    // A triage ends at the deadline by itself, with what it has. The rest is left for a resumption.
    for (RunningTriage& triage : triages_) channels.push_back(&triage.child.channel());
    if (now() < deadline_ + (4 * kTurnSeconds)) {
      for (Worker& worker : workers_) {
        if (worker.busy()) channels.push_back(&worker.channel());
      }
      for (RunningCheck& check : checks_) channels.push_back(&check.child.channel());
    }
    if (channels.empty()) return false;
    Channel::wait_for_any(channels, kTurnSeconds);
    const double seconds = now() - std::exchange(turn_began_, now());
    side_seconds_ += seconds * side_jobs();
    return true;
  }

  // A campaign that is shorter than the timeout can't tell a hang, and must not pass for that.
  void note_stall(const Worker& worker) {
    const std::optional<Worker::Underway> underway = worker.underway();
    if (!underway || underway->seconds < (now() - settings_.began) / 2) return;
    run_.doubt = fmt::format(
        "{}{} was still running after {}, and may hang; give more --time, or a shorter --timeout",
        underway->with_its_batch ? "the batch of " : "", source_.origin(underway->index),
        reports::duration(underway->seconds));
  }

  void conclude() {
    // What an earlier command has judged does not vouch for this one.
    if (run_.doubt.empty() && (own_tally_.cases > 0 || run_.next < end_ || !to_run_.empty()))
      run_.doubt = reports::doubt_about(own_tally_);
  }

  void take(Worker::News news) {
    run_.tally += news.tally;
    own_tally_ += news.tally;
    for (const auto& [feature, count] : news.tally.features) {
      run_.first_reached.try_emplace(feature, now() - origin_);
    }
    to_run_.insert(to_run_.end(), news.handed_back.begin(), news.handed_back.end());
    for (Suspect& suspect : news.suspects) {
      Waiting failed(std::move(suspect));
      unplaced_ += failed.evidence.frames.empty() ? 1 : 0;
      enqueue(std::move(failed));
    }
  }

  [[nodiscard]] std::string origin_of(const Waiting& failed) const {
    const auto listed = changed_cases_.find(failed.evidence.form);
    return failed.suspect.index < 0 && listed != changed_cases_.end()
               ? "the listed case " + listed->second
               : source_.origin(failed.suspect.index);
  }

  void enqueue(Waiting failed) {
    if (counts_as_hit(failed)) return;
    if (is_unseen(failed) && !is_listed(failed, /*checked=*/false)) {
      notes_.push_back(
          fmt::format("failed: {}, in {}", symptom_of(failed.suspect.failure), origin_of(failed)));
    }
    backlog_.add(std::move(failed));
  }

  // Until a known bug's case has been run, the bug may turn out to be fixed.
  [[nodiscard]] bool is_listed(const Waiting& failed, bool checked) const {
    const auto is_it = [&](const reports::KnownCase& listed) {
      return !listed.fixed && checked_.contains(&listed) == checked &&
             is_same_failure(listed.evidence, failed.evidence);
    };
    return std::ranges::any_of(run_.known,
                               [&](auto& bug) { return std::ranges::any_of(bug.cases, is_it); });
  }

  // Without triage, if it is the very failure that a finding or a known bug has.
  bool counts_as_hit(const Waiting& failed) {
    for (reports::Finding& finding : run_.findings) {
      if (!is_same_failure(finding.evidence, failed.evidence)) continue;
      finding.hits += failed.suspect.hits;
      return true;
    }
    if (!is_listed(failed, /*checked=*/true)) return false;
    run_.findings.push_back(untriaged(failed.suspect, run_.environment));
    run_.findings.back().origin = origin_of(failed);
    return true;
  }

  void count_hits_in_backlog() {
    backlog_.failures.remove_if([&](const Waiting& failed) { return counts_as_hit(failed); });
  }

  [[nodiscard]] bool is_being_triaged(const Waiting& failed) const {
    return std::ranges::any_of(triages_, [&](const RunningTriage& triage) {
      return is_same_failure(triage.failed.evidence, failed.evidence);
    });
  }

  // By its symptom.
  [[nodiscard]] int triages_like(const Waiting& failed) const {
    const std::string& symptom = failed.evidence.symptom;
    int count = triages_by_symptom_.contains(symptom) ? triages_by_symptom_.at(symptom) : 0;
    for (const reports::Finding& finding : run_.findings)
      count += finding.evidence.symptom == symptom ? 1 : 0;
    return count;
  }

  [[nodiscard]] bool is_unseen(const Waiting& failed) const {
    return triages_like(failed) == 0 && std::ranges::none_of(backlog_.failures, [&](auto& other) {
             return other.evidence.symptom == failed.evidence.symptom;
           });
  }

  // Known bugs come first, but for a symptom that has not been triaged yet.
  void start_side_jobs() {
    while (side_room() > 0) {
      const auto next = next_failure();
      const bool has_next = next != backlog_.failures.end();
      if (!to_check_.empty() && (!has_next || triages_like(*next) > 0)) {
        start_check(*to_check_.front());
        to_check_.pop_front();
      } else if (has_next) {
        start_triage(std::move(*next));
        backlog_.failures.erase(next);
      } else {
        return;
      }
    }
  }

  // What is like no finding goes first, then the rarest symptom, and of its cases the shortest.
  std::list<Waiting>::iterator next_failure() {
    const auto rank = [&](const Waiting& failed) {
      return std::tuple(is_listed(failed, /*checked=*/false) || is_being_triaged(failed),
                        failed.is_like(run_.findings), triages_like(failed),
                        failed.suspect.text.size());
    };
    const auto first = std::ranges::min_element(backlog_.failures, {}, rank);
    return first == backlog_.failures.end() || std::get<0>(rank(*first)) ? backlog_.failures.end()
                                                                         : first;
  }

  Testbed side_testbed() {
    Testbed testbed = testbed_.for_job(side_jobs_started_++ % settings_.jobs);
    testbed.deadline = deadline_;
    return testbed;
  }

  void start_check(reports::KnownCase& listed) {
    Testbed testbed = side_testbed();
    testbed.deadline = kNever;  // It has nothing to save, and is just killed.
    checks_.emplace_back(listed, [&] {
      return recheck(testbed, beside(settings_.known_bugs, listed.path), run_.known);
    });
  }

  void start_triage(Waiting failed) {
    const Testbed testbed = side_testbed();
    // Attempts side by side are partly wasted, so they take only jobs that nothing else wants.
    const int spare = side_room() / static_cast<int>(backlog_.failures.size());
    const TriageSettings settings{
        .seconds = settings_.reduce_seconds,
        .jobs = testbed.is_own_compiler() ? 1 : std::clamp(spare / 2, 1, 4),
        .sanitize = settings_.sanitize,
        .earlier = run_.findings,
        .known = run_.known,
        .known_folder = settings_.known_bugs.parent_path(),
        // A second bug in a generated case will show in another, if the first is not a known one.
        .looks_for_more = failed.suspect.index >= 0 && failed.suspect.index < source_.corpus_size(),
        .earlier_case = [&](std::int64_t at) { return source_.at(run_.plan.index_at(at)); }};
    ++triages_by_symptom_[failed.evidence.symptom];
    triages_.emplace_back(std::move(failed), settings.jobs, [&](const Suspect& suspect) {
      return triage(testbed, suspect, settings);
    });
  }

  bool finish(RunningCheck& check) {
    if (!check.child.channel().ready()) return false;
    const std::optional<std::string> message = check.child.channel().receive();
    auto [fixed, changed] = message ? decode<Rechecked>(*message) : Rechecked();
    check.listed.fixed = fixed;
    // Something else is at work in that case, and must not inherit the bug's status.
    if (!changed.empty()) check.listed.evidence = {.kind = check.listed.evidence.kind};
    checked_.insert(&check.listed);
    for (Suspect& suspect : changed) {
      Waiting failed(std::move(suspect));
      changed_cases_[failed.evidence.form] = check.listed.path;
      enqueue(std::move(failed));
    }
    count_hits_in_backlog();
    return true;
  }

  // A triage that dies leaves its case as it was found.
  Triaged result_of(RunningTriage& triage) {
    std::string cause = "its process died";
    try {
      if (const auto message = triage.child.channel().receive()) return decode<Triaged>(*message);
    } catch (const Error& error) {
      cause = error.what();
    }
    reports::Finding finding = untriaged(triage.failed.suspect, testbed_.environment);
    finding.failure.message += "\n\nTriage failed: " + cause;
    finding.reductions = 1;
    return {finding};
  }

  bool finish(RunningTriage& triage) {
    if (!triage.child.channel().ready()) return false;
    const Suspect& suspect = triage.failed.suspect;
    auto [finding, others, cut_short] = result_of(triage);
    longest_triage_ = std::max(longest_triage_, now() - triage.began);
    triage_seconds_ += now() - triage.began;
    ++triages_done_;
    if (cut_short) {
      backlog_.add(Waiting(reports::still_suspect(suspect, std::move(finding))));
    } else {
      finding.origin = origin_of(triage.failed);
      const std::string note = "found: " + reports::headline(finding);
      const bool is_known = known_bug_of(finding, run_.known) != nullptr;
      if (file_finding(std::move(finding), run_.findings) && !is_known) notes_.push_back(note);
    }
    for (Suspect& found : others) {
      // A case that was only met on the way is no failure of the campaign's, and is kept if it
      // promises something new. Of what it leads to in its turn less is kept, so chains end.
      const bool is_second_bug = found.avoids.size() > suspect.avoids.size();
      Waiting other(std::move(found));
      if (is_second_bug || is_unseen(other) ||
          (suspect.index >= 0 && !other.is_like(run_.findings)))
        enqueue(std::move(other));
    }
    count_hits_in_backlog();
    return true;
  }

  void save() {
    saved_at_ = now();
    run_.seconds = saved_at_ - origin_;
    // No time left means finished, so a campaign that is stopped at its very end keeps a moment.
    run_.time_left =
        run_.time_limit > 0 && run_.cut_short ? std::max(deadline_ - saved_at_, 1e-3) : 0;
    run_.open.clear();
    for (const Batch& batch : to_run_) run_.open.push_back(batch.positions);
    for (const Worker& worker : workers_) {
      if (worker.busy()) run_.open.push_back(worker.owed());
    }
    run_.suspects.clear();
    for (const Waiting& failed : backlog_.failures) run_.suspects.push_back(failed.suspect);
    for (const RunningTriage& triage : triages_) run_.suspects.push_back(triage.failed.suspect);
    std::erase_if(run_.unreached, [&](auto& name) { return run_.tally.features.contains(name); });
    sample();
    save_();
    // Only what is on disk is announced.
    for (const std::string& note : std::exchange(notes_, {})) log_.line(note);
  }

  // The last sample is always the present, and stays once it is far enough from the one before.
  void sample() {
    std::vector<reports::Sample>& samples = run_.timeline;
    const double spacing = std::max(kSaveSeconds / 2, run_.seconds / kMostSamples);
    const double previous = samples.size() > 1 ? samples[samples.size() - 2].seconds : 0;
    if (!samples.empty() && samples.back().seconds - previous < spacing) samples.pop_back();
    if (samples.size() >= kMostSamples) {
      for (std::size_t i = 1; i < samples.size(); i += 2) samples[i / 2] = samples[i];
      samples.resize(samples.size() / 2);
    }
    samples.push_back({run_.seconds, run_.tally.cases, run_.tally.calls});
  }

  const Testbed& testbed_;
  const CaseSource& source_;
  const CampaignSettings& settings_;
  const std::int64_t end_;
  reports::Run& run_;
  const std::function<void()>& save_;
  Log log_;

  const double origin_;  // When the run would have begun, had it never been stopped.
  const double deadline_;
  const double began_ = now();
  double saved_at_ = began_;
  double turn_began_ = began_;
  std::vector<std::string> notes_;
  reports::Tally own_tally_;  // Of this command.

  std::deque<Worker> workers_;
  std::deque<Batch> to_run_;  // Handed out before, and never counted.
  std::vector<Throttle> throttles_;
  double throttled_at_ = 0;
  Backlog backlog_;
  std::int64_t unplaced_ = 0;  // Of this command's failures, those that needed a reduction.
  std::list<RunningTriage> triages_;
  std::list<RunningCheck> checks_;
  std::deque<reports::KnownCase*> to_check_;
  std::set<const reports::KnownCase*> checked_;
  std::map<std::string, std::string> changed_cases_;  // Listed ones that fail anew, by their forms.
  int side_jobs_started_ = 0;
  double side_seconds_ = 0;  // Summed over the jobs.
  std::map<std::string, int> triages_by_symptom_;
  int triages_done_ = 0;
  double triage_seconds_ = 0;
  double longest_triage_ = 0;
};

}  // namespace

void supervise(const Testbed& testbed, const CaseSource& source, const CampaignSettings& settings,
               std::int64_t end, reports::Run& run, const std::function<void()>& save) {
  Supervisor(testbed, source, settings, end, run, save).loop();
}

}  // namespace fissure::fuzz
