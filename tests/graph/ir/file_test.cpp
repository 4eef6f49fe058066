#include <fmt/format.h>

#include <array>

#include "dsl/graph/ir/edges.h"
#include "tests/graph/ir/helpers.h"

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
  const Graph graph = read_graph(fs::path(WEFT_SOURCE_DIR) / "tests/graph/ir/samples/version1.json");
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

TEST_CASE("natural spellings give the same graph as the usual ones") {
  const auto key = [](const std::string& op, const char* inputs, const char* attrs) {
    return from_text(fmt::format(R"({{"inputs": ["x", "b"], "outputs": ["y"], "shapes": {{"x": ["n", 3, 4], "b": [4]}},
        "types": {{"x": "f32", "b": "bool"}},
        "nodes": [{{"op": "{}", "inputs": [{}], "outputs": ["y"], "attrs": {{{}}}}}]}})",
                                 op, inputs, attrs))
        .key();
  };
  const char *x = R"("x")", *xx = R"("x", "x")";
  for (const auto& [other, usual, inputs] :
       std::vector<std::array<const char*, 3>>{{"where", "select", R"("b", "x", "x")"},
                                               {"less", "lt", xx},
                                               {"less_equal", "le", xx},
                                               {"greater", "gt", xx},
                                               {"greater_equal", "ge", xx},
                                               {"equal", "eq", xx},
                                               {"not_equal", "ne", xx},
                                               {"subtract", "sub", xx},
                                               {"multiply", "mul", xx},
                                               {"divide", "div", xx},
                                               {"negative", "neg", x},
                                               {"permute", "transpose", x},
                                               {"concatenate", "concat", xx}}) {
    CHECK_MESSAGE(key(other, inputs, "") == key(usual, inputs, ""), std::string(other));
  }
  for (const auto& [op, other, usual] : std::vector<std::array<std::string, 3>>{
           {"rms_norm", R"("axis": -1)", ""},
           {"layer_norm", R"("axes": [2], "eps": null)", ""},
           {"cast", R"("dtype": "float16")", R"("type": "f16")"},
           {"cast", R"("to": "bfloat16")", R"("type": "bf16")"},
           {"sum", R"("axis": null)", ""},
           {"max", R"("dims": [0.0, -1.0], "keepdim": null)", R"("axes": [0, 2])"},
           {"softmax", R"("axes": [1])", R"("axis": 1)"},
           {"transpose", R"("dims": [1.0, 0.0, 2.0])", R"("perm": [1, 0, 2])"},
           {"transpose", R"("dim0": -1, "dim1": 1)", R"("perm": [0, 2, 1])"},
           {"reshape", R"("shape": ["n", 12.0])", R"("shape": [-1, 12])"},
           {"slice", R"("axis": 1, "start": 1, "stop": null)", R"("axis": 1, "start": 1)"},
           {"slice", R"("axes": [2], "starts": [1], "ends": [4], "steps": [2])", R"("axis": 2, "start": 1, "step": 2)"},
           {"constant", R"("value": 2, "type": "float64")", R"("value": 2, "type": "f64")"},
           {"constant", R"("value": {"value": 2, "type": "int32"})", R"("value": 2)"},
           {"constant", R"("value": 2, "type": null)", R"("value": 2)"}}) {
    const char* inputs = op == "constant" ? "" : x;
    CHECK_MESSAGE(key(op, inputs, other.c_str()) == key(op, inputs, usual.c_str()), other);
  }
  const Graph labelled =
      from_text(R"({"version": 1.0, "inputs": ["x0"], "outputs": ["y0"], "shapes": {"x0": [2.0, "n"]},
      "types": {"x0": "float32"}, "nodes": [{"name": "first", "op": "neg", "inputs": ["x0"], "outputs": ["y0"]}]})");
  CHECK(to_string(labelled) == to_string(one_node("neg", {f32({2, Dim("n")})})));
}

TEST_CASE("a user's op gets a list of whole floats as a tensor, and no attribute that is null") {
  const Graph graph =
      from_text(R"({"inputs": ["x"], "outputs": ["y"], "nodes": [{"op": ")" + scale_and_sum() +
                R"(", "inputs": ["x"], "outputs": ["y", "z"], "attrs": {"list": [1.0], "gone": null}}]})");
  const Attributes& attrs = graph.parts().nodes[0].attrs;
  CHECK(attrs.size() == 1);
  CHECK(std::holds_alternative<Tensor>(attrs.at("list")));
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
  CHECK(same_bits(constant("4294967296", DType::f32), make_tensor(DType::i64, {}, {0x1p32})));
  CHECK(same_bits(constant("[true, false]", DType::f32), make_tensor(DType::boolean, {2}, {1, 0})));
}

TEST_CASE("tensor files of i64 stay i64") {
  const TempDir folder;
  write_file(folder.path() / "g.json", R"({"outputs": ["p", "c"], "params": {"p": "ids.npy"},
      "nodes": [{"op": "constant", "outputs": ["c"], "attrs": {"value": "ids.npy"}}]})");
  write_tensor(folder.path() / "ids.npy", make_tensor(DType::i64, {2}, {0x1p40, -1}));
  const Graph graph = read_graph(folder.path() / "g.json");
  for (const char* name : {"p", "c"}) {
    CHECK(same_bits(*graph::known_value(graph, name), make_tensor(DType::i64, {2}, {0x1p40, -1})));
  }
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
