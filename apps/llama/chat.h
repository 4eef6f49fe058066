#pragma once

#include <optional>
#include <string>

#include "apps/llama/tokenizer.h"

namespace weft::llama {

/// What a folder's chat template makes of one message from the user.
class Chat {
 public:
  /// Runs the template. A folder with none, and a template that fails, are Errors.
  Chat(const TokenizerFiles& files, const std::string& message);

  /// The message in the model's format, up to where the assistant's words begin.
  const std::string& prompt() const { return prompt_; }
  /// The special token with which the template closes the assistant's words, if it does.
  std::optional<Token> end_of_turn(const Tokenizer& tokenizer) const;

 private:
  std::string prompt_;
  std::string after_answer_;
};

}  // namespace weft::llama
