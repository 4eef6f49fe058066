#include "apps/llama/tokenizer.h"

#include <fmt/format.h>
#include <weft/error.h>
#include <algorithm>
#include <cctype>
#include <functional>
#include <iterator>
#include <map>
#include <utility>

#include "apps/llama/utf8.h"

namespace weft::llama {
namespace {

/// What ByteLevel means by `use_regex`: GPT-2's contractions, words, numbers, punctuation and spaces.
constexpr std::string_view byte_level_words =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr int max_sequence_depth = 8;
constexpr std::size_t max_steps = 64;  // Text passes through them by recursion.

/// The steps of a part of the file, which may be absent, one step, or a Sequence whose list is called `list`.
std::vector<JsonField> steps_of(const JsonField& part, std::string_view list, int depth = 0) {
  if (!part) return {};
  if (part["type"].text() != "Sequence") return {part};
  if (depth == max_sequence_depth) part["type"].refuse("sequences nest too deep here");
  std::vector<JsonField> steps;
  for (const JsonField& item : part[list].items()) {
    std::ranges::move(steps_of(item, list, depth + 1), std::back_inserter(steps));
    if (steps.size() > max_steps) part[list].refuse(fmt::format("the limit is {} steps", max_steps));
  }
  return steps;
}

Regex read_pattern(const JsonField& pattern) {
  const JsonField source = pattern["Regex"].otherwise(pattern["String"]);
  std::string text;
  for (const char byte : source.text()) {
    if (!pattern["Regex"] && std::ispunct(static_cast<unsigned char>(byte))) text += '\\';
    text += byte;
  }
  try {
    return Regex(text);
  } catch (const Error& error) {
    source.refuse(fmt::format("PCRE2 refuses it: {}", error.what()));
  }
}

}  // namespace

std::vector<Tokenizer::Splitter> Tokenizer::read_splitters(const JsonField& file) {
  for (const JsonField& step : steps_of(file["normalizer"], "normalizers"))
    step["type"].refuse("no normalizer is implemented");
  std::vector<Splitter> splitters;
  bool is_bytes = false;
  for (const JsonField& step : steps_of(file["pre_tokenizer"], "pretokenizers")) {
    step["type"].allow_only({R"("ByteLevel")", R"("Digits")", R"("Split")"});
    if (is_bytes) step["type"].refuse("a step after ByteLevel is not implemented");
    Splitter& splitter = splitters.emplace_back();
    if (const std::string& type = step["type"].text(); type == "Digits") {
      splitter.regex.emplace(step["individual_digits"].flag(false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Split") {
      step["behavior"].allow_only({R"("Isolated")"});  // With this behaviour, `invert` has no effect.
      splitter.regex = read_pattern(step["pattern"]);
    } else {
      is_bytes = true;
      splitter.add_prefix_space = step["add_prefix_space"].flag(true);
      if (step["use_regex"].flag(true)) splitter.regex.emplace(byte_level_words);
    }
  }
  if (!is_bytes) file["pre_tokenizer"].refuse("only byte-level BPE is implemented, which needs a ByteLevel step");
  return splitters;
}

void Tokenizer::read_post_processor(const JsonField& processor) {
  processor["type"].allow_only({R"("ByteLevel")", R"("TemplateProcessing")"});
  if (processor["type"].text() == "ByteLevel") return;  // It changes only offsets.
  Tokens before, after;
  int texts = 0;
  for (const JsonField& piece : processor["single"].items()) {
    if (piece["Sequence"]) {
      ++texts;
      continue;
    }
    for (const JsonField& id : processor["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"].items()) {
      (texts == 0 ? before : after).push_back(read_token(id));
    }
  }
  if (texts != 1) processor["single"].refuse("it must hold the text once");
  before_.insert(before_.begin(), before.begin(), before.end());
  after_.insert(after_.end(), after.begin(), after.end());
}

/// The tokenizers library ignores the ids that the files state, and gives each new text the next free id.
void Tokenizer::add_tokens(const std::vector<AddedToken>& tokens) {
  std::map<std::string, Added> by_text;
  auto next = static_cast<std::int64_t>(bpe_.size());
  for (const AddedToken& token : tokens) {
    if (token.text.empty()) continue;
    const auto earlier = by_text.find(token.text);
    const Token id = earlier != by_text.end() ? earlier->second.id : bpe_.find(token.text).value_or(next);
    next = std::max<std::int64_t>(next, id + std::int64_t{1});
    const bool was_special = earlier != by_text.end() && earlier->second.special;
    by_text[token.text] = {{token.text, token.special || was_special, token.normalized}, id};
  }
  for (const auto& [text, token] : by_text) added_.push_back(token);
  std::ranges::sort(added_, std::greater<>(), [](const Added& token) { return token.text.size(); });
}

Tokenizer::Tokenizer(const TokenizerFiles& files)
    : splitters_(read_splitters(files.definition)), bpe_(files.definition["model"]) {
  const JsonField& file = files.definition;
  if (files.add_prefix_space) splitters_.back().add_prefix_space = *files.add_prefix_space;
  for (const JsonField& step : steps_of(file["post_processor"], "processors")) read_post_processor(step);
  const std::vector<JsonField> decoders = steps_of(file["decoder"], "decoders");
  for (const JsonField& step : decoders) step["type"].allow_only({R"("ByteLevel")"});
  if (decoders.size() != 1) file["decoder"].refuse("only one ByteLevel step is implemented");
  add_tokens(files.added_tokens);
}

void Tokenizer::encode_words(std::string_view text, std::size_t step, Tokens& tokens) const {
  if (text.empty()) return;
  if (step == splitters_.size()) return bpe_.encode(text, tokens);
  const Splitter& splitter = splitters_[step];
  const std::string spaced = (splitter.add_prefix_space && text[0] != ' ' ? " " : "") + std::string(text);
  if (!splitter.regex) return encode_words(spaced, step + 1, tokens);
  for (const std::string_view piece : splitter.regex->split(spaced)) encode_words(piece, step + 1, tokens);
}

void Tokenizer::encode_added(std::string_view text, bool normalized, Tokens& tokens) const {
  const auto encode_between = [&](std::string_view part) {
    normalized ? encode_words(part, 0, tokens) : encode_added(part, true, tokens);
  };
  for (std::size_t at = 0; at < text.size();) {
    const auto found = std::ranges::find_if(added_, [&](const Added& token) {
      return token.normalized == normalized && token.text[0] == text[at] && text.substr(at).starts_with(token.text);
    });
    if (found == added_.end()) {
      ++at;
      continue;
    }
    encode_between(text.substr(0, at));
    tokens.push_back(found->id);
    text.remove_prefix(std::exchange(at, 0) + found->text.size());
  }
  encode_between(text);
}

Tokens Tokenizer::encode(std::string_view text) const {
  check_utf8(text);
  Tokens tokens;
  encode_added(text, false, tokens);
  return tokens;
}

Tokens Tokenizer::encode_prompt(std::string_view text) const {
  Tokens tokens = encode(text);
  tokens.insert(tokens.begin(), before_.begin(), before_.end());
  tokens.insert(tokens.end(), after_.begin(), after_.end());
  return tokens;
}

std::string Tokenizer::bytes(Token token) const {
  const auto found = std::ranges::find(added_, token, &Added::id);
  return found == added_.end() ? bpe_.bytes(token) : found->special ? "" : spelt_bytes(found->text);
}

bool Tokenizer::is_special(Token token) const {
  const auto found = std::ranges::find(added_, token, &Added::id);
  return found != added_.end() && found->special;
}

}  // namespace weft::llama
