#include "apps/llama/weights.h"

#include <fmt/ranges.h>
#include <weft/checkpoint.h>
#include <weft/error.h>

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

/// Throws unless the tensor is there, is of floats and has the shape that the config calls for.
void check_tensor(const Checkpoint& checkpoint, const fs::path& folder, const std::string& name, const Shape& shape) {
  const auto found = checkpoint.tensors().find(name);
  if (found == checkpoint.tensors().end()) {
    throw Error(Error::bad_file, fmt::format("{}: the tensor {} is missing; config.json calls for one of [{}]",
                                             folder.string(), name, fmt::join(shape, ", ")));
  }
  const StoredTensor& stored = found->second;
  if (const std::string& type = stored.dtype; type != "BF16" && type != "F16" && type != "F32" && type != "F64") {
    throw Error(Error::bad_file,
                fmt::format("{}: the tensor {} has the type {:?}, but only BF16, F16, F32 or F64 is implemented",
                            stored.file, name, type.substr(0, 100)));
  }
  if (stored.shape != shape) {
    throw Error(Error::bad_file, fmt::format("{}: the tensor {} has the shape [{}], but config.json calls for [{}]",
                                             stored.file, name, fmt::join(stored.shape, ", "), fmt::join(shape, ", ")));
  }
}

/// The stored names, in the order in which a step reads the tensors. The embeddings come first.
std::vector<std::string> find_needed(const Checkpoint& checkpoint, const fs::path& folder, const ModelConfig& c) {
  std::vector<std::string> needed;
  const auto need = [&](const std::string& name, const Shape& shape) {
    check_tensor(checkpoint, folder, name, shape);
    needed.push_back(name);
  };
  const std::int64_t queries = c.heads * c.head_size, keys = c.kv_heads * c.head_size;
  // Of two tied tensors, a file may keep either.
  const bool has_head = checkpoint.tensors().contains(head_name);
  const bool only_head = c.tied_embeddings && has_head && !checkpoint.tensors().contains(embedding_name);
  need(only_head ? head_name : embedding_name, {c.vocabulary, c.width});
  for (std::int64_t layer = 0; layer < c.layers; ++layer) {
    need(weight_name(layer, "input_layernorm"), {c.width});
    need(weight_name(layer, "self_attn.q_proj"), {queries, c.width});
    need(weight_name(layer, "self_attn.k_proj"), {keys, c.width});
    need(weight_name(layer, "self_attn.v_proj"), {keys, c.width});
    need(weight_name(layer, "self_attn.o_proj"), {c.width, queries});
    need(weight_name(layer, "post_attention_layernorm"), {c.width});
    need(weight_name(layer, "mlp.gate_proj"), {c.ffn, c.width});
    need(weight_name(layer, "mlp.up_proj"), {c.ffn, c.width});
    need(weight_name(layer, "mlp.down_proj"), {c.width, c.ffn});
  }
  need(final_norm_name, {c.width});
  // transformers unties a head that is stored with values of its own, whatever the config says.
  if (!c.tied_embeddings || (has_head && !only_head && !checkpoint.are_identical(head_name, embedding_name))) {
    need(head_name, {c.vocabulary, c.width});
  }
  return needed;
}

}  // namespace

std::string weight_name(std::int64_t layer, std::string_view part) {
  return fmt::format("model.layers.{}.{}.weight", layer, part);
}

Tensors read_weights(const fs::path& folder, const ModelConfig& config) {
  if (const fs::path adapter = folder / "adapter_config.json"; fs::exists(adapter)) {
    throw Error(Error::bad_file, fmt::format("{}: adapters are not implemented", adapter.string()),
                "merge it into the weights with PEFT's merge_and_unload");
  }
  const Checkpoint checkpoint(folder);
  const std::vector<std::string> names = find_needed(checkpoint, folder, config);
  const std::vector<Tensor> tensors = checkpoint.read(names);
  Tensors weights = {{embedding_name, tensors[0]}};
  for (std::size_t i = 1; i < names.size(); ++i) weights.emplace(names[i], tensors[i]);
  return weights;
}

}  // namespace weft::llama
