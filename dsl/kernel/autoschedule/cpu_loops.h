#pragma once

// The loops of a Func on the CPU. A Func at root is cut into tiles, which are the parallel tasks, each tile into rows,
// and each row into blocks that fit in registers.

#include <numeric>
#include <optional>
#include <set>

#include "dsl/kernel/autoschedule/axes.h"
#include "dsl/kernel/autoschedule/draft.h"
#include "dsl/kernel/autoschedule/groups.h"

namespace weft::rules {

/// The lanes of a vector along a loop of this extent.
int lanes_for(const Outline& outline, const Node& node, double extent);

/// How many steps of an update's first reduction to unroll, so that they cover a group of terms that share a quotient,
/// as quantised weights share a scale. The place of each within its group is then a constant.
int steps_in_group(const Stage& stage);

/// Whether an update reads each term once, from long rows, so that the order of memory matters and registers do not.
bool streams_terms(const Outline& outline, const Node& node, const Stage& stage, const Axes& axes);

/// The points that stay in registers together.
struct Block {
  int lanes = 1, vectors = 1, rows = 1;
  bool has_masks = false;
  int channels = 1;

  int width() const { return lanes * vectors; }
};

/// The block that suits a stage, for a region with these extents.
Block block_for(const Outline& outline, const Node& node, const Stage& stage, const Axes& axes,
                const std::vector<double>& extents);

struct Tiling {
  /// Where the loop over a small dimension goes.
  enum Channels { outermost, in_row, in_block };
  /// A side which means that the loop is not cut.
  static constexpr int whole = 1 << 20;

  Axes axes;
  Block block;
  int width = whole, height = whole;
  int lanes_down = 1;      ///< Of a producer whose vectors run down the rows.
  bool is_column = false;  ///< Whether a product's weights for one block should stay in the cache while its rows pass.
  Channels channels = outermost;
  /// Whether an update's reduction runs outside a row's blocks, and so reads each row in the order of memory.
  bool has_terms_outside = false;
  std::set<int> guarded;  ///< The dimensions whose last block is cut short, and not shifted inwards.
  double work = 0;        ///< Of the stage, and of all that is computed inside it.

  /// What a tile's height is a multiple of.
  int height_step() const { return std::lcm(block.rows, lanes_down); }
  /// The extents of a block, a row or a tile of a stage.
  std::vector<double> box(const Node& node, const Stage& stage, Place place) const;
  /// Whether a loop lies at that place, so that a producer can be computed there.
  bool has_loop(Place place) const;
};

/// The names of a root Func and of its loops.
struct Nest {
  std::string func, block, row, tile, innermost;

  const std::string& loop_at(Place place) const {
    return place == Place::block ? block : place == Place::tile ? tile : row;
  }
};

/// Writes the loops of a stage at root.
Nest write_tiles(Draft& draft, Chain& calls, const Node& node, const Stage& stage, const Tiling& tiling);

/// Writes the loops of all the stages of a Func whose region has a constant size, and fits in registers. Its vectors
/// run along the dimension `x`.
void write_unrolled(Draft& draft, Chain& calls, const Node& node, int x, const std::vector<double>& region);

/// Schedules a group that has one result for each row of some large matrices, whose rows it takes from a few distant
/// ranges at once. Returns the members that it has placed, or nothing if the group is not of that form.
std::optional<std::vector<int>> write_streams(Draft& draft, const Group& group);

/// Writes the loops of all the stages of any other Func that is computed inside a root Func. `calls` has the
/// directives that place it. `rows` is the height of the root's blocks.
void write_nested(Draft& draft, const Chain& calls, const Node& node, const std::vector<double>& region, int rows);

}  // namespace weft::rules
