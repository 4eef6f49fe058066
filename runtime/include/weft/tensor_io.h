#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <string>
#include <vector>

namespace weft {

/// Reads a PNG, .npy or .safetensors file, known by its content. An image is H×W or H×W×C, in u8 or u16.
/// From a .safetensors file with several tensors it takes the one called `name`.
Tensor read_tensor(const std::filesystem::path& path, const std::string& name = "");

struct TensorFile {
  std::filesystem::path path;  ///< Its extension picks the format: .png, .npy or .safetensors.
  std::string name;            ///< What a .safetensors file calls the tensor. Several may share one such file.
  Tensor tensor;
};

/// Writes all of the files whole, or leaves each path as it was.
void write_tensors(const std::vector<TensorFile>& files);
void write_tensor(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace weft
