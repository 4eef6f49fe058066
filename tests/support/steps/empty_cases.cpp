#include <doctest/doctest.h>
#include <weft/trace.h>

#include "dsl/graph/ir/specialize.h"
#include "dsl/tools/measure/agreement.h"
#include "tests/support/steps/cases.h"

namespace weft::test {
namespace {

using Outputs = std::vector<std::pair<std::string, Value>>;

Graph with_constants(const Graph& graph, const DimValues& dims) {
  GraphParts parts = graph.parts();
  const auto fix = [&](Dims& list) {
    for (Dim& dim : list) dim = graph::substitute(dim, dims);
  };
  for (GraphInput& input : parts.inputs) fix(*input.shape);
  for (Node& node : parts.nodes) {
    for (auto& [name, attribute] : node.attrs) {
      if (auto* list = std::get_if<Dims>(&attribute)) fix(*list);
    }
  }
  return Graph(std::move(parts));
}

}  // namespace

std::vector<EmptyCase> empty_cases(DType type) {
  const Dim n("n"), m("m");
  const auto f32 = [](Dims shape) { return TensorType{DType::f32, std::move(shape)}; };
  const std::vector<DimValues> usual = {{{"n", 0}, {"m", 3}}, {{"n", 5}, {"m", 0}}, {{"n", 5}, {"m", 3}}};
  std::vector<EmptyCase> cases;
  const auto add = [&](const char* name, const std::function<Outputs(Tracer&)>& define) {
    Tracer tracer;
    cases.push_back({name, tracer.finish(define(tracer)), usual});
  };
  add("maps and views", [&](Tracer& t) -> Outputs {
    const Value x = t.input("x", f32({n, m, 4}));
    return {{"y", reshape(transpose(exp(x) + 1), {2, 2 * m, n})}, {"odd", slice(x, 0, 0, n, 2)}, {"same", x}};
  });
  add("a sum and a mean", [&](Tracer& t) -> Outputs {
    const Value x = t.input("x", f32({m, n})), doubled = x * 2;
    return {{"doubled", doubled}, {"sum", sum(doubled, {1}) + 1}, {"mean", mean(x, {1})}};
  });
  add("a sum of a norm",
      [&](Tracer& t) -> Outputs { return {{"y", sum(softmax(layer_norm(t.input("x", f32({m, n})))), {1})}}; });
  add("a sum of a reshape", [&](Tracer& t) -> Outputs {
    return {{"y", sum(reshape(transpose(exp(t.input("x", f32({n, m, 4})))), {2, 2 * m * n}), {1})}};
  });
  add("a product", [&](Tracer& t) -> Outputs {
    const Value a = t.input("a", {type, {m, 8 * n}}), b = t.input("b", {type, {8 * n, 24}});
    t.input("sized", f32({n}));
    return {{"y", relu(matmul(a, b) + t.input("bias", {type, {24}}))}};
  });
  add("a concat", [&](Tracer& t) -> Outputs {
    const Value past = t.input("past", f32({2, n, 3})), fresh = t.input("fresh", f32({2, m, 3}));
    return {{"y", concat({past, fresh * 2, past}, 1) + 1}};
  });
  add("attention", [&](Tracer& t) -> Outputs {
    const Value q = t.input("q", {type, {2, m, 16}}), k = t.input("k", {type, {2, n, 16}});
    return {{"y", matmul(softmax(matmul(q, transpose(k, {0, 2, 1}))), k)}};
  });
  add("a pad, a pool, a scan and an argmax", [&](Tracer& t) -> Outputs {
    const Value x = t.input("x", f32({n, m}));
    const Value padded = weft::apply("pad", {x}, {{"before", Dims{2}}, {"after", Dims{1}}, {"value", 7.0}})[0];
    return {{"padded", padded},
            {"pooled", weft::apply("max_pool", {padded}, {{"kernel", Dims{2}}})[0]},
            {"totals", sum(weft::apply("cumsum", {x}, {{"axis", 1}})[0], {1})},
            {"order", weft::apply("argsort", {padded}, {{"axis", 1}, {"count", 2}})[0]},
            {"best", weft::apply("argmax", {concat({x, t.input("last", f32({n, 1}))}, 1)}, {{"axis", 1}})[0]}};
  });
  add("a gather", [&](Tracer& t) -> Outputs {
    return {{"y", gather(t.input("table", f32({7, m})), t.input("ids", {DType::i32, {n}}))}};
  });
  add("updates of states", [&](Tracer& t) -> Outputs {
    const Value position = t.input("position", {DType::i32, {}});
    return {{"a", write_rows(t.input("first", f32({6, 4})), t.input("x", f32({n, 4})) + 1, position)},
            {"b", write_rows(t.input("second", f32({6, 4})), t.input("y", f32({m, 4})) + 2, position)}};
  });
  return cases;
}

Tensors inputs_for(const Graph& graph, const DimValues& dims) {
  Tensors inputs;
  for (const GraphInput& input : graph.parts().inputs) {
    const Tensor tensor = Tensor::random(*input.type, evaluate(*input.shape, dims), inputs.size());
    if (!is_float(tensor.type())) std::fill_n(tensor.data<char>(), tensor.bytes(), 0);
    // As in PyTorch, an empty tensor has no memory at all.
    inputs[input.name] =
        tensor.size() > 0 ? tensor : Tensor::wrap(nullptr, tensor.type(), tensor.shape(), tensor.strides());
  }
  return inputs;
}

void check_empty_case(const EmptyCase& each, const GraphRunner& runner, bool as_constants) {
  CAPTURE(each.name);
  const GraphCall symbolic = as_constants ? nullptr : runner(each.graph);
  for (const DimValues& dims : each.calls) {
    if (as_constants && dims.at("n") * dims.at("m") > 0) continue;
    INFO("n = ", dims.at("n"), ", m = ", dims.at("m"));
    const GraphCall call = as_constants ? runner(with_constants(each.graph, dims)) : symbolic;
    const Tensors actual = call(inputs_for(each.graph, dims));
    for (const auto& [name, expected] : interpret(each.graph, inputs_for(each.graph, dims))) {
      CAPTURE(name);
      // A bundle renames an output that is an input.
      const Tensor made = actual.at(actual.contains(name) ? name : name + "_out").to(Device::cpu);
      REQUIRE(describe(made) == describe(expected));
      CHECK_FALSE(compare_tensors(made, expected, made.type() == DType::f32 ? 1e-5 : 1e-2, 1).mismatch);
    }
  }
}

void check_symbolic_steps(const GraphRunner& runner) {
  const Dim n("n");
  Tracer tracer;
  const Value x = tracer.input("x", {DType::i32, {n, 3}});
  const Value even = slice(x, 0, 0, n, 2), every_sixth = slice(even * 2, 0, 0, even.shape()[0], 3);
  const GraphCall call = runner(tracer.finish({{"even", even}, {"sixth", every_sixth + 1}}));
  for (const std::int64_t rows : {0, 1, 2, 7, 12, 37}) {
    CAPTURE(rows);
    const Tensor input(DType::i32, {rows, 3});
    for (int i = 0; i < input.size(); ++i) input.data<int>()[i] = i;
    const Tensors outputs = call({{"x", input}});
    for (const auto& [name, step, scale, offset] : {std::tuple{"even", 2, 1, 0}, std::tuple{"sixth", 6, 2, 1}}) {
      std::vector<int> expected;
      for (int i = 0; i < input.size(); ++i) {
        if (i / 3 % step == 0) expected.push_back(i * scale + offset);
      }
      const Tensor made = outputs.at(name).to(Device::cpu).dense();
      CHECK(std::vector(made.data<int>(), made.data<int>() + made.size()) == expected);
    }
  }
}

}  // namespace weft::test
