#include "dsl/graph/ir/extents.h"

#include <algorithm>

#include "runtime/tensor/quotient.h"

namespace weft {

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

double typical_bytes(const TensorType& type) { return typical(type.shape) * static_cast<double>(size_of(type.type)); }

bool is_unit(const Dim& dim) { return dim.constant() == 1; }

bool is_static(const Dims& dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim.constant().has_value(); });
}

bool is_multiple(const Dim& dim, std::int64_t of) {
  return std::ranges::all_of(dim.terms(), [&](const auto& term) { return term.second % of == 0; });
}

std::vector<int> non_unit_axes(const Dims& shape) {
  std::vector<int> axes;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (!is_unit(shape[axis])) axes.push_back(axis);
  }
  return axes;
}

bool have_same_extents(const Dims& a, const Dims& b) {
  return std::ranges::equal(non_unit_axes(a), non_unit_axes(b), [&](int i, int j) { return a[i] == b[j]; });
}

}  // namespace weft
