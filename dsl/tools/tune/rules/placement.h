#pragma once

// Decides where each Func may be computed, given where its consumers are. The loops of a Func at root are split into
// tiles, the tiles into rows, and the rows into blocks that fit in registers. Its producers may be nested at any of
// these levels, and their dimensions are then matched to its x and y axes.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "dsl/kernel/schedule/writer.h"
#include "dsl/tools/tune/rules/outline.h"
#include "dsl/tools/tune/space.h"

namespace weft::tune {

/// A Func's compute level, innermost first. `sliding` is computed for each row and stored for each tile. Tuning logs
/// store these values, so their order must not change.
enum class Place { inlined, block, row, sliding, tile, root };

constexpr int gene(Place place) { return static_cast<int>(place); }

/// The axis of a root Func that a dimension follows. Vectors run along x.
enum class Role { none, x, y, channel };

/// How a Func is used by the loops of its consumers.
struct Usage {
  static constexpr int several = -2;

  int root = -1;               ///< The root Func that holds all of its consumers, or `several`.
  Place least = Place::block;  ///< The innermost place that all of its consumers allow.
  std::vector<Role> roles;     ///< One for each of its dimensions.
  bool has_fixed_size = true;  ///< Whether the region that a block needs has a constant size.
  bool overlaps_x = false;     ///< Whether neighbouring points along x read the same values.
  bool overlaps_y = false;
  bool is_downsampled = false;  ///< Whether some consumer has far fewer rows.
  bool is_operand = false;      ///< Whether an update indexes it with a reduction variable.
  int reader = -1;              ///< One of the stored Funcs that read it.

  /// The dimension with a role, or -1.
  int find(Role role) const;
};

/// Tracks the places chosen so far. Visit consumers before producers: read a node's `usage`, and then `settle` it.
class Placer {
 public:
  /// A Func is worth storing if that saves more than `min_saving` operations for each of its points.
  Placer(const Outline& outline, int min_saving);

  const Usage& usage(int node) const { return usages_[node]; }
  /// Records a node's place, and updates the usage of its producers. For a Func at root, `own` gives the roles of its
  /// dimensions, and only the producers that `nesting_stage` reads can be nested in it.
  void settle(int node, Place place, const std::vector<Role>& own = {}, int nesting_stage = 0);

  bool must_be_stored(int node) const;
  /// The operations that storing saves, for each point.
  double saving(int node) const { return savings_[node]; }
  bool is_worth_storing(int node) const { return must_be_stored(node) || savings_[node] > min_saving_; }
  /// How often each point is read.
  double reuse(int node) const { return reuses_[node]; }
  /// About 1 for a node that takes a good part of the time, and near 0 for one that does not matter.
  double weight(int node) const { return weights_[node]; }

 private:
  const Outline& outline_;
  const int min_saving_;
  std::vector<Usage> usages_;
  std::vector<double> savings_, reuses_, weights_;
};

/// The dimensions that one stage of a root Func loops over, sorted by their roles. An absent axis is -1.
struct Axes {
  int x = -1;
  int y = -1;
  int channel = -1;       ///< A dimension with an extent from 2 to 16.
  std::vector<int> rest;  ///< All but x and y, so the channel is among them.

  std::vector<Role> roles(const FuncNode& node) const;
};

/// Stage 0 is the pure definition, and the later stages are the updates.
Axes axes_of(const FuncNode& node, int stage = 0);

/// Whether an update's operands are contiguous along its reduction, which is then the best axis to vectorise.
bool reads_along_reduction(const Outline& outline, const FuncNode& node, int stage);

/// Whether an update's terms may be added in another order. Floats need `fast_math`, and must not decide an index.
inline bool may_reassociate(const FuncNode& node, const Update& update, Chooser& chooser) {
  return update.can_factor && (!node.is_float || (chooser.fast_math() && !node.decides_index));
}

/// Drops the rising values that exceed a limit, but always keeps the first.
std::vector<int> up_to(std::vector<int> values, std::int64_t limit);

}  // namespace weft::tune
