#pragma once

#include <filesystem>
#include <string_view>

#include "apps/llama/tokenizer.h"

namespace weft::llama {

struct Chat {
  Tokens prompt;      ///< The user's message, up to the start of the assistant's.
  Token end_of_turn;  ///< What ends the assistant's message.
};

/// Wraps a message in ChatML or Llama 3's format, with any system message that the folder's chat template supplies.
/// That template tells the format, or else the tokenizer's added tokens do. Any other format is an Error.
Chat start_chat(const std::filesystem::path& folder, const Tokenizer& tokenizer, std::string_view message);

}  // namespace weft::llama
