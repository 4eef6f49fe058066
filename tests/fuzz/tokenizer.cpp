// One input serves as tokenizer.json and as tokenizer_config.json, and its field "text" as the prompt.

#include "apps/llama/chat.h"
#include "apps/llama/utf8.h"
#include "tests/fuzz/fuzz.h"

void weft::fuzz::try_input(const std::string& input) {
  const std::filesystem::path path = put("tokenizer_config.json", input);
  accepts([&] {
    const llama::Tokenizer tokenizer(path);
    const std::string text = llama::Field::read(path)["text"].text();
    llama::Utf8Stream stream;
    std::string printed;
    for (const llama::Token token : tokenizer.encode_prompt(text)) printed += stream.add(tokenizer.bytes(token));
    require(accepts([&] { llama::check_utf8(printed); }), "what is printed is UTF-8");
    llama::start_chat(folder(), tokenizer, text);
  });
}
