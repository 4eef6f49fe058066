#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <set>
#include <vector>

#include "dsl/graph/ops/index_map.h"

namespace weft::fusion {

/// How the computation of one point of a part's outputs reads a value.
struct ValueAccess {
  static constexpr int unit = -1;    ///< The axis has an extent of 1.
  static constexpr int varies = -2;  ///< The axis is not simply indexed by one of the point's coordinates.

  /// For each axis of the value, the axis of the outputs whose coordinate it is read at.
  std::vector<int> axes;
  /// A hash for each distinct access pattern, or way of indexing it. Inlined, the value is computed once for each.
  std::set<std::uint64_t> patterns;
  /// How often each element is read, at most, in any one of those patterns.
  double repeats = 1;

  /// The access to a value that has the outputs' shape, and is read only at the point being computed.
  static ValueAccess own_point(const Dims& shape);

  bool includes_own_point() const { return patterns.contains(0); }
  bool is_own_point() const { return includes_own_point() && patterns.size() == 1; }
  /// The outputs' axes that index the value, or nothing if one of its axes is `varies`.
  std::optional<std::set<int>> followed_axes() const;

  void merge(const ValueAccess& other);
};

/// An axis of its input along which a reduction takes several terms for each result, and how many.
struct ReducedAxis {
  int axis;
  Dim extent;
};

/// First the axes that are reduced whole and then those of windows, in each case the innermost first.
std::vector<ReducedAxis> reduced_axes(const graph::IndexMap& map, const Dims& input);

/// Composes the access to a node's output with its index map `which`, and gives the access to that map's input. The
/// node must not be a matmul.
ValueAccess access_through(const Graph& graph, const Node& node, const std::vector<graph::IndexMap>& maps,
                           std::size_t which, const ValueAccess& access);

}  // namespace weft::fusion
