// A model's folder, as far as the interpreter takes it: nothing here compiles a kernel.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include "apps/llama/generation_config.h"
#include "apps/llama/model.h"
#include "apps/llama/weights.h"
#include "dsl/graph/dispatch/compile.h"
#include "runtime/io/file.h"
#include "tests/apps/llama/tiny_model.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() { write_tiny_model(path); }

  void patch(const std::string& json) const { patch_json(config, json); }

  /// Runs a few tokens in two steps, and compares their logits.
  void check_against(Reference reference, int bits = 0) const {
    const llama::ModelConfig c = llama::read_config(path);
    const Graph graph = llama::trace_model(c, llama::read_weights(path, c, {bits}), {.all_logits = true});
    Tensors inputs{{"position", Tensor(DType::i32, {})}};
    for (int i = 0; i < 2 * Tiny::layers; ++i) {
      inputs[llama::cache_name(i / 2, i % 2 == 1)] = Tensor(DType::f32, {Tiny::kv_heads, 13, Tiny::head_size});
    }
    for (int position = 0; Tokens tokens : {random_tokens(7), random_tokens(4)}) {
      inputs["ids"] = Tensor::wrap(tokens.data(), DType::i32, {std::ssize(tokens)}, {1});
      inputs["position"].set({}, std::exchange(position, 7));
      const Tensors outputs = interpret(graph, inputs);
      CHECK(reference.error(tokens, outputs.at("logits")) < 1e-5);
      const float* last = outputs.at("logits").data<float>() + (tokens.size() - 1) * Tiny::vocabulary;
      CHECK(outputs.at("best").get({}) == std::max_element(last, last + Tiny::vocabulary) - last);
    }
  }

  std::string error() const {
    return error_of([&] { llama::read_weights(path, llama::read_config(path)); });
  }

  /// Deals the tensors out to two files in place of the one.
  void shard() const {
    fs::remove(weights);
    Tensors parts[2];
    for (int i = 0; const auto& tensor : tiny_weights()) parts[i++ % 2].insert(tensor);
    write_weights(path / "a.safetensors", parts[0]);
    write_weights(path / "b.safetensors", parts[1]);
  }

  TempDir temporary;
  fs::path path = temporary.path() / "my modèle", config = path / "config.json", weights = path / "model.safetensors";
};

double llama3_frequency(int pair) {
  constexpr double factor = 8, low = 1, high = 4, context = 64;
  const double frequency = Reference::plain(900)(pair), wavelength = 2 * std::numbers::pi / frequency;
  if (wavelength < context / high) return frequency;
  if (wavelength > context / low) return frequency / factor;
  const double smooth = (context / wavelength - low) / (high - low);
  return (1 - smooth) * frequency / factor + smooth * frequency;
}

TEST_CASE_FIXTURE(Folder, "weights that are quantised for a GPU decode to themselves, and can be planned") {
  for (const int bits : {4, 8}) {
    write_weights(weights, weights_that_fit(bits));
    check_against(Reference(weights_that_fit(bits)), bits);
  }
  const llama::ModelConfig c = llama::read_config(path);
  const Graph graph = llama::trace_model(c, llama::read_weights(path, c, {4}), {.type = DType::bf16});
  const GraphOptions options{
      .target = Target("cuda", "sm_90a"), .fast_math = true, .specializations = {{{"tokens", 1}}}};
  CHECK(plans_of_rewritten(rewrite_graph(graph, options), options).size() == 2);
}

TEST_CASE_FIXTURE(Folder, "every spelling of RoPE gives the reference's logits") {
  const std::string band =
      R"("factor": 8.0, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64)";
  const std::pair<std::string, Reference::Frequency> cases[] = {
      {"{}", Reference::plain(500)},
      {R"({"rope_theta": null})", Reference::plain(10000)},
      {R"({"rope_theta": null, "rope_parameters": {"rope_type": "default", "rope_theta": 70}})", Reference::plain(70)},
      {R"({"rope_scaling": {"type": "linear", "factor": 3}})",
       [](int pair) { return Reference::plain(500)(pair) / 3; }},
      {R"({"rope_scaling": {}, "rope_parameters": {"rope_theta": 70}})", Reference::plain(70)},
      {R"({"rope_theta": null, "rope_scaling": {"type": "default"}, "rope_parameters": {"rope_theta": 70}})",
       Reference::plain(10000)},
      {R"({"rope_theta": 900, "original_max_position_embeddings": 64, "rope_scaling": {"rope_type": "llama3",
           "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 9}})",
       llama3_frequency},
      {R"({"rope_theta": 900, "rope_scaling": {"rope_type": "llama3", )" + band + "}}", llama3_frequency},
      {R"({"rope_theta": null, "rope_parameters": {"rope_type": "llama3", "rope_theta": 9e2, )" + band + "}}",
       llama3_frequency}};
  for (const auto& [json, frequency] : cases) {
    INFO(std::string(json));
    write_tiny_model(path);
    patch(json);
    check_against(Reference(tiny_weights(), frequency));
  }
}

