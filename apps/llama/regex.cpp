#include "apps/llama/regex.h"

#include <fmt/format.h>
#include <utf8.h>
#include <weft/error.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>

namespace weft::llama {
namespace {

std::string reason(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

/// PCRE2's \s takes U+180E too, and that of Hugging Face's tokenizers is just Unicode's property.
std::string with_unicode_spaces(std::string_view pattern) {
  std::string result;
  while (!pattern.empty()) {
    const std::string_view next = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    result += next == R"(\s)" ? R"(\p{White_Space})" : next == R"(\S)" ? R"(\P{White_Space})" : next;
    pattern.remove_prefix(next.size());
  }
  return result;
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const std::string text = with_unicode_spaces(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (!code) throw Error(Error::bad_argument, reason(error));
  code_.reset(code, pcre2_code_free);
}

std::optional<std::string_view> Regex::find(std::string_view text, std::size_t from) const {
  if (text.empty()) return std::nullopt;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const int status = pcre2_match(static_cast<pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                 text.size(), from, PCRE2_NO_UTF_CHECK, match.get(), nullptr);
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0)
    throw Error(Error::bad_argument,
                fmt::format("the tokenizer's regular expression fails on this text: {}", reason(status)));
  const PCRE2_SIZE* span = pcre2_get_ovector_pointer(match.get());
  return text.substr(span[0], span[1] - span[0]);
}

std::vector<std::string_view> Regex::split(std::string_view text) const {
  std::vector<std::string_view> pieces;
  std::size_t done = 0;
  const auto cut_at = [&](std::size_t end) {
    if (end > done) pieces.push_back(text.substr(done, end - done));
    done = end;
  };
  for (std::size_t from = 0; from < text.size();) {
    const auto match = find(text, from);
    if (!match) break;
    cut_at(match->data() - text.data());
    cut_at(done + match->size());
    // After an empty match the search moves on by one character.
    auto next = text.begin() + done;
    if (match->empty() && next != text.end()) utf8::next(next, text.end());
    from = next - text.begin();
  }
  cut_at(text.size());
  return pieces;
}

}  // namespace weft::llama
