#pragma once

#include <weft/trace.h>

#include <cstdint>
#include <map>
#include <string>

namespace weft::llama {

struct Config {
  std::int64_t width = 128;
  std::int64_t query_heads = 8;
  std::int64_t kv_groups = 2;  ///< Divides query_heads.
  std::int64_t head_size = 16;
  std::int64_t ffn = 344;
  std::int64_t tokens = 16;
  DType type = DType::f32;
};

/// The gains `attn_norm` and `ffn_norm`, and the matrices `wq`, `wk`, `wv`, `wo`, `w_gate`, `w_up` and `w_down`, which
/// are outputs by inputs, as in a checkpoint.
using Weights = std::map<std::string, Value>;

/// One decoder layer on x, which is tokens by width. It runs at once on eager values, and is recorded on traced ones.
Value layer(const Config& config, const Value& x, const Weights& weights);

/// Seeded weights that keep the activations near 1 in size.
Tensors random_weights(const Config& config, std::uint64_t seed);

/// The layer as a graph from the input `x` to the output `y`, with the weights as its parameters.
Graph trace_layer(const Config& config, const Tensors& weights);

}  // namespace weft::llama
