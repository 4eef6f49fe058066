#include <thread>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ir/edges.h"
#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

GraphParts sample() {
  return {.inputs = {{"x", DType::f32, Dims{Dim("n"), 3}}, {"unused", DType::i32, Dims{}}},
          .params = {{"w", make_tensor(DType::f32, {3}, {1, 2, 3})}},
          .nodes = {{"constant", {}, {"c"}, {{"value", make_tensor(DType::f32, {}, {0.0})}}},
                    {"sub", {"x", "c"}, {"a"}},
                    {"mul", {"x", "w"}, {"b"}},
                    {"causal_mask", {"b"}, {"masked"}, {{"fill", 0.0}}},
                    {"split", {"masked"}, {"p", "q", "r"}, {{"axis", 1}}},
                    {"div", {"a", "p"}, {"y"}}},
          .outputs = {"y", "b"}};
}

TEST_CASE("nodes keep an order in which they can run, and are put in one otherwise") {
  GraphParts parts = sample();
  std::vector<std::string> order;
  const Graph given(parts);
  for (const Node& node : given.parts().nodes) order.push_back(node.outputs[0]);
  CHECK(order == std::vector<std::string>{"c", "a", "b", "masked", "p", "y"});

  std::ranges::reverse(parts.nodes);
  const Graph reversed(parts);
  for (const Node& node : reversed.parts().nodes) {
    for (const std::string& input : node.inputs) {
      if (const Node* producer = graph::producer_of(reversed, input)) CHECK(producer < &node);
    }
  }
}

TEST_CASE("edges give a value's producer, users and known elements") {
  const Graph graph(sample());
  const std::vector<Node>& nodes = graph.parts().nodes;
  CHECK(graph::producer_of(graph, "q") == &nodes[4]);
  CHECK(graph::producer_of(graph, "w") == nullptr);
  CHECK(graph::users_of(graph, "x") == std::vector{&nodes[1], &nodes[2]});
  CHECK(graph::is_output(graph, "b"));
  CHECK(!graph::is_output(graph, "a"));
  CHECK(values_of(*graph::known_value(graph, "w")) == Values{1, 2, 3});
  CHECK(values_of(*graph::known_value(graph, "c")) == Values{0});
  CHECK(graph::known_value(graph, "x") == nullptr);
}

TEST_CASE("a graph prints with its types") {
  CHECK(to_string(Graph(sample())) == R"(input x: f32[n, 3]
input unused: i32[]
param w: f32[3]
c: f32[] = constant(value=f32[] {0})
a: f32[n, 3] = sub(x, c)
b: f32[n, 3] = mul(x, w)
masked: f32[n, 3] = causal_mask(b, fill=0)
p: f32[n, 1], q: f32[n, 1], r: f32[n, 1] = split(masked, axis=1, sizes=[1, 1, 1])
y: f32[n, 3] = div(a, p)
output y
output b
)");
}

std::string key_after(const std::function<void(GraphParts&)>& change) {
  GraphParts parts = sample();
  change(parts);
  return Graph(parts).key();
}

void rename(GraphParts& parts, const std::string& from, const std::string& to) {
  for (GraphInput& input : parts.inputs) input.name = input.name == from ? to : input.name;
  if (auto param = parts.params.extract(from)) parts.params[to] = param.mapped();
  for (Node& node : parts.nodes) {
    std::ranges::replace(node.inputs, from, to);
    std::ranges::replace(node.outputs, from, to);
  }
  std::ranges::replace(parts.outputs, from, to);
}

TEST_CASE("the key ignores inner names, the order of building, spellings and dead nodes") {
  const std::string key = Graph(sample()).key();
  CHECK(key_after([](GraphParts& g) { rename(g, "masked", "other"); }) == key);
  CHECK(key_after([](GraphParts& g) { rename(g, "w", "weights"); }) == key);
  CHECK(key_after([](GraphParts& g) { std::ranges::reverse(g.nodes); }) == key);
  CHECK(key_after([](GraphParts& g) { std::ranges::reverse(g.inputs); }) == key);
  CHECK(key_after([](GraphParts& g) { std::ranges::reverse(g.outputs); }) == key);
  CHECK(key_after([](GraphParts& g) { g.nodes[4].attrs = {{"axis", -1}, {"sizes", Dims{1, 1, 1}}}; }) == key);
  CHECK(key_after([](GraphParts& g) { g.nodes.push_back({"exp", {"y"}, {"dead"}}); }) == key);
  const Tensor strided = make_tensor(DType::f32, {3, 2}, {1, 9, 2, 9, 3, 9}).slice(1, 0, 1).reshape({3});
  CHECK(key_after([&](GraphParts& g) { g.params["w"] = strided; }) == key);
}

