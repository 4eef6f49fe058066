// Prints a line of JSON for each text on standard input: its token ids, and the bytes that those print.
// A zero byte ends each text.

#include <fmt/ranges.h>

#include <iostream>

#include "apps/exit_status.h"
#include "apps/llama/chat.h"
#include "runtime/support/fail.h"

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] {
    if (argc != 2 && argc != 3) weft::fail("usage: weft_llama_tokenize MODEL_DIR [--chat]");
    const weft::llama::TokenizerFiles files = weft::llama::read_tokenizer_files(argv[1]);
    const weft::llama::Tokenizer tokenizer(files);
    for (std::string text; std::getline(std::cin, text, '\0');) {
      const weft::llama::Tokens tokens =
          argc == 3 ? tokenizer.encode(weft::llama::Chat(files, text).prompt()) : tokenizer.encode_prompt(text);
      std::vector<int> bytes;
      for (const weft::llama::Token token : tokens) {
        for (const unsigned char byte : tokenizer.bytes(token)) bytes.push_back(byte);
      }
      fmt::print("[{}, {}]\n", tokens, bytes);
    }
    return 0;
  });
}
