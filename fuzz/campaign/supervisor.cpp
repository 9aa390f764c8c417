#include "fuzz/campaign/supervisor.h"

#include <algorithm>
#include <deque>
#include <list>
#include <utility>

#include "compiler/check.h"
#include "fuzz/campaign/buckets.h"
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

// With this many failures waiting, all jobs turn to them. That bounds the memory and the record.
constexpr std::size_t kLongestQueue = 32;

// Past this, every other sample is dropped.
constexpr std::size_t kMostSamples = 240;

struct RunningTriage {
  RunningTriage(Suspect failed, const std::function<void(const Suspect&, Channel&)>& body)
      : suspect(std::move(failed)), child([&](Channel& parent) { body(suspect, parent); }) {}
  Suspect suspect;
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
        origin_(now() - run.seconds),
        deadline_(run.time_limit > 0 ? now() + run.time_left : 1e300),
        queue_(run.suspects) {
    for (int job = 0; job < settings.jobs; ++job) {
      workers_.emplace_back(rig.for_job(job), source, run.plan);
    }
    for (const reports::Range& range : run.open) to_run_.push_back({range});
  }

  void loop() {
    while (!stop_requested()) {
      start_triages();
      hand_out_batches();
      if (!wait()) break;
      for (Worker& worker : workers_) take(worker.poll());
      std::erase_if(triages_, [&](RunningTriage& triage) { return finish(triage); });
      if (!notes_.empty() || now() > saved_at_ + kSaveSeconds) save();
      log_.progress(now() - origin_, run_, queue_.size() + triages_.size());
    }
    finished_ = !stop_requested();
    save();
  }

 private:
  [[nodiscard]] bool is_fuzzing() const {
    return now() < deadline_ && queue_.size() < kLongestQueue &&
           (run_.next < end_ || !to_run_.empty());
  }

  void hand_out_batches() {
    auto busy = std::ssize(triages_) + std::ranges::count_if(workers_, &Worker::busy);
    for (Worker& worker : workers_) {
      if (now() >= deadline_) worker.wind_down();
      if (worker.busy() || busy >= settings_.jobs || !is_fuzzing()) continue;
      worker.assign(next_batch(worker.batch_size(deadline_ - now())));
      ++busy;
    }
  }

  Batch next_batch(std::int64_t size) {
    if (!to_run_.empty()) {
      const Batch batch = to_run_.front();
      to_run_.pop_front();
      return batch;
    }
    // The last cases are spread over all jobs.
    size = std::min(size, 1 + ((end_ - run_.next - 1) / settings_.jobs));
    run_.next += size;
    return {{run_.next - size, run_.next}};
  }

  bool wait() {
    std::vector<Channel*> channels;
    for (Worker& worker : workers_) {
      if (worker.busy()) channels.push_back(&worker.channel());
    }
    for (RunningTriage& triage : triages_) channels.push_back(&triage.child.channel());
    if (!channels.empty()) Channel::wait_for_any(channels, kTurnSeconds);
    return !channels.empty();
  }

  void take(Worker::News news) {
    run_.tally += news.tally;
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
    if (file_if_known(suspect, origin, run_)) return;
    const std::string symptom = symptom_of(suspect.failure);
    if (is_unseen(symptom)) notes_.push_back(fmt::format("failed: {}, in {}", symptom, origin));
    queue_.push_back(std::move(suspect));
  }

  [[nodiscard]] int triages_of(const std::string& symptom) const {
    return static_cast<int>(std::ranges::count_if(
        triages_, [&](auto& triage) { return symptom_of(triage.suspect.failure) == symptom; }));
  }

  [[nodiscard]] bool is_unseen(const std::string& symptom) const {
    return reductions_of(symptom, run_.findings) + triages_of(symptom) == 0 &&
           std::ranges::none_of(queue_, [&](auto& s) { return symptom_of(s.failure) == symptom; });
  }

  // The rarest symptom goes first, and of its cases the shortest. Few of one symptom run at once,
  // since the first results may show that the rest are the same bug.
  void start_triages() {
    const double seconds =
        std::min(settings_.reduce_seconds, deadline_ + settings_.reduce_seconds - now());
    const int most = is_fuzzing() ? (settings_.jobs + 1) / 2 : settings_.jobs;
    const int most_alike = std::max(2, settings_.jobs / 4);
    while (seconds > 0 && !queue_.empty() && std::ssize(triages_) < most) {
      const auto rank = [&](const Suspect& suspect) {
        const std::string symptom = symptom_of(suspect.failure);
        const int running = triages_of(symptom);
        return std::tuple(running >= (reports::names_its_bucket(suspect.failure) ? 2 : most_alike),
                          running + reductions_of(symptom, run_.findings), suspect.text.size());
      };
      const auto first = std::ranges::min_element(queue_, {}, rank);
      if (std::get<0>(rank(*first))) return;
      start_triage(*first, seconds);
      queue_.erase(first);
    }
  }

  void start_triage(const Suspect& failed, double seconds) {
    const Rig rig = rig_.for_job(triages_started_++ % settings_.jobs);
    const TriageSettings settings{
        .seconds = seconds,
        .jobs = std::clamp(settings_.jobs / 4, 1, 4),
        .sanitize = settings_.sanitize,
        .earlier_case = [&](std::int64_t at) { return source_.at(run_.plan.index_at(at)); }};
    triages_.emplace_back(failed, [&](const Suspect& suspect, Channel& parent) {
      parent.send(encode(triage(rig, suspect, settings)));
    });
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
    auto [finding, others] = result_of(triage);
    finding.origin = source_.origin(triage.suspect.index);
    const std::string note = "found: " + reports::headline(finding);
    if (file_finding(std::move(finding), run_.findings)) notes_.push_back(note);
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
    run_.seconds = saved_at_ - origin_;
    // No time left means finished, so the triage after the deadline keeps a moment.
    run_.time_left = run_.time_limit > 0 && !finished_ ? std::max(deadline_ - saved_at_, 1e-3) : 0;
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
  bool finished_ = false;
  double saved_at_ = now();
  std::vector<std::string> notes_;

  std::deque<Worker> workers_;
  std::deque<Batch> to_run_;  // Handed out before, and never counted.
  std::vector<Suspect> queue_;
  std::list<RunningTriage> triages_;
  int triages_started_ = 0;
};

}  // namespace

void supervise(const Rig& rig, const CaseSource& source, const CampaignSettings& settings,
               std::int64_t end, reports::Run& run, const std::function<void()>& save) {
  Supervisor(rig, source, settings, end, run, save).loop();
}

}  // namespace fissure::fuzz
