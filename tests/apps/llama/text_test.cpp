// The tokenizer, streaming and sampling.

#include <doctest/doctest.h>

#include <cmath>
#include <set>

#include "apps/llama/sampler.h"
#include "apps/llama/tokenizer.h"
#include "apps/llama/utf8.h"
#include "runtime/io/file.h"
#include "tests/apps/llama/tiny_model.h"

namespace weft::test {
namespace {

using llama::Tokenizer;

struct Files {
  Files() { write_tiny_model(folder.path()); }

  Tokenizer with(const std::string& patch = "{}") const {
    patch_json(folder.path() / "tokenizer.json", patch);
    return Tokenizer(folder.path());
  }

  TempDir folder;
};

TEST_CASE_FIXTURE(Files, "words are merged by rank, and never across a split") {
  const Tokenizer tokenizer = with();
  CHECK(tokenizer.encode("").empty());
  CHECK(tokenizer.encode("hello the") == Tokens{hello, space_the});
  CHECK(tokenizer.encode("aaaaa") == Tokens{aa, aa, 'a'});
  CHECK(tokenizer.encode("shelll'll") == Tokens{'s', hell, 'l', '\'', ll});
  CHECK(tokenizer.encode("a   the  ") == Tokens{'a', two_spaces, space_the, two_spaces});
  CHECK(tokenizer.encode("é€1212") == Tokens{e_acute, 0xE2, 0x82, 0xAC, one_two, one_two});
  CHECK(tokenizer.encode("xyz") == Tokens{'x', 'y', 'z'});
  CHECK(tokenizer.encode("  \u180E") == Tokens{' ', ' ', 0xE1, 0xA0, 0x8E});  // No space, whatever PCRE2 holds.
  CHECK(tokenizer.encode(std::string(100'000, 'a')) == Tokens(50'000, aa));
  CHECK_CONTAINS(error_of([&] { tokenizer.encode("caf\xE9!"); }), "not valid UTF-8: byte 4 is 0xe9");
}

TEST_CASE_FIXTURE(Files, "added tokens are found first, and special ones print nothing") {
  const Tokenizer tokenizer = with();
  CHECK(tokenizer.encode("he<|im_end|><|im_<|im_start|>") == Tokens{he, end, note, '_', start});
  CHECK(tokenizer.bytes(end).empty());
  CHECK(tokenizer.bytes(note) == "<|im");
  CHECK(tokenizer.bytes(space_the) == " the");
  CHECK(tokenizer.bytes(Tiny::vocabulary - 1).empty());
  for (int byte = 0; byte < 256; ++byte) CHECK(tokenizer.bytes(byte) == std::string{static_cast<char>(byte)});
}

TEST_CASE_FIXTURE(Files, "the pre-tokenizers and the model's options are followed") {
  CHECK(with(R"({"pre_tokenizer": {"add_prefix_space": true}})").encode("the") == Tokens{space_the});
  const auto sequence = [&](const std::string& step) {
    return with(R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [)" + step +
                R"(, {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]}})");
  };
  CHECK(sequence(R"({"type": "Digits", "individual_digits": true})").encode("12") == Tokens{'1', '2'});
  CHECK(sequence(R"({"type": "Digits", "individual_digits": false})").encode("12") == Tokens{one_two});
  const auto split = [&](const std::string& pattern) {
    return sequence(R"({"type": "Split", "behavior": "Isolated", "pattern": )" + pattern + "}");
  };
  CHECK(split(R"({"Regex": "\\p{N}{1,3}"})").encode("121212") == Tokens{one_two, '1', '2', one_two});
  CHECK(split(R"({"Regex": "x*"})").encode("héaa") == Tokens{'h', e_acute, 'a', 'a'});
  CHECK(split(R"({"String": "l."})").encode("ll.ll") == Tokens{'l', 'l', '.', ll});
  CHECK(with(R"({"model": {"ignore_merges": true}})").encode("xyz") == Tokens{xyz});
  CHECK(with(R"({"model": {"merges": [["l", "l"]]}})").encode("helll") == Tokens{'h', 'e', ll, 'l'});
  CHECK(with(R"({"model": {"vocab": {"q": null}}})").encode("lqql") == Tokens{ll});
  CHECK(with(R"({"model": {"unk_token": "?"}})").encode("lqql") == Tokens{'l', '?', '?', 'l'});
  CHECK(with(R"({"model": {"fuse_unk": true}})").encode("lqql") == Tokens{'l', '?', 'l'});
}

TEST_CASE_FIXTURE(Files, "the post-processor's tokens go around a prompt") {
  const Tokenizer tokenizer = with(R"({"post_processor": {"type": "Sequence", "processors": [{"type": "ByteLevel"},
      {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [267]}},
       "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}]}})");
  CHECK(tokenizer.encode_prompt("hello") == Tokens{start, hello});
  CHECK(tokenizer.encode_prompt("") == Tokens{start});
  CHECK(tokenizer.encode("hello") == Tokens{hello});
}

TEST_CASE("a tokenizer that is wrong or not implemented is refused by name and value") {
  const std::pair<const char*, std::string> cases[] = {
      {R"({"normalizer": {"type": "NFC"}})", R"(tokenizer.json: normalizer.type is "NFC")"},
      {R"({"pre_tokenizer": {"type": "Metaspace"}})", R"(pre_tokenizer.type is "Metaspace")"},
      {R"({"pre_tokenizer": null})", "pre_tokenizer is missing, but only byte-level BPE is implemented"},
      {R"({"pre_tokenizer": {"type": "Split", "behavior": "Removed"}})", R"(pre_tokenizer.behavior is "Removed")"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}}})", "missing closing parenthesis"},
      {R"({"post_processor": {"type": "BertProcessing"}})", R"(post_processor.type is "BertProcessing")"},
      {R"({"decoder": {"type": "WordPiece"}})", R"(decoder.type is "WordPiece")"},
      {R"({"decoder": null})", "decoder is missing"},
      {R"({"added_tokens": [{"id": 1, "content": "a", "lstrip": true}]})", "added_tokens[0].lstrip is true"},
      {R"({"model": {"type": "Unigram"}})", R"(model.type is "Unigram")"},
      {R"({"model": {"byte_fallback": true}})", "model.byte_fallback is true"},
      {R"({"model": {"dropout": 0.1}})", "model.dropout is 0.1"},
      {R"({"model": {"vocab": {"a": -1}}})", "model.vocab.a is -1"},
      {R"({"model": {"merges": ["a a", "a b"]}})", R"(model.merges[1] is "a b", but the vocabulary lacks "ab")"},
      {R"({"model": {"merges": [["a"]]}})", "it must be two tokens"}};
  for (const auto& test : cases) CHECK_CONTAINS(error_of([&] { Files().with(test.first); }), test.second);
  std::string steps = R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [)";
  for (int i = 0; i < 64; ++i) steps += R"({"type": "Digits"}, )";
  CHECK_CONTAINS(error_of([&] { Files().with(steps + R"({"type": "ByteLevel"}]}})"); }), "the limit is 64 steps");
}

