#include "tests/support/kernels/references.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace weft::test {
namespace {

/// One channel. A filter step loses a pixel on each side.
struct Plane {
  std::int64_t width;
  std::int64_t height;
  std::vector<float> pixels = std::vector<float>(width * height);

  float& at(std::int64_t x, std::int64_t y) { return pixels[y * width + x]; }
  float row_sum(std::int64_t x, std::int64_t y) { return at(x, y) + at(x + 1, y) + at(x + 2, y); }
};

float blur_at(Plane& p, std::int64_t x, std::int64_t y) {
  return (p.row_sum(x, y) / 3 + p.row_sum(x, y + 1) / 3 + p.row_sum(x, y + 2) / 3) / 3;
}

float box_at(Plane& p, std::int64_t x, std::int64_t y) {
  return (p.row_sum(x, y) + p.row_sum(x, y + 1) + p.row_sum(x, y + 2)) * (1.0f / 9);
}

Tensor filter(const Tensor& image, int steps, float (*step)(Plane&, std::int64_t, std::int64_t)) {
  const std::int64_t height = image.shape()[0];
  const std::int64_t width = image.shape()[1];
  const std::int64_t channels = image.rank() == 3 ? image.shape()[2] : 1;
  const Tensor input = image.to(DType::f32).dense();
  const Tensor output(DType::f32, image.shape());
  for (std::int64_t c = 0; c < channels; ++c) {
    Plane plane{width + 2 * steps, height + 2 * steps};
    for (std::int64_t y = 0; y < plane.height; ++y) {
      for (std::int64_t x = 0; x < plane.width; ++x) {
        const std::int64_t row = std::clamp<std::int64_t>(y - steps, 0, height - 1);
        const std::int64_t column = std::clamp<std::int64_t>(x - steps, 0, width - 1);
        plane.at(x, y) = input.data<float>()[(row * width + column) * channels + c];
      }
    }
    for (int i = 0; i < steps; ++i) {
      Plane next{plane.width - 2, plane.height - 2};
      for (std::int64_t y = 0; y < next.height; ++y) {
        for (std::int64_t x = 0; x < next.width; ++x) next.at(x, y) = step(plane, x, y);
      }
      plane = std::move(next);
    }
    for (std::int64_t i = 0; i < width * height; ++i) output.data<float>()[i * channels + c] = plane.pixels[i];
  }
  return output.to(image.type());
}

/// A symmetric filter along both axes, in f64. The weights are those from its centre outwards, before they are scaled
/// to a sum of 1.
Tensor separable(const Tensor& image, const std::vector<double>& weights) {
  const std::int64_t radius = std::ssize(weights) - 1;
  const double total = 2 * std::accumulate(weights.begin(), weights.end(), 0.0) - weights[0];
  Tensor from = image.to(DType::f64).dense();
  for (const int axis : {0, 1}) {
    const Tensor to(DType::f64, image.shape());
    const std::int64_t extent = image.shape()[axis], stride = to.strides()[axis];
    for (std::int64_t i = 0; i < to.size(); ++i) {
      const std::int64_t at = i / stride % extent;
      double sum = 0;
      for (std::int64_t d = -radius; d <= radius; ++d)
        sum += weights[std::abs(d)] *
               from.data<double>()[i + (std::clamp<std::int64_t>(at + d, 0, extent - 1) - at) * stride];
      to.data<double>()[i] = sum / total;
    }
    from = to;
  }
  return from;
}

Tensor gaussian(const Tensor& image, double sigma) {
  std::vector<double> weights = {1};
  for (int d = 1; d <= std::ceil(3 * sigma); ++d) weights.push_back(std::exp(-d * d / (2 * sigma * sigma)));
  return separable(image, weights).to(image.type());
}

Tensor unsharp(const Tensor& image, double amount) {
  const Tensor sharp = image.to(DType::f64).dense(), result = separable(image, {6, 4, 1});
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const double own = sharp.data<double>()[i];
    result.data<double>()[i] = own + amount * (own - result.data<double>()[i]);
  }
  return result.to(image.type());
}

/// `change` sees each element and its column.
template <class Change>
Tensor changed(const Tensor& matrix, const Change& change) {
  Tensor result(DType::f64, matrix.shape());
  for (std::int64_t i = 0; i < matrix.size(); ++i) {
    result.data<double>()[i] = change(matrix.data<double>()[i], i % matrix.shape().back());
  }
  return result;
}

}  // namespace

Tensor reference_product(const Tensor& left, const Tensor& right) {
  const Tensor a = left.to(DType::f64).dense();
  const Tensor b = right.to(DType::f64).dense();
  const std::int64_t rows = a.shape()[a.rank() - 2];
  const std::int64_t depth = a.shape().back();
  const std::int64_t columns = b.shape().back();
  Shape shape = a.shape();
  shape.back() = columns;
  Tensor product(DType::f64, shape);
  for (std::int64_t row = 0; row < a.size() / depth; ++row) {
    const double* matrix = b.data<double>() + (b.rank() == 3 ? row / rows * depth * columns : 0);
    double* sums = product.data<double>() + row * columns;
    std::fill_n(sums, columns, 0.0);
    for (std::int64_t k = 0; k < depth; ++k) {
      const double factor = a.data<double>()[row * depth + k];
      for (std::int64_t n = 0; n < columns; ++n) sums[n] += factor * matrix[k * columns + n];
    }
  }
  return product;
}

bool is_product(const std::string& pipeline) { return pipeline.starts_with("gemm"); }

Tensors reference_outputs(const std::string& pipeline, const Tensors& inputs, int stages) {
  if (pipeline == "blur") return {{"blur_y", filter(inputs.at("input"), 1, blur_at)}};
  if (pipeline == "box_chain") return {{"output", filter(inputs.at("input"), stages, box_at)}};
  const auto scalar = [&](const char* name, double usual) {
    return inputs.contains(name) ? inputs.at(name).get({}) : usual;
  };
  if (pipeline == "gaussian") return {{"output", gaussian(inputs.at("input"), scalar("sigma", 2))}};
  if (pipeline == "unsharp") return {{"output", unsharp(inputs.at("input"), scalar("amount", 1))}};
  if (is_product(pipeline)) {
    const DType type = inputs.at("a").type();
    const Tensor product = reference_product(inputs.at("a"), inputs.at("b"));
    if (pipeline == "gemm") return {{"output", product.to(type)}};
    if (pipeline == "gemm_relu") {
      return {{"output", changed(product, [](double v, std::int64_t) { return v < 0 ? 0 : v; }).to(type)}};
    }
    if (pipeline == "gemm_bias_gelu") {
      const Tensor pre = changed(product, [&](double v, std::int64_t n) { return v + inputs.at("bias").get({n}); });
      const auto gelu = [](double v, std::int64_t) { return v / 2 * std::erfc(-v / std::numbers::sqrt2); };
      return {{"pre", pre.to(type)}, {"output", changed(pre, gelu).to(type)}};
    }
  }
  throw std::invalid_argument("the tests have no reference for " + pipeline);
}

}  // namespace weft::test
