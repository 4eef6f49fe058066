#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// A kernel's loops, as the Funcs inside it need them.
struct Grid {
  std::string thread, block;  ///< The innermost loop of each kind. Empty if nothing can go inside.
  int lanes = 1, rows = 1;    ///< Of one thread.
  int across = 1, down = 1;   ///< Threads.
  std::vector<Role> roles;
};

/// Writes the loops of the Funcs that have kernels of their own. `i` is a node, and stage 0 its pure definition.
class GpuLoops {
 public:
  GpuLoops(ScheduleWriter& out, const Outline& outline, const Placement& placement, Chooser& chooser)
      : out_(out), outline_(outline), placement_(placement), chooser_(chooser) {}

  Grid write_grid(Chain& calls, int i, int stage);
  /// Shares the terms of a long sum among threads: those of a block for each point, or of a kernel for all. Says
  /// whether it did.
  bool factor(int i, int stage);
  /// Cuts two loops, either of which may be missing, into threads and what each thread computes. Returns their order.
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
  const Placement& placement_;
  Chooser& chooser_;
};

}  // namespace weft::tune