TEST_CASE("the key sees ops, wiring, attributes, constants, types, shapes and outer names") {
  std::vector<std::string> keys = {
      Graph(sample()).key(),
      key_after([](GraphParts& g) { g.nodes[1].op = "add"; }),
      key_after([](GraphParts& g) { std::ranges::reverse(g.nodes[1].inputs); }),
      key_after([](GraphParts& g) { g.nodes[5].inputs[1] = "q"; }),
      key_after([](GraphParts& g) { g.nodes[3].attrs["fill"] = -0.0; }),
      key_after([](GraphParts& g) { g.nodes[3].attrs["fill"] = 5e-324; }),
      key_after([](GraphParts& g) { g.nodes[0].attrs["value"] = make_tensor(DType::f32, {}, {-0.0}); }),
      key_after([](GraphParts& g) { g.nodes[0].attrs["value"] = make_tensor(DType::i32, {}, {0}); }),
      key_after([](GraphParts& g) { g.nodes[0].attrs["value"] = make_tensor(DType::f32, {1}, {0}); }),
      key_after([](GraphParts& g) { g.params["w"].set({2}, 4); }),
      key_after([](GraphParts& g) { g.inputs[0].type = DType::f64; }),
      key_after([](GraphParts& g) { g.inputs[0].shape->at(0) = 5; }),
      key_after([](GraphParts& g) { g.inputs[0].shape->at(0) = 6; }),
      key_after([](GraphParts& g) { rename(g, "x", "input"); }),
      key_after([](GraphParts& g) { rename(g, "y", "output"); }),
      key_after([](GraphParts& g) { g.outputs.pop_back(); }),
  };
  std::ranges::sort(keys);
  CHECK(std::ranges::adjacent_find(keys) == keys.end());
}

TEST_CASE("threads may ask for a key, register ops and use them at once") {
  const Graph shared(sample());
  std::vector<std::string> keys(8), types(8);
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    threads.emplace_back([&, i] {
      keys[i] = shared.key();
      const std::string name = "thread_op_" + std::to_string(i);
      register_op(name, {[](const auto& inputs, const auto&) { return inputs; },
                         [](const auto& in, const auto& out, const auto&) { out[0].copy_from(in[0]); }});
      types[i] = to_string(one_node(name, {f32({2})}).type_of("y0"));
    });
  }
  threads.clear();
  CHECK(keys == std::vector(8, Graph(sample()).key()));
  CHECK(types == std::vector<std::string>(8, "f32[2]"));
}

TEST_CASE("a builder's new names avoid those of the graph that it copies") {
  const Graph original(
      {.inputs = {{"x", DType::f32, Dims{2}}}, .nodes = {{"neg", {"x"}, {"exp_0"}}}, .outputs = {"exp_0"}});
  graph::Builder builder(original);
  const std::string name = builder.add("exp", {"x"});
  builder.add(original.parts().nodes[0]);
  CHECK(name != "exp_0");
  CHECK_ERROR(builder.add(original.parts().nodes[0]), "node exp_0 (neg): the name exp_0 is taken");
  const Graph built = std::move(builder).finish({name, "exp_0"});
  CHECK(built.key() == Graph(built.parts()).key());
}

TEST_CASE("a chain of 100,000 nodes, given backwards, is sorted, keyed, saved, loaded and run") {
  constexpr int length = 100'000;
  GraphParts parts = {.inputs = {{"v0", DType::i32, Dims{}}, {"step", DType::i32, Dims{}}}};
  for (int i = length; i > 0; --i) {
    parts.nodes.push_back({"add", {"v" + std::to_string(i - 1), "step"}, {"v" + std::to_string(i)}});
  }
  parts.outputs = parts.nodes[0].outputs;
  const Graph graph(parts);
  const TempDir folder;
  write_graph(folder.path() / "chain.json", graph);
  CHECK(read_graph(folder.path() / "chain.json").key() == graph.key());
  const Tensors inputs = {{"v0", scalar(7, DType::i32).tensor()}, {"step", scalar(3, DType::i32).tensor()}};
  CHECK(interpret(graph, inputs).at(parts.outputs[0]).get({}) == 7 + 3 * length);

  parts.nodes.back().inputs[0] = parts.outputs[0];
  CHECK_ERROR(Graph{parts}, "which reads v99992, ..., which reads v100000");
}

}  // namespace
}  // namespace weft::test
