#include <doctest/doctest.h>
#include <weft/error.h>
#include <weft/trace.h>

#include <cmath>
#include <cstring>

namespace weft::test {
namespace {

Tensor position_at(int row) {
  const Tensor position(DType::i32, {});
  position.set({}, row);
  return position;
}

bool have_same_bits(const Tensor& a, const Tensor& b) {
  return describe(a) == describe(b) && std::memcmp(a.dense().data(), b.dense().data(), a.bytes()) == 0;
}

GraphParts writing_parts() {
  return {.inputs = {{"state", DType::f32, Dims{2, 5, 3}},
                     {"rows", DType::f32, Dims{2, Dim("n"), 3}},
                     {"at", DType::i32, Dims{}}},
          .nodes = {{"write_rows", {"state", "rows", "at"}, {"written"}}, {"neg", {"written"}, {"y"}}},
          .outputs = {"y"}};
}

TEST_CASE("write_rows changes its rows of the caller's tensor, eagerly and in a graph") {
  const Tensor before = Tensor::random(DType::f32, {2, 5, 3}, 1), rows = Tensor::random(DType::f32, {2, 2, 3}, 2);
  const Tensor expected = concat({before.slice(1, 0, 2), rows, before.slice(1, 4, 1)}, 1).tensor();

  const Tensor eager = Tensor::random(DType::f32, {2, 5, 3}, 1);
  CHECK(have_same_bits(write_rows(eager, rows, position_at(2)).tensor(), expected));
  CHECK(have_same_bits(eager, expected));

  const Graph graph(writing_parts());
  const Tensor y = interpret(graph, {{"state", before}, {"rows", rows}, {"at", position_at(2)}}).at("y");
  CHECK(have_same_bits(before, expected));
  CHECK(have_same_bits(y, (-Value(expected)).tensor()));
  CHECK_THROWS_WITH_AS(interpret(graph, {{"state", before}, {"rows", rows}, {"at", position_at(4)}}),
                       "node written (write_rows): the position 4 puts rows 4:6 outside the 5 that there are", Error);
}

TEST_CASE("attention at a position sees the keys up to its last query, and no others") {
  const Tensor q = Tensor::random(DType::f64, {4, 2, 3}, 1), cache = Tensor::random(DType::f64, {2, 7, 3}, 2);
  cache.set({1, 5, 0}, NAN);
  const Tensor used = cache.slice(1, 0, 5);
  for (const bool causal : {false, true}) {
    CHECK(have_same_bits(flash_attn(q, cache, cache, position_at(3), causal).tensor(),
                         flash_attn(q, used, used, causal).tensor()));
  }
  CHECK_THROWS_WITH_AS(flash_attn(q, cache, cache, position_at(6)), doctest::Contains("puts rows 6:8 outside the 7"),
                       Error);
  CHECK_THROWS_WITH_AS(flash_attn(q, cache, cache, Value(q)), doctest::Contains("the position must be one integer"),
                       Error);
}

TEST_CASE("a write that could be seen early, or be dropped, is refused") {
  const auto refusal = [](const auto& change) {
    GraphParts parts = writing_parts();
    change(parts);
    try {
      Graph(std::move(parts)).key();
    } catch (const Error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  const std::string node = "node written (write_rows): ";
  const std::string reused =
      node + "it overwrites state, which is used elsewhere too\nhint: use the node's result there";
  CHECK(refusal([](GraphParts& parts) { parts.nodes.push_back({"neg", {"state"}, {"z"}}); }) == reused);
  CHECK(refusal([](GraphParts& parts) { parts.outputs.emplace_back("state"); }) == reused);
  CHECK(refusal([](GraphParts& parts) { parts.outputs = {"rows"}; }) ==
        node + "no output depends on it, so it would never run\nhint: make a slice of its result an output");
  CHECK(refusal([](GraphParts& parts) {
          parts.inputs.erase(parts.inputs.begin());
          parts.params["state"] = Tensor::random(DType::f32, {2, 5, 3}, 1);
        }) == node + "it writes in place, so state must be an input of the graph");
  CHECK(refusal([](GraphParts& parts) { parts.inputs[1].shape = {2, 6, 3}; }) ==
        node + "f32[2, 6, 3] has more rows than f32[2, 5, 3]");
  CHECK(refusal([](GraphParts& parts) { parts.inputs[1].type = DType::f16; }).starts_with(node + "it needs a state"));
}

}  // namespace
}  // namespace weft::test
