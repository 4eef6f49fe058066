#pragma once

// Counts what each place and each tiling of a group costs on the CPU, in operations on single elements.

#include "dsl/kernel/autoschedule/cpu_loops.h"

namespace weft::rules {

class CpuCosts {
 public:
  /// `stage` is the one that has the group's loops. No member is placed inside `fusion`, unless a wrapper needs that.
  CpuCosts(const Outline& outline, const Group& group, const Stage& stage, Place fusion)
      : outline_(outline), group_(group), root_(outline.nodes[group.root]), stage_(stage), fusion_(fusion) {}

  /// The places that a member can have, the cheapest first.
  std::vector<Place> places_for(const Member& member, const Tiling& tiling, const Places& earlier) const;

  /// The cheapest of a few shapes of tile, for a tiling whose axes and block are set.
  Tiling best_tiles(Tiling tiling) const;

  /// What a member needs for one iteration at a place.
  std::vector<double> region_at(const Member& member, const Tiling& tiling, Place place) const;
  bool fits_registers(const Member& member, const Tiling& tiling) const;

 private:
  bool can_slide(const Member& member, const Tiling& tiling, const Places& earlier) const;
  bool is_narrow_panel(const Member& member, const Tiling& tiling, Place place, const Places& earlier) const;
  double cost_at(const Member& member, const Tiling& tiling, Place place, const Places& earlier) const;
  double cost_of(const Tiling& tiling) const;
  /// The time that the tiles take on all threads, over what perfect sharing would take.
  double imbalance(const Tiling& tiling) const;
  /// The cost of writing an element and reading it back, within this many bytes.
  double traffic(const Node& node, double bytes) const;

  const Outline& outline_;
  const Group& group_;
  const Node& root_;
  const Stage& stage_;
  const Place fusion_;
};

}  // namespace weft::rules
