#pragma once

// The loops of a Func on a GPU.

#include <optional>

#include "dsl/kernel/autoschedule/axes.h"
#include "dsl/kernel/autoschedule/draft.h"
#include "dsl/kernel/autoschedule/groups.h"

namespace weft::rules {

/// The threads that a GPU needs to be busy.
inline constexpr double busy_threads = 1 << 16;

/// How one loop of a kernel is shared among a block's threads.
struct Cut {
  int loop = -1;  ///< Of the stage, or -1 if there is none.
  int threads = 1;
  int own = 1;            ///< The adjacent points that one thread computes.
  bool is_whole = false;  ///< Whether one block steps through all of it.
  int steps = 1;          ///< How often a thread of a flat grid does so, each time a row of threads further on.
};

struct Grid {
  Cut x, y;
  int across = 1, down = 1;      ///< The threads of a block, which its producers may use too.
  std::vector<int> inside;       ///< The other dimensions that each thread steps through.
  bool unrolls_inside = false;   ///< Whether it does so for each of its terms, with no loop.
  bool is_atomic = false;        ///< Whether the reduction's loops are shared out too.
  bool has_whole_tiles = false;  ///< Whether the last tile is shifted inwards, so that each has the same size.
  bool is_flat = false;          ///< Whether all the loops are fused into one, which `x` cuts. Nothing nests in it.
  bool has_lanes = false;        ///< Whether a block's threads share the reductions of its rows.

  /// Whether it only cuts the points into boxes, so that its blocks could have any shape.
  bool is_plain() const;
  /// The extents that a thread computes at once, for `Place::block`, or those of a block of threads.
  std::vector<double> box(const Node& node, const Stage& stage, Place place) const;
  /// The loops that go to blocks.
  std::vector<int> block_loops(const Node& node, const Stage& stage) const;
};

/// The grid for a stage whose points are independent, and read no tile together.
Grid grid_for(Draft& draft, const Node& node, const Stage& stage, const Axes& axes);

/// Whether a stage's channels all read something that varies from thread to thread, and a thread for each of its pixels
/// would keep the GPU busy.
bool shares_among_channels(const Node& node, const Stage& stage, const Axes& axes);

/// The flat grid for a pure Func, unless its rows share what they read or have lengths that only a call can tell.
std::optional<Grid> flat_grid_for(const Outline& outline, const Node& node);

/// How many adjacent points along a loop, up to `most`, a thread can load and store as vectors.
int vector_width(const Outline& outline, const Node& node, const Stage& stage, int loop, int most);

/// The names of a kernel's Func and of the loops at which producers can be computed. Those are empty if it has none.
struct KernelLoops {
  std::string func, thread, block, innermost;
};

KernelLoops write_grid(Draft& draft, Chain& calls, const Node& node, const Stage& stage, const Grid& grid);

/// Each writes the loops of all the stages of a Func that is computed inside a kernel. `calls` places it.
void write_in_thread(Draft& draft, const Chain& calls, const Node& node, int x, const std::vector<double>& region);
void write_in_block(Draft& draft, const Chain& calls, const Node& node, const std::vector<double>& region,
                    const Grid& grid);

/// A grid in which a block has whole rows of a group's root, for a reduction that serves each row.
std::optional<Grid> rows_grid_for(const Outline& outline, const Group& group, const Stage& stage, const Member& member);

/// Spreads a node of lanes over the threads of such a grid, each of which keeps its share in registers. Returns the
/// Func that is in shared memory, with its innermost loop over threads.
KernelLoops write_lanes(Draft& draft, const Chain& calls, const Node& node, const std::vector<double>& region,
                        const Grid& grid);

/// A product of which each thread keeps some sums in registers, while the block takes its operands' tiles through
/// shared memory. `x` and `y` are its dimensions along the grid's. It places the wrappers of those operands too.
void write_block_product(Draft& draft, const Chain& calls, const Node& node, int x, int y, const Grid& grid);

/// Gives a group a sliding window if it is a chain of small stencils. Returns the members that are in the window, or
/// nothing if it has written nothing.
std::optional<std::vector<int>> write_window(Draft& draft, const Group& group);

}  // namespace weft::rules
