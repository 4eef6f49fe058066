#include "dsl/kernel/schedule/language_version.h"

#include <fmt/format.h>

#include "runtime/support/diagnostic.h"

namespace weft {

bool states_version(const Token& first, const Token& second) {
  return first.text == "version" && second.kind == Token::Kind::number;
}

void check_language_version(const std::shared_ptr<const Source>& source) {
  const std::vector<Token> tokens = tokenize(source, 2);
  if (tokens.size() < 2 || !states_version(tokens[0], tokens[1])) return;
  const std::string_view text = tokens[1].text;
  const std::size_t begin = text.data() - source->text.data();
  const Span span{source, begin, begin + text.size()};
  const Term version = literal_value(text, span);
  if (version.kind != Term::Kind::integer || version.integer < 1) {
    refuse(span, fmt::format("the version must be a whole number from 1, not {}", text),
           fmt::format("write version {};", schedule_language_version));
  }
  if (version.integer > schedule_language_version) {
    refuse(span,
           fmt::format("this schedule has version {}, and this Weft reads version {}", text, schedule_language_version),
           "use a later release of Weft", Error::newer_version);
  }
}

}  // namespace weft
