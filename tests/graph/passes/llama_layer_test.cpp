#include "apps/examples/llama_layer/llama_layer.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "dsl/graph/ir/edges.h"
#include "dsl/tools/measure/agreement.h"
#include "tests/graph/passes/graphs.h"

namespace weft::test {
namespace {

struct Layer {
  llama::Config config{.type = DType::f64};
  Tensors weights = llama::random_weights(config, 1);
  Graph graph = llama::trace_layer(config, weights);
  Tensor x = Tensor::random(config.type, {config.tokens, config.width}, 100);

  Tensor run(const Graph& version) const { return interpret(version, {{"x", x}}).at("y"); }
};

using Row = std::vector<double>;

/// The layer in plain loops, a token and a head at a time.
Tensor plain_layer(const llama::Config& c, const Tensors& weights, const Tensor& x) {
  const auto linear = [&](const Row& in, const char* name) {
    const Tensor& w = weights.at(name);
    Row out(w.shape()[0]);
    for (std::int64_t i = 0; i < w.size(); ++i) out[i / in.size()] += w.data<double>()[i] * in[i % in.size()];
    return out;
  };
  const auto norm = [&](Row row, const char* gain) {
    double squares = 0;
    for (const double value : row) squares += value * value;
    for (int i = 0; i < c.width; ++i) row[i] *= weights.at(gain).get({i}) / std::sqrt(squares / c.width + 1e-5);
    return row;
  };
  const auto rope = [&](Row row, int token) {
    for (int i = 0; i < std::ssize(row); i += 2) {
      const double angle = token / std::pow(10000.0, static_cast<double>(i % c.head_size) / c.head_size);
      const double even = row[i];
      row[i] = even * std::cos(angle) - row[i + 1] * std::sin(angle);
      row[i + 1] = even * std::sin(angle) + row[i + 1] * std::cos(angle);
    }
    return row;
  };
  Tensor y(DType::f64, x.shape());
  std::vector<Row> keys;
  std::vector<Row> values;
  for (int t = 0; t < c.tokens; ++t) {
    Row h(x.data<double>() + t * c.width, x.data<double>() + (t + 1) * c.width);
    const Row q = rope(linear(norm(h, "attn_norm"), "wq"), t);
    keys.push_back(rope(linear(norm(h, "attn_norm"), "wk"), t));
    values.push_back(linear(norm(h, "attn_norm"), "wv"));
    Row mixed(q.size());
    for (int head = 0; head < c.query_heads; ++head) {
      const std::int64_t mine = head * c.head_size;
      const std::int64_t shared = head / (c.query_heads / c.kv_groups) * c.head_size;
      double total = 0;
      for (int s = 0; s <= t; ++s) {
        double dot = 0;
        for (int i = 0; i < c.head_size; ++i) dot += q[mine + i] * keys[s][shared + i];
        const double weight = std::exp(dot / std::sqrt(c.head_size));
        total += weight;
        for (int i = 0; i < c.head_size; ++i) mixed[mine + i] += weight * values[s][shared + i];
      }
      for (int i = 0; i < c.head_size; ++i) mixed[mine + i] /= total;
    }
    std::ranges::transform(h, linear(mixed, "wo"), h.begin(), std::plus());
    Row hidden = linear(norm(h, "ffn_norm"), "w_up");
    std::ranges::transform(linear(norm(h, "ffn_norm"), "w_gate"), hidden, hidden.begin(),
                           [](double gate, double up) { return gate / (1 + std::exp(-gate)) * up; });
    std::ranges::transform(h, linear(hidden, "w_down"), y.data<double>() + t * c.width, std::plus());
  }
  return y;
}

TEST_CASE_FIXTURE(Layer, "the Llama layer has 9 matmuls, and agrees with eager execution and with plain loops") {
  CHECK(count_of(graph, "matmul") == 9);
  const Value eager = llama::layer(config, x, llama::Weights(weights.begin(), weights.end()));
  CHECK_FALSE(compare_tensors(run(graph), eager.tensor(), 0).mismatch);
  CHECK(compare_tensors(run(graph), plain_layer(config, weights, x), 0).max_abs_diff < 1e-12);
}

TEST_CASE_FIXTURE(Layer, "its attention matches, but not after decompose") {
  const PassResult matched = run_pass("match_attention", graph);
  CHECK(matched.changes == 1);
  CHECK(count_of(matched.graph, "matmul") == 7);
  CHECK(run_pass("match_attention", run_pass("decompose", graph).graph).changes == 0);
}

TEST_CASE_FIXTURE(Layer, "cse merges the tables of q and k") {
  const auto tables = [](const Graph& version) {
    return std::ranges::count_if(version.parts().nodes, [&](const Node& node) {
      return node.op == "constant" && version.type_of(node.outputs[0]).shape.size() == 2 &&
             graph::users_of(version, node.outputs[0])[0]->op == "mul";
    });
  };
  const PassResult merged = run_pass("cse", graph);
  CHECK(tables(graph) == 4);
  CHECK(tables(merged.graph) == 2);
  CHECK(merged.changes == 2);
}

TEST_CASE_FIXTURE(Layer, "both gains fold, into Q, K and V and into gate and up") {
  const Graph before = run_passes(graph, {"match_attention", "decompose", "cse", "constant_fold", "simplify"});
  const PassResult folded = run_pass("fold_norm_weight", before);
  CHECK(folded.changes == 2);
  const Graph swept = run_pass("dce", folded.graph).graph;
  CHECK(swept.parts().params.size() == 7);
  std::set<std::string> unchanged;
  for (const auto& [name, original] : weights) {
    for (const auto& [new_name, tensor] : swept.parts().params) {
      if (tensor.data() == original.data()) unchanged.insert(name);
    }
  }
  CHECK(unchanged == std::set<std::string>{"wo", "w_down"});
}

TEST_CASE_FIXTURE(Layer, "its error stays under 1e-12 after every pass, and a second run changes nothing") {
  const Tensor expected = run(graph);
  for (const std::string& name : default_passes()) {
    CAPTURE(name);
    graph = run_pass(name, graph).graph;
    CHECK(compare_tensors(run(graph), expected, 0).max_abs_diff < 1e-12);
  }
  for (const std::string& name : default_passes()) CHECK(run_pass(name, graph).changes == 0);
}

TEST_CASE("the layer follows its config") {
  const llama::Config config{
      .width = 10, .query_heads = 6, .kv_groups = 3, .head_size = 4, .ffn = 7, .tokens = 5, .type = DType::f64};
  const Tensors weights = llama::random_weights(config, 2);
  const Tensor x = Tensor::random(DType::f64, {5, 10}, 100);
  const Tensor y = interpret(run_passes(llama::trace_layer(config, weights)), {{"x", x}}).at("y");
  CHECK(compare_tensors(y, plain_layer(config, weights, x), 0).max_abs_diff < 1e-12);
}

}  // namespace
}  // namespace weft::test
