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

/// Reads the tensors that the config calls for from a folder's .safetensors files, in the files' types and under the
/// names above. One that is missing, is of another shape or is not of floats is an Error, before any is read.
///
/// With `bits` of 8 or 4 it quantises each matrix as it reads it. The embeddings and the head always keep 8 bits.
Tensors read_weights(const std::filesystem::path& folder, const ModelConfig& config, int bits = 0);

}  // namespace weft::llama
