#pragma once

#include <cstdint>
#include <filesystem>
#include <set>

#include "apps/llama/config.h"

namespace weft::llama {

/// What a model's folder says about choosing tokens, under transformers' names. Each default changes nothing.
struct GenerationConfig {
  std::set<Token> end_tokens;
  double repetition_penalty = 1;
  std::set<Token> suppress_tokens;
  // These narrow a random draw, in this order.
  std::int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
};

/// Reads generation_config.json, or config.json if there is none. A setting that would change the tokens and is not
/// implemented is an Error that gives its name and value. Those of random draws are read only if `samples`.
GenerationConfig read_generation_config(const std::filesystem::path& folder, bool samples);

}  // namespace weft::llama
