#include <doctest/doctest.h>
#include <fmt/ranges.h>
#include <weft/device.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <cmath>
#include <regex>
#include <sstream>

#include "apps/llama/tokenizer.h"
#include "apps/llama/utf8.h"
#include "tests/apps/llama/tiny_model.h"
#include "tests/formats/growth.h"
#include "tests/support/programs/command.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

std::string list(const Tokens& tokens) { return fmt::to_string(fmt::join(tokens, ",")); }

Tokens greedy(const Tokens& prompt, std::size_t count) {
  Reference reference;
  Reference::Vector logits;
  for (const int token : prompt) logits = reference.feed(token);
  Tokens tokens;
  while (tokens.size() < count) {
    tokens.push_back(static_cast<int>(std::ranges::max_element(logits) - logits.begin()));
    logits = reference.feed(tokens.back());
  }
  return tokens;
}

struct App : Workspace {
  App() { write_tiny_model(model); }

  Outcome call(Arguments arguments) const {
    arguments.insert(arguments.begin(), model.filename());
    return run("weft-llama", arguments);
  }

  Outcome works(const Arguments& arguments) const {
    Outcome outcome = call(arguments);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome;
  }

  std::string refuses(const Arguments& arguments) const {
    const Outcome outcome = call(arguments);
    CHECK_MESSAGE(outcome.status == 2, outcome.err);
    CHECK(outcome.out.empty());
    return outcome.err;
  }

  std::string text_of(const Tokens& tokens) const {
    const llama::Tokenizer tokenizer(model);
    llama::Utf8Stream stream;
    std::string text;
    for (const int token : tokens) text += stream.add(tokenizer.bytes(token));
    return text + stream.finish();
  }

  /// Checks a prompt's logits, and that each token after it is the reference's best, to the same share of the range.
  std::string check_run(int length, int count, double tolerance, Arguments flags = {}) const {
    CAPTURE(length);
    fs::remove(model / "tokenizer.json");
    const Tokens prompt = random_tokens(length);
    flags.insert(flags.end(), {"--tokens", list(prompt), "--max-tokens", std::to_string(count), "--logits", "l.npy"});
    const Outcome outcome = works(flags);
    CHECK(Reference(weights).error(prompt, read_tensor(*this / "l.npy")) < tolerance);

    Reference reference(weights);
    Reference::Vector logits;
    for (const int token : prompt) logits = reference.feed(token);
    std::istringstream ids(outcome.out);
    for (std::string id; std::getline(ids, id, ','); --count) {
      const auto [low, high] = std::ranges::minmax(logits);
      REQUIRE(high - logits.at(std::stoi(id)) < tolerance * (high - low));
      logits = reference.feed(std::stoi(id));
    }
    CHECK(count == 0);
    return outcome.err;
  }

  fs::path model = *this / "tiny model";
  Tensors weights = tiny_weights();
};

