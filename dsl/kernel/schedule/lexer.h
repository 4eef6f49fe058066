#pragma once

#include <weft/schedule.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct Token {
  enum class Kind { identifier, number, string, symbol, end };
  Kind kind = Kind::end;
  std::string_view text;  ///< As written, and in place in the Source.
};

/// Returns the tokens of `source` without its comments, and then one of Kind::end. It stops after `most` tokens.
std::vector<Token> tokenize(const std::shared_ptr<const Source>& source, std::size_t most = SIZE_MAX);

/// The value of a number or a string, given as written.
Term literal_value(std::string_view text, const Span& span);

/// The comment that `text` opens with, as one line.
std::string opening_comment(std::string_view text);

bool is_identifier_character(char c);

/// Whether `text` is a function that is given a type, as in `cast<float>`.
bool takes_type(std::string_view text);

/// Whether `text` can be written bare as a name: an identifier that is not a keyword.
bool is_bare_name(std::string_view text);

}  // namespace weft
