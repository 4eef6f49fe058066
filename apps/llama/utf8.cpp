#include "apps/llama/utf8.h"

#include <utility>

#include "runtime/support/fail.h"

namespace weft::llama {
namespace {

constexpr std::string_view replacement = "\uFFFD";

struct Character {
  enum class State { whole, unfinished, invalid } state;
  std::size_t length;
};

/// Reads the start of a text that is not empty, by the Unicode Standard's table of well-formed sequences.
Character first_character(std::string_view text) {
  using enum Character::State;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {whole, 1};
  if (lead < 0xC2 || lead > 0xF4) return {invalid, 1};
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte rules out overlong forms, surrogates and what lies past U+10FFFF.
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
    if (i == text.size()) return {unfinished, i};
    if (const auto byte = static_cast<unsigned char>(text[i]); byte < low || byte > high) return {invalid, i};
  }
  return {whole, length};
}

}  // namespace

void check_utf8(std::string_view text, std::string_view name) {
  for (std::size_t at = 0; at < text.size();) {
    const auto [state, length] = first_character(text.substr(at));
    if (state != Character::State::whole) {
      fail("{} is not valid UTF-8: byte {} is {:#04x}", name, at + 1, static_cast<unsigned char>(text[at]));
    }
    at += length;
  }
}

std::string Utf8Stream::add(std::string_view bytes) {
  pending_ += bytes;
  std::string text;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const auto [state, length] = first_character(rest);
    if (state == Character::State::unfinished) break;
    text += state == Character::State::whole ? rest.substr(0, length) : replacement;
    rest.remove_prefix(length);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string Utf8Stream::finish() { return std::string(std::exchange(pending_, "").empty() ? "" : replacement); }

}  // namespace weft::llama
