#include "fuzz/campaign/supervisor.h"

#include <algorithm>
#include <deque>
#include <list>
#include <utility>

#include "compiler/check.h"
#include "fuzz/campaign/buckets.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/campaign/worker.h"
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

// Past this, every other sample is dropped.
constexpr std::size_t kMostSamples = 240;

struct RunningTriage {
  RunningTriage(Suspect failed, int jobs, const std::function<Triaged(const Suspect&)>& body)
      : suspect(std::move(failed)),
        jobs(jobs),
        child([&](Channel& parent) { parent.send(encode(body(suspect))); }) {}
  Suspect suspect;
  int jobs;
  double began = now();
  Process child;
};

struct RunningCheck {
  RunningCheck(reports::KnownBug& bug, const std::function<bool()>& is_fixed)
      : bug(bug), child([&](Channel& parent) { parent.send(is_fixed() ? "fixed" : "open"); }) {}
  reports::KnownBug& bug;
  Process child;
};

class Supervisor {
 public:
  Supervisor(const Rig& rig, const CaseSource& source, const CampaignSettings& settings,
             std::int64_t end, reports::Run& run, const std::function<void()>& save)
      : rig_(rig),
        source_(source),
        settings_(settings),
        end_(end),
        run_(run),
        save_(save),
        log_(settings.log),
        origin_(settings.began - run.seconds),
        deadline_(run.time_limit > 0 ? settings.began + run.time_left : kNever),
        queue_(run.suspects) {
    for (int job = 0; job < settings.jobs; ++job) {
      workers_.emplace_back(rig.for_job(job), source, run.plan);
    }
    for (const reports::Range& range : run.open) to_run_.push_back({range});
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
      log_.progress(now() - origin_, run_, queue_.size() + triages_.size());
    }
    run_.cut_short = stop_requested();
    if (!run_.cut_short) conclude();
    save();
  }

 private:
  /// When the last batch is to be done.
  [[nodiscard]] double fuzzing_deadline() const {
    if (!longest_triage_ && queue_.empty() && triages_.empty()) return deadline_;
    // The last batches bring failures too, and a triage may take longer than any before it.
    const double rounds = 3 + (2 * static_cast<double>(queue_.size()) / settings_.jobs);
    return deadline_ - std::min(kClosingShare * run_.time_limit,
                                rounds * longest_triage_.value_or(settings_.reduce_seconds));
  }

  [[nodiscard]] bool is_fuzzing() const {
    return now() < fuzzing_deadline() && (run_.next < end_ || !to_run_.empty());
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
      if (!worker.busy() && free_jobs() > 0 && is_fuzzing())
        worker.assign(next_batch(worker.batch_size(left)));
    }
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
    std::erase_if(queue_, [&](auto& suspect) { return count_if_alike(suspect, run_.findings); });
  }

  void take(Worker::News news) {
    run_.tally += news.tally;
    own_tally_ += news.tally;
    for (const auto& [feature, count] : news.tally.features) {
      run_.first_reached.try_emplace(feature, now() - origin_);
    }
    to_run_.insert(to_run_.end(), news.handed_back.begin(), news.handed_back.end());
    for (Suspect& suspect : news.suspects) {
      if (!count_if_familiar(suspect, run_.findings)) enqueue(std::move(suspect));
    }
  }

  void enqueue(Suspect suspect) {
    const std::string origin = source_.origin(suspect.index);
    const std::string symptom = symptom_of(suspect.failure);
    if (is_unseen(symptom) && !is_known_error(suspect, run_.known))
      notes_.push_back(fmt::format("failed: {}, in {}", symptom, origin));
    add_to_queue(std::move(suspect), queue_);
    file_known_errors();
  }

  // Until a known bug's case has been run, the bug may turn out to be fixed.
  void file_known_errors() {
    const std::span checked(run_.known.data(), checks_.empty() ? checks_started_ : first_check());
    std::erase_if(queue_, [&](const Suspect& suspect) {
      if (!is_known_error(suspect, checked)) return false;
      reports::Finding finding = reports::untriaged(suspect, run_.environment);
      finding.origin = source_.origin(suspect.index);
      file_finding(std::move(finding), run_.findings);
      return true;
    });
  }

  [[nodiscard]] std::size_t first_check() const { return &checks_.front().bug - run_.known.data(); }

  [[nodiscard]] int triages_of(const std::string& symptom) const {
    return static_cast<int>(std::ranges::count_if(
        triages_, [&](auto& triage) { return symptom_of(triage.suspect.failure) == symptom; }));
  }

  [[nodiscard]] bool is_unseen(const std::string& symptom) const {
    return reductions_of(symptom, run_.findings) + triages_of(symptom) == 0 &&
           std::ranges::none_of(queue_, [&](auto& s) { return symptom_of(s.failure) == symptom; });
  }

  // Known bugs come first, but for a symptom that has not been triaged yet.
  void start_side_jobs() {
    while (side_room() > 0) {
      const auto next = next_suspect();
      const bool is_urgent =
          next != queue_.end() && reductions_of(symptom_of(next->failure), run_.findings) == 0;
      if (checks_started_ < run_.known.size() && !is_urgent) {
        start_check(run_.known[checks_started_++]);
      } else if (next != queue_.end()) {
        start_triage(*next);
        queue_.erase(next);
      } else {
        return;
      }
    }
  }

  // The rarest symptom goes first, and of its cases the shortest. Few of one symptom run at once,
  // since the first results may show that the rest are the same bug.
  std::vector<Suspect>::iterator next_suspect() {
    const int most_alike = std::max(2, settings_.jobs / 2);
    const auto rank = [&](const Suspect& suspect) {
      const std::string symptom = symptom_of(suspect.failure);
      const int running = triages_of(symptom);
      const bool waits = is_known_error(suspect, run_.known) ||
                         running >= (reports::names_its_bucket(suspect.failure) ? 1 : most_alike);
      return std::tuple(waits, running + reductions_of(symptom, run_.findings),
                        suspect.text.size());
    };
    const auto first = std::ranges::min_element(queue_, {}, rank);
    return first == queue_.end() || std::get<0>(rank(*first)) ? queue_.end() : first;
  }

  Rig side_rig() {
    Rig rig = rig_.for_job(side_jobs_started_++ % settings_.jobs);
    rig.deadline = deadline_;
    return rig;
  }

  void start_check(reports::KnownBug& bug) {
    Rig rig = side_rig();
    rig.deadline = kNever;  // It has nothing to save, and is just killed.
    checks_.emplace_back(bug, [&] { return is_fixed(rig, case_of(bug, settings_.known_bugs)); });
  }

  void start_triage(const Suspect& failed) {
    const Rig rig = side_rig();
    // Attempts side by side are partly wasted, so they take only jobs that nothing else wants.
    const int spare = side_room() / static_cast<int>(queue_.size());
    const TriageSettings settings{
        .seconds = settings_.reduce_seconds,
        .jobs = rig.is_own_compiler() ? 1 : std::clamp(spare / 2, 1, 4),
        .sanitize = settings_.sanitize,
        .earlier_case = [&](std::int64_t at) { return source_.at(run_.plan.index_at(at)); }};
    triages_.emplace_back(failed, settings.jobs,
                          [&](const Suspect& suspect) { return triage(rig, suspect, settings); });
  }

  bool finish(RunningCheck& check) {
    if (!check.child.channel().ready()) return false;
    check.bug.fixed = check.child.channel().receive() == "fixed";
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
    reports::Finding finding = reports::untriaged(triage.suspect, rig_.environment);
    finding.failure.message += "\n\nTriage failed: " + cause;
    finding.reductions = 1;
    finding.patterns[finding.signature] = {triage.suspect.features};
    return {finding};
  }

  bool finish(RunningTriage& triage) {
    if (!triage.child.channel().ready()) return false;
    auto [finding, others, cut_short] = result_of(triage);
    longest_triage_ = std::max(longest_triage_.value_or(0), now() - triage.began);
    if (cut_short) {
      queue_.push_back(reports::still_suspect(triage.suspect, std::move(finding)));
    } else {
      finding.origin = source_.origin(triage.suspect.index);
      const std::string note = "found: " + reports::headline(finding);
      if (file_finding(std::move(finding), run_.findings)) notes_.push_back(note);
    }
    for (Suspect& other : others) {
      // What such a case leads to in its turn is kept only if its symptom is new, so chains end.
      if (triage.suspect.index >= 0 || is_unseen(symptom_of(other.failure)))
        enqueue(std::move(other));
    }
    std::erase_if(queue_, [&](auto& suspect) { return count_if_familiar(suspect, run_.findings); });
    return true;
  }

  void save() {
    saved_at_ = now();
    file_known_errors();
    run_.seconds = saved_at_ - origin_;
    // No time left means finished, so a campaign that is stopped at its very end keeps a moment.
    run_.time_left =
        run_.time_limit > 0 && run_.cut_short ? std::max(deadline_ - saved_at_, 1e-3) : 0;
    run_.open.clear();
    for (const Batch& batch : to_run_) run_.open.push_back(batch.positions);
    for (const Worker& worker : workers_) {
      if (worker.busy()) run_.open.push_back(worker.owed());
    }
    run_.suspects = queue_;
    for (const RunningTriage& triage : triages_) run_.suspects.push_back(triage.suspect);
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

  const Rig& rig_;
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
  std::vector<Suspect> queue_;
  std::list<RunningTriage> triages_;
  std::list<RunningCheck> checks_;
  std::size_t checks_started_ = 0;
  int side_jobs_started_ = 0;
  double side_seconds_ = 0;  // Summed over the jobs.
  std::optional<double> longest_triage_;
};

}  // namespace

void supervise(const Rig& rig, const CaseSource& source, const CampaignSettings& settings,
               std::int64_t end, reports::Run& run, const std::function<void()>& save) {
  Supervisor(rig, source, settings, end, run, save).loop();
}

}  // namespace fissure::fuzz
