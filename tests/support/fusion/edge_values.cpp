#include "tests/support/fusion/edge_values.h"

#include <doctest/doctest.h>
#include <weft/error.h>
#include <weft/functional.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>

#include "dsl/graph/ir/elements.h"
#include "dsl/tools/measure/agreement.h"
#include "tests/support/fusion/cases.h"

namespace weft::test {
namespace {

using graph::Whole;
using namespace functional;
using Values = std::vector<Value>;

template <class Number>
Tensor tensor_of(DType type, const std::vector<Number>& numbers) {
  const Tensor tensor(type, {std::ssize(numbers)});
  graph::store_elements(numbers, tensor);
  return tensor;
}

/// Each type's limits and their neighbours, and integers just past a tie of an f32 and of a bf16.
Tensor edges_of(DType type) {
  std::vector<Whole> wholes = {0, 1, -1, 2, 100'000, -300, (1 << 30) + (1 << 22) + 1};
  for (const int bits : {7, 8, 15, 16, 31, 32, 53, 63}) {
    for (const Whole power = Whole{1} << bits; const Whole value : {power - 1, power, -power - 1})
      wholes.push_back(value);
  }
  wholes.insert(wholes.end(), {(Whole{1} << 60) + (Whole{1} << 36) + 1, (Whole{1} << 60) + (Whole{1} << 52) + 1});
  if (!is_float(type)) return tensor_of(type, wholes);
  std::vector<double> numbers = {NAN, HUGE_VAL, -HUGE_VAL, 0.9, -0.9, -1.5, 255.5, 0x1p64, -1e30};
  for (const Whole whole : wholes) numbers.push_back(static_cast<double>(whole));
  return tensor_of(type, numbers);
}

std::string error_text(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind() == Error::Kind::bad_input ? error.what() : "";
  }
  return "";
}

}  // namespace

void check_integers(DType type, const std::vector<DType>& others, const GraphOptions& options) {
  const Tensor edges = edges_of(type);
  const std::int64_t count = edges.size();
  Tensors inputs = {{"x0", edges.reshape({count, 1})}, {"x1", edges}};
  const Graph graph = graph_of(
      [&](Inputs& in) {
        const Value a = in({count, 1}), b = in({count});
        const Value product = a * b, large = Value(edges.slice(0, count - 1, 1).reshape({}));
        Values results = {product,
                          a + b,
                          relu(a - b),
                          maximum(-a, b),
                          lt(a + b, a),
                          select(ge(a, b), a + 3, b * large),
                          sum(product, {1}),
                          reduce_max(product, {1}),
                          concat({rot_pairs(slice(b, 0, 0, count / 2 * 2)), b}, 0)};
        for (const DType other : others) {
          const Tensor& source = inputs["x" + std::to_string(in.count)] = edges_of(other);
          results.insert(results.end(), {cast(b, other), cast(in({source.size()}, other), type)});
        }
        return results;
      },
      type);
  const Tensors results = compile(graph, options).run(inputs);
  for (const auto& [name, expected] : interpret(graph, inputs)) {
    INFO(to_string(type), ": ", name, " is ", describe(expected));
    const Tensor actual = results.at(name).to(Device::cpu);
    REQUIRE(describe(actual) == describe(expected));
    CHECK(std::string_view(actual.data<char>(), actual.bytes()) ==
          std::string_view(expected.data<char>(), expected.bytes()));
  }
}

void check_masked_specials(DType type, const GraphOptions& options) {
  constexpr std::int64_t queries = 19, keys = 19, size = 16;
  const Graph graph = graph_of(
      [&](Inputs& in) -> Values {
        const Value q = in({queries, size}), k = in({keys, size}), v = in({keys, size});
        const Value zeros = Value(tensor_of(type, std::vector<double>(queries * keys)).reshape({queries, keys}));
        const auto scores = [&](double scale) { return matmul(q, transpose(k)) * scale; };
        return {flash_attn(q, k, v, /*causal=*/true), matmul(softmax(causal_mask(scores(0.25))), v),
                matmul(softmax(scores(0.25) + causal_mask(zeros)), v)};
      },
      type);
  REQUIRE(run_pass("match_attention", graph).changes == 2);
  const Program program = compile(graph, options);
  for (const char* input : {"x0", "x1", "x2"}) {
    for (const double special : {static_cast<double>(NAN), HUGE_VAL, -HUGE_VAL}) {
      for (const std::int64_t row : {0, 12}) {
        INFO(special, " in row ", row, " of ", std::string(input));
        const Tensors inputs = {{"x0", Tensor::random(type, {queries, size}, 1)},
                                {"x1", Tensor::random(type, {keys, size}, 2)},
                                {"x2", Tensor::random(type, {keys, size}, 3)}};
        inputs.at(input).set({row, 5}, special);
        check_results(graph, inputs, program.run(inputs));
      }
    }
  }
}

void check_finite_masks(DType type, const GraphOptions& options) {
  constexpr std::int64_t tokens = 19, size = 16;
  const Graph graph = graph_of(
      [&](Inputs& in) -> Values {
        const Value q = in({tokens, size}), k = in({tokens, size}), v = in({tokens, size});
        const Value zeros = Value(tensor_of(type, std::vector<double>(tokens * tokens)).reshape({tokens, tokens}));
        const auto scores = [&](double scale) { return matmul(q, transpose(k)) * scale; };
        return {matmul(softmax(causal_mask(scores(0.5), -1e9)), v),
                matmul(softmax(scores(0.25) + causal_mask(zeros, -1e9)), v)};
      },
      type);
  const Tensors inputs = {{"x0", Tensor::random(type, {tokens, size}, 1)},
                          {"x1", Tensor::random(type, {tokens, size}, 2)},
                          {"x2", Tensor::random(type, {tokens, size}, 3)}};
  // The first query's score is -2^36 with the one key that it sees, and 2^36 with the last, before the scale.
  for (std::int64_t token = 0; token < tokens; ++token) {
    inputs.at("x0").set({token, 0}, token == 0 ? 0x1p18 : 0);
    inputs.at("x1").set({token, 0}, token == 0 ? -0x1p18 : token == tokens - 1 ? 0x1p18 : 0);
  }
  const Graph matched = run_passes(graph, options.passes);
  REQUIRE(std::ranges::count(matched.parts().nodes, "flash_attn", &Node::op) == 2);
  check_results(graph, inputs, interpret(matched, inputs));
  check_results(graph, inputs, interpret(run_pass("decompose", matched).graph, inputs));
  check_results(graph, inputs, compile(graph, options).run(inputs));
}

void check_empty_rows(DType type, const GraphOptions& options) {
  // Tensor cores do not take a head of this size in one kernel.
  constexpr std::int64_t queries = 5, keys = 37, size = 12;
  const Graph graph = graph_of(
      [&](Inputs& in) -> Values {
        const Value q = in({queries, size}), k = in({keys, size}), v = in({keys, size});
        return {flash_attn(q, k, v)};
      },
      type);
  const Tensors inputs = {{"x0", Tensor::random(type, {queries, size}, 1)},
                          {"x1", Tensor::random(type, {keys, size}, 2)},
                          {"x2", Tensor::random(type, {keys, size}, 3)}};
  inputs.at("x0").set({3, 0}, -HUGE_VAL);
  for (std::int64_t key = 0; key < keys; ++key) inputs.at("x1").set({key, 0}, 1);
  const Tensors results = compile(graph, options).run(inputs);
  CHECK(results.at("y0").to(Device::cpu).get({3, 7}) == 0);
  check_results(graph, inputs, results);
  check_results(graph, inputs, interpret(run_pass("decompose", graph).graph, inputs));
}

void check_greatest_zeros(DType type, const GraphOptions& options) {
  constexpr std::int64_t length = 45;
  const Graph graph = graph_of([&](Inputs& in) -> Values { return {reduce_max(in({length + 1, length}), {1})}; }, type);
  const Tensor x = tensor_of(type, std::vector((length + 1) * length, -0.0)).reshape({length + 1, length});
  for (std::int64_t row = 0; row < length; ++row) x.set({row, row}, 0);
  for (const Tensors& results : {interpret(graph, {{"x0", x}}), compile(graph, options).run({{"x0", x}})}) {
    const Tensor y = results.at("y0").to(Device::cpu);
    for (std::int64_t row = 0; row <= length; ++row) CHECK(1 / y.get({row}) == (row < length ? HUGE_VAL : -HUGE_VAL));
  }
}

void check_picks(DType type, const GraphOptions& options) {
  CAPTURE(to_string(type));
  constexpr std::int64_t rows = 12, columns = 301;
  const Graph graph = graph_of(
      [&](Inputs& in) {
        const Value x = in({rows, columns});
        Values picks = {minimum(x, slice(x, 0, 0, 1))};
        picks.push_back(pad(x, {2, -7}, {-1, 40}, 1));
        picks.push_back(max_pool(x, {.kernel = {2, 3}, .padding = {1, 0}, .ceil_mode = true}));
        picks.push_back(max_pool(slice(x, 0, 5, 6), {.kernel = {2}, .padding = {1}, .dilation = {2}, .axes = {0}}));
        picks.insert(picks.end(), {argmax(x, 0), argmax(x, 1), argmax(slice(x, 1, 0, 1), 1)});
        if (!is_float(type)) picks.insert(picks.end(), {cumsum(x, 0), cumsum(x, 1)});
        return picks;
      },
      type);
  // The first rows have few different values, so that zeros of both signs and other ties decide the results there.
  const Tensor few = graph::cast_to(tensor_of(DType::f64, std::vector{0.0, -0.0, -1.0, -HUGE_VAL}), type);
  const Tensor edges = edges_of(type), x(type, {rows * columns});
  std::mt19937_64 random(1);
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const Tensor& source = i < 4 * columns ? few : edges;
    x.slice(0, i, 1).copy_from(source.slice(0, static_cast<std::int64_t>(random() % source.size()), 1));
  }
  const Tensors inputs = {{"x0", x.reshape({rows, columns})}}, expected = interpret(graph, inputs);
  for (const auto& [name, result] : compile(graph, options).run(inputs)) {
    INFO(std::string(name));
    CHECK_FALSE(compare_tensors(result.to(Device::cpu), expected.at(name), 0).mismatch);
  }
}

