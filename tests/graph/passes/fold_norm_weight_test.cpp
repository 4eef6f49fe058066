#include <doctest/doctest.h>

#include "tests/graph/passes/graphs.h"

namespace weft::test {
namespace {

constexpr PassOptions always{.always_fold_norm_weight = true};

/// Every extent is the same, so that a wrong axis still fits.
struct Norm : Sketch {
  Value x = input({6, 6});
  Value gain = weight({6});
  Value normed = rms_norm(x, gain);
  Value w = weight({6, 6});

  /// The same with the norm whole or decomposed, and with views of weights folded or not.
  int folds(const std::vector<Value>& outputs, const PassOptions& options = {}, double epsilon = 1e-12) {
    const Graph whole = graph(outputs);
    const int changes = checked_pass("fold_norm_weight", whole, options, epsilon).changes;
    for (const std::vector<std::string>& first :
         {std::vector<std::string>{"decompose"}, {"decompose", "constant_fold"}}) {
      CHECK(checked_pass("fold_norm_weight", run_passes(whole, first), options, epsilon).changes == changes);
    }
    return changes;
  }
};

TEST_CASE_FIXTURE(Norm, "a gain folds into every weight that consumes it") {
  CHECK(folds({matmul(normed, w), matmul(normed, weight({2, 6, 3})), matmul(normed, weight({6}))}) == 1);
  CHECK(folds({matmul(normed, transpose(w)), gain * 2}) == 1);
  CHECK(folds({matmul(w, transpose(normed))}) == 1);
  CHECK(folds({matmul(gain * rms_norm(x), w)}) == 1);
  CHECK(folds({matmul(x / sqrt(mean(x * x, {1}, true) + 1e-6) * gain, w)}) == 1);
  CHECK(folds({matmul(rms_norm(input({Dim("n"), 6}), gain), w)}) == 1);
  CHECK(run_passes(graph({matmul(normed, w)})).parts().params.size() == 1);
}

TEST_CASE_FIXTURE(Norm, "a gain folds through views that keep its axis whole") {
  CHECK(folds({matmul(reshape(normed, {2, 3, 6}), w)}) == 1);
  CHECK(folds({matmul(slice(normed, 0, 5, 6), w)}) == 1);
  CHECK(folds({matmul(gather(normed, input({2, 2}, DType::i32)), w)}) == 1);
  CHECK(folds({matmul(split(normed, 0, {2, 4})[1], w)}) == 1);

  CHECK(folds({matmul(transpose(normed), w)}) == 0);
  CHECK(folds({matmul(w, normed)}) == 0);
  CHECK(folds({matmul(reshape(normed, {12, 3}), weight({3, 3}))}) == 0);
  CHECK(folds({matmul(slice(normed, 1, 0, 3), weight({3, 3}))}) == 0);
  CHECK(folds({matmul(gather(normed, input({6}, DType::i32), 1), w)}) == 0);
}

TEST_CASE_FIXTURE(Norm, "a gain stays when the norm has another user or something is not known") {
  CHECK(folds({matmul(normed, w), normed}, always) == 0);
  CHECK(folds({matmul(normed, w) + normed}, always) == 0);
  CHECK(folds({matmul(normed, w), matmul(normed, input({6, 6}))}, always) == 0);
  CHECK(folds({matmul(normed, normed)}, always) == 0);
  CHECK(folds({matmul(rms_norm(x, input({6})), w)}, always) == 0);
  CHECK(folds({matmul(rms_norm(x) * weight({6, 1}), w)}, always) == 0);
  CHECK(folds({matmul(layer_norm(x, gain, weight({6})), w)}, always) == 0);
}

TEST_CASE_FIXTURE(Norm, "a shared or tied weight is copied only on request, and its other users keep it") {
  const Tensor table = Tensor::random(DType::f64, {6, 6}, 9);
  const Value embedding = param(table);
  const Value tokens = input({6}, DType::i32);
  const std::vector<std::vector<Value>> cases = {
      {matmul(normed, w), matmul(x, w)},
      {matmul(normed, w), w},
      {matmul(normed, weight({6, 6})), matmul(normed, w), x + w},
      {matmul(rms_norm(gather(embedding, tokens), gain), transpose(embedding))},
      {matmul(normed, param(table.permute({1, 0}))), gather(embedding, tokens)}};
  for (const std::vector<Value>& outputs : cases) {
    CHECK(folds(outputs) == 0);
    CHECK(folds(outputs, always) == 1);
  }
  CHECK(folds({matmul(normed, w), matmul(rms_norm(x, weight({6})), w)}, always) == 2);
  CHECK(table.get({1, 2}) == Tensor::random(DType::f64, {6, 6}, 9).get({1, 2}));
}

TEST_CASE_FIXTURE(Norm, "a gain folds into halves only on request, and never if they would overflow") {
  for (const DType type : {DType::f16, DType::bf16}) {
    const Value y = matmul(rms_norm(input({5, 6}, type), weight({6}, type)), weight({6, 3}, type));
    CHECK(folds({y}, {}, 0.05) == 0);
    CHECK(folds({y}, always, 0.05) == 1);
  }
  const Value large = param(filled(300, {6}, DType::f16));
  CHECK(folds({matmul(rms_norm(input({5, 6}, DType::f16), large), param(filled(300, {6, 1}, DType::f16)))}, always,
              0.05) == 0);
}

}  // namespace
}  // namespace weft::test
