#include "apps/llama/weights.h"

#include <fmt/ranges.h>
#include <weft/checkpoint.h>
#include <weft/device.h>
#include <weft/error.h>

#include <deque>
#include <future>
#include <numeric>
#include <thread>

#include "apps/llama/quantise.h"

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

/// The stored matrices whose rows form one quantised matrix.
struct Stack {
  std::string name;
  std::vector<std::string> parts;
  std::int64_t rows, groups, bits;
  DType scale_type;
};

std::vector<Stack> stacks_of(const Checkpoint& checkpoint, const std::vector<std::string>& names, int bits) {
  std::vector<Stack> stacks;
  for (const std::string& name : names) {
    const StoredTensor& stored = checkpoint.tensors().at(name);
    if (stored.shape.size() != 2) continue;
    if (!name.ends_with("k_proj.weight") && !name.ends_with("v_proj.weight")) {
      const bool is_joined = name.ends_with("q_proj.weight");
      stacks.push_back({.name = stacks.empty() ? embedding_name
                                : is_joined    ? name.substr(0, name.find("self_attn")) + joined_part + ".weight"
                                               : name,
                        .rows = 0,
                        .groups = (stored.shape[1] + group_size - 1) / group_size,
                        .bits = stacks.empty() || name == head_name ? 8 : bits,
                        .scale_type = stored.dtype == "F16" ? DType::f16 : DType::bf16});
    }
    stacks.back().parts.push_back(name);
    stacks.back().rows += stored.shape[0];
  }
  return stacks;
}

/// Quantises a slab of rows at a time, so that no matrix is ever in memory whole.
void read_stack(const Checkpoint& checkpoint, const Stack& stack, const Quantised& to) {
  constexpr std::int64_t slab_weights = 1 << 21;
  const std::int64_t slab = std::max<std::int64_t>(slab_weights / (stack.groups * group_size), 1);
  std::deque<std::future<void>> running;
  std::int64_t first = 0;
  for (const std::string& part : stack.parts) {
    const StoredTensor& stored = checkpoint.tensors().at(part);
    for (std::int64_t row = 0; row < stored.shape[0]; row += slab) {
      const std::int64_t count = std::min(slab, stored.shape[0] - row);
      if (std::ssize(running) == thread_count()) {
        running.front().get();
        running.pop_front();
      }
      running.push_back(std::async(std::launch::async, [&stored, &part, &to, start = first + row,
                                                        wide = checkpoint.read_rows(part, row, count)] {
        try {
          quantise(wide, to, start);
        } catch (const Error& error) {
          throw error.within(fmt::format("{}: the tensor {}", stored.file, part), Error::bad_file);
        }
      }));
    }
    first += stored.shape[0];
  }
  for (std::future<void>& task : running) task.get();
}

Tensors read_quantised(const Checkpoint& checkpoint, const std::vector<std::string>& names, const Quantising& how) {
  const std::vector<Stack> stacks = stacks_of(checkpoint, names, how.bits);
  const auto blocks_of = [&](const Stack& stack) { return (stack.rows + how.block_rows - 1) / how.block_rows; };
  const auto bytes_of = [&](const Stack& stack, std::int64_t for_group) {
    return (blocks_of(stack) * how.block_rows * stack.groups * for_group + 127) / 128 * 128;
  };
  std::int64_t total = 0;
  for (const Stack& stack : stacks) total += bytes_of(stack, group_size * stack.bits / 8) + bytes_of(stack, 2);
  // One allocation gives them huge pages.
  const auto block = std::make_shared<Tensor>(DType::u8, Shape{total});
  char* next = block->data<char>();
  std::fill_n(next, total, 0);
  const auto take = [&](std::int64_t bytes, DType type, const Shape& shape) {
    Shape strides(shape.size());
    std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies());
    return Tensor::wrap(std::exchange(next, next + bytes), type, shape, strides, Device::cpu, block);
  };

  Tensors weights;
  for (const Stack& stack : stacks) {
    const std::int64_t blocks = blocks_of(stack), bytes = group_size * stack.bits / 8;
    const Quantised matrix{
        take(bytes_of(stack, bytes), DType::u8, {blocks, stack.groups, bytes / 4, how.block_rows, 4}),
        take(bytes_of(stack, 2), stack.scale_type, {blocks, stack.groups, how.block_rows})};
    read_stack(checkpoint, stack, matrix);
    weights.insert({{stack.name, matrix.codes}, {scales_name(stack.name), matrix.scales}});
  }
  for (const std::string& name : names) {
    if (checkpoint.tensors().at(name).shape.size() == 1) weights.emplace(name, checkpoint.read({name})[0]);
  }
  return weights;
}

}  // namespace

std::string weight_name(std::int64_t layer, std::string_view part) {
  return fmt::format("model.layers.{}.{}.weight", layer, part);
}

Tensors read_weights(const fs::path& folder, const ModelConfig& config, const Quantising& quantising) {
  if (const fs::path adapter = folder / "adapter_config.json"; fs::exists(adapter)) {
    throw Error(Error::bad_file, fmt::format("{}: adapters are not implemented", adapter.string()),
                "merge it into the weights with PEFT's merge_and_unload");
  }
  const Checkpoint checkpoint(folder);
  const std::vector<std::string> names = find_needed(checkpoint, folder, config);
  if (quantising.bits != 0) return read_quantised(checkpoint, names, quantising);
  const std::vector<Tensor> tensors = checkpoint.read(names);
  Tensors weights = {{embedding_name, tensors[0]}};
  for (std::size_t i = 1; i < names.size(); ++i) weights.emplace(names[i], tensors[i]);
  return weights;
}

}  // namespace weft::llama
