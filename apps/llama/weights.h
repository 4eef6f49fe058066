#pragma once

#include <weft/kernel.h>

#include <filesystem>
#include <string>

#include "apps/llama/config.h"

namespace weft::llama {

constexpr const char* embedding_name = "model.embed_tokens.weight";
constexpr const char* final_norm_name = "model.norm.weight";
constexpr const char* head_name = "lm_head.weight";  ///< Absent if the embeddings serve for it.

/// A layer's tensor, by a part such as "mlp.up_proj".
std::string weight_name(std::int64_t layer, std::string_view part);

/// A quantised matrix has its codes under its own name, and its scales under this one.
inline std::string scales_name(const std::string& matrix) { return matrix + ".scales"; }

/// Once they are quantised, the rows of a layer's q, k and v projections form one matrix, which has this part's name.
constexpr const char* joined_part = "self_attn.qkv_proj";

struct Quantising {
  int bits = 0;  ///< It is 8 or 4, or 0 to leave the weights as they are. The embeddings and the head always keep 8.
  std::int64_t block_rows = 1;
};

/// Reads the tensors that the config calls for from a folder's .safetensors files, in the files' types and under the
/// names above. One that is missing, is of another shape or is not of floats is an Error, before any is read.
/// Each matrix is quantised as it is read.
Tensors read_weights(const std::filesystem::path& folder, const ModelConfig& config, const Quantising& quantising = {});

}  // namespace weft::llama
