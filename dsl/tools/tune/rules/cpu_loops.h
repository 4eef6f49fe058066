#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// A tile size which means that the loop is not split.
inline constexpr int whole = 1 << 20;

/// Less work than this, in points, is not worth waking a thread for.
inline constexpr double least_parallel_points = 1 << 14;

inline std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The loops of a root Func at which producers can be nested. A name is empty if there is no such loop.
struct Nest {
  std::string block, row, tile;
  int lanes = 1;
  int width = 1;  ///< A block has `width` by `rows` points.
  int rows = 1;
  bool slides = false;           ///< Whether the row loop runs down y, inside a tile.
  bool splits_channels = false;  ///< Whether a block lacks some channels that a row has.
  std::vector<Role> roles;

  const std::string& loop_at(Place place) const {
    return place == Place::block ? block : place == Place::tile ? tile : row;
  }
};

/// Writes the loops of one Func on a CPU. The pure definition's go to `calls`, and each update gets a statement.
class CpuLoops {
 public:
  CpuLoops(ScheduleWriter& out, const Outline& outline, const Placer& placer, Chooser& chooser, int node);

  /// Schedules a Func at root, and returns the loops of its last stage.
  Nest as_root(Chain& calls, bool can_stream);
  /// Schedules a Func that is computed inside the loops of a root Func.
  void as_nested(Chain& calls, Place place, const Nest& root);
  /// Whether it has used `rfactor`.
  bool is_factored() const { return is_factored_; }

 private:
  /// Chooses a size. An output uses the knob itself, and another Func uses `<func>.<knob>`. If that Func takes much
  /// of the time, its default is the shared `roots.<knob>`.
  int size(const std::string& knob, const std::vector<int>& values, int usual, double weight = 1);
  int lanes_for(std::int64_t extent);
  std::string inner(const std::string& loop) const { return outline_.new_name(loop + "i"); }
  std::string outer(const std::string& loop) const { return outline_.new_name(loop + "o"); }

  Nest write_nest(Chain& calls, int stage, const std::vector<Loop>& reductions);
  /// Uses `rfactor` to share a reduction among threads or vector lanes, if the knobs say so. Returns whether it did.
  bool factor(int stage, bool is_root);
  /// Whether a sizeable producer is the same for all channels, so that computing them together reuses it.
  bool shares_channels(int channel) const;

  ScheduleWriter& out_;
  const Outline& outline_;
  const Placer& placer_;
  Chooser& chooser_;
  const int place_;
  const FuncNode& node_;
  bool is_factored_ = false;
};

}  // namespace weft::tune
