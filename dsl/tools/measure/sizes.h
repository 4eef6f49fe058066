#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>
#include <weft/size.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/kernel/manifest.h"

namespace weft {

/// The name and signature of an algorithm or a compiled kernel, which must outlive this object.
struct PipelineInterface {
  PipelineInterface(const Algorithm& algorithm);
  PipelineInterface(const Manifest& manifest) : name(manifest.pipeline), signature(manifest.signature) {}

  std::string name;
  const Signature& signature;
};

/// Whether two inputs share a dimension that no output has, which makes the size M×N×K.
bool is_matrix_product(const PipelineInterface& pipeline);

/// Whether there are inputs q, k and v of rank 4, where q's heads must be a multiple of k's. The size is then q's
/// shape, B×H×T×D, optionally followed by the number of heads of k and v, and then by their number of tokens.
bool is_attention(const PipelineInterface& pipeline);

/// Whether this is an output whose size does not follow from the inputs.
bool needs_size(const Argument& argument);

/// Returns the inputs' shapes for a size. The size is that of the first input of the highest rank, and the other inputs
/// are sized to match. If there is no input buffer, the size applies to the outputs. The result also has the outputs
/// that need a size and have estimates. `scalars` may decide extents too.
std::map<std::string, Shape> input_shapes(const PipelineInterface& pipeline, const Size& size,
                                          const Tensors& scalars = {});

/// Returns an output's shape for a size, which is innermost first. The size may omit fixed trailing dimensions, or a
/// third dimension of extent 1.
Shape output_shape(const Argument& output, const Size& size);

/// Makes random inputs, which are the same for the same seed. An f32 image is never negative. Outputs are `shape_only`.
Tensors random_inputs(const PipelineInterface& pipeline, const Size& size, std::uint64_t seed = 1,
                      const Tensors& scalars = {});

/// 2·B·M·N·K for each matrix product on these arguments, and otherwise 0.
double product_flops(const PipelineInterface& pipeline, const Tensors& arguments);

}  // namespace weft
