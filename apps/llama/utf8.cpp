#include "apps/llama/utf8.h"

#include <fmt/format.h>
#include <utf8.h>
#include <weft/error.h>

#include <utility>

namespace weft::llama {
namespace {

/// Whether the bytes are a character, or the start of one. Any start is completed by the least continuation byte or
/// by the greatest.
bool starts_character(const std::string& bytes) {
  return utf8::find_invalid(bytes + "\x80\x80\x80") != 0 || utf8::find_invalid(bytes + "\xBF\xBF\xBF") != 0;
}

}  // namespace

void check_utf8(std::string_view text, std::string_view name) {
  const std::size_t at = utf8::find_invalid(text);
  if (at == std::string_view::npos) return;
  throw Error(Error::bad_argument, fmt::format("{} is not valid UTF-8: byte {} is {:#04x}", name, at + 1,
                                               static_cast<unsigned char>(text[at])));
}

// utf8::replace_invalid would merge some replacements that Hugging Face's tokenizers keep apart.
std::string Utf8Stream::add(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!starts_character(pending_ + byte)) text += finish();
    pending_ += byte;
    if (!starts_character(pending_)) text += finish();
    if (utf8::is_valid(pending_)) text += std::exchange(pending_, "");
  }
  return text;
}

std::string Utf8Stream::finish() { return std::exchange(pending_, "").empty() ? "" : "\uFFFD"; }

}  // namespace weft::llama
