#pragma once

#include <weft/kernel.h>
#include <weft/tensor_io.h>

#include <map>
#include <string>
#include <vector>

#include "dsl/tools/report/report.h"

namespace weft::cli {

/// The outputs of a run, and the files that -o gives some of them.
class OutputFiles {
 public:
  OutputFiles(const std::vector<std::string>& given, std::vector<std::string> names);

  const std::map<std::string, std::string>& paths() const { return paths_; }

  /// Throws what `write` would. The tensors need no memory.
  void claim(const Tensors& tensors) const;
  /// Every picture gets the metadata.
  void write(const Tensors& tensors, const std::optional<PictureMetadata>& metadata) const;
  /// Each output's type and shape, by name.
  Json to_json(const Tensors& tensors) const;
  /// As in "y f32[2, 3] to y.npy, in 1.25 ms".
  std::string summary(const Tensors& tensors, double seconds) const;

 private:
  std::vector<TensorFile> files_of(const Tensors& tensors, const std::optional<PictureMetadata>& metadata) const;

  std::vector<std::string> names_;
  std::map<std::string, std::string> paths_;
};

}  // namespace weft::cli
