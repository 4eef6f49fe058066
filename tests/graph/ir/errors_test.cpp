// The full text of each error is stored in errors.txt.

#include "tests/graph/ir/helpers.h"
#include "tests/support/golden.h"

namespace weft::test {
namespace {

const Dim n("n"), m("m");

class Transcript {
 public:
  const std::string& text() const { return text_; }

  void call(const std::function<void()>& work) {
    try {
      work();
      FAIL_CHECK("no error after: ", text_.substr(text_.size() - std::min<std::size_t>(text_.size(), 200)));
    } catch (const Error& error) {
      CHECK(error.kind() == Error::Kind::bad_input);
      std::string message = error.what();
      const std::string prefix = folder_.path().string() + "/";
      for (std::size_t at = 0; (at = message.find(prefix)) != std::string::npos;) message.erase(at, prefix.size());
      text_ += message + "\n\n";
    }
  }

  void node(const std::string& op, const std::vector<TensorType>& inputs, const Attributes& attrs = {},
            int outputs = 1) {
    call([&] { one_node(op, inputs, attrs, outputs); });
  }

  void graph(const GraphParts& parts) {
    call([&] { const Graph refused(parts); });
  }

  void run(const Graph& graph, const Tensors& inputs) {
    call([&] { interpret(graph, inputs); });
  }

  void file(const std::string& text) {
    write_file(folder_.path() / "g.json", text);
    call([&] { read_graph(folder_.path() / "g.json"); });
  }