TEST_CASE_FIXTURE(Files, "the other files add tokens, which take the next free ids") {
  const auto put = [&](const char* file, const char* json) { write_file(folder.path() / file, json); };
  put("added_tokens.json", R"({"<old>": 270})");
  put("special_tokens_map.json",
      R"({"pad_token": {"content": "<pad>"}, "additional_special_tokens": ["<more>", "xyz"]})");
  CHECK(with().encode("<more><pad><old>xyz") == Tokens{272, 271, 270, xyz});
  CHECK(with().bytes(270) == "<old>");
  CHECK(with().bytes(xyz).empty());

  // With its own table, the config makes those two files void.
  put("tokenizer_config.json", R"({"eos_token": "<b>", "added_tokens_decoder": {
      "1000": {"content": "<b>"}, "270": {"content": "<a>"}, "269": {"content": "<|im", "special": true}}})");
  const Tokenizer tokenizer = with();
  CHECK(tokenizer.encode("<a><b><|imxyz") == Tokens{270, 271, note, 'x', 'y', 'z'});
  CHECK(tokenizer.bytes(270) == "<a>");
  CHECK(tokenizer.bytes(271).empty());
  CHECK(tokenizer.bytes(note).empty());

  put("tokenizer_config.json", R"({"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": true})");
  CHECK(with().encode("the") == Tokens{space_the});
  for (const auto& [json, message] :
       {std::pair{R"({"tokenizer_class": "BertTokenizer"})", R"(tokenizer_class is "BertTokenizer")"},
        {R"({"split_special_tokens": true})", "split_special_tokens is true"},
        {R"({"image_token": "<image>"})", "the tokenizer has no such token"},
        {R"({"added_tokens_decoder": {"x": {"content": "a"}}})", "its key must be a token's id"},
        {R"({"added_tokens_decoder": {"1": {"content": "a", "rstrip": true}}})", "decoder.1.rstrip is true"}}) {
    put("tokenizer_config.json", json);
    CHECK_CONTAINS(error_of([&] { with(); }), message);
  }
}

