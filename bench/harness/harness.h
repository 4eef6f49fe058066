#pragma once

#include <weft/timing.h>

#include <functional>
#include <string>
#include <vector>

/// Cases register with Google Benchmark, so its flags work. WEFT_BENCH_ROUNDS sets the number of samples.
namespace weft::bench {

/// What is asked of Weft beside one peer.
struct Goal {
  enum class Kind { least_speed, most_time };
  Kind kind;
  double factor;  ///< Of the peer's speed, or of its time.
};

constexpr Goal speed_at_least(double factor) { return {Goal::Kind::least_speed, factor}; }
constexpr Goal time_at_most(double factor) { return {Goal::Kind::most_time, factor}; }

struct Peer {
  std::string name;
  Sampler sampler;
  Goal goal;
};

struct Contest {
  Sampler ours;
  std::vector<Peer> peers;
  double flops = 0;  ///< Of one call, if a rate is worth showing.
};

/// Each round samples every side in turn, each after a warm-up of its own. `prepare` runs only if the case is
/// selected, and throws if the sides' outputs differ.
void add_contest(const std::string& name, std::function<Contest()> prepare);

/// A quantity with no peer, whose median is held to a limit.
struct Budget {
  double limit = 0;
  std::string unit;
  int rounds = 1;
};

/// `prepare` runs only if the case is selected, and returns what measures the quantity once.
void add_budget(const std::string& name, const Budget& budget, std::function<std::function<double()>()> prepare);

/// Its name, and the number of threads in use.
std::string describe_processor();

/// Runs the selected cases, then prints the machine's description and a table of the goals. Returns the exit status,
/// which reports a wrong output or another failure, but not a missed goal.
int run_benchmarks(int argc, char** argv, const std::function<std::string()>& describe_machine);

}  // namespace weft::bench
