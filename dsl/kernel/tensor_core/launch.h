#pragma once

#include "dsl/kernel/tensor_core/placeholder.h"

namespace weft::tensor_core {

struct LaunchOptions {
  Halide::Target target;
  /// What the pipeline returns if only its guarded variant can take the buffers. Undefined in that variant.
  Expr fall_back;
  /// Whether the pipeline is just this one launch. Its fast variant then holds only the fast kernels, and the
  /// fallbacks are compiled only when the guarded variant is needed.
  bool alone = false;
};

/// The launches that cover a sink's box. There are three if a dimension is split, since the box may start and end
/// inside a group. The first of them has the whole groups.
std::vector<Region> regions_of(const FusedProduct& fusion, const FusedProduct::Sink& sink, const Halide::Region& box);

/// The words of `matrix::Arguments`. If `only` names a sink, the others are not written.
std::vector<Expr> argument_words(const MatrixKernel& kernel, const Region& launch, const std::string& only = "");

/// Compiles the kernels, and replaces each placeholder loop with a launch.
ir::Stmt lower_placeholders(const ir::Stmt& lowered, const MatrixKernels& kernels, const LaunchOptions& options);

}  // namespace weft::tensor_core