TEST_CASE("a stream gives only whole characters") {
  llama::Utf8Stream stream;
  CHECK(stream.add("a\xF0\x9F") == "a");
  CHECK(stream.add("\x99").empty());
  CHECK(stream.add("\x82\xC3") == "🙂");
  CHECK(stream.add("(\x80") == "\uFFFD(\uFFFD");
  CHECK(stream.add("\xED\xA0\x80") == "\uFFFD\uFFFD\uFFFD");
  CHECK(stream.add("\xE2\x82").empty());
  CHECK(stream.finish() == "\uFFFD");
  CHECK(stream.finish().empty());
}

TEST_CASE("sampling follows the softmax of the logits over the temperature") {
  const std::vector<float> logits = {1000, 1002, -INFINITY, 1002, 1001};
  CHECK(llama::Sampler(0, 1).sample(logits) == 1);
  CHECK(llama::Sampler(1e-300, 1).sample(std::vector<float>{1, 3, 2}) == 1);

  llama::Sampler sampler(2, 1);
  constexpr int draws = 20'000;
  std::vector<double> shares(logits.size());
  for (int i = 0; i < draws; ++i) shares.at(sampler.sample(logits)) += 1.0 / draws;
  const double total = 1 + 2 * std::exp(1) + std::exp(0.5);
  for (std::size_t i = 0; i < logits.size(); ++i) {
    CHECK(std::abs(shares[i] - std::exp((logits[i] - 1000) / 2) / total) < 0.015);
  }
  CHECK(shares[2] == 0);
  CHECK_CONTAINS(error_of([&] { sampler.sample(std::vector<float>{1, NAN, 2}); }), "token 1 the logit nan");
}

TEST_CASE("a folder's config adjusts the logits, and narrows the draws") {
  // The shares are 0.1, 0.4, 0.2 and 0.3.
  const std::vector<float> logits = {std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
  const auto drawn = [&](const llama::GenerationConfig& config) {
    llama::Sampler sampler(1, 1, config);
    std::set<int> tokens;
    for (int i = 0; i < 300; ++i) tokens.insert(sampler.sample(logits));
    return tokens;
  };
  CHECK(drawn({.top_k = 9}) == std::set{0, 1, 2, 3});
  CHECK(drawn({.top_k = 3}) == std::set{1, 2, 3});
  CHECK(drawn({.top_p = 0.75}) == std::set{1, 2, 3});
  CHECK(drawn({.top_k = 3, .top_p = 0.75}) == std::set{1, 3});
  CHECK(drawn({.top_p = 0}) == std::set{1});
  CHECK(drawn({.min_p = 0.6}) == std::set{1, 3});
  CHECK(drawn({.suppress_tokens = {1, 99}, .top_k = 2}) == std::set{2, 3});

  llama::Sampler penalised(0, 1, {.repetition_penalty = 2}, {1});
  CHECK(penalised.sample(logits) == 3);
  CHECK(penalised.sample(logits) == 2);
  CHECK(penalised.sample(std::vector<float>{3, 5, 1, 1}) == 0);
}

}  // namespace
}  // namespace weft::test
