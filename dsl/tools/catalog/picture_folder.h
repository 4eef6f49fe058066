#pragma once

#include <weft/run_folder.h>

#include <functional>

namespace weft {

/// One picture of a folder.
struct FolderPicture {
  TensorFile file;
  WorkloadOptions options;  ///< With this picture's files in the place of the folders.
};

/// A kernel with the arguments of one launch.
struct BoundRun {
  Kernel kernel;
  Tensors arguments;
  Pictures pictures;
};

/// The input to which the options give a folder.
std::string input_of_folder(const WorkloadOptions& options, const Signature& signature);

/// Reads each picture, launches what `bind` makes of it, and writes the outputs. `bind` is called from several threads.
FolderRunResult run_each_picture(const WorkloadOptions& options,
                                 const std::function<BoundRun(const FolderPicture&)>& bind);

}  // namespace weft
