#include "tests/graph/dispatch/support.h"

#include <doctest/doctest.h>
#include <weft/error.h>

#include "dsl/tools/measure/agreement.h"

namespace weft::test {

Graph chain_graph(const std::optional<Dims>& shape, const std::string& stem) {
  const std::optional<DType> type = shape ? std::optional(DType::f32) : std::nullopt;
  return Graph({.inputs = {{"a", type, shape}, {"b", type, shape}},
                .nodes = {{"add", {"a", "b"}, {stem + "0"}},
                          {"relu", {stem + "0"}, {stem + "1"}},
                          {"mul", {stem + "1", "a"}, {"y"}}},
                .outputs = {"y"}});
}

Tensors chain_inputs(const Shape& shape, DType type) {
  return {{"a", Tensor::random(type, shape, 1)}, {"b", Tensor::random(type, shape, 2)}};
}

void check_outputs(const Tensors& actual, const Graph& graph, const Tensors& inputs, double epsilon) {
  const Tensors expected = interpret(graph, inputs);
  REQUIRE(actual.size() == expected.size());
  for (const auto& [name, right] : expected) {
    INFO("the output ", name);
    REQUIRE(describe(actual.at(name)) == describe(right));
    CHECK(actual.at(name).is_dense());
    CHECK_FALSE(compare_tensors(actual.at(name), right, epsilon, 1).mismatch);
  }
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    CHECK_MESSAGE(error.kind() == Error::Kind::bad_input, error.what());
    return error.what();
  }
  FAIL("there was no error");
  return "";
}

bool contains(const std::string& text, const std::string& part) {
  const bool found = text.find(part) != std::string::npos;
  if (!found) MESSAGE("'", part, "' is not in: ", text);
  return found;
}

}  // namespace weft::test
