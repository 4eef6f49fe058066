#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace weft::llama {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

/// Divides RoPE's frequencies by `factor`. With `band`, as in Llama 3.1, only the low frequencies are divided.
struct RopeScaling {
  /// A pair that turns fewer than `low` times in `context` positions is slowed, one that turns more than `high` times
  /// is kept, and those between are blended.
  struct Band {
    double context, low, high;
  };

  double factor = 1;
  std::optional<Band> band;
};

struct ModelConfig {
  std::int64_t vocabulary = 0;
  std::int64_t width = 0;
  std::int64_t ffn = 0;
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;   ///< Divides `heads`.
  std::int64_t head_size = 0;  ///< Even.
  std::int64_t context = 0;
  double norm_eps = 0;
  double rope_base = 0;
  RopeScaling rope_scaling;
  bool tied_embeddings = false;
};

/// Reads a model folder's config.json. A setting that affects the result and is not implemented is an Error that gives
/// its name and value.
ModelConfig read_config(const std::filesystem::path& folder);

}  // namespace weft::llama
