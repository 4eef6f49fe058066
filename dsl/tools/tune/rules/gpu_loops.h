#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// The loops of a GPU kernel at which producers can be nested.
struct Grid {
  std::string thread, block;  ///< The innermost loop of each kind. Empty if nothing can go inside.
  int lanes = 1, rows = 1;    ///< The points that one thread computes, along x and y.
  int across = 1, down = 1;   ///< The threads of a block, along x and y.
  std::vector<Role> roles;
};

/// Writes the loops of the Funcs that have kernels of their own. `i` is a node, and stage 0 its pure definition.
class GpuLoops {
 public:
  GpuLoops(ScheduleWriter& out, const Outline& outline, const Placer& placer, Chooser& chooser)
      : out_(out), outline_(outline), placer_(placer), chooser_(chooser) {}

  Grid write_grid(Chain& calls, int i, int stage);
  /// Shares a long reduction among the threads of a block, or of a whole kernel if the result is one value. Returns
  /// whether it did.
  bool factor(int i, int stage);
  /// Splits x and y, either of which may be empty, into threads and the points of a thread. Returns the loops inside a
  /// block, innermost first, with `terms` just inside the threads.
  std::vector<std::string> cut(Chain& calls, const Grid& grid, const std::string& x, const std::string& y,
                               const std::vector<std::string>& terms) const;

 private:
  std::string name(const std::string& loop, const char* suffix) const { return outline_.new_name(loop + suffix); }
  int size(int i, const std::string& knob, const std::vector<int>& values, int usual);
  Grid choose_grid(int i, int stage);
  /// Maps loops to blocks, with any past the third fused into it.
  static void add_blocks(Chain& calls, std::vector<std::string> loops);

  ScheduleWriter& out_;
  const Outline& outline_;
  const Placer& placer_;
  Chooser& chooser_;
};

}  // namespace weft::tune
