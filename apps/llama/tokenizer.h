#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/llama/bpe.h"
#include "apps/llama/regex.h"
#include "apps/llama/tokenizer_files.h"

namespace weft::llama {

/// A byte-level BPE tokenizer. A part of tokenizer.json that is not implemented is an Error with its name and value.
class Tokenizer {
 public:
  explicit Tokenizer(const TokenizerFiles& files);
  explicit Tokenizer(const std::filesystem::path& folder) : Tokenizer(read_tokenizer_files(folder)) {}

  /// The text's tokens and no others. An added token's text, such as "<|im_end|>", becomes that token.
  Tokens encode(std::string_view text) const;
  /// The same between the tokens that the file puts around a prompt, such as a BOS.
  Tokens encode_prompt(std::string_view text) const;
  /// What a token prints, which may be part of a character. A special or unknown token prints nothing.
  std::string bytes(Token token) const;
  bool is_special(Token token) const;

 private:
  struct Added : AddedToken {
    Token id;
  };

  /// One step of cutting text into words.
  struct Splitter {
    bool add_prefix_space = false;
    std::optional<Regex> regex;
  };

  static std::vector<Splitter> read_splitters(const JsonField& file);
  void read_post_processor(const JsonField& processor);
  void add_tokens(const std::vector<AddedToken>& tokens);
  void encode_added(std::string_view text, bool normalized, Tokens& tokens) const;
  void encode_words(std::string_view text, std::size_t step, Tokens& tokens) const;

  std::vector<Splitter> splitters_;
  Bpe bpe_;
  std::vector<Added> added_;  ///< The longest first.
  Tokens before_, after_;
};

}  // namespace weft::llama