TEST_CASE_FIXTURE(Folder, "tied embeddings may be stored under either name") {
  patch(R"({"tie_word_embeddings": true})");
  Tensors tied = tiny_weights(/*tied=*/true);
  write_weights(weights, tied);
  check_against(Reference(tied));
  tied["lm_head.weight"] = tied.extract("model.embed_tokens.weight").mapped();
  write_weights(weights, tied);
  check_against(Reference(tiny_weights(/*tied=*/true)));
}

TEST_CASE_FIXTURE(Folder, "a stored head that differs from tied embeddings is used, and a copy is not kept") {
  patch(R"({"tie_word_embeddings": true})");
  check_against(Reference());
  Tensors both = tiny_weights();
  both.at("lm_head.weight").copy_from(both.at("model.embed_tokens.weight"));
  const auto keeps_head = [&] {
    write_weights(weights, both);
    return llama::read_weights(path, llama::read_config(path)).contains("lm_head.weight");
  };
  CHECK_FALSE(keeps_head());
  both.at("lm_head.weight").set({Tiny::vocabulary - 1, Tiny::width - 1}, 3);
  CHECK(keeps_head());
}

TEST_CASE_FIXTURE(Folder, "weights may be of mixed float types, among tensors that are not needed") {
  Tensors mixed = tiny_weights();
  const DType types[] = {DType::f16, DType::f32, DType::f64, DType::bf16};
  for (int i = 0; auto& [name, tensor] : mixed) tensor = tensor.to(types[i++ % 4]);
  const Reference reference(mixed);
  mixed["model.layers.0.self_attn.rotary_emb.inv_freq"] = Tensor::random(DType::i64, {3}, 1);
  write_weights(weights, mixed);
  check_against(reference);
}

TEST_CASE_FIXTURE(Folder, "several files are read, and an index says which") {
  shard();
  check_against(Reference());
  fs::copy_file(path / "a.safetensors", path / "old.safetensors");
  CHECK_CONTAINS(error(), "old.safetensors: the tensor \"lm_head.weight\" is also in ");
  patch_json(path / "model.safetensors.index.json",
             R"({"weight_map": {"lm_head.weight": "a.safetensors", "model.embed_tokens.weight": "b.safetensors"}})");
  check_against(Reference());
  fs::remove(path / "b.safetensors");
  CHECK_CONTAINS(error(), "b.safetensors: cannot read: No such file");
}

TEST_CASE_FIXTURE(Folder, "a config may come from Windows or from Python") {
  const std::string text = read_file(config, 1 << 20);
  std::string windows = "\xEF\xBB\xBF", wide = "\xFF\xFE";
  for (const char letter : text) {
    windows += letter == '\n' ? "\r\n" : std::string{letter};
    wide += {letter, '\0'};
  }
  for (const std::string& variant : {windows, wide, R"({"limit": Infinity, )" + text.substr(1)}) {
    write_file(config, variant);
    CHECK(llama::read_config(path).ffn == Tiny::ffn);
  }
}

TEST_CASE_FIXTURE(Folder, "absent fields take transformers' defaults") {
  patch(R"({"head_dim": null, "num_key_value_heads": null, "rms_norm_eps": null, "vocab_size": null,
            "sliding_window": 4096, "pretraining_tp": 2, "hidden_size": 40.0})");
  const llama::ModelConfig c = llama::read_config(path);
  CHECK(c.head_size == Tiny::width / Tiny::heads);
  CHECK(c.kv_heads == Tiny::heads);
  CHECK(c.norm_eps == 1e-6);
  CHECK(c.vocabulary == 32000);
}

TEST_CASE_FIXTURE(Folder, "the end tokens are those of generation_config.json, or of config.json, or 2") {
  const auto end_tokens = [&] { return llama::read_generation_config(path, false).end_tokens; };
  CHECK(end_tokens().empty());  // The tiny model says null.
  patch(R"({"eos_token_id": null})");
  CHECK(end_tokens() == std::set{2});
  patch(R"({"eos_token_id": 5})");
  CHECK(end_tokens() == std::set{5});
  write_file(path / "generation_config.json", "{}");
  CHECK(end_tokens() == std::set{5});
  write_file(path / "generation_config.json", R"({"eos_token_id": [7, 9]})");
  CHECK(end_tokens() == std::set{7, 9});
}

TEST_CASE_FIXTURE(Folder, "settings of generation are read or refused, where they apply") {
  const auto read = [&](bool samples) { return llama::read_generation_config(path, samples); };
  patch(R"({"repetition_penalty": 1.5, "bad_words_ids": [], "num_beams": 1, "typical_p": 0.5})");
  CHECK(read(false).repetition_penalty == 1.5);
  CHECK_CONTAINS(error_of([&] { read(true); }), "config.json: typical_p is 0.5");
  write_file(path / "generation_config.json", R"({"top_k": 5, "top_p": 0.9, "min_p": 0.1})");
  const llama::GenerationConfig c = read(true);
  CHECK((c.repetition_penalty == 1 && c.top_k == 5 && c.top_p == 0.9 && c.min_p == 0.1));
  for (const auto& [name, value] : {std::pair{"top_p", "1.5"},
                                    {"no_repeat_ngram_size", "3"},
                                    {"stop_strings", R"("x")"},
                                    {"bad_words_ids", "[[1]]"},
                                    {"forced_bos_token_id", "0"},
                                    {"min_new_tokens", "4"}}) {
    write_file(path / "generation_config.json", fmt::format(R"({{"{}": {}}})", name, value));
    CHECK_CONTAINS(error_of([&] { read(true); }), fmt::format("{} is {}", name, value));
  }
}

