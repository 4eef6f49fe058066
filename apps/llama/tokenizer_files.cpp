#include "apps/llama/tokenizer_files.h"

#include <weft/number.h>

#include <algorithm>
#include <array>
#include <set>

#include "apps/llama/bpe.h"
#include "apps/llama/json_files.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

/// In the order in which new ones get ids.
constexpr std::array<std::string_view, 7> standard_names = {"bos_token", "eos_token", "unk_token", "sep_token",
                                                            "pad_token", "cls_token", "mask_token"};

bool is_standard(std::string_view name) { return std::ranges::count(standard_names, name) > 0; }

/// A token is written as its text, which makes it special, or as an object.
const std::string& text_of(const JsonField& token) { return (token.is_object() ? token["content"] : token).text(); }

AddedToken read_added_token(const JsonField& token, bool is_special = false) {
  if (!token.is_object()) return {.text = token.text(), .special = true, .normalized = false};
  for (const char* name : {"single_word", "lstrip", "rstrip"}) token[name].allow_only({"false"});
  const bool special = is_special || token["special"].flag(false);
  return {.text = text_of(token), .special = special, .normalized = token["normalized"].flag(!special)};
}

/// The tokens that the configs single out, by a name or in a list.
struct SpecialTokens {
  std::map<std::string, JsonField> named;
  std::vector<JsonField> listed;

  void name(const std::string& name, const JsonField& token) {
    named.erase(name);
    if (token) named.emplace(name, token);
  }

  void read(const JsonField& file) {
    file.for_each_member([&](const std::string& key, const JsonField& value) {
      const bool is_token = value.is_text() || (value.is_object() && value["content"]);
      if (is_standard(key) || (key.ends_with("_token") && is_token)) name(key, value);
    });
    const JsonField extra = file["extra_special_tokens"], older = file["additional_special_tokens"];
    if (extra.is_object())
      extra.for_each_member([&](const std::string& key, const JsonField& value) { name(key, value); });
    if (extra.is_list() && extra.size() > 0) {
      std::ranges::copy(extra.items(), std::back_inserter(listed));
    } else if (older && listed.empty()) {
      listed = older.items();
    }
  }
};

Token parse_id(const std::string& key, const JsonField& token) {
  const std::optional<Token> id = parse_number<Token>(key);
  if (!id) token.refuse("its key must be a token's id");
  return *id;
}

/// The config's table of added tokens. Older folders have it in added_tokens.json and tokenizer.json instead.
std::map<Token, AddedToken> read_token_table(const TokenizerFiles& files, const SpecialTokens& special) {
  std::map<Token, AddedToken> table;
  if (const JsonField decoder = files.config["added_tokens_decoder"]) {
    decoder.for_each_member(
        [&](const std::string& id, const JsonField& token) { table[parse_id(id, token)] = read_added_token(token); });
    return table;
  }
  std::set<std::string> special_texts;
  for (const auto& [name, token] : special.named) special_texts.insert(text_of(token));
  for (const JsonField& token : special.listed) special_texts.insert(text_of(token));
  read_json_if_present(files.folder / "added_tokens.json").for_each_member([&](const auto& text, const JsonField& id) {
    const bool is_special = special_texts.contains(text);
    table[read_token(id)] = {.text = text, .special = is_special, .normalized = !is_special};
  });
  for (const JsonField& token : files.definition["added_tokens"].items_if_present()) {
    table[read_token(token["id"])] = read_added_token(token);
  }
  return table;
}

/// Returns whether the class is GPT-2's, which alone among these brings settings of its own.
bool check_settings(const TokenizerFiles& files) {
  const JsonField& config = files.config;
  const JsonField kind =
      config["tokenizer_class"].otherwise(read_json_if_present(files.folder / "config.json")["tokenizer_class"]);
  kind.allow_only({R"("TokenizersBackend")", R"("PreTrainedTokenizerFast")", R"("PreTrainedTokenizer")",
                   R"("GPT2Tokenizer")", R"("GPT2TokenizerFast")", R"("LlamaTokenizer")", R"("LlamaTokenizerFast")"});
  config["fast_tokenizer_files"].allow_only({});
  for (const char* name : {"split_special_tokens", "fix_mistral_regex",
                           "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"}) {
    config[name].allow_only({"false"});
  }
  return kind && kind.text().starts_with("GPT2");
}

}  // namespace

TokenizerFiles read_tokenizer_files(const fs::path& folder) {
  TokenizerFiles files{.folder = folder,
                       .definition = read_json(folder / "tokenizer.json"),
                       .config = read_json_if_present(folder / "tokenizer_config.json")};
  const bool is_gpt2 = check_settings(files);
  if (is_gpt2) files.add_prefix_space = files.config["add_prefix_space"].flag(false);

  SpecialTokens special;
  special.name("pad_token", files.definition["padding"]["pad_token"]);
  special.read(files.config);
  const JsonField older =
      files.config["added_tokens_decoder"] ? files.config : read_json_if_present(folder / "special_tokens_map.json");
  if (!files.config["added_tokens_decoder"]) special.read(older);
  for (const auto& [name, token] : special.named) files.named_tokens[name] = text_of(token);
  for (const char* name : {"bos_token", "eos_token", "unk_token"}) {
    if (is_gpt2 && !files.config[name].is_null() && !older[name].is_null()) {
      files.named_tokens.emplace(name, "<|endoftext|>");
    }
  }

  std::set<std::string> named_texts, added_texts;
  for (const auto& [name, text] : files.named_tokens) named_texts.insert(text);
  const auto add = [&](const AddedToken& token) {
    added_texts.insert(token.text);
    files.added_tokens.push_back(token);
  };
  for (const JsonField& token : files.definition["added_tokens"].items_if_present()) add(read_added_token(token));
  for (auto& [id, token] : read_token_table(files, special)) {
    token.special |= named_texts.contains(token.text);
    add(token);
  }
  for (const std::string_view name : standard_names) {
    const auto text = files.named_tokens.find(std::string(name));
    if (text == files.named_tokens.end() || added_texts.contains(text->second)) continue;
    const auto token = special.named.find(text->first);
    add(token == special.named.end() ? AddedToken{.text = text->second, .special = true, .normalized = false}
                                     : read_added_token(token->second, /*is_special=*/true));
  }
  for (const auto& [name, token] : special.named) {
    if (added_texts.contains(text_of(token))) continue;
    // Its id would depend on the order of the file's keys.
    if (!files.definition["model"]["vocab"][text_of(token)]) token.refuse("the tokenizer has no such token");
    add(read_added_token(token, /*is_special=*/true));
  }
  for (const JsonField& token : special.listed) {
    if (!added_texts.contains(text_of(token))) add(read_added_token(token));
  }
  return files;
}

}  // namespace weft::llama
