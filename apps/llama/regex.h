#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::llama {

/// A regular expression on Unicode text, as tokenizer.json writes them. Every text given must be valid UTF-8.
class Regex {
 public:
  /// A mistake is an Error that gives the reason.
  explicit Regex(std::string_view pattern);

  /// Cuts text before and after each match. No piece is empty.
  std::vector<std::string_view> split(std::string_view text) const;
  /// The first match that starts at `from` or later.
  std::optional<std::string_view> find(std::string_view text, std::size_t from = 0) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace weft::llama
