#include "runtime/support/encoding.h"

#include <utf8.h>

namespace weft {
namespace {

std::string decode_utf16(std::string_view bytes, bool big_endian) {
  constexpr char16_t replacement = 0xFFFD;
  std::u16string units;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const unsigned char first = bytes[0], second = bytes[1];
    units += static_cast<char16_t>(big_endian ? first << 8 | second : second << 8 | first);
  }
  if (!bytes.empty()) units += replacement;
  // utfcpp throws on a lone surrogate. Replace it, since it may be harmless, as in a comment.
  for (std::size_t i = 0; i < units.size(); ++i) {
    if ((units[i] & 0xFC00) == 0xD800 && (units[i + 1] & 0xFC00) == 0xDC00) {
      ++i;
    } else if ((units[i] & 0xF800) == 0xD800) {
      units[i] = replacement;
    }
  }
  return utf8::utf16to8(units);
}

}  // namespace

std::string decode_text(std::string bytes) {
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  if (big_endian || bytes.starts_with("\xFF\xFE")) return decode_utf16(std::string_view(bytes).substr(2), big_endian);
  if (utf8::starts_with_bom(bytes)) bytes.erase(0, sizeof utf8::bom);
  return bytes;
}

std::size_t character_length(std::string_view text) {
  constexpr std::size_t longest = 4;
  if (utf8::find_invalid(text.substr(0, longest)) == 0) return 1;
  const char* next = text.data();
  utf8::unchecked::next(next);
  return next - text.data();
}

std::size_t character_count(std::string_view text) {
  std::size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(character_length(text));
  return count;
}

bool is_printable(std::string_view character) {
  if (!utf8::is_valid(character)) return false;
  const char32_t code = utf8::peek_next(character.begin(), character.end());
  return (code >= 0x20 && code < 0x7F) || code >= 0xA0;  // The rest are the control characters.
}

}  // namespace weft
