#include "dsl/graph/ir/extents.h"

#include <algorithm>

#include "runtime/tensor/quotient.h"

namespace weft::graph {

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

}  // namespace weft::graph
