#include "dsl/kernel/schedule/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/encoding.h"

namespace weft {
namespace {

constexpr std::string_view keywords[] = {"auto",   "break", "const", "constexpr", "continue", "do",     "else",
                                         "false",  "for",   "goto",  "if",        "requires", "return", "static",
                                         "switch", "true",  "using", "void",      "while"};

// Longer symbols come before their prefixes.
constexpr std::string_view symbols[] = {
    "<<=", ">>=", "::", "..", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--",
    "+=",  "-=",  "*=", "/=", "%=", "+",  "-",  "*",  "/",  "%",  "<",  ">",  "=",  "!",
    "?",   ":",   ";",  ",",  ".",  "(",  ")",  "{",  "}",  "[",  "]",  "&"};

// With the non-breaking, narrow and zero-width spaces that come along when code is pasted from a web page.
constexpr std::string_view spaces[] = {" ", "\t", "\n", "\r", "\f", "\v", "\u00A0", "\u202F", "\u200B", "\uFEFF"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

template <std::size_t N>
std::size_t prefix_length(std::string_view text, const std::string_view (&prefixes)[N]) {
  const auto found = std::ranges::find_if(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
  return found == std::end(prefixes) ? 0 : found->size();
}

std::size_t line_length(std::string_view text) { return std::min(text.find_first_of("\r\n"), text.size()); }

std::size_t identifier_length(std::string_view text) {
  return std::ranges::find_if_not(text, is_identifier_character) - text.begin();
}

/// Includes any letters attached to the digits, so that `4x` is one bad number. The dots of `1..8` end a number.
std::size_t number_length(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  std::size_t length = 1;
  for (; length < text.size() && !text.substr(length).starts_with(".."); ++length) {
    const char c = text[length];
    const bool exponent_sign = (c == '+' || c == '-') && !is_hex && (text[length - 1] | 0x20) == 'e';
    if (!is_identifier_character(c) && c != '.' && c != '\'' && !exponent_sign) break;
  }
  return length;
}

/// Returns 0 if the string is not closed on its line.
std::size_t string_length(std::string_view text) {
  bool escaped = false;
  for (std::size_t i = 1; i < text.size() && text[i] != '\n' && text[i] != '\r'; ++i) {
    if (text[i] == '"' && !escaped) return i + 1;
    escaped = text[i] == '\\' && !escaped;
  }
  return 0;
}

[[noreturn]] void refuse_character(std::string_view rest, Span span) {
  if (rest[0] == '#') {
    const std::string_view word = rest.substr(0, 1 + identifier_length(rest.substr(1)));
    span.end = span.begin + word.size();
    refuse(span, fmt::format("a schedule cannot use {}", word), "there is no preprocessor; comments start with //");
  }
  const std::string_view character = rest.substr(0, character_length(rest));
  if (is_printable(character)) {
    refuse(span, fmt::format("unexpected character '{}'", character), "remove it, or put it in a comment");
  }
  refuse(span, fmt::format("unexpected byte 0x{:02x}", static_cast<unsigned char>(rest[0])),
         "a schedule is text, in UTF-8 or in UTF-16 with a byte order mark");
}

Term string_value(std::string_view text, const Span& span) {
  std::string value;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      value += text[i];
      continue;
    }
    const char* escape = &text[++i];
    unsigned code = 0;
    const char* end = std::from_chars(escape, text.data() + std::min(i + 3, text.size()), code, 8).ptr;
    if (end != escape) {
      value += static_cast<char>(code);
      i += end - escape - 1;
    } else if (const std::size_t known = std::string_view("ntr\\\"'").find(*escape); known != std::string_view::npos) {
      value += "\n\t\r\\\"'"[known];
    } else {
      refuse({span.source, span.begin + i - 1, span.begin + i + 1}, "unknown escape in a string",
             R"(the escapes are \n, \t, \r, \\, \", \' and octal ones such as \033)");
    }
  }
  return string_term(std::move(value));
}

Term number_value(std::string_view text, const Span& span) {
  std::string digits(text);
  std::erase(digits, '\'');
  const char mark = digits.size() > 1 && digits[0] == '0' ? static_cast<char>(digits[1] | 0x20) : '\0';
  const int base = mark == 'x' ? 16 : mark == 'b' ? 2 : is_digit(mark) ? 8 : 10;
  const bool is_real = base != 16 && digits.find_first_of(".eE") != std::string::npos;
  const char* const end = digits.data() + digits.size();

  Term value = is_real ? real_term(0) : integer_term(0);
  const auto [suffix, error] =
      is_real ? std::from_chars(digits.data(), end, value.real)
              : std::from_chars(digits.data() + (base == 16 || base == 2 ? 2 : 0), end, value.integer, base);
  if (error == std::errc::result_out_of_range) {
    refuse(span, fmt::format("{} does not fit in 64 bits", text), "use a smaller number");
  }
  if (error != std::errc() || end - suffix > (is_real ? 1 : 3) ||
      std::string_view(suffix, end).find_first_not_of(is_real ? "fFlL" : "uUlL") != std::string_view::npos) {
    refuse(span, fmt::format("{} is not a number", text), "numbers are written as in C++: 16, 0x10, 4u, 1.5f");
  }
  return value;
}

}  // namespace

bool is_identifier_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

bool takes_type(std::string_view text) {
  return text == "cast" || text == "static_cast" || text == "natural_vector_size" || text == "type_of";
}

bool is_bare_name(std::string_view text) {
  return !takes_type(text) && !text.empty() && !is_digit(text[0]) && identifier_length(text) == text.size() &&
         std::ranges::find(keywords, text) == std::end(keywords);
}

std::vector<Token> tokenize(const std::shared_ptr<const Source>& source, std::size_t most) {
  std::vector<Token> tokens;
  std::string_view rest = source->text;
  const auto here = [&](std::size_t length) {
    const std::size_t begin = source->text.size() - rest.size();
    return Span{source, begin, begin + length};
  };
  const auto take = [&](Token::Kind kind, std::size_t length) {
    tokens.push_back({kind, rest.substr(0, length)});
    rest.remove_prefix(length);
  };
  while (!rest.empty() && tokens.size() < most) {
    if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
      take(Token::Kind::number, number_length(rest));
    } else if (constexpr std::string_view self = "this->"; rest.starts_with(self)) {
      rest.remove_prefix(self.size());  // A generator's members need no prefix.
    } else if (is_identifier_character(rest[0])) {
      take(Token::Kind::identifier, identifier_length(rest));
    } else if (const std::size_t space = prefix_length(rest, spaces)) {
      rest.remove_prefix(space);
    } else if (rest.starts_with("//")) {
      rest.remove_prefix(line_length(rest));
    } else if (rest.starts_with("/*")) {
      const std::size_t close = rest.find("*/", 2);
      if (close == std::string_view::npos) refuse(here(2), "this comment is never closed", "end it with */");
      rest.remove_prefix(close + 2);
    } else if (rest[0] == '"') {
      const std::size_t length = string_length(rest);
      if (length == 0) refuse(here(1), "this string is never closed", "end it with \" on the same line");
      take(Token::Kind::string, length);
    } else if (const std::size_t symbol = prefix_length(rest, symbols)) {
      take(Token::Kind::symbol, symbol);
    } else {
      refuse_character(rest, here(1));
    }
  }
  take(Token::Kind::end, 0);
  return tokens;
}

Term literal_value(std::string_view text, const Span& span) {
  return text.starts_with('"') ? string_value(text, span) : number_value(text, span);
}

std::string opening_comment(std::string_view text) {
  while (const std::size_t space = prefix_length(text, spaces)) text.remove_prefix(space);
  const bool is_block = text.starts_with("/*");
  if (is_block) text = text.substr(2, text.find("*/", 2) - 2);

  std::string summary;
  while (!text.empty()) {
    std::string_view line = text.substr(0, line_length(text));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!is_block && !line.starts_with("//")) break;
    line.remove_prefix(std::min(line.find_first_not_of(is_block ? '*' : '/'), line.size()));

    for (bool gap = true; !line.empty();) {
      const std::string_view character = line.substr(0, character_length(line));
      line.remove_prefix(character.size());
      const bool is_blank = prefix_length(character, spaces) > 0 || !is_printable(character);
      if (!is_blank) summary.append(gap && !summary.empty() ? " " : "").append(character);
      gap = is_blank;
    }
  }
  return summary;
}

}  // namespace weft
