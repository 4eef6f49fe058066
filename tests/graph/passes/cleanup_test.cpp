// decompose, cse, constant_fold, simplify and dce.

#include <doctest/doctest.h>

#include <cmath>

#include "dsl/graph/ir/edges.h"
#include "tests/graph/passes/graphs.h"

namespace weft::test {
namespace {

struct Cleanup : Sketch {
  Value x = input({3, 3, 3});

  /// Of a pass on just what the outputs need.
  PassResult after(const std::string& pass, const std::vector<Value>& outputs, const PassOptions& options = {},
                   double epsilon = 1e-12) {
    return checked_pass(pass, run_pass("dce", graph(outputs)).graph, options, epsilon);
  }
  int changes(const std::string& pass, const std::vector<Value>& outputs) { return after(pass, outputs).changes; }
};

/// Two outputs: its input times the attribute `by`, and its input.
std::vector<Value> user_op(const Value& x, double by) {
  static const bool registered = [] {
    register_op(
        "times_and_same",
        {.infer = [](const std::vector<TensorType>& in, const Attributes&) { return std::vector{in[0], in[0]}; },
         .run =
             [](const std::vector<Tensor>& in, const std::vector<Tensor>& out, const Attributes& attrs) {
               out[0].copy_from((Value(in[0]) * std::get<double>(attrs.at("by"))).tensor());
               out[1].copy_from(in[0]);
             }});
    return true;
  }();
  REQUIRE(registered);
  return weft::apply("times_and_same", {x}, {{"by", by}});
}

TEST_CASE_FIXTURE(Cleanup, "decompose writes out softmax and the norms, and keeps flash_attn") {
  const PassResult result =
      after("decompose", {softmax(x, 0), rms_norm(x), layer_norm(x, weight({3})), flash_attn(x, x, x)});
  CHECK(result.changes == 3);
  for (const char* op : {"softmax", "rms_norm", "layer_norm"}) CHECK(count_of(result.graph, op) == 0);
  CHECK(count_of(result.graph, "flash_attn") == 1);
}

TEST_CASE_FIXTURE(Cleanup, "cse merges by value, and outputs keep their names") {
  CHECK(changes("cse", {exp(x * 2) - exp(2 * x)}) == 3);
  CHECK(changes("cse", {tanh(x), tanh(x), tanh(x), tanh(x)}) == 3);
  CHECK(changes("cse", {x + NAN, x - NAN}) == 1);
  CHECK(changes("cse", {split(x, 1, {1, 2})[0], split(x, 1, {1, 2})[1]}) == 1);
  CHECK(changes("cse", {user_op(x, 2)[0], user_op(x, 2)[1]}) == 1);
  const Tensor table = Tensor::random(DType::f64, {3, 3}, 1);
  CHECK(changes("cse", {x + table.permute({1, 0}), x * table.permute({1, 0}).dense()}) == 1);
  CHECK(changes("cse", {x + table.permute({1, 0}), x * table}) == 0);
}

TEST_CASE_FIXTURE(Cleanup, "cse keeps apart what differs") {
  const Value y = input({3, 3, 3});
  CHECK(changes("cse", {x - y, y - x}) == 0);
  CHECK(changes("cse", {softmax(x, 0), softmax(x, 1)}) == 0);
  CHECK(changes("cse", {sum(x, {0}, true), sum(x, {0}, false)}) == 0);
  CHECK(changes("cse", {rms_norm(x, std::nullopt, 1e-5), rms_norm(x, std::nullopt, 1e-6)}) == 0);
  CHECK(changes("cse", {x * 0.0, x * -0.0}) == 0);
  CHECK(changes("cse", {causal_mask(x, 0.0), causal_mask(x, -0.0)}) == 0);
  CHECK(changes("cse", {user_op(x, 0.0)[0], user_op(x, -0.0)[0]}) == 0);
  CHECK(changes("cse", {x + filled(2, {3, 1}), x + filled(2, {1, 3})}) == 0);
  CHECK(changes("cse", {x + filled(0, {}, DType::f32), x + filled(0, {}, DType::i32)}) == 0);
  CHECK(changes("cse", {x + param(filled(2)), x + param(filled(2))}) == 0);
}

TEST_CASE_FIXTURE(Cleanup, "constant_fold evaluates expressions of parameters") {
  const Value w = weight({3, 3});
  const Value inner = tanh(matmul(w, transpose(w)) + 1);
  const PassResult result = after("constant_fold", {x * inner, sum(inner)}, {}, 0);
  CHECK(result.changes == 5);
  const Graph swept = run_pass("dce", result.graph).graph;
  CHECK(swept.parts().nodes.size() == 1);
  CHECK(swept.parts().params.size() == 2);
}

TEST_CASE_FIXTURE(Cleanup, "constant_fold makes a view of a weight without a copy") {
  const Tensor table = Tensor::random(DType::f64, {9, 8}, 1);
  const Value view = split(slice(transpose(param(table)), 1, 0, 9, 2), 0, {3, 5})[0];
  const PassResult result = after("constant_fold", {view, reshape(view, {15})}, {}, 0);
  CHECK(result.graph.parts().nodes.empty());
  CHECK(graph::known_value(result.graph, "y0")->data() == table.data());
}

TEST_CASE_FIXTURE(Cleanup, "constant_fold leaves what is costly, symbolic, a user's or bound to fail") {
  const auto folds = [&](const Value& y) {
    return run_pass("constant_fold", run_pass("dce", graph({y})).graph).changes;
  };
  CHECK(folds(weight({100000, 1}) * weight({100000})) == 0);
  CHECK(folds(weight({30, 1}) * weight({30})) == 1);
  CHECK(folds(matmul(weight({512, 512}), weight({512, 512}))) == 0);
  CHECK(folds(cast(weight({512, 512}, DType::bf16), DType::f32)) == 0);
  CHECK(folds(user_op(weight({3}), 2)[0]) == 0);
  CHECK(folds(gather(weight({3}), filled(7, {1}, DType::i32))) == 0);
  CHECK(folds(input({Dim("n")}) + slice(weight({64}), 0, 0, Dim("n"))) == 0);
}

TEST_CASE_FIXTURE(Cleanup, "simplify drops what changes nothing") {
  CHECK(changes("simplify", {x * 1, 1 * x, x / 1, -0.0 + x, x - 0, x + -0.0, x * filled(1, {3, 1})}) == 7);
  CHECK(changes("simplify", {input({3}, DType::i64) + 0}) == 1);
  CHECK(after("simplify", {x + 0, 0 + x, x - -0.0}, {.fast_math = true}).changes == 3);
  CHECK(changes("simplify", {-(-x), -(-(-(-x)))}) == 3);
  CHECK(changes("simplify", {-(-x * 1)}) == 2);
  CHECK(changes("simplify", {transpose(transpose(x, {1, 2, 0}), {2, 0, 1})}) == 1);
  CHECK(run_passes(graph({exp(-(-x) * 1 - 0)})).parts().nodes.size() == 1);
}

TEST_CASE_FIXTURE(Cleanup, "simplify leaves near misses") {
  CHECK(changes("simplify", {x + 0, 0 + x, x - -0.0, x + filled(-0.0, {}, DType::i32), 0 - x, 1 / x, x * 0, x + 1,
                             x * (1 + 1e-15), x / 3}) == 0);
  CHECK(changes("simplify", {transpose(transpose(x, {1, 2, 0}), {1, 2, 0})}) == 0);
  const Tensor nearly_ones = filled(1, {3});
  nearly_ones.set({2}, 2);
  CHECK(changes("simplify", {x * nearly_ones}) == 0);
  for (const Value& inner : {-x, transpose(x)}) {
    CHECK(changes("simplify", {-inner, transpose(inner)}) == 0);
  }
  const Value negated = -x;
  CHECK(changes("simplify", {-negated, negated}) == 0);
}

TEST_CASE_FIXTURE(Cleanup, "simplify keeps a 1 or a 0 that broadcasts or promotes") {
  CHECK(changes("simplify", {x * filled(1, {2, 1, 1, 1}), x - filled(0, {1, 1, 1, 1})}) == 0);
  CHECK(changes("simplify", {input({3}, DType::f32) * filled(1, {3})}) == 0);
  CHECK(changes("simplify", {input({3}, DType::i32) + filled(0), input({3}, DType::i32) / 1}) == 0);
  CHECK(changes("simplify", {input({3}, DType::f16) * filled(1)}) == 1);
}

TEST_CASE_FIXTURE(Cleanup, "only fast_math turns a division into a product") {
  const auto divisions = [&](const Value& y) {
    CHECK(count_of(run_passes(graph({y})), "div") == 1);
    return count_of(after("simplify", {y}, {.fast_math = true}, 1e-3).graph, "div");
  };
  CHECK(divisions(x / 3) == 0);
  CHECK(divisions(x / 4) == 0);
  CHECK(divisions(x / weight({3})) == 0);
  CHECK(divisions(input({5}, DType::f16) / 3) == 0);
  CHECK(divisions(input({}, DType::f16) / filled(3, {}, DType::f16)) == 0);
  CHECK(divisions(input({5}, DType::i32) / 3) == 0);
  CHECK(divisions(3 / x) == 1);
  CHECK(divisions(x / 0) == 1);
  CHECK(divisions(x / 1e-320) == 1);
}

TEST_CASE_FIXTURE(Cleanup, "dce drops unused nodes and parameters, and keeps inputs") {
  exp(input({3}) * weight({3}));
  const Value kept = weight({2});
  const PassResult result = checked_pass("dce", graph({split(x, 0, {1, 2})[1], kept}), {}, 0);
  CHECK(result.changes == 3);
  CHECK(count_of(result.graph, "split") == 1);
  CHECK(result.graph.parts().params.size() == 1);
  CHECK(result.graph.parts().inputs.size() == 2);
}

}  // namespace
}  // namespace weft::test
