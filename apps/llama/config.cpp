#include "apps/llama/config.h"

#include <fmt/format.h>
#include <weft/error.h>
#include "apps/llama/json_files.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

/// Positions are exact in f32 up to here, and products of two sizes cannot overflow.
constexpr std::int64_t max_size = std::int64_t{1} << 24;

// What transformers assumes for a field that is absent.
constexpr std::int64_t default_vocabulary = 32000;
constexpr std::int64_t default_width = 4096;
constexpr std::int64_t default_ffn = 11008;
constexpr std::int64_t default_layers = 32;
constexpr std::int64_t default_heads = 32;
constexpr std::int64_t default_context = 2048;
constexpr double default_norm_eps = 1e-6;
constexpr double default_rope_base = 10000;

std::int64_t size(const JsonField& field) { return field.integer(1, max_size); }
std::int64_t size(const JsonField& field, std::int64_t if_absent) { return field ? size(field) : if_absent; }

void check_architecture(const JsonField& file, std::int64_t context) {
  if (!file["model_type"] && !file["architectures"]) file["model_type"].refuse("it must be \"llama\"");
  file["model_type"].allow_only({R"("llama")"});
  file["architectures"].allow_only({R"(["LlamaForCausalLM"])", R"(["LLaMAForCausalLM"])"});
  file["is_causal"].allow_only({"true"});
  file["hidden_act"].allow_only({R"("silu")", R"("swish")"});
  for (const char* name : {"attention_bias", "mlp_bias", "rope_interleaved"}) file[name].allow_only({"false"});
  for (const char* name : {"quantization_config", "quantization", "compression_config", "attn_logit_softcapping",
                           "final_logit_softcapping", "attention_chunk_size", "per_layer_config", "configuration_files",
                           "transformers_weights"}) {
    file[name].allow_only({});
  }
  if (const JsonField window = file["sliding_window"]; file["use_sliding_window"].flag(true) && window) {
    if (size(window) < context) window.refuse("a window shorter than the context is not implemented");
  }
  if (const JsonField types = file["layer_types"]) {
    for (const JsonField& type : types.items()) type.allow_only({R"("full_attention")"});
  }
}

/// Older files have `rope_theta` beside `rope_scaling`, and newer ones have both in `rope_parameters`.
void read_rope(const JsonField& file, ModelConfig& config) {
  const JsonField rope = file["rope_scaling"].size() == 0 ? file["rope_parameters"] : file["rope_scaling"];
  const auto anywhere = [&](const char* name) { return rope[name].otherwise(file[name]); };
  const JsonField base = anywhere("rope_theta");
  config.rope_base = base ? positive_number(base) : default_rope_base;
  anywhere("partial_rotary_factor").allow_only({"1"});
  rope["full_attention"].allow_only({});

  const JsonField type = rope["rope_type"].otherwise(rope["type"]);
  type.allow_only({R"("default")", R"("linear")", R"("llama3")"});
  if (!type && rope["factor"]) rope["rope_type"].refuse("a factor needs one");
  if (!type || type.text() == "default") return;
  config.rope_scaling.factor = positive_number(rope["factor"]);
  if (type.text() == "linear") return;
  const char* const first_context = "original_max_position_embeddings";
  const RopeScaling::Band band{
      .context = static_cast<double>(size(file[first_context].otherwise(rope[first_context]), config.context)),
      .low = positive_number(rope["low_freq_factor"]),
      .high = positive_number(rope["high_freq_factor"])};
  if (band.high <= band.low) rope["high_freq_factor"].refuse(fmt::format("it must pass low_freq_factor, {}", band.low));
  config.rope_scaling.band = band;
}

}  // namespace

ModelConfig read_config(const fs::path& folder) {
  if (!fs::is_directory(folder)) {
    throw Error(Error::bad_file,
                fmt::format("{}: {}", folder.string(),
                            fs::exists(folder) ? "this is a file, not a model's folder" : "there is no such folder"),
                "give a folder with config.json, tokenizer.json and .safetensors files");
  }
  const JsonField file = read_json(folder / "config.json");
  ModelConfig config;
  config.context = size(file["max_position_embeddings"], default_context);
  check_architecture(file, config.context);

  config.vocabulary = size(file["vocab_size"], default_vocabulary);
  config.width = size(file["hidden_size"], default_width);
  config.ffn = size(file["intermediate_size"], default_ffn);
  config.layers = size(file["num_hidden_layers"], default_layers);
  config.heads = size(file["num_attention_heads"], default_heads);
  config.kv_heads = size(file["num_key_value_heads"], config.heads);
  if (config.heads % config.kv_heads != 0) {
    file["num_key_value_heads"].refuse(fmt::format("it must divide num_attention_heads, {}", config.heads));
  }
  config.head_size = size(file["head_dim"], config.width / config.heads);
  if (config.head_size == 0 || config.head_size % 2 != 0) {
    file["head_dim"]
        .otherwise(file["num_attention_heads"])
        .refuse(fmt::format("RoPE needs heads of an even size, and these have {}", config.head_size));
  }
  config.norm_eps = file["rms_norm_eps"] ? positive_number(file["rms_norm_eps"]) : default_norm_eps;
  config.tied_embeddings = file["tie_word_embeddings"].flag(false);
  read_rope(file, config);
  return config;
}

}  // namespace weft::llama
