#pragma once

// The files from which a run takes its inputs, and to which it writes its outputs.

#include <weft/kernel.h>
#include <weft/signature.h>
#include <weft/tensor_io.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace weft {

/// Gives each `FILE` or `NAME=FILE` to one of `names`. Files with no name go to the remaining names, in order.
/// `kind` is what errors call a name, such as "input".
std::map<std::string, std::string> assign_files(const std::vector<std::string>& given,
                                                const std::vector<std::string>& names, const std::string& kind);

/// Reads a run's input files, and remembers which are pictures. A picture is (x, y, channel) to every pipeline, and
/// its metadata passes to the pictures that the run writes. Its samples are scaled as Halide's image tools scale them,
/// so that floats run from 0 to 1.
class Pictures {
 public:
  /// `on_note` is told when integer samples are rescaled, and when floats are clamped.
  explicit Pictures(std::function<void(const std::string&)> on_note = {}) : on_note_(std::move(on_note)) {}

  /// Reads the file that is given for an input. Of a .safetensors file it takes the only tensor, or else the one that
  /// has the input's name.
  Tensor read(const std::string& input, const std::string& path);
  /// The same for a file that has been read. It may replace an input's picture by one of the same depth and channels.
  Tensor take(const std::string& input, const TensorFile& file);

  /// Whether this input's file was a picture.
  bool was_read(const std::string& input) const { return inputs_.contains(input); }

  /// An input's tensor, scaled to this type if it came from a picture.
  Tensor as_type(const std::string& input, const Tensor& tensor, DType type) const;

  /// An output as its file stores it. A PNG file takes floats at the depth of the input picture, or else at 16 bits.
  /// A JPEG file takes floats and u16 at 8 bits.
  TensorFile file_of(const std::string& path, const std::string& output, const Tensor& tensor) const;

  /// Finds the buffers that hold pictures but that the kernel takes as C×H×W, since it does not know them for images.
  /// Call it once the inputs are read. Each of `output_files` is `FILE` or `NAME=FILE`.
  void match(const Signature& signature, const std::vector<std::string>& output_files);

  /// Views of the tensors, with those buffers as the kernel takes them, or as files hold them.
  Tensors for_kernel(Tensors tensors) const;
  Tensors for_files(Tensors tensors) const;

 private:
  Tensors permuted(Tensors tensors, const std::vector<int>& axes) const;

  std::function<void(const std::string&)> on_note_;
  std::set<std::string> inputs_;
  std::set<std::string> planar_;
  /// These four are of the picture with the most channels, and of several the first that was read.
  std::string leader_;
  std::optional<PictureMetadata> metadata_;
  DType depth_ = DType::u16;
  std::int64_t most_channels_ = 0;
};

/// The outputs of a run, and the files to which some of them go.
class OutputFiles {
 public:
  /// Each of `given` is `FILE` or `NAME=FILE`. `quality` is that of the JPEG files among them.
  OutputFiles(const std::vector<std::string>& given, std::vector<std::string> names, std::optional<int> quality = {});

  const std::vector<std::string>& names() const { return names_; }
  const std::map<std::string, std::string>& paths() const { return paths_; }

  /// Throws what `write` would, so that a long run can fail before it starts. The tensors need no memory.
  /// Without `scales_floats` it throws what `write_tensors` would, which puts no floats in a picture.
  void claim(const Tensors& tensors, bool scales_floats = false) const;
  /// Writes all of the files, or none. `pictures` are the run's inputs.
  void write(const Tensors& tensors, const Pictures& pictures) const;
  /// As in "y f32[2, 3] to y.npy, in 1.25 ms".
  std::string summary(const Tensors& tensors, double seconds) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::string> paths_;
  std::optional<int> quality_;
};

}  // namespace weft
