#include <fmt/format.h>

#include "dsl/graph/edges.h"
#include "tests/graph/helpers.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

Graph from_text(const std::string& text) {
  const TempDir folder;
  write_file(folder.path() / "graph.json", text);
  return read_graph(folder.path() / "graph.json");
}

/// Through a folder that is renamed in between.
void check_round_trip(const Graph& graph) {
  const TempDir folder;
  fs::create_directory(folder.path() / "a");
  write_graph(folder.path() / "a" / "my graph.json", graph);
  fs::rename(folder.path() / "a", folder.path() / "b");
  const Graph again = read_graph(folder.path() / "b" / "my graph.json");
  CHECK(to_string(again) == to_string(graph));
  CHECK(again.key() == graph.key());
}

TEST_CASE("the stored version 1 file reads, and means what it says") {
  const Graph graph = read_graph(fs::path(WEFT_SOURCE_DIR) / "tests/graph/samples/version1.json");
  const Tensor x = Tensor::random(DType::f32, {3, 4}, 1), gain = make_tensor(DType::f32, {4}, {1, 2, -0.5, 4});
  const Tensors outputs = interpret(graph, {{"x", x}});
  CHECK(to_string(graph.type_of("z")) == "f32[4, tokens]");
  CHECK(same_bits(outputs.at("z"), softmax(transpose(rms_norm(x, gain))).tensor()));
  CHECK(same_bits(outputs.at("scaled"), (reduce_max(x, {0}) * 0.5).tensor()));
  check_round_trip(graph);
}

TEST_CASE("constants and parameters of every type and size keep their bits") {
  const Values awkward = {INFINITY, -INFINITY, NAN, -0.0, 0.1, 1e-40, 5e-324, 16777217, -3e38};
  for (const DType type : {DType::f64, DType::f32, DType::f16, DType::bf16, DType::i32, DType::boolean}) {
    GraphParts parts;
    for (const Tensor& tensor : {make_tensor(type, {3, 1, 3}, awkward), make_tensor(type, {}, {-0.0}),
                                 make_tensor(type, {1}, {-NAN}), Tensor::random(type, {300, 7}, 1).permute({1, 0})}) {
      const std::string number = std::to_string(parts.nodes.size());
      parts.nodes.push_back({"constant", {}, {parts.outputs.emplace_back("c" + number)}, {{"value", tensor}}});
      parts.params[parts.outputs.emplace_back("p" + number)] = tensor;
    }
    check_round_trip(Graph(parts));
  }
}

TEST_CASE("attributes keep their kinds and values") {
  for (const double fill : Values{-INFINITY, INFINITY, NAN, -0.0, 1e300, 0.1, 3}) {
    check_round_trip(one_node("causal_mask", {f32({2, 2})}, {{"fill", fill}}));
  }
  const Attributes attrs = {{"factor", 2.0},
                            {"whole", INT64_MIN},
                            {"flag", true},
                            {"text", "NaN \"Infinity\" \\"},
                            {"like a number", "inf"},
                            {"none", Dims{}},
                            {"sizes", Dims{-1, Dim("2*n + 1")}},
                            {"small", Tensor::random(DType::bf16, {2, 2}, 1)},
                            {"large", Tensor::random(DType::f32, {100}, 2)},
                            {"bytes", Tensor::random(DType::u8, {3}, 3)}};
  check_round_trip(one_node(scale_and_sum(), {f32({Dim("n")})}, attrs, 2));
}

TEST_CASE("names with odd characters, and graphs with no types, survive") {
  GraphParts parts = {.inputs = {{"in put", {}, Dims{Dim("n")}}, {"typed", DType::bf16}}};
  for (const std::string name : {"a\"b\\c", "line\nbreak", "../π/😀", "__metadata__", "NaN", "<b>"}) {
    parts.params[name] = Tensor::random(DType::bf16, {2}, parts.params.size());
    parts.nodes.push_back({"mul", {"in put", name}, {parts.outputs.emplace_back(name + "'")}});
  }
  parts.nodes.push_back({"constant", {}, {parts.outputs.emplace_back("tenth")}, {{"value", 0.1}}});
  check_round_trip(Graph(parts));
}

TEST_CASE("a file may have a byte order mark, CRLF, no version and Python's words for numbers") {
  const Graph graph = from_text(
      "\xEF\xBB\xBF{\"outputs\": [\"NaN\"],\r\n \"nodes\": [{\"op\": \"constant\", \"outputs\": [\"NaN\"],\r\n"
      "\"attrs\": {\"value\": [-Infinity,Infinity, NaN, -0.0]}}]}\r\n");
  CHECK(same_bits(interpret(graph, {}).at("NaN"), make_tensor(DType::f32, {4}, {-INFINITY, INFINITY, NAN, -0.0})));
}

TEST_CASE("a constant with no type takes one from its numbers, and is f64 only in a graph of f64") {
  const auto constant = [](const char* value, DType input) {
    const Graph graph = from_text(fmt::format(
        R"({{"inputs": ["x"], "outputs": ["c"], "nodes": [{{"op": "constant", "outputs": ["c"], "attrs": {{"value": {}}}}}]}})",
        value));
    return interpret(graph, {{"x", Tensor(input, {})}}).at("c");
  };
  CHECK(same_bits(constant("0.1", DType::f16), make_tensor(DType::f32, {}, {0.1})));
  CHECK(same_bits(constant("[[0.1], [2]]", DType::f64), make_tensor(DType::f64, {2, 1}, {0.1, 2})));
  CHECK(same_bits(constant("[1, -2]", DType::f64), make_tensor(DType::i32, {2}, {1, -2})));
  CHECK(same_bits(constant("4294967296", DType::f32), make_tensor(DType::f32, {}, {0x1p32})));
  CHECK(same_bits(constant("[true, false]", DType::f32), make_tensor(DType::boolean, {2}, {1, 0})));
}

TEST_CASE("tensor files of i64 are narrowed if they fit") {
  const TempDir folder;
  write_file(folder.path() / "g.json", R"({"outputs": ["p", "c"], "params": {"p": "ids.npy"},
      "nodes": [{"op": "constant", "outputs": ["c"], "attrs": {"value": "ids.npy"}}]})");
  write_tensor(folder.path() / "ids.npy", make_tensor(DType::i64, {2}, {5, -1}));
  const Graph graph = read_graph(folder.path() / "g.json");
  for (const char* name : {"p", "c"}) {
    CHECK(same_bits(*graph::known_value(graph, name), make_tensor(DType::i32, {2}, {5, -1})));
  }
  write_tensor(folder.path() / "ids.npy", make_tensor(DType::i64, {2}, {5, 0x1p40}));
  CHECK_ERROR(read_graph(folder.path() / "g.json"), "a graph cannot hold i64");
}

TEST_CASE("a write that fails leaves the folder as it was") {
  const TempDir folder;
  const fs::path path = folder.path() / "g.json";
  const auto with_param = [](const std::string& name) {
    return Graph({.params = {{name, Tensor::random(DType::f32, {2}, 1)}}, .outputs = {name}});
  };
  write_file(path, "old");
  CHECK_ERROR(write_graph(path, with_param("\xFF")), "is not valid UTF-8");
  fs::create_directory(folder.path() / "g.json.safetensors");
  CHECK_ERROR(write_graph(path, with_param("w")), "g.json.safetensors");
  CHECK(read_file(path, 100) == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 2);
}

}  // namespace
}  // namespace weft::test
