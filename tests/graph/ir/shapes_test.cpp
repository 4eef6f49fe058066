#include "dsl/graph/ir/inputs.h"
#include "dsl/graph/ops/op.h"
#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

const Dim n("n"), m("m");

std::string result_of(const std::string& op, const std::vector<TensorType>& inputs, const Attributes& attrs = {}) {
  return to_string(one_node(op, inputs, attrs).type_of("y0"));
}

TEST_CASE("symbolic sizes compute as their values do, and read back from their text") {
  std::mt19937 random(1);
  const auto polynomial = [&] {
    const auto small = [&] { return Dim(static_cast<int>(random() % 7) - 3); };
    return small() * n * m + small() * n + small() * m * m + small();
  };
  const DimValues values = {{"n", 5}, {"m", 11}};
  for (int i = 0; i < 200; ++i) {
    const Dim a = polynomial(), b = polynomial();
    CAPTURE(to_string(a));
    CAPTURE(to_string(b));
    CHECK((a * b - a + b).evaluate(values) ==
          a.evaluate(values) * b.evaluate(values) - a.evaluate(values) + b.evaluate(values));
    CHECK(Dim(to_string(a * b)) == a * b);
    if (b != 0) CHECK((a * b).divided_by(b) == a);
    if (!b.constant()) CHECK(!(a * b + 1).divided_by(b));
  }
  CHECK(to_string(Dim("1 + tokens*batch * 2")) == "2*batch*tokens + 1");
  CHECK(!(3 * n).divided_by(2));
  CHECK(!n.divided_by(0));
  CHECK(!(2 * n).symbol());
  for (const char* text : {"", "2n", "n +", "n / 2", "n m", "99999999999999999999"}) {
    CHECK_ERROR(Dim{text}, "is not a size");
  }
  CHECK_ERROR(Dim(INT64_MAX) + 1, "overflows");
  CHECK_ERROR((n * n).evaluate({{"n", INT64_MAX}}), "overflows");
  CHECK_ERROR(n.evaluate({}), "n has no value");
}

TEST_CASE("each shape rule carries symbols through") {
  CHECK(result_of("add", {f32({n, 1, 4}), f32({m, 1})}) == "f32[n, m, 4]");
  CHECK(result_of("lt", {f32({n}), f32({})}) == "bool[n]");
  CHECK(result_of("sum", {f32({n, 3, m})}, {{"axes", Dims{-1, 1}}}) == "f32[n]");
  CHECK(result_of("max", {f32({n, 3})}, {{"axis", 0}, {"keepdims", 1}}) == "f32[1, 3]");
  CHECK(result_of("matmul", {f32({2, 1, n, m}), f32({3, m, 5})}) == "f32[2, 3, n, 5]");
  CHECK(result_of("matmul", {f32({m}), f32({m})}, {{"type", "f64"}}) == "f64[]");
  CHECK(result_of("reshape", {f32({n, m, 12})}, {{"shape", Dims{-1, 4}}}) == "f32[3*m*n, 4]");
  CHECK(result_of("transpose", {f32({n, 2, m})}) == "f32[m, 2, n]");
  CHECK(result_of("slice", {f32({n, 2})}, {{"start", 1}}) == "f32[n - 1, 2]");
  CHECK(result_of("slice", {f32({n, 2})}, {{"start", -1}, {"stop", INT64_MAX}}) == "f32[1, 2]");
  CHECK(result_of("concat", {f32({n, 2}), f32({m, 2}), f32({1, 2})}) == "f32[m + n + 1, 2]");
  CHECK(result_of("gather", {f32({5, 6, 7}), {DType::i32, {n, 2}}}, {{"axis", 1}}) == "f32[5, n, 2, 7]");
  CHECK(result_of("slice", {f32({n, 2 * n})}, {{"axis", 1}, {"start", 1}, {"step", 2}}) == "f32[n, n]");
  CHECK(to_string(one_node("split", {f32({n, 3 * n})}, {{"axis", 1}}, 3).type_of("y2")) == "f32[n, n]");
  CHECK(result_of("flash_attn", {f32({8, n, 4}), f32({2, m, 4}), f32({2, m, 6})}) == "f32[8, n, 6]");
}

TEST_CASE("attributes take one normal form, which a second check leaves alone") {
  const auto printed = [](const Graph& graph) {
    CHECK(Graph(graph.parts()).key() == graph.key());
    const std::string text = to_string(graph);
    const std::size_t start = text.find(" = ") + 3;
    return text.substr(start, text.find('\n', start) - start);
  };
  CHECK(printed(one_node("reduce_mean", {f32({2, 3})})) == "mean(x0, axes=[0, 1], keepdims=false)");
  CHECK(printed(one_node("max", {f32({2, 3})}, {{"dim", -1}})) == "reduce_max(x0, axes=[1], keepdims=false)");
  CHECK(printed(one_node("softmax", {f32({2, 3})}, {{"axis", Dims{-2}}})) == "softmax(x0, axis=0)");
  CHECK(printed(one_node("slice", {f32({n})}, {{"start", -3}})) ==
        "slice(x0, axis=0, start=[n - 3], step=1, stop=[n])");
  CHECK(printed(one_node("split", {f32({6})}, {}, 2)) == "split(x0, axis=0, sizes=[3, 3])");
  CHECK(printed(one_node("constant", {}, {{"value", 2}})) == "constant(value=i32[] {2})");
  CHECK(printed(one_node("constant", {}, {{"value", 0.1}})) == "constant(value=f32[] {0.1})");
  CHECK(graph::attr<double>(one_node("rms_norm", {f32({2})}, {{"eps", 1}}).parts().nodes[0], "eps") == 1.0);
}

TEST_CASE("operands are converted to the compute type of the promoted type") {
  using Types = std::vector<DType>;
  const TensorType half = {DType::f16, {3}}, truth = {DType::boolean, {3}}, wide_scalar = {DType::f64, {}};
  CHECK(result_of("mul", {half, wide_scalar}) == "f16[3]");
  CHECK(graph::operand_types(graph::Typing::promoted, {half, wide_scalar}) == Types{DType::f32, DType::f32});
  CHECK(graph::operand_types(graph::Typing::promoted, {truth, truth}) == Types{DType::i32, DType::i32});
  CHECK(graph::operand_types(graph::Typing::floating, {truth, truth}) == Types{DType::f32, DType::f32});
  CHECK(graph::operand_types(graph::Typing::select, {truth, half, half}) ==
        Types{DType::boolean, DType::f32, DType::f32});
  CHECK(graph::operand_types(graph::Typing::cast, {half}) == Types{DType::f32});
}

TEST_CASE("inputs give the symbols their values, and fill in what a graph leaves open") {
  const Graph open({.inputs = {{"a", {}, Dims{n + m, 2}}, {"b", DType::f16, Dims{n, m}}, {"c"}},
                    .nodes = {{"mul", {"a", "c"}, {"y"}}},
                    .outputs = {"y"}});
  const Tensors inputs = {
      {"a", Tensor(DType::f64, {7, 2})}, {"b", Tensor(DType::f16, {3, 4})}, {"c", Tensor(DType::i32, {2})}};
  CHECK(!open.is_typed());
  const Graph typed = open.typed_for(inputs);
  CHECK(to_string(typed.type_of("y")) == "f64[m + n, 2]");
  CHECK(graph::check_inputs(typed, inputs) == DimValues{{"m", 4}, {"n", 3}});
}

}  // namespace
}  // namespace weft::test
