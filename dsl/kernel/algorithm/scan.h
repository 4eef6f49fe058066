#pragma once

// An update in which each element follows from its neighbour along one dimension, by steps that can be composed: a
// running sum, product or extremum, or a linear recurrence.

#include <functional>
#include <optional>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

struct Scan {
  /// What a run of steps does to the element before it. Its last value is the run's result, if the run starts the scan.
  using Step = std::vector<Expr>;

  int dimension = 0;
  bool is_forward = true;
  /// The positions of the element that the first step reads, and of the last that is written. A position is the
  /// coordinate of a forward scan, and -1 less that of a backward one.
  Expr first, last;
  Step step;      ///< At the coordinate that the dimension's Var has. It may read the Func's earlier value there.
  Step identity;  ///< Empty if it is unknown, and `first` is then 0.
  bool rounds = false;
  std::function<Step(const Step& earlier, const Step& later)> compose;

  /// Turns a coordinate into a position, or back.
  Expr flipped(const Expr& at) const { return is_forward ? at : -1 - at; }
  /// `first` and `last`, if they are constants.
  std::optional<std::pair<std::int64_t, std::int64_t>> range() const;
};

std::optional<Scan> as_scan(const ir::Function& func, const ir::Definition& update);

/// Whether such a range lies between two neighbouring multiples of `size`.
bool fits_one_chunk(const std::optional<std::pair<std::int64_t, std::int64_t>>& range, std::int64_t size);

}  // namespace weft
