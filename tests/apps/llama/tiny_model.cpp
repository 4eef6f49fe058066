#include "tests/apps/llama/tiny_model.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>
#include <weft/tensor_io.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

#include "runtime/io/file.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// The letter that stands for a byte in a byte-level vocabulary.
Json letter(int byte) {
  const int code = byte <= 32 ? 256 + byte : byte >= 127 && byte <= 160 ? 162 + byte : byte == 173 ? 323 : byte;
  return Json::parse(fmt::format(R"("\u{:04x}")", code));
}

Json tokenizer() {
  Json file = Json::parse(R"({
    "normalizer": null, "post_processor": null, "decoder": {"type": "ByteLevel"},
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "added_tokens": [{"id": 267, "content": "<|im_start|>", "special": true},
                     {"id": 268, "content": "<|im_end|>", "special": true},
                     {"id": 269, "content": "<|im", "special": false}],
    "model": {"type": "BPE", "dropout": null, "unk_token": null,
      "vocab": {"he": 256, "ll": 257, "hell": 258, "hello": 259, "Ġt": 260, "Ġthe": 261, "ĠĠ": 262, "12": 263,
                "Ã©": 264, "aa": 265, "xyz": 266},
      "merges": ["h e", "l l", "he ll", "hell o", "Ġ t", "Ġt he", "Ġ Ġ", "1 2", "Ã ©", "a a"]}})");
  for (int byte = 0; byte < 256; ++byte) file["model"]["vocab"][letter(byte).get<std::string>()] = byte;
  return file;
}

constexpr const char* chat_ml =
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

Json config() {
  return {{"architectures", {"LlamaForCausalLM"}},
          {"model_type", "llama"},
          {"hidden_act", "silu"},
          {"vocab_size", Tiny::vocabulary},
          {"hidden_size", Tiny::width},
          {"intermediate_size", Tiny::ffn},
          {"num_hidden_layers", Tiny::layers},
          {"num_attention_heads", Tiny::heads},
          {"num_key_value_heads", Tiny::kv_heads},
          {"head_dim", Tiny::head_size},
          {"max_position_embeddings", Tiny::context},
          {"rms_norm_eps", Tiny::eps},
          {"eos_token_id", nullptr},
          {"rope_theta", 500},
          {"rope_scaling", nullptr},
          {"attention_dropout", 0.1},
          {"a field from the future", {1, 2}}};
}

}  // namespace

Tensors tiny_weights(bool tied) {
  Tensors weights;
  const auto add = [&](const std::string& name, const Shape& shape) {
    const Tensor values = Tensor::random(DType::f64, shape, weights.size());
    for (double& value : std::span(values.data<double>(), values.size())) {
      value = shape.size() == 1 ? 1 + value / 4 : 1.5 * value / std::sqrt(shape[1]);
    }
    weights[name + ".weight"] = values.to(DType::bf16);
  };
  constexpr int queries = Tiny::heads * Tiny::head_size, keys = Tiny::kv_heads * Tiny::head_size;
  add("model.embed_tokens", {Tiny::vocabulary, Tiny::width});
  for (int i = 0; i < Tiny::layers; ++i) {
    const std::string layer = fmt::format("model.layers.{}.", i);
    add(layer + "input_layernorm", {Tiny::width});
    add(layer + "post_attention_layernorm", {Tiny::width});
    add(layer + "self_attn.q_proj", {queries, Tiny::width});
    add(layer + "self_attn.k_proj", {keys, Tiny::width});
    add(layer + "self_attn.v_proj", {keys, Tiny::width});
    add(layer + "self_attn.o_proj", {Tiny::width, queries});
    add(layer + "mlp.gate_proj", {Tiny::ffn, Tiny::width});
    add(layer + "mlp.up_proj", {Tiny::ffn, Tiny::width});
    add(layer + "mlp.down_proj", {Tiny::width, Tiny::ffn});
  }
  add("model.norm", {Tiny::width});
  if (!tied) add("lm_head", {Tiny::vocabulary, Tiny::width});
  return weights;
}

Tensors weights_that_fit(int bits) {
  Tensors weights = tiny_weights();
  for (const auto& [name, matrix] : weights) {
    const bool has_bytes = bits == 8 || name.find("layers") == std::string::npos;
    const double least = has_bytes ? -127 : -8, step = has_bytes ? 0x1p-8 : 0x1p-5;
    for (std::int64_t i = 0; matrix.rank() == 2 && i < matrix.size(); ++i) {
      const std::int64_t row = i / matrix.shape()[1], column = i % matrix.shape()[1];
      const double code = std::clamp(std::round(matrix.get({row, column}) / step), least + 1, -least - 1);
      matrix.set({row, column}, (column % 32 == 3 ? least : code) * step * (row % 2 == 0 ? 1 : -0.5));
    }
  }
  return weights;
}

void write_weights(const fs::path& file, const Tensors& weights) {
  fs::remove(file);
  std::vector<TensorFile> files;
  for (const auto& [name, tensor] : weights) files.push_back({file, name, tensor});
  write_tensors(files);
}

void write_tiny_model(const fs::path& folder) {
  fs::create_directories(folder);
  write_file(folder / "config.json", config().dump(2));
  write_file(folder / "tokenizer.json", tokenizer().dump());
  write_file(folder / "tokenizer_config.json", Json{{"chat_template", chat_ml}}.dump());
  write_weights(folder / "model.safetensors", tiny_weights());
}

void patch_json(const fs::path& file, const std::string& patch) {
  Json json = fs::exists(file) ? Json::parse(read_file(file, 1 << 20)) : Json::object();
  json.merge_patch(Json::parse(patch));
  write_file(file, json.dump());
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    CHECK(error.kind() == Error::Kind::bad_input);
    return error.what();
  }
  return "no error";
}

Tokens random_tokens(int count) {
  std::mt19937 random(count);
  Tokens tokens(count);
  for (llama::Token& token : tokens) token = static_cast<llama::Token>(random() % Tiny::vocabulary);
  return tokens;
}

}  // namespace weft::test
