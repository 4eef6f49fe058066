#pragma once

#include <filesystem>
#include <string>

#include "apps/llama/tokenizer_files.h"

namespace weft::llama {

struct ChatTemplate {
  std::filesystem::path file;
  std::string source;  ///< A Jinja program, in UTF-8.
};

/// The template that transformers takes for a chat with no tools. A folder that has none is an Error.
ChatTemplate read_chat_template(const TokenizerFiles& files);

}  // namespace weft::llama
