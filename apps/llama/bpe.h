#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include <weft/json.h>
#include "apps/llama/config.h"

namespace weft::llama {

Token read_token(const JsonField& id);

/// The bytes that a vocabulary's letters stand for. A text with any other character stands for itself.
std::string spelt_bytes(const std::string& spelling);

/// Byte-pair encoding of single words: the `model` of a byte-level tokenizer.json.
class Bpe {
 public:
  explicit Bpe(const JsonField& model);

  /// Appends a word's tokens. A byte with no token becomes the unknown token, or is dropped if there is none.
  void encode(std::string_view word, Tokens& tokens) const;
  /// The bytes that a token stands for, or none if the vocabulary lacks it.
  std::string bytes(Token token) const;
  std::optional<Token> find(const std::string& spelling) const;
  std::size_t size() const { return ids_.size(); }

 private:
  struct Merge {
    std::int32_t rank;  ///< The lowest is made first.
    Token result;
  };

  Tokens symbols(std::string_view word) const;
  const Merge* find_merge(Token left, Token right) const;

  std::unordered_map<std::string, Token> ids_;  ///< By the file's spelling, which has a letter for each byte.
  std::unordered_map<Token, std::string> spellings_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::array<std::optional<Token>, 256> byte_tokens_;
  std::optional<Token> unknown_;
  bool fuse_unknown_;
  bool ignore_merges_;  ///< A word that is in the vocabulary is one token, whatever the merges would give.
};

}  // namespace weft::llama
