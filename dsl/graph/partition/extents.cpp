#include "dsl/graph/partition/extents.h"

#include <algorithm>

namespace weft::fusion {

bool have_same_extents(const Dims& a, const Dims& b) {
  return std::ranges::equal(long_axes(a), long_axes(b), [&](int i, int j) { return a[i] == b[j]; });
}

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (int axis = static_cast<int>(shape.size()) - 2; axis >= 0; --axis) {
    strides[axis] = strides[axis + 1] * shape[axis + 1];
  }
  return strides;
}

Dim bytes_of(const TensorType& type) { return product(type.shape) * static_cast<std::int64_t>(size_of(type.type)); }

std::vector<Segment> segments_of(const Dims& from, const Dims& to) {
  const std::vector<int> sources = long_axes(from), targets = long_axes(to);
  // Products with a factor of 0 are equal without holding the same elements.
  if (product(from) == 0) return {{sources, targets}};
  std::vector<Segment> segments;
  Dim taken = 1, given = 1;
  for (std::size_t s = 0, t = 0; s < sources.size() || t < targets.size();) {
    if (taken == given) segments.emplace_back();
    if (t == targets.size() || (s < sources.size() && typical(taken) <= typical(given))) {
      taken = taken * from[sources[s]];
      segments.back().from.push_back(sources[s++]);
    } else {
      given = given * to[targets[t]];
      segments.back().to.push_back(targets[t++]);
    }
  }
  return segments;
}

}  // namespace weft::fusion
