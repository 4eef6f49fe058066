#include <doctest/doctest.h>

#include <cfloat>
#include <cmath>

#include "tests/graph/passes/graphs.h"

namespace weft::test {
namespace {

Tensor causal(std::int64_t queries, std::int64_t keys, double hidden = -HUGE_VAL) {
  Tensor mask = filled(0, {queries, keys});
  for (std::int64_t i = 0; i < queries; ++i) {
    for (std::int64_t j = std::max<std::int64_t>(0, i + keys - queries + 1); j < keys; ++j) mask.set({i, j}, hidden);
  }
  return mask;
}

/// Every extent is the same, so that a wrong axis still fits.
struct Attention : Sketch {
  Value q = input({4, 4, 4});
  Value k = input({4, 4, 4});
  Value v = input({4, 4, 4});

  Value scores() const { return matmul(q, transpose(k, {0, 2, 1})); }
  Value attend(const Value& logits) const { return matmul(softmax(logits), v); }
  int matches(const std::vector<Value>& outputs, const PassOptions& options = {}) {
    const Graph before = graph(outputs);
    const PassResult result = checked_pass("match_attention", before, options);
    CHECK(count_of(result.graph, "flash_attn") == result.changes);
    return result.changes;
  }
};

TEST_CASE_FIXTURE(Attention, "attention matches with each kind of scale and mask") {
  CHECK(matches({attend(scores())}) == 1);
  CHECK(matches({attend(scores() * 0.3 + causal(4, 4))}) == 1);
  CHECK(matches({attend(Value(causal(4, 4).reshape({1, 4, 4})) + -0.3 * scores())}) == 1);
  CHECK(matches({attend(causal_mask(scores() / 3))}) == 1);
  CHECK(matches({attend(scores() * param(filled(0.5, {1, 1})) + param(causal(4, 4)))}) == 1);
}

TEST_CASE_FIXTURE(Attention, "attention matches with grouped heads, earlier keys and symbols") {
  const Dim n("n");
  q = input({2, 3, 5, 4});
  k = input({2, 1, 7, 4});
  v = input({2, 1, 7, 6});
  CHECK(matches({attend(matmul(q, transpose(k, {0, 1, 3, 2})) + causal(5, 7))}) == 1);
  q = input({3, n, 4});
  k = input({1, n, 4});
  v = input({3, n, 2});
  CHECK(matches({attend(causal_mask(scores()))}) == 1);
  q = input({3, 1, 4});
  CHECK(matches({attend(causal_mask(scores()))}) == 1);
  q = input({3, Dim("m"), 4});
  CHECK(matches({attend(causal_mask(scores()))}) == 0);
}

TEST_CASE_FIXTURE(Attention, "attention is left when an inner value is an output or has another user") {
  const Value product = scores();
  const Value scaled = product * 0.5;
  const Value masked = scaled + causal(4, 4);
  const Value weights = softmax(masked);
  const Value result = matmul(weights, v);
  for (const Value& inner : {product, scaled, masked, weights}) {
    CHECK(matches({result, inner}) == 0);
    CHECK(matches({result, tanh(inner)}) == 0);
  }
  CHECK(matches({result}) == 1);
}

TEST_CASE_FIXTURE(Attention, "attention is left when an axis is wrong") {
  CHECK(matches({attend(matmul(q, k))}) == 0);
  for (const std::vector<int>& perm : {std::vector{1, 0, 2}, {2, 1, 0}, {1, 2, 0}, {0, 1, 2}}) {
    CHECK(matches({attend(matmul(q, transpose(k, perm)))}) == 0);
  }
  CHECK(matches({matmul(softmax(scores(), 1), v)}) == 0);
  CHECK(matches({matmul(v, softmax(scores()))}) == 0);
  CHECK(matches({matmul(softmax(scores()), input({4}))}) == 0);
}

TEST_CASE_FIXTURE(Attention, "attention is left when the mask is not causal") {
  CHECK(matches({attend(scores() + causal(4, 4).permute({1, 0}))}) == 0);
  CHECK(matches({attend(scores() + causal(1, 4))}) == 0);
  CHECK(matches({attend(scores() + input({4, 4}))}) == 0);
  CHECK(matches({attend(scores() - causal(4, 4))}) == 0);
  CHECK(matches({attend(causal_mask(scores(), 0))}) == 0);
  for (const auto& [index, value] : {std::pair{Shape{3, 0}, -HUGE_VAL}, {{2, 1}, 0.5}, {{2, 3}, 0.0}, {{0, 1}, NAN}}) {
    const Tensor mask = causal(4, 4);
    mask.set(index, value);
    CHECK(matches({attend(scores() + mask)}) == 0);
  }
  const Value one_head_differs = concat({causal(4, 4), causal(4, 4), causal(4, 4), filled(0, {4, 4})}, 0);
  CHECK(matches({attend(scores() + reshape(one_head_differs, {4, 4, 4}))}) == 0);
}

TEST_CASE_FIXTURE(Attention, "a finite mask must be large, and without fast_math have one value") {
  const auto with = [&](double hidden) { return attend(scores() + causal(4, 4, hidden)); };
  CHECK(matches({with(-FLT_MAX)}) == 1);
  CHECK(matches({attend(causal_mask(scores(), -1e9))}) == 1);
  const Tensor uneven = causal(4, 4, -1e9);
  uneven.set({2, 3}, -2e9);
  CHECK(matches({attend(scores() + uneven)}) == 0);
  CHECK(matches({attend(scores() + uneven)}, {.fast_math = true}) == 1);
  CHECK(matches({with(-1e4)}) == 0);
  CHECK(matches({with(-1e4)}, {.fast_math = true}) == 1);
  CHECK(matches({with(-30)}, {.fast_math = true}) == 0);
}

TEST_CASE_FIXTURE(Attention, "attention is left when flash_attn would give something else") {
  CHECK(matches({attend(scores() * weight({4}))}) == 0);
  CHECK(matches({attend(2 / scores())}) == 0);
  CHECK(matches({attend(scores() * filled(2, {1, 1, 1, 1}))}) == 0);
  CHECK(matches({attend(scores() + causal(4, 4).reshape({1, 1, 4, 4}))}) == 0);
  q = input({4, 6, 4});  // The first two rows are hidden whole.
  CHECK(matches({attend(scores() + causal(6, 4))}) == 0);
  CHECK(matches({attend(causal_mask(scores()))}) == 0);
  q = input({4, 4, 4}, DType::f32);
  k = input({4, 4, 4}, DType::f32);
  CHECK(matches({attend(scores() + causal(4, 4))}) == 0);
}

TEST_CASE_FIXTURE(Attention, "two patterns that share a product give one match") {
  const Value shared = matmul(softmax(scores()), transpose(v, {0, 2, 1}));
  CHECK(matches({attend(shared)}) == 1);
}

}  // namespace
}  // namespace weft::test