TEST_CASE_FIXTURE(Folder, "a setting that is wrong or not implemented is refused by name and value") {
  const std::pair<const char*, std::string> cases[] = {
      {R"({"model_type": "qwen2"})", R"(config.json: model_type is "qwen2", but only "llama" is implemented)"},
      {R"({"model_type": null, "architectures": null})", "model_type is missing"},
      {R"({"architectures": ["LlamaForSequenceClassification"]})", R"(is ["LlamaForSequenceClassification"])"},
      {R"({"hidden_act": "gelu"})", R"(hidden_act is "gelu")"},
      {R"({"attention_bias": true})", "attention_bias is true"},
      {R"({"is_causal": false})", "is_causal is false"},
      {R"({"mlp_bias": true})", "mlp_bias is true"},
      {R"({"rope_interleaved": true})", "rope_interleaved is true"},
      {R"({"sliding_window": 64})", "sliding_window is 64"},
      {R"({"layer_types": ["full_attention", "sliding_attention"]})", R"(layer_types[1] is "sliding_attention")"},
      {R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor is 0.5"},
      {R"({"quantization_config": {"quant_method": "awq"}})", R"(quantization_config is {"quant_method": "awq"})"},
      {R"({"rope_scaling": {"type": "dynamic", "factor": 2}})", R"(rope_scaling.type is "dynamic")"},
      {R"({"rope_parameters": {"rope_type": "yarn"}})", R"(rope_parameters.rope_type is "yarn")"},
      {R"({"rope_scaling": {"rope_type": "llama3", "factor": 2}})", "rope_scaling.low_freq_factor is missing"},
      {R"({"rope_scaling": {"factor": 2}})", "rope_scaling.rope_type is missing"},
      {R"({"rope_scaling": "linear"})", R"(rope_scaling is "linear", but it must be an object)"},
      {R"({"rope_theta": -1})", "rope_theta is -1"},
      {R"({"hidden_size": null})", "but config.json calls for [283, 4096]"},
      {R"({"per_layer_config": {"0": {"hidden_act": "gelu"}}})", "per_layer_config is"},
      {R"({"hidden_size": "40"})", R"(hidden_size is "40", but it must be a whole number)"},
      {R"({"num_attention_heads": 0})", "num_attention_heads is 0"},
      {R"({"num_key_value_heads": 3})", "num_key_value_heads is 3, but it must divide num_attention_heads, 4"},
      {R"({"head_dim": 15})", "head_dim is 15"},
      {R"({"num_hidden_layers": 16000000})", "the tensor model.layers.2.input_layernorm.weight is missing"},
      {R"({"intermediate_size": 50})",
       "model.layers.0.mlp.gate_proj.weight has the shape [52, 40], but config.json calls for [50, 40]"}};
  const std::string original = read_file(config, 1 << 20);
  for (const auto& [json, message] : cases) {
    write_file(config, original);
    patch(json);
    CHECK_CONTAINS(error(), message);
  }
}

TEST_CASE_FIXTURE(Folder, "damaged and missing files are named") {
  write_file(weights, read_file(weights, 1 << 20).substr(0, 9000));
  CHECK_CONTAINS(error(), "model.safetensors: the file is cut off");
  write_file(weights, "version https://git-lfs.github.com/spec/v1\n");
  CHECK_CONTAINS(error(), "a Git LFS pointer");
  write_weights(weights, tiny_weights(/*tied=*/true));
  CHECK_CONTAINS(error(), "the tensor lm_head.weight is missing");
  write_weights(weights,
                {{"model.embed_tokens.weight", Tensor::random(DType::i8, {Tiny::vocabulary, Tiny::width}, 1)}});
  CHECK_CONTAINS(error(), R"(model.embed_tokens.weight has the type "I8")");
  fs::remove(weights);
  CHECK_CONTAINS(error(), "the folder has no .safetensors file");
  write_file(path / "adapter_config.json", "{}");
  CHECK_CONTAINS(error(), "adapters are not implemented");
  write_file(config, "{\n\"a\": }");
  CHECK_CONTAINS(error(), "config.json:2:6: not valid JSON");
  write_file(config, "[]");
  CHECK_CONTAINS(error(), "must hold a JSON object");
  fs::remove_all(path);
  CHECK_CONTAINS(error(), "there is no such folder");
}

}  // namespace
}  // namespace weft::test
