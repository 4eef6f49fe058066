#pragma once

#include <string>
#include <string_view>

namespace weft {

/// A file's bytes as UTF-8 with no byte order mark. UTF-16 is recognised by its mark.
std::string decode_text(std::string bytes);

/// The bytes in the first character of `text`, which is not empty. A byte that starts no valid sequence counts as one.
std::size_t character_length(std::string_view text);

/// The number of characters, as `character_length` divides the text.
std::size_t character_count(std::string_view text);

/// Whether one character is valid UTF-8 and is not a control character.
bool is_printable(std::string_view character);

}  // namespace weft
