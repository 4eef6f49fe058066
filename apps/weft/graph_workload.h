#pragma once

#include <weft/argument_files.h>
#include <weft/dispatch.h>

#include <string>
#include <vector>

#include "apps/weft/commands.h"

namespace weft::cli {

/// What the shared flags of `weft graph` ask for.
struct GraphWorkload {
  Graph graph;  ///< Typed. Its symbolic dimensions stay symbolic.
  Tensors inputs;
  DimValues dims;  ///< The symbols' values.
  Pictures pictures;
};

/// The inputs are the files of -i, or else seeded random ones that follow the file's `shapes`, --type and -D.
GraphWorkload load_graph_workload(const Options& options);

/// The same with no random inputs, so that any size will do and a symbol needs no value.
GraphWorkload load_graph_shapes(const Options& options);

/// The passes that --passes names, or the default ones. An unknown name is an Error.
std::vector<std::string> chosen_passes(const Options& options);

/// What the flags ask of the compiler.
GraphOptions graph_options(const Options& options);

/// NumPy and PyTorch save whole numbers as i64 unless they are told otherwise, so such a file serves an input that is
/// declared i32, if its values fit. Any other tensor stays as it is.
Tensor as_declared(const Tensor& stored, DType declared, const std::string& path);

}  // namespace weft::cli
