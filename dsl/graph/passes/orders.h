// Permutations of axes, as a transpose takes them.
#pragma once

#include <numeric>
#include <vector>

namespace weft::graph {

/// For each axis of a result, the axis that it comes from.
using Order = std::vector<int>;

inline Order unmoved(std::size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

inline Order inverse(const Order& order) {
  Order back(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return back;
}

}  // namespace weft::graph
