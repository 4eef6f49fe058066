#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ops/op.h"
#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

Graph expanded(const Graph& graph) {
  graph::Builder builder(graph);
  const Node& node = graph.parts().nodes[0];
  graph::op_of(node).as<graph::Composite>()->expand(builder, node);
  return std::move(builder).finish(graph.parts().outputs);
}

TEST_CASE("f32 arithmetic has the hardware's bits") {
  // Random bits cover every exponent, denormals included.
  const auto any_floats = [](std::uint64_t seed) {
    const Tensor bits = Tensor::random(DType::u32, {20'000}, seed);
    return Tensor::wrap(bits.data(), DType::f32, bits.shape(), bits.strides(), Device::cpu,
                        std::make_shared<Tensor>(bits));
  };
  const auto count_differences = [](const Value& result, const auto& expected) {
    int count = 0;
    for (int i = 0; i < result.tensor().size(); ++i) {
      const float x = result.tensor().data<float>()[i], y = expected(i);
      count += std::isnan(x) ? !std::isnan(y) : x != y || std::signbit(x) != std::signbit(y);
    }
    return count;
  };
  for (const auto& [first, second] :
       {std::pair(any_floats(1), any_floats(2)),
        {Tensor::random(DType::f32, {20'000}, 3), Tensor::random(DType::f32, {20'000}, 4)}}) {
    const Value x = first, y = second;
    const float *a = first.data<float>(), *b = second.data<float>();
    CHECK(count_differences(x + y, [&](int i) { return a[i] + b[i]; }) == 0);
    CHECK(count_differences(x - y, [&](int i) { return a[i] - b[i]; }) == 0);
    CHECK(count_differences(x * y, [&](int i) { return a[i] * b[i]; }) == 0);
    CHECK(count_differences(x / y, [&](int i) { return a[i] / b[i]; }) == 0);
    CHECK(count_differences(x * 0.1, [&](int i) { return a[i] * 0.1F; }) == 0);
    CHECK(count_differences(sqrt(x), [&](int i) { return std::sqrt(a[i]); }) == 0);
  }
}

TEST_CASE("integers wrap, and casts truncate, saturate and go through f32") {
  const Value extremes = make_tensor(DType::i32, {2}, {INT32_MAX, INT32_MIN});
  CHECK(values_of((extremes + 1).tensor()) == Values{INT32_MIN, INT32_MIN + 1});
  CHECK(values_of((extremes * extremes).tensor()) == Values{1, 0});
  CHECK(values_of((-extremes).tensor()) == Values{-INT32_MAX, INT32_MIN});
  const Value reals = make_tensor(DType::f32, {5}, {1.9, -1.9, NAN, 1e20, -INFINITY});
  CHECK(values_of(cast(reals, DType::i32).tensor()) == Values{1, -1, 0, INT32_MAX, INT32_MIN});
  // Just over a tie between two halves, which f32 rounds to the tie.
  CHECK(cast(scalar(1 + 0x1p-11 + 0x1p-40), DType::f16).tensor().get({}) == 1 + 0x1p-10);
}

TEST_CASE("an attribute with PyTorch's name has its meaning, or is refused") {
  const std::vector<TensorType> square(3, f32({4, 2})), cached = {f32({1, 2}), f32({4, 2}), f32({4, 2})};
  CHECK(to_string(one_node("flash_attn", square, {{"is_causal", true}})) ==
        to_string(one_node("flash_attn", square, {{"causal", true}})));
  CHECK(to_string(one_node("flash_attn", cached, {{"is_causal", false}})) == to_string(one_node("flash_attn", cached)));
  CHECK_ERROR(one_node("flash_attn", cached, {{"is_causal", true}}), "needs as many queries as keys");
  const TensorType ids = {DType::i64, {3}};
  CHECK(to_string(one_node("gather", {f32({5}), ids}, {{"dim", -1}})) ==
        to_string(one_node("gather", {f32({5}), ids})));
  for (const char* name : {"dim", "dims"}) {
    CHECK_ERROR(one_node("gather", {f32({5, 3}), ids}, {{name, 1}}), "PyTorch's gather picks single elements");
  }
}

TEST_CASE("a row of 300s in f16 normalises to 1, though their squares overflow f16") {
  const Tensors inputs = {{"x0", make_tensor(DType::f16, {512}, Values(512, 300))}};
  for (const auto& [op, value] : {std::pair("rms_norm", 1.0), {"layer_norm", 0.0}, {"softmax", 1.0 / 512}}) {
    const Graph graph = one_node(op, {{DType::f16, {512}}});
    CHECK(values_of(interpret(graph, inputs).at("y0")) == Values(512, value));
    CHECK(values_of(interpret(expanded(graph), inputs).at("y0")) == Values(512, value));
  }
}

TEST_CASE("each composite op's expansion agrees with its reference") {
  struct Case {
    std::string op;
    std::vector<Dims> shapes;
    Attributes attrs;
  };
  const Dim n("n"), m("m");
  const Attributes causal = {{"causal", true}};
  const std::vector<Case> cases = {
      {"softmax", {{3, n, 5}}, {{"axis", 1}}},
      {"softmax", {{1}}},
      {"rms_norm", {{n, 33}}},
      {"rms_norm", {{2, 3, n}, {n}}, {{"eps", 0.5}}},
      {"layer_norm", {{17}}},
      {"layer_norm", {{n, 9}, {9}}},
      {"layer_norm", {{n, 9}, {9}, {9}}, {{"eps", 0.5}}},
      {"flash_attn", {{n, 4}, {m, 4}, {m, 3}}, {{"scale", 0.3}}},
      {"flash_attn", {{2, n, 4}, {2, n, 4}, {2, n, 4}}, causal},
      {"flash_attn", {{2, n, 4}, {m, 4}, {1, m, 3}}, causal},
      {"flash_attn", {{1, m, 4}, {3, n, 4}, {2, 1, n, 3}}, causal},
      {"flash_attn", {{2, 6, m, 4}, {1, 2, n, 4}, {2, 2, n, 5}}, causal},
      {"flash_attn", {{6, n, 4}, {m, 4}, {2, 3, m, 5}}},
  };
  for (const auto& [type, bound] :
       {std::pair(DType::f64, 1e-13), {DType::f32, 4e-6}, {DType::f16, 4e-3}, {DType::bf16, 3.2e-2}}) {
    for (const Case& one : cases) {
      std::vector<TensorType> types;
      Tensors inputs;
      for (const Dims& shape : one.shapes) {
        inputs["x" + std::to_string(types.size())] =
            Tensor::random(type, evaluate(shape, {{"n", 7}, {"m", 4}}), types.size());
        types.push_back({type, shape});
      }
      const Graph graph = one_node(one.op, types, one.attrs), plain = expanded(graph);
      CAPTURE(to_string(plain));
      CHECK(plain.type_of("y0") == graph.type_of("y0"));
      for (const Node& node : plain.parts().nodes) CHECK(graph::kind_of(node) != graph::OpKind::composite);
      CHECK(largest_difference(interpret(plain, inputs).at("y0"), interpret(graph, inputs).at("y0")) <= bound);
    }
  }
}

/// Uses every function of <weft/trace.h>.
std::vector<std::pair<std::string, Value>> model(const Value& x, const Value& w, const Value& ids) {
  const Dim rows = x.shape()[0];
  const Value gain = Tensor::random(x.type(), {8}, 7);
  const Value h = matmul(rms_norm(x, gain) + layer_norm(gather(w, ids), gain, gain), w);
  const std::vector<Value> halves = split(h, -1, {4, 4});
  const Value q = transpose(reshape(rot_pairs(halves[0]), {rows, 2, -1}), {1, 0, 2});
  const Value attended = flash_attn(q, q, 2 - q, true) / 3 + softmax(causal_mask(q, 0.5), 0);
  const Value mixed = select(lt(h, x), gelu(h) * silu(x), maximum(relu(h), -erf(x))) - 1 / sqrt(1 + exp(tanh(h)));
  const Value counts = cast(eq(h, x), DType::i32) + ne(h, x) + le(h, x) + gt(h, x) + ge(h, x);
  const std::vector<Value> custom = weft::apply(scale_and_sum(), {slice(mixed, 0, -2, rows)}, {{"factor", 1.5}});
  return {{"attended", attended},
          {"joined", concat({custom[0], 0.5 * rsqrt(mixed * mixed + 1)}, 0)},
          {"reduced", sum(mixed, {0}) * mean(h) - reduce_max(h, {1}, true) - 1 + custom[1]},
          {"counts", counts * 2}};
}

TEST_CASE("the same model code gives the same bits eagerly and traced, at any length") {
  for (const DType type : {DType::f64, DType::f32, DType::bf16}) {
    const Tensor w = Tensor::random(type, {8, 8}, 1);
    Tracer tracer;
    const Graph graph = tracer.finish(
        model(tracer.input("x", {type, {Dim("n"), 8}}), tracer.param("w", w), tracer.input("ids", {DType::i32, {1}})));
    CHECK(graph.type_of("reduced").type == type);
    for (const std::int64_t rows : {2, 5}) {
      // Transposed, so that it is not dense.
      const Tensor x = Tensor::random(type, {8, rows}, 2).permute({1, 0}), ids = make_tensor(DType::i32, {1}, {-3});
      const Tensors outputs = interpret(graph, {{"x", x}, {"ids", ids}});
      for (const auto& [name, value] : model(x, w, ids)) CHECK(same_bits(value.tensor(), outputs.at(name)));
    }
  }
}

TEST_CASE("an eager value becomes a new constant each time that it meets a traced one") {
  Tracer tracer;
  const Value x = tracer.input("x", f32({2})), table = exp(Value(Tensor::random(DType::f32, {2}, 1)));
  const Graph graph = tracer.finish({{"y", x * table + table}});
  std::vector<std::string> ops;
  for (const Node& node : graph.parts().nodes) ops.push_back(node.op);
  CHECK(ops == std::vector<std::string>{"constant", "mul", "constant", "add"});
}

TEST_CASE("any value can be an output, under any name, and writing to an output changes nothing else") {
  const Tensor given = make_tensor(DType::f32, {2}, {1, 2}), weights = make_tensor(DType::f32, {2}, {3, 4});
  Tracer tracer;
  const Value x = tracer.input("x", f32({2})), w = tracer.param("w", weights);
  const Value y = -(-x) + tracer.param("neg_0", weights);
  const Graph graph = tracer.finish({{"x", x}, {"w", w}, {"copy", x}, {"neg_1", y}, {"again", y}, {"eager", weights}});
  const std::map<std::string, Values> expected = {{"x", {1, 2}},     {"w", {3, 4}},     {"copy", {1, 2}},
                                                  {"neg_1", {4, 6}}, {"again", {4, 6}}, {"eager", {3, 4}}};
  for (const auto& [name, tensor] : interpret(graph, {{"x", given}})) {
    CHECK(values_of(tensor) == expected.at(name));
    tensor.set({0}, 99);
  }
  CHECK(given.get({0}) == 1);
  CHECK(weights.get({0}) == 3);
}

TEST_CASE("a number never widens a float, and widens an integer only if it must") {
  const Value half = scalar(1, DType::f16), whole = make_tensor(DType::i32, {1}, {3});
  CHECK((half * 0.1).type() == DType::f16);
  CHECK((reshape(half, {1}) * 0.1).type() == DType::f16);
  CHECK((scalar(1) * 0.1).tensor().get({}) == 0.1);
  CHECK((whole * 2).type() == DType::i32);
  CHECK(same_bits((whole * 0.5).tensor(), make_tensor(DType::f32, {1}, {1.5})));
}

}  // namespace
}  // namespace weft::test
