#include "apps/llama/generation_config.h"

#include <limits>

#include "apps/llama/json_files.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

constexpr Token default_end_token = 2;
constexpr Token most = std::numeric_limits<Token>::max();

std::set<Token> read_ids(const JsonField& ids) {
  std::set<Token> tokens;
  if (!ids) return tokens;
  for (const JsonField& id : ids.is_list() ? ids.items() : std::vector{ids}) {
    tokens.insert(static_cast<Token>(id.integer(-1, most)));
  }
  return tokens;
}

/// The first file that has the field decides, and a null there means that no token ends the text.
std::set<Token> read_end_tokens(const JsonField& generation, const JsonField& model) {
  for (const JsonField& ids : {generation["eos_token_id"], model["eos_token_id"]}) {
    if (ids || ids.is_null()) return read_ids(ids);
  }
  return {default_end_token};
}

void check_search(const JsonField& file) {
  for (const char* name : {"num_beams", "num_return_sequences", "guidance_scale", "encoder_repetition_penalty"}) {
    file[name].allow_only({"1"});
  }
  for (const char* name :
       {"min_length", "min_new_tokens", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "penalty_alpha"}) {
    file[name].allow_only({"0"});
  }
  for (const char* name : {"token_healing", "remove_invalid_values"}) file[name].allow_only({"false"});
  for (const char* name : {"bad_words_ids", "begin_suppress_tokens", "sequence_bias", "stop_strings", "constraints",
                           "force_words_ids", "forced_bos_token_id", "forced_eos_token_id", "dola_layers", "max_time",
                           "exponential_decay_length_penalty", "watermarking_config"}) {
    if (file[name].size() > 0) file[name].allow_only({});
  }
  if (const JsonField cache = file["cache_implementation"]; cache && cache.text() == "quantized") cache.allow_only({});
}

double probability(const JsonField& field) {
  if (!field.is_number() || field.number() < 0 || field.number() > 1) field.refuse("it must be a number from 0 to 1");
  return field.number();
}

void read_sampling(const JsonField& file, GenerationConfig& config) {
  file["top_h"].allow_only({});
  file["typical_p"].allow_only({"1"});
  for (const char* name : {"epsilon_cutoff", "eta_cutoff"}) file[name].allow_only({"0"});
  if (file["top_k"]) config.top_k = file["top_k"].integer(0, most);
  if (file["top_p"]) config.top_p = probability(file["top_p"]);
  if (file["min_p"]) config.min_p = probability(file["min_p"]);
}

}  // namespace

GenerationConfig read_generation_config(const fs::path& folder, bool samples) {
  const JsonField model = read_json(folder / "config.json");
  const fs::path path = folder / "generation_config.json";
  const JsonField file = fs::exists(path) ? read_json(path) : model;
  check_search(file);
  GenerationConfig config{.end_tokens = read_end_tokens(file, model),
                          .suppress_tokens = read_ids(file["suppress_tokens"])};
  if (const JsonField penalty = file["repetition_penalty"]) config.repetition_penalty = positive_number(penalty);
  if (samples) read_sampling(file, config);
  return config;
}

}  // namespace weft::llama
