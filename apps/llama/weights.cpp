#include "apps/llama/weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "apps/llama/field.h"
#include "runtime/io/elements.h"
#include "runtime/io/formats.h"
#include "runtime/io/safetensors.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t alignment = 128;

/// One file as transformers names it, or else those of the index, or else all that are there.
std::set<fs::path> weight_files(const fs::path& folder) {
  if (const fs::path adapter = folder / "adapter_config.json"; fs::exists(adapter)) {
    throw Error(Error::bad_file, fmt::format("{}: adapters are not implemented", adapter.string()),
                "merge it into the weights with PEFT's merge_and_unload");
  }
  if (fs::exists(folder / "model.safetensors")) return {folder / "model.safetensors"};
  std::set<fs::path> files;
  if (const fs::path index = folder / "model.safetensors.index.json"; fs::exists(index)) {
    Field::read(index)["weight_map"].for_each_member(
        [&](const std::string&, const Field& file) { files.insert(folder / file.text()); });
    return files;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".safetensors" && !path.filename().string().starts_with('.')) files.insert(path);
  }
  if (files.empty()) {
    throw Error(Error::bad_file, fmt::format("{}: the folder has no .safetensors file", folder.string()),
                "transformers' save_pretrained converts other formats");
  }
  return files;
}

struct Stored {
  InputFile* file;
  SafetensorsEntry entry;
};

/// The open files of a folder, and where each tensor lies.
class Checkpoint {
 public:
  explicit Checkpoint(const fs::path& folder) : folder_(folder) {
    for (const fs::path& path : weight_files(folder)) {
      InputFile& file = files_.emplace_back(path);
      check_is_safetensors(file);
      for (const auto& [name, entry] : read_safetensors_header(file)) {
        if (const auto [other, is_new] = tensors_.emplace(name, Stored{&file, entry}); !is_new) {
          fail(Error::bad_file, "{}: the tensor {} is also in {}", path.string(), excerpt(name),
               other->second.file->path().string());
        }
      }
    }
  }

  bool has(const std::string& name) const { return tensors_.contains(name); }

  const Stored& find(const std::string& name, const Shape& shape) const {
    if (!has(name)) {
      fail(Error::bad_file, "{}: the tensor {} is missing; config.json calls for one of [{}]", folder_.string(), name,
           fmt::join(shape, ", "));
    }
    const Stored& stored = tensors_.at(name);
    const std::string path = stored.file->path().string();
    if (const std::string& type = stored.entry.dtype;
        type != "BF16" && type != "F16" && type != "F32" && type != "F64") {
      fail(Error::bad_file, "{}: the tensor {} has the type {}, but only BF16, F16, F32 or F64 is implemented", path,
           name, excerpt(type));
    }
    if (stored.entry.shape != shape) {
      fail(Error::bad_file, "{}: the tensor {} has the shape [{}], but config.json calls for [{}]", path, name,
           fmt::join(stored.entry.shape, ", "), fmt::join(shape, ", "));
    }
    return stored;
  }

 private:
  fs::path folder_;
  std::list<InputFile> files_;
  std::map<std::string, Stored> tensors_;
};

bool are_identical(const Stored& a, const Stored& b) {
  if (a.entry.dtype != b.entry.dtype) return false;
  constexpr std::uint64_t step = 1 << 20;
  const std::uint64_t bytes = a.entry.end - a.entry.begin;
  for (std::uint64_t done = 0; done < bytes; done += step) {
    const auto part_of = [&](const Stored& tensor) {
      tensor.file->seek(tensor.entry.begin + done);
      return tensor.file->read(std::min(step, bytes - done));
    };
    if (part_of(a) != part_of(b)) return false;
  }
  return true;
}

/// transformers unties a head that is stored with values of its own, whatever the config says.
bool has_own_head(const Checkpoint& checkpoint, const ModelConfig& c) {
  if (!c.tied_embeddings) return true;
  const Shape shape = {c.vocabulary, c.width};
  return checkpoint.has(head_name) && checkpoint.has(embedding_name) &&
         !are_identical(checkpoint.find(head_name, shape), checkpoint.find(embedding_name, shape));
}

struct Needed {
  std::string name;
  const Stored* stored;
  DType type;
};

/// In the order in which a step reads them.
std::vector<Needed> find_needed(const Checkpoint& checkpoint, const ModelConfig& c) {
  std::vector<Needed> needed;
  const auto need = [&](const std::string& name, const Shape& shape, const char* stored_as = nullptr) {
    const Stored& stored = checkpoint.find(stored_as ? stored_as : name, shape);
    needed.push_back({name, &stored, checked_type(*stored.file, name, stored.entry)});
  };
  const std::int64_t queries = c.heads * c.head_size, keys = c.kv_heads * c.head_size;
  // Of two tied tensors, a file may keep either.
  const bool only_head = c.tied_embeddings && !checkpoint.has(embedding_name) && checkpoint.has(head_name);
  need(embedding_name, {c.vocabulary, c.width}, only_head ? head_name : nullptr);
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
  if (has_own_head(checkpoint, c)) need(head_name, {c.vocabulary, c.width});
  return needed;
}

std::int64_t room_for(const SafetensorsEntry& entry) {
  return (static_cast<std::int64_t>(entry.end - entry.begin) + alignment - 1) / alignment * alignment;
}

}  // namespace

std::string weight_name(std::int64_t layer, std::string_view part) {
  return fmt::format("model.layers.{}.{}.weight", layer, part);
}

Tensors read_weights(const fs::path& folder, const ModelConfig& config) {
  const Checkpoint checkpoint(folder);
  const std::vector<Needed> needed = find_needed(checkpoint, config);

  // Every step streams all the weights. In one block they get huge pages and aligned rows, which a mapping would lack.
  std::int64_t total = 0;
  for (const Needed& tensor : needed) total += room_for(tensor.stored->entry);
  const auto block = std::make_shared<Tensor>(DType::u8, Shape{total});
  char* next = block->data<char>();
  Tensors weights;
  for (const auto& [name, stored, type] : needed) {
    const auto& [file, entry] = *stored;
    const Tensor tensor = Tensor::wrap(next, type, entry.shape, dense_strides(entry.shape), Device::cpu, block);
    file->seek(entry.begin);
    if (file->read(next, tensor.bytes()) < tensor.bytes()) {
      fail(Error::bad_file, "{}: the file is cut off inside the tensor {}", file->path().string(), name);
    }
    next += room_for(entry);
    weights.emplace(name, tensor);
  }
  return weights;
}

}  // namespace weft::llama
