#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "apps/llama/config.h"

namespace weft::llama {

struct Request {
  std::filesystem::path folder;
  std::optional<std::string> prompt;  ///< If absent, `tokens` stand for it.
  Tokens tokens;
  bool chat = false;
  std::string target = "cpu";
  std::optional<DType> type;
  int weight_bits = 0;  ///< 8 or 4 to quantise the weights as they are read.
  std::int64_t max_tokens = 128;
  double temperature = 0;
  std::uint64_t seed = 0;
  std::optional<std::filesystem::path> logits;
  std::filesystem::path schedules;
};

/// Loads and compiles the model, and streams the prompt's continuation to standard output. Progress and speeds go to
/// standard error.
void generate(const Request& request);

}  // namespace weft::llama
