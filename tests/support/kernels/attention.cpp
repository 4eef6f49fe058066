#include "tests/support/kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace weft::test {
namespace {

/// A key that a query sees: its score, and its row of v.
using Seen = std::pair<double, const double*>;

void write_average(const std::vector<Seen>& seen, std::int64_t width, double* row) {
  std::fill_n(row, width, 0.0);
  if (std::ranges::all_of(seen, [](const Seen& key) { return key.first == -HUGE_VAL; })) return;
  double peak = -HUGE_VAL;
  for (const auto& [score, value] : seen) peak = std::max(peak, score);
  double total = 0;
  for (const auto& [score, value] : seen) {
    const double weight = std::exp(score - peak);
    total += weight;
    for (std::int64_t d = 0; d < width; ++d) row[d] += weight * value[d];
  }
  for (std::int64_t d = 0; d < width; ++d) row[d] /= total;
}

}  // namespace

Tensor reference_attention(const Tensors& inputs, const AttentionRules& rules) {
  const auto widen = [&](const char* name) { return inputs.at(name).to(Device::cpu).to(DType::f64).dense(); };
  const Tensor q = widen("q"), k = widen("k"), v = widen("v");
  const std::int64_t heads = q.shape()[1], queries = q.shape()[2], size = q.shape()[3];
  const std::int64_t shared_heads = k.shape()[1], keys = k.shape()[2], width = v.shape()[3];
  Tensor output(DType::f64, {q.shape()[0], heads, queries, width});
  std::vector<Seen> seen;
  for (std::int64_t row = 0; row < q.size() / size; ++row) {
    ScoreAt at{.batch = row / queries / heads, .head = row / queries % heads, .query = row % queries, .key = 0};
    const std::int64_t first_key = (at.batch * shared_heads + at.head * shared_heads / heads) * keys;
    const double* query = q.data<double>() + row * size;
    seen.clear();
    for (; at.key < keys; ++at.key) {
      if (rules.causal && keys - at.key < queries - at.query) break;
      if (rules.visible && !rules.visible(at)) continue;
      const double score =
          std::inner_product(query, query + size, k.data<double>() + (first_key + at.key) * size, 0.0) /
          std::sqrt(static_cast<double>(size));
      seen.emplace_back(rules.score ? rules.score(score, at) : score, v.data<double>() + (first_key + at.key) * width);
    }
    write_average(seen, width, output.data<double>() + row * width);
  }
  return output;
}

Tensors attention_inputs(const AttentionShape& shape, DType type) {
  return {{"q", Tensor::random(type, {shape.batch, shape.heads, shape.queries, shape.head_size}, 1)},
          {"k", Tensor::random(type, {shape.batch, shape.shared_heads, shape.keys, shape.head_size}, 2)},
          {"v", Tensor::random(type, {shape.batch, shape.shared_heads, shape.keys, shape.value_size}, 3)}};
}

}  // namespace weft::test