void check_long_scans(const GraphOptions& options) {
  // A running f32 sum of 70,001 tenths would be wrong in its fourth digit.
  const Graph fixed = graph_of([](Inputs& in) -> Values { return {cumsum(in({70'001}), 0)}; });
  const Tensors tenths = {{"x0", tensor_of(DType::f32, std::vector(70'001, 0.1))}};
  check_results(fixed, tenths, compile(fixed, options).run(tenths));

  const Graph symbolic = graph_of([](Inputs& in) -> Values { return {cumsum(in({2, Dim("n"), 3}), 1)}; }, DType::i32);
  const Program program = compile(symbolic, options);
  for (const std::int64_t n : {1, 255, 256, 257, 1000}) {
    const Tensors inputs = {{"x0", Tensor::random(DType::i32, {2, n, 3}, n)}};
    check_results(symbolic, inputs, program.run(inputs));
  }
}

void check_index_faults(DType type, const GraphOptions& options) {
  const Graph graph = graph_of([&](Inputs& in) -> Values {
    const Value table = in({5, 4}), ids = in({3}, type), state = in({6, 4}), position = in({}, type);
    const Value rows = gather(table, ids * 2) + gather(table, slice(in({2, 3}, type), 0, 1, 2));
    const Value written = write_rows(state, reshape(rows, {3, 4}), position);
    return {flash_attn(slice(table, 0, 0, 2), written, written, position * 2)};
  });
  const Program program = compile(graph, options);
  const auto inputs_with = [&](Whole computed, Whole given, Whole position, Device device) {
    // The first row of x4 is not used, and may hold anything.
    Tensors inputs = {{"x0", Tensor::random(DType::f32, {5, 4}, 1)},
                      {"x1", tensor_of<Whole>(type, {1, computed, 0})},
                      {"x2", Tensor::random(DType::f32, {6, 4}, 2)},
                      {"x3", tensor_of<Whole>(type, {position}).reshape({})},
                      {"x4", tensor_of<Whole>(type, {99, 99, 99, 4, 0, given}).reshape({2, 3})}};
    for (auto& [name, tensor] : inputs) tensor = tensor.to(device);
    return inputs;
  };
  // Its low 32 bits are in range.
  const Whole far = size_of(type) == 8 ? (Whole{1} << 32) + 1 : 50;
  const std::vector<std::array<Whole, 3>> faults = {{3, 1, 1}, {far, 1, 1}, {2, 5, 1},   {2, -6, 1}, {2, far, 1},
                                                    {2, 1, 3}, {2, 1, 4},   {2, 1, far}, {2, 1, -1}};
  for (const Device device : std::set{Device::cpu, program.device()}) {
    for (const auto& [computed, given, position] : faults) {
      const std::string expected =
          error_text([&] { interpret(graph, inputs_with(computed, given, position, Device::cpu)); });
      REQUIRE(expected.find("outside") != std::string::npos);
      CHECK(error_text([&] { program.run(inputs_with(computed, given, position, device)); }) == expected);
      check_results(graph, inputs_with(2, 1, 2, Device::cpu), program.run(inputs_with(2, 1, 2, device)));
    }
    const Tensors outside = inputs_with(2, 1, far, device);
    CHECK_THROWS_AS(program.run(outside), Error);
    CHECK(outside.at("x2").to(Device::cpu).get({5, 0}) == inputs_with(2, 1, far, Device::cpu).at("x2").get({5, 0}));
  }
}

}  // namespace weft::test
