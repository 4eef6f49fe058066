#include "bench/harness/harness.h"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <weft/error.h>
#include <weft/report.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <fstream>

namespace weft::bench {
namespace {

struct Outcome {
  std::vector<std::vector<std::string>> rows;
  bool failed = false;
};

Outcome& outcome() {
  static Outcome outcome;
  return outcome;
}

int contest_rounds() {
  const char* setting = std::getenv("WEFT_BENCH_ROUNDS");
  const long rounds = setting ? std::strtol(setting, nullptr, 10) : 0;
  return rounds > 0 && rounds < 1'000'000 ? static_cast<int>(rounds) : 21;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "An unnamed processor";
}

const char* verdict(bool met) { return met ? "met" : "MISSED"; }

std::string format_timing(const Timing& timing, double flops) {
  std::string time = fmt::format("{} ±{:.1f}%", format_seconds(timing.seconds), 50 * timing.spread);
  if (flops == 0) return time;
  const double rate = flops / timing.seconds / 1e9;
  return rate < 1e4 ? fmt::format("{} {:.0f} GFLOP/s", time, rate) : fmt::format("{} {:.0f} TFLOP/s", time, rate / 1e3);
}

/// The first call takes back the caches and wakes the threads after another side's turn.
double warm_sample(const Sampler& sampler) {
  sampler();
  return sampler();
}

void run_contest(const std::string& name, const Contest& contest, benchmark::State& state) {
  std::vector<double> our_samples;
  std::vector<std::vector<double>> peer_samples(contest.peers.size());
  while (state.KeepRunning()) {
    state.SetIterationTime(our_samples.emplace_back(warm_sample(contest.ours)));
    for (std::size_t i = 0; i < contest.peers.size(); ++i) {
      peer_samples[i].push_back(warm_sample(contest.peers[i].sampler));
    }
  }

  const Timing ours = summarise(our_samples);
  state.counters["weft"] = ours.seconds;
  for (std::size_t i = 0; i < contest.peers.size(); ++i) {
    const Peer& peer = contest.peers[i];
    const Timing theirs = summarise(peer_samples[i]);
    state.counters[peer.name] = theirs.seconds;
    const bool by_speed = peer.goal.kind == Goal::Kind::least_speed;
    const double ratio = by_speed ? theirs.seconds / ours.seconds : ours.seconds / theirs.seconds;
    outcome().rows.push_back({name, format_timing(ours, contest.flops), peer.name, format_timing(theirs, contest.flops),
                              fmt::format("{:.3f}× its {}", ratio, by_speed ? "speed" : "time"),
                              fmt::format("{} {:.2f}", by_speed ? "≥" : "≤", peer.goal.factor),
                              verdict(by_speed ? ratio >= peer.goal.factor : ratio <= peer.goal.factor)});
  }
}

void run_budget(const std::string& name, const Budget& budget, const std::function<double()>& measure,
                benchmark::State& state) {
  std::vector<double> values;
  while (state.KeepRunning()) {
    const auto start = std::chrono::steady_clock::now();
    values.push_back(measure());
    state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  const double median = summarise(values).seconds;
  state.counters[budget.unit] = median;
  outcome().rows.push_back({name, fmt::format("{:.4g} {}", median, budget.unit), "", "", "",
                            fmt::format("≤ {:.4g} {}", budget.limit, budget.unit), verdict(median <= budget.limit)});
}

/// A fixed number of rounds makes Google Benchmark call the case once, so that it is prepared once.
void add_case(const std::string& name, int rounds, std::function<void(benchmark::State&)> run) {
  const auto guarded = [name, run = std::move(run)](benchmark::State& state) {
    try {
      run(state);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
      outcome().rows.push_back({name, "", "", "", "", "", "FAILED"});
      outcome().failed = true;
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), guarded)
      ->Iterations(rounds)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace

void add_contest(const std::string& name, std::function<Contest()> prepare) {
  add_case(name, contest_rounds(),
           [name, prepare = std::move(prepare)](benchmark::State& state) { run_contest(name, prepare(), state); });
}

void add_budget(const std::string& name, const Budget& budget, std::function<std::function<double()>()> prepare) {
  add_case(name, budget.rounds, [name, budget, prepare = std::move(prepare)](benchmark::State& state) {
    run_budget(name, budget, prepare(), state);
  });
}

std::string describe_processor() { return fmt::format("{}, {} threads", processor_name(), thread_count()); }

int run_benchmarks(int argc, char** argv, const std::function<std::string()>& describe_machine) try {
  benchmark::Initialize(&argc, argv, [] {
    benchmark::PrintDefaultHelp();
    fmt::print("\nExample:\n  WEFT_BENCH_ROUNDS=5 {} --benchmark_out=results.json\n", program_invocation_short_name);
  });
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return static_cast<int>(Error::Kind::bad_input);
  const std::string machine = describe_machine();
  benchmark::AddCustomContext("machine", machine);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();

  auto& [rows, failed] = outcome();
  if (rows.empty()) return 0;
  rows.insert(rows.begin(), {"case", "Weft", "peer", "peer's time", "ratio", "target"});
  fmt::print("\n{}\nMedians, with half the distance between the quartiles.\n\n", machine);
  fmt::print("{}", to_string(Table{"", "lrlrlll", rows}));
  return failed ? 1 : 0;
} catch (const Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return static_cast<int>(error.kind());
}

}  // namespace weft::bench
