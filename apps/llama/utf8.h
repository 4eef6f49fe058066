#pragma once

#include <string>
#include <string_view>

namespace weft::llama {

/// Throws unless a text is valid UTF-8. The message calls it `name`.
void check_utf8(std::string_view text, std::string_view name = "the prompt");

/// Turns bytes that arrive in pieces into whole characters. What is not UTF-8 becomes U+FFFD.
class Utf8Stream {
 public:
  /// Returns the text that is now complete, and keeps any start of a character.
  std::string add(std::string_view bytes);
  /// Returns what stands for a character that was never finished.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace weft::llama
