#include "fuzz/campaign/score.h"

#include <algorithm>
#include <list>

#include "compiler/check.h"
#include "fuzz/campaign/sandbox.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/faults/faults.h"
#include "reports/json.h"

namespace fissure::fuzz {
namespace {

constexpr std::int64_t kGpuBatch = 16;

Search search(const Testbed& testbed, std::uint64_t seed, const ScoreSettings& settings) {
  Testbed unplanted = testbed;
  unplanted.runner.faults.clear();
  Sandbox sandbox(testbed);
  Sandbox control(unplanted);
  const bool batches = testbed.runner.device == DeviceKind::Cuda;
  const double start = now();
  Search result;
  while ((result.seconds = now() - start) < settings.seconds) {
    std::vector<corpus::Case> cases;
    do {
      cases.push_back(generate(seed, result.cases + cases.size(), testbed.generator));
    } while (batches && std::ssize(cases) < kGpuBatch);
    if (batches) sandbox.prepare(cases);
    for (const corpus::Case& test_case : cases) {
      ++result.cases;
      const std::optional<oracles::Failure> failure = sandbox.judge(test_case).failure;
      if (!failure) continue;
      result.seconds = now() - start;
      if (control.judge(test_case).failure) {
        ++result.unrelated;
        continue;
      }
      sandbox.discard();
      control.discard();
      const reports::Suspect suspect{.text = corpus::print_case(test_case), .failure = *failure};
      result.findings = {triage(testbed, suspect, {.seconds = settings.reduce_seconds}).finding};
      return result;
    }
  }
  return result;
}

struct Task {
  Task(int number, const std::function<Search()>& work)
      : number(number), child([&](Channel& parent) { parent.send(encode(work())); }) {}
  int number;
  Process child;
};

// Of the searches that found their fault.
struct Spread {
  std::vector<double> cases, seconds, ops, elements, reduction_seconds;

  void add(const Score& score) {
    for (const Search& search : score.searches) {
      for (const reports::Finding& finding : search.findings) {
        cases.push_back(static_cast<double>(search.cases));
        seconds.push_back(search.seconds);
        ops.push_back(finding.ops);
        elements.push_back(static_cast<double>(finding.elements));
        reduction_seconds.push_back(finding.reduction_seconds);
      }
    }
  }
};

// "median (largest)".
std::string cell(std::vector<double> values, int digits) {
  if (values.empty()) return "-";
  std::ranges::sort(values);
  const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  return fmt::format("{:.{}f} ({:.{}f})", median, digits, values.back(), digits);
}

template <typename... Cells>
std::string table_row(const Cells&... cells) {
  return fmt::format("| {:36} | {:>7} | {:>13} | {:>11} | {:>7} | {:>13} | {:>11} |", cells...);
}

std::string row_of(std::string_view name, std::span<const Score> scores) {
  Spread spread;
  std::size_t searches = 0;
  for (const Score& score : scores) {
    spread.add(score);
    searches += score.searches.size();
  }
  return table_row(name, fmt::format("{}/{}", spread.cases.size(), searches), cell(spread.cases, 0),
                   cell(spread.seconds, 1), cell(spread.ops, 0), cell(spread.elements, 0),
                   cell(spread.reduction_seconds, 1));
}

nlohmann::json listed(const Search& search) {
  nlohmann::json item = {{"found", !search.findings.empty()}, {"cases", search.cases}};
  item["seconds"] = search.seconds;
  for (const reports::Finding& finding : search.findings) {
    item["signature"] = finding.signature;
    item["ops"] = finding.ops;
    item["elements"] = finding.elements;
    item["reduction_seconds"] = finding.reduction_seconds;
    item["case"] = finding.reduced;
  }
  return item;
}

}  // namespace

int Score::found() const {
  return static_cast<int>(
      std::ranges::count_if(searches, [](const Search& one) { return !one.findings.empty(); }));
}

std::vector<Score> score_faults(const Testbed& testbed, const ScoreSettings& settings,
                                const std::function<void(const Score&)>& on_score) {
  std::vector<Score> scores;
  scores.reserve(settings.faults.size());
  for (const std::string& fault : settings.faults) {
    scores.push_back({fault, std::vector<Search>(settings.seeds)});
  }
  const int count = static_cast<int>(scores.size()) * settings.seeds;
  std::list<Task> tasks;
  int started = 0;
  int shown = 0;
  while (started < count || !tasks.empty()) {
    for (; started < count && std::ssize(tasks) < settings.jobs; ++started) {
      Testbed planted = testbed.for_job(started);
      planted.runner.faults = {settings.faults[started / settings.seeds]};
      const std::uint64_t seed = settings.seed + (started % settings.seeds);
      tasks.emplace_back(started, [&] { return search(planted, seed, settings); });
    }
    std::vector<Channel*> channels;
    for (Task& task : tasks) channels.push_back(&task.child.channel());
    Channel::wait_for_any(channels, 1);
    std::erase_if(tasks, [&](Task& task) {
      if (!task.child.channel().ready()) return false;
      Score& score = scores[task.number / settings.seeds];
      const std::optional<std::string> message = task.child.channel().receive();
      if (!message) fail("the search for " + score.fault + " died", task.child.finish().output);
      score.searches[task.number % settings.seeds] = decode<Search>(*message);
      return true;
    });
    const int complete = (tasks.empty() ? started : tasks.front().number) / settings.seeds;
    while (shown < complete) on_score(scores[shown++]);
  }
  return scores;
}

std::string score_heading() {
  return "Each cell has the median over the seeds, and the largest in parentheses.\n\n" +
         table_row("fault", "found", "cases", "seconds", "ops", "elements", "reduced in") +
         "\n|---|--:|--:|--:|--:|--:|--:|";
}

std::string score_row(const Score& score) { return row_of(score.fault, {&score, 1}); }

std::string score_totals(std::span<const Score> scores) {
  int unrelated = 0;
  for (const Score& score : scores) {
    for (const Search& search : score.searches) unrelated += search.unrelated;
  }
  std::string row = row_of("all", scores);
  if (unrelated == 0) return row;
  return fmt::format("{}\n\n{} cases also failed with no fault planted, and were passed over.", row,
                     unrelated);
}

std::string faults_as_json(std::span<const Score> scores) {
  nlohmann::json list = nlohmann::json::array();
  for (const faults::Fault& fault : faults::all()) {
    nlohmann::json item = {
        {"name", fault.name}, {"group", fault.group}, {"summary", fault.summary}};
    const auto score = std::ranges::find(scores, fault.name, &Score::fault);
    if (score != scores.end()) {
      for (const Search& search : score->searches) item["searches"].push_back(listed(search));
    }
    if (score != scores.end() || scores.empty()) list.push_back(item);
  }
  return reports::to_text(list, 2);
}

std::string faults_as_text() {
  std::string text;
  for (const faults::Fault& fault : faults::all()) {
    text += fmt::format("{}{:36} {}: {}", text.empty() ? "" : "\n", fault.name, fault.group,
                        fault.summary);
  }
  return text;
}

}  // namespace fissure::fuzz
