#pragma once

#include <weft/tune.h>

#include <deque>
#include <optional>
#include <random>
#include <set>

#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// Proposes candidates: the spaces' seeds, and then small changes to the best descendant of each seed. The changes
/// favour what has helped elsewhere, which joins the gains of separate lines. No schedule is proposed twice.
class Breeder {
 public:
  Breeder(const Task& task, std::vector<Space> spaces, bool fast_math);

  /// Its seeds go first.
  void add(Space space);
  /// Has these genes tried next.
  void urge(const std::string& origin, const Genes& genes);
  /// Has the starts that are still to come tried with exact floats.
  void distrust_fast_math() { distrusts_ = true; }
  /// Never proposes this schedule.
  void exclude(const std::string& schedule);

  /// `progress` runs from 0 to 1, and narrows the search. Empty if nothing new can be found for now.
  std::optional<Trial> next(const std::vector<Trial>& trials, double progress);

  /// The first seed of a space that someone wrote: what the result must not fall behind.
  static bool is_start(const Trial& trial);

 private:
  const Space* find(const std::string& origin) const;
  /// Writes its schedule, and says whether that is new.
  bool complete(Trial& trial);
  std::vector<int> parents(const std::vector<Trial>& trials) const;

  const Task& task_;
  std::vector<Space> spaces_;
  const bool fast_math_;
  bool distrusts_ = false;
  std::deque<Trial> waiting_;
  std::set<std::string> seen_;
  std::mt19937 random_{1};
};

}  // namespace weft::tune