TEST_SUITE("command") {
  TEST_CASE_FIXTURE(App, "prompts of any length agree with the reference, and compile nothing new") {
    check_run(7, 5, 1e-4);
    // One token, a step and one more token, two steps, and caches that must grow.
    for (const auto& [length, count] : {std::pair{1, 3}, {2, 0}, {513, 2}, {550, 2}, {33, 530}}) {
      CHECK(check_run(length, count, 1e-4).find("compiling") == std::string::npos);
    }
  }

  TEST_CASE_FIXTURE(App, "quantised weights leave only the error of rounding the activations to 8 bits") {
    for (const int bits : {4, 8}) {
      write_weights(model / "model.safetensors", weights = weights_that_fit(bits));
      check_run(7, 5, 0.03, {"--weights", "int" + std::to_string(bits)});
    }
    weights.at("model.layers.1.mlp.up_proj.weight").set({9, 33}, NAN);
    write_weights(model / "model.safetensors", weights);
    CHECK_CONTAINS(refuses({"--tokens", "1", "--weights", "int8"}),
                   "up_proj.weight: it has a weight that is not finite");
  }

  TEST_CASE_FIXTURE(App, "standard output holds the text alone, up to an end token") {
    const Tokens expected = greedy({hello, space_the}, 24);
    const Outcome outcome = works({"--prompt", "hello the", "--max-tokens", "24", "--threads", "3", "--type", "f32"});
    CHECK(outcome.out == text_of(expected));
    CHECK(std::regex_search(outcome.err, std::regex(R"(prompt: 2 tokens in .*\ndecode: 23 tokens in .* tokens/s\n$)")));

    patch_json(model / "generation_config.json", fmt::format(R"({{"eos_token_id": [{}]}})", expected[9]));
    CHECK(works({"--tokens", fmt::format("[{}, {}]", +hello, +space_the), "--max-tokens", "9223372036854775807"}).out ==
          text_of({expected.begin(), std::ranges::find(expected, expected[9])}));
  }

  TEST_CASE_FIXTURE(App, "a chat is wrapped, and ends with the turn") {
    const Tokens prompt = llama::Tokenizer(model).encode("<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n");
    Tokens expected = greedy(prompt, 200);
    expected.erase(std::ranges::find(expected, end), expected.end());
    CHECK(works({"--chat", "--prompt", "hi", "--max-tokens", "200"}).out == text_of(expected));
  }

  TEST_CASE_FIXTURE(App, "the folder's rules for choosing tokens reach the text") {
    const Tokens plain = greedy({hello}, 12);
    patch_json(model / "generation_config.json", R"({"top_k": 1})");
    CHECK(works({"--prompt", "hello", "--max-tokens", "12", "--temperature", "5"}).out == text_of(plain));
    fs::remove(model / "tokenizer.json");
    patch_json(model / "generation_config.json", fmt::format(R"({{"suppress_tokens": [{}]}})", plain[0]));
    CHECK(std::stoi(works({"--tokens", list({hello}), "--max-tokens", "1"}).out) != plain[0]);
    patch_json(model / "generation_config.json", R"({"num_beams": 4})");
    CHECK_CONTAINS(refuses({"--tokens", "1"}), "generation_config.json: num_beams is 4");
  }

  TEST_CASE_FIXTURE(App, "a seed fixes a sampled text") {
    const auto sample = [&](const char* seed) {
      return works({"--prompt", "a", "--temperature", "1", "--seed", seed});
    };
    const std::string first = sample("1").out;
    CHECK(first == sample("1").out);
    CHECK(first != sample("2").out);
  }

  TEST_CASE_FIXTURE(App, "the context length ends a text, and refuses a longer prompt") {
    patch_json(model / "config.json", R"({"max_position_embeddings": 6})");
    for (const int length : {3, 6}) {
      const Outcome outcome = works({"--tokens", list(random_tokens(length))});
      CHECK(outcome.out == text_of(greedy(random_tokens(length), 7 - length)));
      CHECK_CONTAINS(outcome.err, "stopped at the context length, 6 tokens");
    }
    CHECK_CONTAINS(refuses({"--prompt", "bcdefgh"}),
                   "has 7 tokens, but the context length (max_position_embeddings) is 6");
  }

  TEST_CASE_FIXTURE(App, "schedules are dumped, and edited ones are used") {
    const Arguments arguments = {"--prompt", "hello", "--max-tokens", "8", "--schedules", "mine"};
    const std::string text = works(arguments).out;
    const fs::path file = schedule_files(*this / "mine").at(0);
    write_file(file, "");
    CHECK(works(arguments).out == text);
    write_file(file, "\nnothing.compute_root();\n");
    CHECK_CONTAINS(refuses(arguments), file.filename().string() + ":2:");
  }

  TEST_CASE_FIXTURE(App, "a NaN in the weights is an error, not a token") {
    const Tensors weights = tiny_weights();
    weights.at("lm_head.weight").set({5, 0}, NAN);
    write_weights(model / "model.safetensors", weights);
    CHECK_CONTAINS(refuses({"--prompt", "hello"}), "token 5 the logit");
  }
}

