// A long-lived process that generates, compiles and judges batches of cases, as its supervisor sees
// it. Every case that it is given comes back exactly once: counted, or handed back to be run again.
#pragma once

#include "fuzz/campaign/messages.h"
#include "fuzz/campaign/source.h"
#include "fuzz/campaign/testbed.h"
#include "fuzz/campaign/watch.h"

namespace fissure::fuzz {

class Worker {
 public:
  Worker(const Testbed& testbed, const CaseSource& source, const reports::Plan& plan);

  /// The process is started when it is first needed, and again after it has died.
  void assign(const Batch& batch);

  struct News {
    reports::Tally tally;
    std::vector<reports::Suspect> suspects;
    std::vector<Batch> handed_back;
  };

  /// What has happened since the last call. It does not wait. Throws if no case is to blame: the
  /// target can't start, or the generator fails.
  News poll();

  /// The worker finishes the case that it is judging, and hands back the rest.
  void wind_down();

  /// No more than it can finish in `seconds`, since a batch that is still compiling then is lost.
  [[nodiscard]] std::int64_t batch_size(double seconds) const;

  /// The case that it is judging or compiling, and for how many seconds it has been at it.
  struct Underway {
    std::int64_t index;
    bool with_its_batch;
    double seconds;
  };
  [[nodiscard]] std::optional<Underway> underway() const;

  [[nodiscard]] bool busy() const { return owed_.size() > 0; }
  [[nodiscard]] reports::Range owed() const { return owed_; }
  Channel& channel() { return child_->channel(); }

 private:
  void take(BatchReport progress, News& news);
  void handle_death(News& news);
  void replace(News& news, bool compile_ahead = true);
  void adapt_batch_size();

  Testbed testbed_;
  const CaseSource& source_;
  reports::Plan plan_;

  std::shared_ptr<Activity> activity_;
  std::optional<Process> child_;
  std::vector<reports::Range> history_;  // What the process has run and reported.
  std::int64_t age_ = 0;                 // In cases.
  int idle_deaths_ = 0;                  // In a row, with no case to blame.

  reports::Range owed_;
  double assigned_at_ = 0;
  std::int64_t assigned_ = 0;
  double seconds_per_case_ = 0;  // In its latest batch.
  std::int64_t batch_size_;
};

}  // namespace fissure::fuzz
