#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <complex>

#include "tests/apps/llama/tiny_model.h"

namespace weft::test {

using Vector = Reference::Vector;

Reference::Frequency Reference::plain(double base) {
  return [base](int pair) { return std::pow(base, -2.0 * pair / Tiny::head_size); };
}

Reference::Reference(const Tensors& weights, Frequency frequency) : frequency_(std::move(frequency)) {
  for (const auto& [name, tensor] : weights) weights_[name] = tensor.to(DType::f64);
}

Vector Reference::times(const std::string& matrix, const Vector& x) const {
  const Tensor& w = weights_.at(matrix + ".weight");
  const double* element = w.data<double>();
  Vector y(w.shape()[0]);
  for (double& sum : y) {
    for (const double value : x) sum += *element++ * value;
  }
  return y;
}

Vector Reference::normalised(const Vector& x, const std::string& gain) const {
  double squares = 0;
  for (const double value : x) squares += value * value;
  const double* gains = weights_.at(gain + ".weight").data<double>();
  Vector y;
  for (const double value : x) y.push_back(*gains++ * value / std::sqrt(squares / Tiny::width + Tiny::eps));
  return y;
}

Vector Reference::rotated(Vector x, std::size_t position) const {
  constexpr int half = Tiny::head_size / 2;
  for (std::size_t head = 0; head < x.size(); head += Tiny::head_size) {
    for (int i = 0; i < half; ++i) {
      const auto turned = std::complex(x[head + i], x[head + half + i]) * std::polar(1.0, position * frequency_(i));
      x[head + i] = turned.real();
      x[head + half + i] = turned.imag();
    }
  }
  return x;
}

Vector Reference::attend(int layer, const Vector& q) const {
  Vector mixed(q.size());
  for (int head = 0; head < Tiny::heads; ++head) {
    const int own = head * Tiny::head_size, shared = head / (Tiny::heads / Tiny::kv_heads) * Tiny::head_size;
    double total = 0;
    for (std::size_t key = 0; key < keys_[layer].size(); ++key) {
      double dot = 0;
      for (int i = 0; i < Tiny::head_size; ++i) dot += q[own + i] * keys_[layer][key][shared + i];
      const double weight = std::exp(dot / std::sqrt(Tiny::head_size));
      total += weight;
      for (int i = 0; i < Tiny::head_size; ++i) mixed[own + i] += weight * values_[layer][key][shared + i];
    }
    for (int i = 0; i < Tiny::head_size; ++i) mixed[own + i] /= total;
  }
  return mixed;
}

Vector Reference::feed(int token) {
  const double* row = weights_.at("model.embed_tokens.weight").data<double>() + token * Tiny::width;
  Vector x(row, row + Tiny::width);
  const auto add = [&](const Vector& more) { std::ranges::transform(x, more, x.begin(), std::plus()); };
  for (int i = 0; i < Tiny::layers; ++i) {
    const std::string layer = "model.layers." + std::to_string(i) + ".";
    const std::size_t position = keys_[i].size();
    const Vector a = normalised(x, layer + "input_layernorm");
    keys_[i].push_back(rotated(times(layer + "self_attn.k_proj", a), position));
    values_[i].push_back(times(layer + "self_attn.v_proj", a));
    add(times(layer + "self_attn.o_proj", attend(i, rotated(times(layer + "self_attn.q_proj", a), position))));

    const Vector f = normalised(x, layer + "post_attention_layernorm");
    Vector hidden = times(layer + "mlp.gate_proj", f);
    std::ranges::transform(hidden, times(layer + "mlp.up_proj", f), hidden.begin(),
                           [](double gate, double up) { return gate / (1 + std::exp(-gate)) * up; });
    add(times(layer + "mlp.down_proj", hidden));
  }
  return times(weights_.contains("lm_head.weight") ? "lm_head" : "model.embed_tokens", normalised(x, "model.norm"));
}

double Reference::error(const Tokens& tokens, const Tensor& logits) {
  REQUIRE(logits.type() == DType::f32);
  REQUIRE(logits.shape() == Shape{std::ssize(tokens), Tiny::vocabulary});
  const float* actual = logits.data<float>();
  double worst = 0;
  for (const int token : tokens) {
    const Vector expected = feed(token);
    const auto [low, high] = std::ranges::minmax(expected);
    for (const double value : expected) {
      const double error = std::abs(*actual++ - value) / (high - low);
      worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
    }
  }
  return worst;
}

}  // namespace weft::test
