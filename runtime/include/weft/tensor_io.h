#pragma once

#include <weft/picture.h>
#include <weft/tensor.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// Reads a JPEG, PNG, .npy or .safetensors file, known by its content. An image is H×W or H×W×C, in u8 or u16.
/// From a .safetensors file it takes the tensor called `name`, or with no name the only one.
Tensor read_tensor(const std::filesystem::path& path, const std::string& name = "");

struct TensorFile {
  std::filesystem::path path;  ///< Its extension picks the format: .jpg, .jpeg, .png, .npy or .safetensors.
  std::string name;            ///< What a .safetensors file calls the tensor. Several may share one such file.
  Tensor tensor;
  std::optional<PictureMetadata> picture;  ///< What a picture's file holds beside the samples. Other formats ignore it.
  std::optional<int> quality;              ///< Of a JPEG file, from 1 to 100. The default is 95.
};

/// As `read_tensor`, but the result also has `picture` if the file is one.
TensorFile read_tensor_file(const std::filesystem::path& path, const std::string& name = "");

/// Writes all of the files whole, or leaves each path as it was. Refuses to replace a .safetensors file that holds
/// other tensors than those given for it.
void write_tensors(const std::vector<TensorFile>& files);
void write_tensor(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace weft
