#pragma once

// Chooses the dimensions along which a stage's vectors or threads run, by how its operands lie in memory.

#include <vector>

#include "dsl/kernel/autoschedule/outline.h"

namespace weft::rules {

/// What reading one element for each of several lanes costs, where a dense load costs 1.
inline constexpr double gather_cost = 8;

/// The distance in memory between what neighbouring iterations of a loop read. It is huge if data decides it.
double step_along(const Outline& outline, const Read& read, int loop);

/// How often a stage reads each element that it reads at all.
double reuse_in(const Outline& outline, const Node& node, const Stage& stage, const Read& read);

/// The cost of a point's loads and stores if vectors run along this loop.
double access_cost(const Outline& outline, const Node& node, const Stage& stage, int loop);

/// The dimensions that a stage loops over, by their roles. An absent one is -1.
struct Axes {
  int x = -1;                   ///< Vectors run along it.
  int y = -1;                   ///< Blocks of several rows run down it.
  int channel = -1;             ///< It has an extent from 2 to 16.
  std::vector<int> rest;        ///< All but x and y, so the channel is among them.
  bool is_transposing = false;  ///< Whether some operand is contiguous along y, and scattered along x.
};

/// `extents` are those of the region that is computed at once.
Axes axes_of(const Outline& outline, const Node& node, const Stage& stage, const std::vector<double>& extents);
inline Axes axes_of(const Outline& outline, const Node& node) {
  return axes_of(outline, node, node.main_stage(), node.extents());
}

/// Whether the terms of a reduction have an operand that varies along one of these dimensions and not along the other.
bool shares_operand(const Node& node, int varying, int constant);

/// Whether a reduction has an operand that its rows share, and one that its columns share.
inline bool is_product(const Node& node, int x, int y) {
  return shares_operand(node, x, y) && shares_operand(node, y, x);
}

}  // namespace weft::rules
