#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <string>

#include "apps/llama/config.h"

namespace weft::llama {

/// The most tokens in one step, which bounds the memory between kernels.
constexpr std::int64_t max_step_tokens = 512;

struct ModelOptions {
  DType type = DType::f32;  ///< Of the activations and the caches. In f32 the weights stay in their own type.
  bool all_logits = false;  ///< For every token of a step, not only the last.
};

/// The input that holds a layer's keys or values: KV heads by `capacity` by head size.
std::string cache_name(std::int64_t layer, bool values);

/// One step of the model. It takes `ids`, i32[tokens], and `position`, the i32 count of the tokens before them, and
/// writes their rows of the caches. It gives `logits`, f32[tokens or 1, vocabulary], and `best`, the argmax of the last
/// row, which is -1 if the row has a NaN. A step can take even that as its id, since an index may count from the end.
Graph trace_model(const ModelConfig& config, const Tensors& weights, const ModelOptions& options);

}  // namespace weft::llama
