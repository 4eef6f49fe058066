#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <set>
#include <vector>

namespace weft::fusion {

/// How one point of a group's outputs reads a value.
struct Access {
  static constexpr int unit = -1;    ///< The axis has an extent of 1.
  static constexpr int varies = -2;  ///< It is read elsewhere than at one coordinate of the point.

  /// For each axis of the value, the axis of the outputs whose coordinate it is read at.
  std::vector<int> axes;
  /// A hash for each distinct way of indexing it. Inlined, the value is computed once for each.
  std::set<std::uint64_t> ways;
  /// How often each element is read, at most, in any one of those ways.
  double repeats = 1;

  /// Of a value that has the outputs' shape, at the point itself.
  static Access own_point(const Dims& shape);

  bool includes_own_point() const { return ways.contains(0); }
  bool is_own_point() const { return includes_own_point() && ways.size() == 1; }
  /// The outputs' axes that it follows, or nothing if it varies on some axis.
  std::optional<std::set<int>> followed_axes() const;

  void merge(const Access& other);
};

/// How a node's input is read, given how one of its outputs is. Not for a matmul.
Access access_through(const Graph& graph, const Node& node, std::size_t output, std::size_t input,
                      const Access& access);

}  // namespace weft::fusion
