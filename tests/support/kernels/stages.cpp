#include "tests/support/kernels/stages.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "tests/support/kernels/references.h"

namespace weft::test {
namespace {

Tensor wide_copy(const Tensor& x) {
  Tensor copy(DType::f64, x.shape());
  copy.copy_from(x.to(DType::f64));
  return copy;
}

/// `change` sees each row of a copy, and its number.
template <class Change>
Tensor by_rows(const Tensor& x, const Change& change) {
  Tensor result = wide_copy(x);
  const std::int64_t width = x.shape().back();
  for (std::int64_t row = 0; row < x.size() / width; ++row) {
    change(std::span(result.data<double>() + row * width, width), row);
  }
  return result;
}

template <class Combine>
Tensor combined(const Tensor& a, const Tensor& b, const Combine& combine) {
  Tensor result = wide_copy(a);
  double* first = result.data<double>();
  std::transform(first, first + a.size(), wide_copy(b).data<double>(), first, combine);
  return result;
}

}  // namespace

Tensor reference_softmax(const Tensor& x) {
  return by_rows(x, [](std::span<double> row, std::int64_t) {
    const double peak = std::ranges::max(row);
    double total = 0;
    for (const double value : row) total += std::exp(value - peak);
    for (double& value : row) value = std::exp(value - peak) / total;
  });
}

Tensor reference_rms_norm(const Tensor& x, const Tensor& gain, double eps) {
  const Tensor gains = wide_copy(gain);
  return by_rows(x, [&](std::span<double> row, std::int64_t) {
    double squares = 0;
    for (const double value : row) squares += value * value;
    const double root = std::sqrt(squares / static_cast<double>(row.size()) + eps);
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = row[i] / root * gains.data<double>()[i];
  });
}

Tensor reference_sum(const Tensor& a, const Tensor& b) { return combined(a, b, std::plus()); }

Tensor reference_rope(const Tensor& x, const Tensor& cos, const Tensor& sin, bool halves) {
  const Tensor cosines = wide_copy(cos), sines = wide_copy(sin);
  const std::int64_t tokens = cos.shape()[0], pairs = cos.shape()[1];
  return by_rows(x, [&](std::span<double> head, std::int64_t row) {
    for (std::int64_t i = 0; i < pairs; ++i) {
      const std::int64_t angle = row % tokens * pairs + i;
      const double c = cosines.data<double>()[angle], s = sines.data<double>()[angle];
      double &a = head[halves ? i : 2 * i], &b = head[halves ? i + pairs : 2 * i + 1];
      std::tie(a, b) = std::pair(a * c - b * s, a * s + b * c);
    }
  });
}

Tensor reference_swiglu(const Tensor& x, const Tensor& w_gate, const Tensor& w_up) {
  return combined(reference_product(x, w_gate), reference_product(x, w_up),
                  [](double gate, double up) { return gate / (1 + std::exp(-gate)) * up; });
}

}  // namespace weft::test
