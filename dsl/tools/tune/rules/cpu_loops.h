#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// A tile's side that stands for no split.
inline constexpr int whole = 1 << 20;

/// Less work than this, in points, is not worth waking a thread for.
inline constexpr double least_parallel_points = 1 << 14;

inline std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// A host's loops, as the Funcs inside it need them. A name is empty if there is no such loop.
struct Nest {
  std::string block, row, tile;
  int lanes = 1;
  int width = 1;  ///< Of a block.
  int rows = 1;
  bool slides = false;           ///< Whether the row loop runs down y, inside a tile.
  bool splits_channels = false;  ///< Whether a block lacks some channels that a row has.
  std::vector<Role> roles;

  const std::string& loop_at(Place place) const {
    return place == Place::block ? block : place == Place::tile ? tile : row;
  }
};

/// Writes the loops of one Func on a CPU. Those of its updates are statements of their own, which follow `calls`.
class CpuLoops {
 public:
  CpuLoops(ScheduleWriter& out, const Outline& outline, const Placement& placement, Chooser& chooser, int node);

  /// For a Func at root. Adds to `calls`, and returns the loops of its last stage.
  Nest as_host(Chain& calls, bool can_stream);
  /// For a Func inside a host.
  void as_guest(Chain& calls, Place place, const Nest& host);
  /// Whether it has used `rfactor`.
  bool is_factored() const { return is_factored_; }

 private:
  /// An output takes the pipeline's knob. Any other Func has its own, which follows one that they share.
  int size(const std::string& knob, const std::vector<int>& values, int usual, double weight = 1);
  int lanes_for(std::int64_t extent);
  std::string inner(const std::string& loop) const { return outline_.new_name(loop + "i"); }
  std::string outer(const std::string& loop) const { return outline_.new_name(loop + "o"); }

  Nest write_nest(Chain& calls, int stage, const std::vector<Loop>& reductions);
  /// Splits a reduction into parts for the threads and lanes for a vector, if it is better so. Says whether it did.
  bool factor(int stage, bool is_root);
  bool shares_channels(int channel) const;

  ScheduleWriter& out_;
  const Outline& outline_;
  const Placement& placement_;
  Chooser& chooser_;
  const int place_;
  const Node& node_;
  bool is_factored_ = false;
};

}  // namespace weft::tune