 private:
  TempDir folder_;
  std::string text_;
};

void refuse_structures(Transcript& t) {
  const std::vector<GraphInput> x = {{"x"}};
  t.graph({x, {}, {{"sofmax", {"x"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"scaled_dot_product_attention", {"x", "x", "x"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"softmax", {"x"}, {"y"}, {{"axsi", 0}}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"x"}, {"odd\nname"}, {{"axis", 0}}}}, {"y"}});
  t.graph({x, {}, {{"add", {"x"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"rms_norm", {"x", "x", "x"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"x"}, {"y", "z"}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"x"}, {}}}, {"x"}});
  t.graph({x, {}, {{"exp", {"x"}, {"hidden"}}, {"exp", {"hiden"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"a"}, {"y"}}, {"add", {"x", "b"}, {"a"}}, {"neg", {"a"}, {"b"}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"y"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"x"}, {"y"}}, {"neg", {"x"}, {"y"}}}, {"y"}});
  t.graph({x, {}, {{"exp", {"x"}, {"x"}}}, {"x"}});
  t.graph({x, {}, {}, {}});
  t.graph({x, {}, {}, {"y"}});
  t.graph({x, {}, {}, {"x", "x"}});
  t.graph({{{"x"}, {"x"}}, {}, {}, {"x"}});
  t.graph({x, {{"x", Tensor(DType::f32, {1})}}, {}, {"x"}});
  t.graph({x, {{"w", Tensor()}}, {}, {"x"}});
}

void refuse_types(Transcript& t) {
  const TensorType matrix = f32({2, 3}), truths = {DType::boolean, {3}};
  t.node("add", {{DType::i64, {2}}, {DType::u64, {2}}});
  t.node("exp", {f32({2, -1 - n})});
  t.node("exp", {f32(Dims(9, 1))});
  t.node("exp", {f32({2 * n})});
  t.node("add", {f32({INT32_MAX, 1}), f32({INT32_MAX})});
  t.node("add", {matrix, f32({4})});
  t.node("add", {f32({n}), f32({m})});
  t.node("sub", {truths, truths});
  t.node("select", {matrix, matrix, matrix});
  t.node("cast", {matrix});
  t.node("cast", {matrix}, {{"type", "f8"}});
  t.node("constant", {}, {{"value", 1.5}, {"type", "i32"}});
  t.node("sum", {matrix}, {{"axis", 2}});
  t.node("sum", {matrix}, {{"axes", Dims{1, -1}}});
  t.node("sum", {matrix}, {{"axes", Dims{}}});
  t.node("sum", {matrix}, {{"axis", 0}, {"axes", Dims{1}}});
  t.node("sum", {matrix}, {{"keepdims", "yes"}});
  t.node("matmul", {matrix, matrix});
  t.node("matmul", {matrix, {DType::f16, {3, 2}}});
  t.node("matmul", {f32({2, 3, 3}), f32({4, 3, 3})});
  t.node("reshape", {matrix}, {{"shape", Dims{4, 2}}});
  t.node("reshape", {matrix}, {{"shape", Dims{-1, -1}}});
  t.node("reshape", {matrix}, {{"shape", Dims{-2, -3}}});
  t.node("reshape", {f32({n, 3})}, {{"shape", Dims{-1, 2}}});
  t.node("transpose", {matrix}, {{"perm", Dims{0}}});
  t.node("transpose", {matrix}, {{"dim0", 0}});
  t.node("transpose", {matrix}, {{"dim0", 0}, {"dim1", 2}});
  t.node("slice", {matrix}, {{"step", -1}});
  t.node("slice", {f32({9})}, {{"stop", "n"}});
  t.node("split", {matrix}, {{"axis", 1}}, 2);
  t.node("split", {matrix}, {{"sizes", Dims{1, 2}}}, 2);
  t.node("split", {matrix}, {{"sizes", Dims{1, 1}}}, 3);
  t.node("concat", {matrix, f32({2, 4})});
  t.node("gather", {matrix, matrix});
  t.node("rot_pairs", {matrix});
  t.node("causal_mask", {f32({3})});
  t.node("softmax", {matrix}, {{"axis", 0.5}});
  t.node("rms_norm", {matrix, f32({2})});
  t.node("rms_norm", {matrix}, {{"axis", 0}});
  t.node("layer_norm", {matrix}, {{"eps", -1}});
  t.node("flash_attn", {matrix, matrix, f32({3, 3})});
  t.node("flash_attn", {f32({3, 2, 3}), f32({2, 2, 3}), f32({2, 2, 3})});
  t.node("flash_attn", {f32({2, n}), f32({2, n}), matrix});
  t.node("flash_attn", {f32({1, 1, 1, 1, 2, 4, 2, 3}), f32({2, 2, 3}), f32({2, 2, 3})});
}

void refuse_calls(Transcript& t) {
  const Graph add = one_node("add", {f32({n, 2}), f32({n, 1})});
  const Tensor a = Tensor::random(DType::f32, {3, 2}, 1), row = Tensor::random(DType::f32, {1, 2}, 1);
  t.run(add, {{"x0", a}});
  t.run(add, {{"x0", a}, {"X1", a}});
  t.run(add, {{"x0", a}, {"x1", Tensor(DType::f16, {3, 1})}});
  t.run(add, {{"x0", a}, {"x1", Tensor(DType::f32, {3})}});
  t.run(add, {{"x0", a}, {"x1", Tensor(DType::f32, {4, 1})}});
  t.run(add, {{"x0", Tensor::wrap(nullptr, DType::f32, {3, 2}, {2, 1})}, {"x1", a}});
  t.run(one_node("slice", {f32({n, 2})}, {{"start", 2}}), {{"x0", row}});
  t.run(one_node("slice", {f32({n, 2})}, {{"stop", 4}}), {{"x0", a}});
  t.run(one_node("slice", {f32({n, 2})}, {{"start", -2}}), {{"x0", row}});
  t.run(one_node("gather", {f32({3, 2}), {DType::i32, {}}}), {{"x0", a}, {"x1", scalar(-4, DType::i32).tensor()}});
  t.call([] { Graph({.inputs = {{"x"}}, .outputs = {"x"}}).type_of("x"); });

  Tracer tracer, other;
  const Value x = tracer.input("x", f32({3}));
  t.call([&] { x + a; });
  t.call([&] { x + other.input("x", f32({3})); });
  t.call([&] { x.tensor(); });
  t.call([&] { tracer.param("x", a); });
  t.call([&] { tracer.finish({{"x", -x}}); });

  const CustomOp failing = {[](const auto& inputs, const auto&) { return inputs; },
                            [](const auto&, const auto&, const auto&) { throw std::runtime_error("it broke"); }};
  register_op("failing", failing);
  t.run(one_node("failing", {f32({3, 2})}), {{"x0", a}});
  t.node(scale_and_sum(), {f32({2})}, {}, 2);
  t.node(scale_and_sum(), {f32({2})}, {{"factor", 1.0}});
  for (const char* name : {"failing", "weft::add", "my op"}) t.call([&] { register_op(name, failing); });
  t.call([] { register_op("empty", {}); });
  t.node("user::add", {f32({2}), f32({2})});
}

void refuse_files(Transcript& t) {
  const auto with_fields = [&](const std::string& fields) {
    t.file(R"({"inputs": ["x"], "outputs": ["x"], "nodes": [], )" + fields + "}");
  };
  const auto with_node = [&](const std::string& node) {
    t.file(R"({"inputs": ["x"], "outputs": ["y"], "nodes": [)" + node + "]}");
  };
  const auto with_constant = [&](const std::string& value) {
    with_node(R"({"op": "constant", "outputs": ["y"], "attrs": {"value": )" + value + "}}");
  };
  t.file("");
  t.file("{\"é\": NaN,\r\n \"é2\": [NaN, 1,]}");
  t.file("{\"inputs\": [\"x\"]");
  t.file("{\"a\": 1e999}");
  t.file("{\"a\": \"\xFF\"}");
  t.file(std::string("{}\0x", 4));
  t.file(std::string(100'000, '['));
  t.file("[1, 2]");
  t.file("{}");
  with_fields(R"("version": 2, "later": true)");
  with_fields(R"("version": "1")");
  with_fields(R"("version": 1.5)");
  with_fields(R"("shape": {})");
  with_fields(R"("inputs": [])");
  with_fields(R"("shapes": {"z": [1]})");
  with_fields(R"("shapes": {"x": [null, 2]})");
  with_fields(R"("shapes": {"x": [2.5]})");
  with_fields(R"("shapes": {"x": [-1, 2]})");
  with_fields(R"("shapes": {"x": ["n / 2"]})");
  with_fields(R"("types": {"x": "int128"})");
  with_fields(R"("params": ["w"])");
  with_fields(R"("params": {"w": "missing.npy"})");
  with_node("3");
  with_node(R"({"inputs": ["x"], "outputs": ["y"]})");
  with_node(R"({"op": "exp", "inputs": "x", "outputs": ["y"]})");
  with_node(R"({"op": "exp", "inputs": ["x"], "outputs": ["y"], "attr": {}})");
  with_node(R"({"op": "sum", "inputs": ["x"], "outputs": ["y"], "attrs": {"axsi": null}})");
  with_node(R"({"op": "exp", "inputs": ["x"], "outputs": ["y"], "name": 3})");
  with_node(R"({"op": "exp", "inputs": ["z"], "outputs": ["y"]})");
  for (const char* value : {"[]", "[[1], [2, 3]]", "[1, [2]]", "[\"one\"]"}) with_constant(value);
}

TEST_CASE("each mistake gets the stored message") {
  Transcript transcript;
  for (const auto refuse : {refuse_structures, refuse_types, refuse_calls, refuse_files}) refuse(transcript);
  check_golden("tests/graph/ir/errors.txt", transcript.text());
}

}  // namespace
}  // namespace weft::test