TEST_CASE_FIXTURE(App, "bad flags are refused before any work") {
  const std::pair<Arguments, std::string> cases[] = {
      {{}, "give --prompt TEXT, or --tokens 1,2,3"},
      {{"--prompt", ""}, "the prompt has no tokens"},
      {{"--prompt", "\xFF"}, "not valid UTF-8"},
      {{"--prompt", "a", "--tokens", "1"}, "excludes"},
      {{"--tokens", "1", "--chat"}, "--chat requires --prompt"},
      {{"--tokens", "1,,2"}, R"(--tokens: "" is not a whole number)"},
      {{"--tokens", "1,-2"}, R"("-2" is not a whole number)"},
      {{"--tokens", "283"}, "the token 283, but vocab_size is 283"},
      {{"--tokens", "1", "--max-tokens", "-1"}, R"(--max-tokens: "-1")"},
      {{"--tokens", "1", "--temperature", "nan"}, R"(--temperature: "nan")"},
      {{"--tokens", "1", "--seed", "1.5"}, R"(--seed: "1.5")"},
      {{"--tokens", "1", "--threads", "999"}, R"(--threads: "999")"},
      {{"--tokens", "1", "--threads", "0"}, R"(--threads: "0" is not a whole number from 1 to 256)"},
      {{"--tokens", "1", "--type", "i8"}, "i8"},
      {{"--tokens", "1", "--target", "abacus"}, "abacus"},
      {{"--tokens", "1", "--logits", "nowhere/l.npy"}, "nowhere does not exist"}};
  for (const auto& [arguments, message] : cases) CHECK_CONTAINS(refuses(arguments), message);
  CHECK_CONTAINS(works({"--help"}).out, "Example:");
  if (!has_gpu()) CHECK(call({"--tokens", "1", "--target", "cuda"}).status == 3);
  fs::remove(model / "tokenizer.json");
  CHECK_CONTAINS(refuses({"--prompt", "a"}), "tokenizer.json: cannot read");
}

TEST_SUITE("full") {
  TEST_CASE_FIXTURE(App, "loading and compiling show their progress") {
    setenv("WEFT_PROGRESS_SECONDS", "0", 1);
    const std::string progress = call({"--tokens", "1,2"}).err;
    unsetenv("WEFT_PROGRESS_SECONDS");
    CHECK(std::regex_search(progress, std::regex(R"(loading the model \(\d+ s\)\n)")));
  }

  TEST_CASE_FIXTURE(App, "halves agree with the reference to their rounding") {
    check_run(21, 20, 0.05, {"--type", "bf16"});
    check_run(21, 20, 0.01, {"--type", "f16"});
  }

  TEST_CASE_FIXTURE(App, "GPU schedules agree with the reference") {
    check_run(21, 20, 1e-4, {"--target", has_gpu() ? "cuda" : "opencl", "--type", "f32"});
    if (has_gpu()) check_run(33, 530, 0.05, {"--target", "cuda"});
  }
}

TEST_SUITE("full_growth") {
  TEST_CASE_FIXTURE(App, "time and memory grow in step with a prompt, and with an answer") {
    check_growth("prompt", 100,
                 [&](int count) { return call({"--tokens", list(random_tokens(count)), "--max-tokens", "1"}); });
    check_growth("answer", 100,
                 [&](int count) { return call({"--tokens", "1", "--max-tokens", std::to_string(count)}); });
  }

  // These texts are tokenized whole, and then refused for their length.
  TEST_CASE_FIXTURE(App, "time and memory grow in step with the text to be tokenized") {
    for (const std::string piece : {"hello the ", "a", " ", "\u00E9", "12", "<|im"}) {
      check_growth(
          fmt::format("text of {:?}", piece), 12'000,
          [&](std::size_t bytes) {
            std::string text;
            while (text.size() < bytes) text += piece;
            return call({"--chat", "--prompt", text});
          },
          2);
    }
  }
}

}  // namespace
}  // namespace weft::test
