#pragma once

// Where each Func may be computed, given where its consumers are. A Func at root is a *host*: it is cut into tiles,
// those into rows, and those into blocks that fit in registers. The Funcs inside it follow its two axes.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "dsl/kernel/schedule/writer.h"
#include "dsl/tools/tune/rules/outline.h"
#include "dsl/tools/tune/space.h"

namespace weft::tune {

/// Logs hold these values.
enum class Place { inlined, block, row, sliding, tile, root };

constexpr int gene(Place place) { return static_cast<int>(place); }

/// A host's axes: it is vectorised along x.
enum class Role { none, x, y, channel };

/// How a Func stands to the loops of its consumers.
struct Reach {
  static constexpr int several = -2;

  int host = -1;               ///< Or `several`.
  Place least = Place::block;  ///< The innermost place that all of them allow.
  std::vector<Role> roles;     ///< Of its dimensions.
  bool is_rigid = true;        ///< A block needs a part of it whose size is constant.
  bool spreads_x = false;      ///< Neighbours along x share values.
  bool spreads_y = false;
  bool is_shrunk = false;   ///< Some consumer has far fewer rows.
  bool is_operand = false;  ///< An update reads it as its reduction runs.
  int reader = -1;          ///< One of the stored Funcs that read it.

  /// The dimension with a role, or -1.
  int find(Role role) const;
};

/// Visits the nodes consumers first. For each, ask `reach` and then tell `settle`.
class Placement {
 public:
  /// A Func is worth storing if that saves more than `thrift` operations for each of its points.
  Placement(const Outline& outline, int thrift);

  const Reach& reach(int node) const { return reaches_[node]; }
  /// For a root, `own` has its axes. Unless `hosts_stage` is the stage that reads them, its producers go elsewhere.
  void settle(int node, Place place, const std::vector<Role>& own = {}, int hosts_stage = 0);

  bool must_be_stored(int node) const;
  /// The operations that storing saves, for each point.
  double saving(int node) const { return savings_[node]; }
  bool is_worth_storing(int node) const { return must_be_stored(node) || savings_[node] > thrift_; }
  /// How often each point is read.
  double reuse(int node) const { return reuses_[node]; }
  /// About 1 for a node that takes a good part of the time, and near 0 for one that does not matter.
  double weight(int node) const { return weights_[node]; }

 private:
  const Outline& outline_;
  const int thrift_;
  std::vector<Reach> reaches_;
  std::vector<double> savings_, reuses_, weights_;
};

/// A host's dimensions, or those that one of its updates loops over.
struct Axes {
  int x = -1;
  int y = -1;
  int channel = -1;       ///< A short one.
  std::vector<int> rest;  ///< With the channel.

  std::vector<Role> roles(const Node& node) const;
};

/// Of stage 0, the pure definition, or of an update.
Axes axes_of(const Node& node, int stage = 0);

/// Whether an update's operands lie along its reduction, so that vectors should too.
bool reads_along_reduction(const Outline& outline, const Node& node, int stage);

/// The values up to a limit, and at least the first.
std::vector<int> up_to(std::vector<int> values, std::int64_t limit);

}  // namespace weft::tune
