#include "apps/llama/chat.h"

#include <fmt/format.h>
#include <weft/error.h>
#include "apps/llama/chat_template.h"
#include "apps/llama/jinja.h"
#include "apps/llama/utf8.h"

namespace weft::llama {

Chat::Chat(const TokenizerFiles& files, const std::string& message) {
  check_utf8(message);
  const ChatTemplate found = read_chat_template(files);
  // The second conversation shows what follows an answer.
  const std::string answer = "An answer that no template holds";
  const std::vector<Rendering> renderings = render_with_jinja(
      found.source, files.named_tokens, {{{"user", message}}, {{"user", "A question"}, {"assistant", answer}}});
  if (!renderings[0].text) {
    throw Error(Error::bad_argument,
                fmt::format("{}: the chat template fails: {:?}", found.file.string(), renderings[0].error),
                "leave out --chat, and write the model's format into --prompt");
  }
  prompt_ = *renderings[0].text;
  const std::string answered = renderings[1].text.value_or("");
  if (const std::size_t at = answered.rfind(answer); at != std::string::npos) {
    after_answer_ = answered.substr(at + answer.size());
    after_answer_.erase(0, after_answer_.find_first_not_of(" \n"));
  }
}

std::optional<Token> Chat::end_of_turn(const Tokenizer& tokenizer) const {
  const Tokens tokens = tokenizer.encode(after_answer_);
  return !tokens.empty() && tokenizer.is_special(tokens[0]) ? std::optional(tokens[0]) : std::nullopt;
}

}  // namespace weft::llama
