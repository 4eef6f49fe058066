#include "apps/llama/model.h"

#include <fmt/format.h>
#include <weft/trace.h>

#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include <weft/functional.h>
#include "apps/llama/quantise.h"
#include "apps/llama/weights.h"

namespace weft::llama {
namespace {

/// 0, 1, ..., count - 1.
Value indices(std::int64_t count) {
  const Tensor values(DType::i32, {count});
  std::iota(values.data<std::int32_t>(), values.data<std::int32_t>() + count, 0);
  return values;
}

/// RoPE's inverse frequencies: the angle per position by which each element of a head rotates with its partner.
Value rope_frequencies(const ModelConfig& c) {
  const Value pair = cast(indices(c.head_size / 2), DType::f64);
  const Value plain = exp(pair * (-2 * std::log(c.rope_base) / static_cast<double>(c.head_size)));
  Value scaled = plain / c.rope_scaling.factor;
  if (const auto& band = c.rope_scaling.band) {
    const Value turns = plain * (band->context / (2 * std::numbers::pi));
    const Value slowed = relu(1 - relu((turns - band->low) / (band->high - band->low)));
    scaled = slowed * scaled + (1 - slowed) * plain;
  }
  return cast(concat({scaled, scaled}, 0), DType::f32);
}

/// The index of the first greatest element, or their count if one is NaN.
Value argmax(const Value& row, std::int64_t count) {
  const Value countdown = static_cast<double>(count) - indices(count);
  return static_cast<double>(count) - reduce_max(select(eq(row, reduce_max(row)), countdown, scalar(0, DType::i32)));
}

class StepTracer {
 public:
  StepTracer(const ModelConfig& config, const Tensors& weights, DType type) : c_(config), type_(type) {
    for (const auto& [name, tensor] : weights) {
      // Kernels widen 16-bit floats to f32 as they read them. Anything else is converted once, here.
      const bool as_stored = !is_float(tensor.type()) || (type == DType::f32 && tensor.type() != DType::f64);
      weights_.emplace(name, tracer_.param(name, as_stored ? tensor : tensor.to(type)));
    }
  }

  Graph trace(bool all_logits) {
    const auto last = [&](const Value& rows) { return slice(rows, 0, tokens_ - 1, tokens_); };
    Value x = matrix(embedding_name, [&](const Value& all) { return gather(all, ids_); });
    for (std::int64_t layer = 0; layer < c_.layers; ++layer) {
      x = x + attention(layer, norm(x, weight_name(layer, "input_layernorm")));
      x = x + feed_forward(layer, norm(x, weight_name(layer, "post_attention_layernorm")));
    }
    const Value logits = linear(norm(all_logits ? x : last(x), final_norm_name),
                                weights_.contains(head_name) ? head_name : embedding_name, DType::f32);
    return tracer_.finish({{"logits", logits}, {"best", argmax(all_logits ? last(logits) : logits, c_.vocabulary)}});
  }

 private:
  Value typed(const Value& x) const { return x.type() == type_ ? x : cast(x, type_); }
  Value norm(const Value& x, const std::string& gain) const { return rms_norm(x, weights_.at(gain), c_.norm_eps); }

  /// Some rows of a weight. The planner fuses a decoding into the kernel that reads it.
  Value matrix(const std::string& name, const std::function<Value(const Value&)>& rows = std::identity()) const {
    const Value stored = rows(weights_.at(name));
    if (is_float(stored.type())) return typed(stored);
    const auto nibbles = [&](const Value& bits) { return typed(functional::bitwise_and(bits, scalar(15, DType::u8))); };
    const Value codes =
        stored.type() == DType::i8
            ? typed(stored)
            : concat({nibbles(stored), nibbles(functional::shift_right(stored, scalar(4, DType::u8)))}, -1) - 8;
    return reshape(codes * typed(rows(weights_.at(scales_name(name)))),
                   {codes.shape()[0], codes.shape()[1] * group_size});
  }

  Value linear(const Value& x, const std::string& weight, std::optional<DType> result = std::nullopt) const {
    return matmul(x, transpose(matrix(weight)), result);
  }

  Value angles() {
    const Value offsets = slice(tracer_.param("offsets", indices(max_step_tokens).tensor()), 0, 0, tokens_);
    return reshape(cast(offsets + position_, DType::f32), {tokens_, 1}) * rope_frequencies(c_);
  }

  Value rope(const Value& x) const {
    const std::vector<Value> halves = split(x, -1, {c_.head_size / 2, c_.head_size / 2});
    const Value straight = x * cos_;
    return typed(straight + concat({-halves[1], halves[0]}, -1) * sin_);
  }

  Value attention(std::int64_t layer, const Value& x) {
    std::vector<Value> projected;
    if (const std::string joined = weight_name(layer, joined_part); weights_.contains(joined)) {
      projected = split(linear(x, joined), -1,
                        {c_.heads * c_.head_size, c_.kv_heads * c_.head_size, c_.kv_heads * c_.head_size});
    } else {
      for (const char* part : {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"})
        projected.push_back(linear(x, weight_name(layer, part)));
    }
    const auto heads = [&](int which, std::int64_t count) {
      return transpose(reshape(projected[which], {tokens_, count, c_.head_size}), {1, 0, 2});
    };
    const auto cached = [&](bool values, const Value& rows) {
      const TensorType cache{type_, {c_.kv_heads, Dim("capacity"), c_.head_size}};
      return write_rows(tracer_.input(cache_name(layer, values), cache), rows, position_);
    };
    const Value q = rope(heads(0, c_.heads));
    const Value k = cached(false, rope(heads(1, c_.kv_heads)));
    const Value v = cached(true, heads(2, c_.kv_heads));
    const Value mixed = transpose(flash_attn(q, k, v, position_), {1, 0, 2});
    return linear(reshape(mixed, {tokens_, c_.heads * c_.head_size}), weight_name(layer, "self_attn.o_proj"));
  }

  Value feed_forward(std::int64_t layer, const Value& x) const {
    const Value gate = silu(linear(x, weight_name(layer, "mlp.gate_proj")));
    return linear(gate * linear(x, weight_name(layer, "mlp.up_proj")), weight_name(layer, "mlp.down_proj"));
  }

  const ModelConfig& c_;
  DType type_;
  Tracer tracer_;
  std::map<std::string, Value> weights_;
  Dim tokens_{"tokens"};
  Value ids_ = tracer_.input("ids", {DType::i32, {tokens_}});
  Value position_ = tracer_.input("position", {DType::i32, {}});
  Value angles_ = angles(), cos_ = cos(angles_), sin_ = sin(angles_);
};

}  // namespace

std::string cache_name(std::int64_t layer, bool values) {
  return fmt::format("{}_{}", values ? "values" : "keys", layer);
}

Graph trace_model(const ModelConfig& config, const Tensors& weights, const ModelOptions& options) {
  return StepTracer(config, weights, options.type).trace(options.all_logits);
}

}  // namespace weft::llama
