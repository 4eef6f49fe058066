#pragma once

#include <weft/tune.h>

#include <deque>
#include <optional>
#include <random>
#include <set>

#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// Proposes the candidates of an evolutionary search: first the spaces' seeds, then their moves, and then mutations of
/// the best descendant of each seed. A change that has helped is tried on the leader, and favoured in other lineages.
/// No schedule comes twice.
class Breeder {
 public:
  Breeder(const Task& task, std::vector<Space> spaces, bool fast_math);

  /// Adds a space, whose seeds are tried next.
  void add(Space space);
  /// Puts these genes at the front of the queue.
  void urge(const std::string& origin, const Genes& genes);
  /// From now on, starting points are tried without `fast_math`.
  void distrust_fast_math() { distrusts_ = true; }
  /// The same choices with exact floats, whether or not they have been proposed.
  Trial exact_twin(const Trial& trial);
  /// Never proposes this schedule. Returns whether it is new.
  bool exclude(const std::string& schedule);

  /// Takes back a candidate that was not tried, so that it may come again.
  void release(const Trial& trial);

  /// Returns a seed, or up to `most` children of one parent, or nothing if no new schedule can be found for now. As
  /// `progress` nears 1, the fastest parents get more turns.
  std::vector<Trial> next(const std::vector<Trial>& trials, double progress, int most = 1);

  /// Whether it is an unchanged schedule from a person, `auto` or an autoscheduler. The result must be no slower than
  /// these.
  static bool is_start(const Trial& trial);

 private:
  class Records;

  const Space* find(const std::string& origin) const;
  /// Writes the trial's schedule, and returns whether it is worth trying.
  bool complete(Trial& trial);
  std::vector<std::string> keys_of(const std::string& schedule) const;
  std::vector<int> parents(const std::vector<Trial>& trials) const;
  std::optional<Trial> next_waiting();
  /// Queues each change that has gained on another parent than the leader, since candidates compile side by side.
  void gather_gains(const std::vector<Trial>& trials);
  std::optional<Trial> next_move(const std::vector<Trial>& trials);
  /// Changes a gene or a few. The more `attempts` have given known schedules, the more widely it draws.
  void mutate(Trial& child, const Records& records, int attempts);

  const Task& task_;
  std::vector<Space> spaces_;
  const bool fast_math_;
  bool distrusts_ = false;
  std::deque<Trial> waiting_;
  std::deque<Trial> moves_;   ///< Their genes are only the changes.
  std::size_t gathered_ = 0;  ///< The trials that `gather_gains` has seen.
  std::set<std::string> seen_;
  std::mt19937 random_{1};
};

}  // namespace weft::tune
