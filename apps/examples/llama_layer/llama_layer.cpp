#include "apps/examples/llama_layer/llama_layer.h"

#include <algorithm>
#include <cmath>

namespace weft::llama {
namespace {

constexpr double rope_base = 10000;

template <class Element>
Value table(DType type, std::int64_t rows, std::int64_t columns, const Element& element) {
  const Tensor values(type, {rows, columns});
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) values.set({i, j}, element(i, j));
  }
  return values;
}

/// Turns each pair of a head's elements by an angle that grows with the token's position. Each call makes its own
/// tables, and leaves it to cse to merge them.
Value rope(const Config& c, const Value& x) {
  const auto angle = [&](std::int64_t token, std::int64_t i) {
    return static_cast<double>(token) * std::pow(rope_base, -static_cast<double>(i - i % 2) / c.head_size);
  };
  const Value cos = table(c.type, c.tokens, c.head_size, [&](auto t, auto i) { return std::cos(angle(t, i)); });
  const Value sin = table(c.type, c.tokens, c.head_size, [&](auto t, auto i) { return std::sin(angle(t, i)); });
  const Value straight = x * cos;
  return straight + rot_pairs(x) * sin;
}

}  // namespace

Value layer(const Config& c, const Value& x, const Weights& weights) {
  const auto linear = [&](const Value& in, const char* name) { return matmul(in, transpose(weights.at(name))); };
  // Groups by heads by tokens by head size. K and V have one head in a group, which broadcasts over Q's.
  const auto heads = [&](const Value& in) {
    return transpose(reshape(in, {c.tokens, c.kv_groups, -1, c.head_size}), {1, 2, 0, 3});
  };

  const Value a = rms_norm(x, weights.at("attn_norm"));
  const Value q = rope(c, heads(linear(a, "wq")));
  const Value k = rope(c, heads(linear(a, "wk")));
  const Value v = heads(linear(a, "wv"));
  const Value mask = table(c.type, c.tokens, c.tokens, [](auto i, auto j) { return j <= i ? 0 : -HUGE_VAL; });
  const Value scores = matmul(q, transpose(k, {0, 1, 3, 2})) * (1 / std::sqrt(c.head_size)) + mask;
  const Value mixed = matmul(softmax(scores), v);
  const Value h = x + linear(reshape(transpose(mixed, {2, 0, 1, 3}), {c.tokens, -1}), "wo");

  const Value f = rms_norm(h, weights.at("ffn_norm"));
  const Value gate = silu(linear(f, "w_gate"));
  return h + linear(gate * linear(f, "w_up"), "w_down");
}

Tensors random_weights(const Config& c, std::uint64_t seed) {
  const std::int64_t queries = c.query_heads * c.head_size;
  const std::int64_t keys = c.kv_groups * c.head_size;
  const std::map<std::string, Shape> shapes = {
      {"attn_norm", {c.width}},     {"wq", {queries, c.width}}, {"wk", {keys, c.width}},
      {"wv", {keys, c.width}},      {"wo", {c.width, queries}}, {"ffn_norm", {c.width}},
      {"w_gate", {c.ffn, c.width}}, {"w_up", {c.ffn, c.width}}, {"w_down", {c.width, c.ffn}}};
  Tensors weights;
  for (const auto& [name, shape] : shapes) {
    const Tensor values = Tensor::random(DType::f64, shape, seed * shapes.size() + weights.size());
    const double mean = shape.size() == 1 ? 1 : 0;
    const double deviation = shape.size() == 1 ? 0.25 : 1 / std::sqrt(shape.back());
    std::for_each_n(values.data<double>(), values.size(), [&](double& value) { value = mean + deviation * value; });
    weights[name] = values.to(c.type);
  }
  return weights;
}

Graph trace_layer(const Config& config, const Tensors& weights) {
  Tracer tracer;
  const Value x = tracer.input("x", {config.type, {config.tokens, config.width}});
  Weights params;
  for (const auto& [name, tensor] : weights) params.emplace(name, tracer.param(name, tensor));
  return tracer.finish({{"y", layer(config, x, params)}});
}

}  // namespace weft::llama
