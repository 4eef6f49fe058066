// One input serves as each of the tokenizer's files, and its field "text" as the prompt.

#include "apps/llama/tokenizer.h"
#include "apps/llama/chat_template.h"
#include "apps/llama/utf8.h"
#include "tests/fuzz/fuzz.h"

void weft::fuzz::try_input(const std::string& input) {
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"}) put(name, input);
  accepts([&] {
    const llama::TokenizerFiles files = llama::read_tokenizer_files(folder());
    const llama::Tokenizer tokenizer(files);
    const std::string text = files.config["text"].text();
    llama::Utf8Stream stream;
    std::string printed;
    for (const llama::Token token : tokenizer.encode_prompt(text)) printed += stream.add(tokenizer.bytes(token));
    require(accepts([&] { llama::check_utf8(printed); }), "what is printed is UTF-8");
    llama::read_chat_template(files);
  });
}
