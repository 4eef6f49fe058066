#include "dsl/graph/partition/extents.h"

#include <algorithm>

#include "runtime/tensor/quotient.h"

namespace weft::fusion {

double typical(const Dim& dim) {
  double size = 0;
  for (const auto& [factors, coefficient] : dim.terms()) {
    auto term = static_cast<double>(coefficient);
    for (const std::string& factor : factors) {
      const std::optional<Quotient> quotient = as_quotient(factor);
      term *= quotient ? typical(quotient->dividend) / static_cast<double>(quotient->divisor) : 1024;
    }
    size += term;
  }
  return size;
}

double typical(const Dims& shape) {
  double size = 1;
  for (const Dim& dim : shape) size *= std::max(1.0, typical(dim));
  return size;
}

bool is_unit(const Dim& dim) { return dim.constant() == 1; }

bool is_multiple(const Dim& dim, std::int64_t of) {
  return std::ranges::all_of(dim.terms(), [&](const auto& term) { return term.second % of == 0; });
}

std::vector<int> long_axes(const Dims& shape) {
  std::vector<int> axes;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (!is_unit(shape[axis])) axes.push_back(axis);
  }
  return axes;
}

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
