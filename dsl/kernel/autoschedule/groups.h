#pragma once

// A group is a Func at root with the producers that may be computed inside its loops.

#include <map>
#include <set>
#include <vector>

#include "dsl/kernel/autoschedule/outline.h"

namespace weft::rules {

/// A Func's compute level, innermost first. On the CPU a block fits in registers, and `sliding` is computed for each
/// row and stored for each tile. On a GPU a block is what one thread computes, and a tile what a block of threads does.
/// Tuning logs store these values, so their order must not change.
enum class Place { inlined, block, row, sliding, tile, root };

constexpr int gene(Place place) { return static_cast<int>(place); }

/// A stored Func that only the root and other members read.
struct Member {
  int node = 0;
  Indices footprint;         ///< What one point of the root needs of it.
  std::vector<int> readers;  ///< Of the members, by their nodes.

  bool is_regular() const;
  bool is_bounded() const;
  /// Its dimension that follows this one of the root with no offsets, or -1.
  int dimension_along(int of_root) const;
};

struct Group {
  int root = 0;
  /// Whether a wrapper has the root's loops, so that the root's sums stay in registers. The root is then a member too.
  bool is_wrapped = false;
  std::vector<Member> members;  ///< Consumers first.
};

Group group_of(const Outline& outline, int root, bool is_wrapped);

/// The nodes that would be read from memory twice if a member went to root, with the producers that only it needs.
std::set<int> stranded_by(const Outline& outline, const Group& group, const Member& member);

/// Whether two members have the same loops over the same points, and neither needs the other.
bool are_siblings(const Outline& outline, const Group& group, const Member& a, const Member& b);

/// The extents that a member needs for a box of the root, which has an extent for each of the root's dimensions.
std::vector<double> region_of(const Outline& outline, const Group& group, const Member& member,
                              const std::vector<double>& box);

/// How many such boxes cover the root.
double count_of(const Node& root, const std::vector<double>& box);

double volume_of(const std::vector<double>& extents);

/// The places of a group's members so far, by node.
using Places = std::map<int, Place>;

/// The innermost place that a member's readers allow.
Place least_place(const Member& member, const Places& places);

}  // namespace weft::rules
