#pragma once

#include <weft/kernel.h>
#include <weft/picture.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/kernel/signature.h"

namespace weft::cli {

/// Reads a command's input files, and remembers which are pictures. A picture is (x, y, channel) to every pipeline,
/// and its metadata passes to the pictures that the command writes.
class Pictures {
 public:
  /// Reads the file that is given for an input.
  Tensor read(const std::string& input, const std::string& path);

  /// Whether this input's file was a picture.
  bool was_read(const std::string& input) const { return inputs_.contains(input); }

  /// Finds the buffers that hold pictures but that the kernel takes as C×H×W, since it does not know them for images.
  /// Call it once the inputs are read. `outputs` are the values of -o.
  void match(const Signature& signature, const std::vector<std::string>& outputs);

  /// Views of the tensors, with those buffers as the kernel takes them, or as files hold them.
  Tensors for_kernel(Tensors tensors) const;
  Tensors for_files(Tensors tensors) const;

  /// That of the picture with the most channels, and of several the first that was read.
  const std::optional<PictureMetadata>& metadata() const { return metadata_; }

 private:
  Tensors permuted(Tensors tensors, const std::vector<int>& axes) const;

  std::set<std::string> inputs_;
  std::set<std::string> planar_;
  std::optional<PictureMetadata> metadata_;
  std::int64_t most_channels_ = 0;
};

}  // namespace weft::cli
