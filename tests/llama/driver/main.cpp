// Prints a line of token ids for each text on standard input. A zero byte ends each text.

#include <fmt/ranges.h>

#include "apps/exit_status.h"
#include "apps/llama/chat.h"
#include "runtime/fail.h"

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] {
    if (argc != 2 && argc != 3) weft::fail("usage: weft_llama_tokenize MODEL_DIR [--chat]");
    const std::filesystem::path folder = argv[1];
    const weft::llama::Tokenizer tokenizer(folder / "tokenizer.json");
    for (std::string text; std::getline(std::cin, text, '\0');) {
      fmt::print("{}\n", argc == 3 ? start_chat(folder, tokenizer, text).prompt : tokenizer.encode_prompt(text));
    }
    return 0;
  });
}
