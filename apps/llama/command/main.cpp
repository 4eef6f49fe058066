// weft-llama's flags and exit statuses.

#include <fmt/format.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/number.h>
#include <CLI/CLI.hpp>

#include <cmath>
#include <iostream>
#include <limits>

#include "apps/exit_status.h"
#include "apps/llama/generate.h"

namespace weft::llama {
namespace {

constexpr int max_threads = 256;

/// The whole of `text` as a decimal number from `least` to `most`. CLI11 would read 010 as 8, and let -1 wrap.
template <class Number>
Number flag_number(std::string_view flag, std::string_view text, Number least = 0,
                   Number most = std::numeric_limits<Number>::max()) {
  const std::optional<Number> value = parse_number<Number>(text);
  if (value && *value >= least && *value <= most) return *value;
  throw Error(Error::bad_argument,
              fmt::format("{}: {:?} is not {}", flag, text,
                          std::is_integral_v<Number> ? fmt::format("a whole number from {} to {}", least, most)
                                                     : "a finite number from 0 up"));
}

/// Takes "1,2,3", and a list as Python prints it.
Tokens parse_tokens(const std::string& text) {
  std::string list = CLI::detail::trim_copy(text);
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  Tokens tokens;
  for (const std::string& id : CLI::detail::split(list, ',')) {
    tokens.push_back(flag_number<Token>("--tokens", CLI::detail::trim_copy(id)));
  }
  return tokens;
}

int run(int argc, char** argv) {
  CLI::App app("Continues a text with a Llama model, on kernels that Weft compiles from the traced model.",
               "weft-llama");
  app.footer("Example:\n  weft-llama SmolLM2-135M-Instruct --chat --prompt \"Why is the sky blue?\"");
  const auto option = [&](const char* flag, const char* value, const char* help, const auto& take) {
    return app.add_option_function<std::string>(flag, take, help)->type_name(value);
  };
  const auto number = [&]<class Number>(const char* flag, const char* value, const char* help, Number& to) {
    option(flag, value, help, [flag, &to](const std::string& text) { to = flag_number<Number>(flag, text); });
  };

  Request request;
  option("MODEL_DIR", "", "A Hugging Face folder: config.json, tokenizer.json and .safetensors files",
         [&](const std::string& path) { request.folder = path; })
      ->required();
  auto* prompt = option("--prompt", "TEXT", "The text to continue, taken as it is",
                        [&](const std::string& text) { request.prompt = text; });
  auto* tokens = option("--tokens", "1,2,3", "Token ids in place of a prompt", [&](const std::string& text) {
                   request.tokens = parse_tokens(text);
                 })->excludes(prompt);
  app.add_flag("--chat", request.chat, "Send the prompt as a user's message, through the model's chat template")
      ->needs(prompt);
  number("--max-tokens", "N", "The most tokens to generate; 128 unless said", request.max_tokens);
  number("--temperature", "T", "0, the default, is greedy; more is more random", request.temperature);
  number("--seed", "N", "For sampling; 0 unless said", request.seed);
  app.add_option("--target", request.target, "cpu (the default), cuda, opencl or a Halide target string");
  option("--threads", "N", "The thread count; one for each processor unless said",
         [](const std::string& text) { set_thread_count(flag_number("--threads", text, 1, max_threads)); });
  option("--type", "TYPE", "Of the arithmetic; f32, but for CUDA the weights' type, unless said",
         [&](const std::string& name) { request.type = parse_dtype(name); })
      ->check(CLI::IsMember({"f32", "bf16", "f16"}));
  option("--weights", "TYPE", "Quantise the weights as they load, in groups of 32", [&](const std::string& name) {
    request.weight_bits = name == "int8" ? 8 : 4;
  })->check(CLI::IsMember({"int8", "int4"}));
  option("--logits", "FILE.npy", "Write the prompt's logits, tokens by vocabulary",
         [&](const std::string& path) { request.logits = path; });
  option("--schedules", "DIR", "Write the planned schedules there, and use those that are there already",
         [&](const std::string& path) { request.schedules = path; });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help();
    return app.exit(error) == 0 ? 0 : static_cast<int>(Error::Kind::bad_input);
  }
  if (!*prompt && !*tokens)
    throw Error(Error::bad_argument, "there is nothing to continue", "give --prompt TEXT, or --tokens 1,2,3");
  generate(request);
  return 0;
}

}  // namespace
}  // namespace weft::llama

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] { return weft::llama::run(argc, argv); });
}
