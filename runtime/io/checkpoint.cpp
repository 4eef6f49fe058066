#include <weft/checkpoint.h>
#include <weft/json.h>

#include <algorithm>
#include <functional>
#include <set>

#include "runtime/io/elements.h"
#include "runtime/io/formats.h"
#include "runtime/io/safetensors.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Returns the shards of a checkpoint's folder. The file names are those that the transformers library writes.
std::set<fs::path> files_in(const fs::path& folder) {
  if (fs::exists(folder / "model.safetensors")) return {folder / "model.safetensors"};
  std::set<fs::path> files;
  if (const fs::path index = folder / "model.safetensors.index.json"; fs::exists(index)) {
    JsonField::read(index, {.allow_repeated_keys = true})["weight_map"].for_each_member(
        [&](const std::string& /*tensor*/, const JsonField& file) { files.insert(folder / file.text()); });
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

std::int64_t aligned_bytes(const StoredTensor& tensor) {
  constexpr std::int64_t alignment = 128;
  return (static_cast<std::int64_t>(tensor.end - tensor.begin) + alignment - 1) / alignment * alignment;
}

void fill(const Tensor& tensor, InputFile& file, const StoredTensor& stored, const std::string& name) {
  if (file.read(tensor.data<char>(), tensor.bytes()) < tensor.bytes())
    fail(Error::bad_file, "{}: the file is cut off inside the tensor {}", stored.file, name);
  // Kernels take a bool to be 0 or 1.
  if (tensor.type() == DType::boolean)
    std::replace_if(tensor.data<char>(), tensor.data<char>() + tensor.bytes(), std::identity(), 1);
}

}  // namespace

/// The files stay open, so that a file replaced on disk is never read with the old file's header.
struct Checkpoint::Files {
  /// Returns the tensor's file, positioned `offset` bytes into the tensor.
  InputFile& at(const StoredTensor& tensor, std::uint64_t offset = 0) {
    InputFile& file = by_path.at(tensor.file);
    file.seek(tensor.begin + offset);
    return file;
  }

  fs::path path;
  std::map<std::string, InputFile> by_path;
};

Checkpoint::Checkpoint(const fs::path& path) try : files_(std::make_shared<Files>(Files{path, {}})) {
  for (const fs::path& shard : fs::is_directory(path) ? files_in(path) : std::set{path}) {
    InputFile& file = files_->by_path.try_emplace(shard.string(), shard).first->second;
    check_is_safetensors(file);
    for (const auto& [name, tensor] : read_safetensors_header(file)) {
      if (const auto [other, is_new] = tensors_.emplace(name, tensor); !is_new) {
        fail(Error::bad_file, "{}: the tensor {} is also in {}", tensor.file, excerpt(name), other->second.file);
      }
    }
  }
} catch (const fs::filesystem_error& error) {
  fail(Error::bad_file, "{}: cannot read: {}", error.path1().string(), error.code().message());
}

const StoredTensor& Checkpoint::find(const std::string& name) const {
  if (!tensors_.contains(name)) fail("{}: no tensor is called {}", files_->path.string(), excerpt(name));
  return tensors_.at(name);
}

std::vector<Tensor> Checkpoint::read(const std::vector<std::string>& names) const {
  std::vector<DType> types;
  std::int64_t total = 0;
  for (const std::string& name : names) {
    types.push_back(checked_type(files_->at(find(name)), name, find(name)));
    total += aligned_bytes(find(name));
  }
  // Each step of a model reads all its weights. One allocation gives them huge pages and alignment, which mmap of the
  // file would not.
  const auto block = std::make_shared<Tensor>(DType::u8, Shape{total});
  char* next = block->data<char>();
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const StoredTensor& stored = find(names[i]);
    tensors.push_back(Tensor::wrap(next, types[i], stored.shape, dense_strides(stored.shape), Device::cpu, block));
    fill(tensors[i], files_->at(stored), stored, names[i]);
    next += aligned_bytes(stored);
  }
  return tensors;
}

Tensor Checkpoint::read_rows(const std::string& name, std::int64_t first, std::int64_t count) const {
  const StoredTensor& stored = find(name);
  const DType type = checked_type(files_->at(stored), name, stored);
  Shape shape = stored.shape;
  if (shape.empty() || first < 0 || count < 0 || count > shape[0] - first)
    fail("{}: the tensor {} does not have {} rows from row {}", stored.file, excerpt(name), count, first);
  shape[0] = count;
  const Tensor rows(type, shape);
  if (count > 0) fill(rows, files_->at(stored, rows.bytes() / count * first), stored, name);
  return rows;
}

bool Checkpoint::are_identical(const std::string& first, const std::string& second) const {
  const StoredTensor &a = find(first), &b = find(second);
  const std::uint64_t bytes = a.end - a.begin;
  if (a.dtype != b.dtype || a.shape != b.shape || b.end - b.begin != bytes) return false;
  constexpr std::uint64_t step = 1 << 20;
  for (std::uint64_t done = 0; done < bytes; done += step) {
    const auto part_of = [&](const StoredTensor& tensor) {
      return files_->at(tensor, done).read(std::min(step, bytes - done));
    };
    if (part_of(a) != part_of(b)) return false;
  }
  return true;
}

}  // namespace weft
