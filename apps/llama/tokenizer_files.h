#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/json.h>

namespace weft::llama {

/// A text that becomes one token wherever it stands.
struct AddedToken {
  std::string text;
  bool special = false;    ///< It prints nothing.
  bool normalized = true;  ///< These are looked for after all the others.
};

/// tokenizer.json, and what transformers adds to it from tokenizer_config.json, special_tokens_map.json and
/// added_tokens.json.
struct TokenizerFiles {
  std::filesystem::path folder;
  JsonField definition;  ///< tokenizer.json.
  JsonField config;      ///< tokenizer_config.json, which may be empty.
  /// In the order in which they get ids. A text that comes again keeps its id, and stays special if it was.
  std::vector<AddedToken> added_tokens;
  std::map<std::string, std::string> named_tokens;  ///< The texts of `bos_token` and its like.
  std::optional<bool> add_prefix_space;             ///< In place of the ByteLevel step's own.
};

/// A setting that affects the tokens or the text and is not implemented is an Error that gives its name and value.
TokenizerFiles read_tokenizer_files(const std::filesystem::path& folder);

}  // namespace weft::llama
