#include "apps/llama/model.h"

#include <fmt/format.h>
#include <weft/functional.h>
#include <weft/trace.h>

#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "apps/llama/integer_product.h"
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

/// The index of the first greatest element, or -1 if one is NaN.
Value argmax(const Value& row, std::int64_t count) {
  const Value countdown = static_cast<double>(count) - indices(count);
  const Value left = reduce_max(select(eq(row, reduce_max(row)), countdown, scalar(0, DType::i32)));
  return select(eq(left, scalar(0, DType::i32)), scalar(-1, DType::i32), static_cast<double>(count) - left);
}

Value as_type(const Value& x, DType type) { return x.type() == type ? x : cast(x, type); }

Value first_columns(const Value& x, const Dim& count) { return x.shape()[1] == count ? x : slice(x, 1, 0, count); }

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
    Value x = embeddings();
    for (std::int64_t layer = 0; layer < c_.layers; ++layer) {
      x = x + attention(layer, norm(x, weight_name(layer, "input_layernorm")));
      x = x + feed_forward(layer, norm(x, weight_name(layer, "post_attention_layernorm")));
    }
    const Value logits = linear(norm(all_logits ? x : last(x), final_norm_name),
                                weights_.contains(head_name) ? head_name : embedding_name, c_.vocabulary, DType::f32);
    return tracer_.finish({{"logits", logits}, {"best", argmax(all_logits ? last(logits) : logits, c_.vocabulary)}});
  }

 private:
  Value typed(const Value& x) const { return as_type(x, type_); }
  Value norm(const Value& x, const std::string& gain) const { return rms_norm(x, weights_.at(gain), c_.norm_eps); }

  /// A matrix from the bytes and the scales of its rows' groups. The planner fuses this into the kernel that reads it.
  Value decoded(const Value& bytes, const Value& scales, const Dim& width) const {
    const auto nibbles = [&](const Value& bits) { return typed(functional::bitwise_and(bits, scalar(15, DType::u8))); };
    const Value codes =
        bytes.shape()[2] == group_size
            ? typed(bytes) - 128
            : concat({nibbles(bytes), nibbles(functional::shift_right(bytes, scalar(4, DType::u8)))}, -1) - 8;
    return first_columns(reshape(codes * typed(scales), {codes.shape()[0], codes.shape()[1] * group_size}), width);
  }

  Value embeddings() const {
    const Value& stored = weights_.at(embedding_name);
    if (is_float(stored.type())) return typed(gather(stored, ids_));
    const Dims& shape = stored.shape();
    const Value rows = scalar(static_cast<double>(*shape[3].constant()), DType::i32);
    const Value block = functional::floor_divide(ids_, rows), row = ids_ - block * rows;
    const auto own = [&](const Value& all, std::int64_t axis) {
      const Value picked = weft::apply("gather", {gather(all, block), row}, {{"axis", axis}, {"batch_axes", 1}})[0];
      return reshape(picked, {tokens_, shape[1], axis == 3 ? group_size : 1});
    };
    return decoded(own(stored, 3), own(weights_.at(scales_name(embedding_name)), 2), c_.width);
  }

  Value linear(const Value& x, const std::string& weight, const Dim& columns,
               std::optional<DType> result = std::nullopt) const {
    const Value& stored = weights_.at(weight);
    if (is_float(stored.type())) return matmul(x, transpose(typed(stored)), result);
    const Value& scales = weights_.at(scales_name(weight));
    const Dims& shape = stored.shape();
    if (shape[3] == 1)
      return matmul(x, transpose(decoded(reshape(stored, {shape[0], shape[1], shape[2] * 4}), scales, x.shape()[1])),
                    result);
    const Value wide = as_type(x, DType::f32);
    const Dim lacking = shape[1] * group_size - x.shape()[1];
    const Value sums =
        integer_product(lacking == 0 ? wide : functional::pad(wide, {0, 0}, {0, lacking}, 0), stored, scales);
    return as_type(first_columns(sums, columns), result.value_or(type_));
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
    const Dims widths = {c_.heads * c_.head_size, c_.kv_heads * c_.head_size, c_.kv_heads * c_.head_size};
    std::vector<Value> projected;
    if (const std::string joined = weight_name(layer, joined_part); weights_.contains(joined)) {
      projected = split(linear(x, joined, widths[0] + widths[1] + widths[2]), -1, widths);
    } else {
      for (const char* part : {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"})
        projected.push_back(linear(x, weight_name(layer, part), widths[projected.size()]));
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
    return linear(reshape(mixed, {tokens_, widths[0]}), weight_name(layer, "self_attn.o_proj"), c_.width);
  }

  Value feed_forward(std::int64_t layer, const Value& x) const {
    const Value gate = silu(linear(x, weight_name(layer, "mlp.gate_proj"), c_.ffn));
    return linear(gate * linear(x, weight_name(layer, "mlp.up_proj"), c_.ffn), weight_name(layer, "mlp.down_proj"),
                  c_.width);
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
