#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// What the header of a .safetensors file says of one tensor.
struct StoredTensor {
  std::string file;
  std::string dtype;  ///< As the format spells it, such as "BF16". A type that Weft lacks hides no other tensor.
  Shape shape;
  std::uint64_t begin = 0, end = 0;  ///< In bytes from the start of the file.
};

/// A model's weights, in one .safetensors file or sharded over several. One thread at a time may use it.
class Checkpoint {
 public:
  /// Opens a file or a folder, and reads only the headers. In a folder it takes model.safetensors, or else the files
  /// that model.safetensors.index.json lists, or else every .safetensors file. Two tensors of one name are an Error.
  explicit Checkpoint(const std::filesystem::path& path);

  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }

  /// Reads tensors, in their stored types, straight into one block of memory that they share. They lie there in the
  /// order given, each aligned to 128 bytes. An unknown name or type is an Error before anything is read.
  std::vector<Tensor> read(const std::vector<std::string>& names) const;

  /// Reads a range of a tensor's first axis, which must lie inside it.
  Tensor read_rows(const std::string& name, std::int64_t first, std::int64_t count) const;

  /// Whether two tensors have the same type, shape and bits. Neither is held in memory whole.
  bool are_identical(const std::string& first, const std::string& second) const;

 private:
  struct Files;
  const StoredTensor& find(const std::string& name) const;

  std::shared_ptr<Files> files_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace weft
