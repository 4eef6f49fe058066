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

/// What sizes need of an algorithm or of a compiled kernel, which must outlive it.
struct Interface {
  Interface(const Algorithm& algorithm);
  Interface(const Manifest& manifest) : name(manifest.pipeline), signature(manifest.signature) {}

  std::string name;
  const Signature& signature;
};

/// Whether two inputs share a dimension that no output has, which makes the size M×N×K.
bool is_matrix_product(const Interface& pipeline);

/// Whether there are inputs q, k and v of rank 4, where q's heads must be a multiple of k's. The size is then q's
/// shape, B×H×T×D, which the heads of k and v may follow, and then their tokens.
bool is_attention(const Interface& pipeline);

/// Whether this is an output whose size does not follow from the inputs.
bool needs_size(const Argument& argument);

/// The shapes of a made-up problem. The size is that of the first input of the highest rank, and the others are made
/// to go with it. A pipeline with no input buffer gives it to its outputs instead, whose shapes are then returned, as
/// are those of outputs that need a size and have estimates. `scalars` may decide extents too.
std::map<std::string, Shape> input_shapes(const Interface& pipeline, const Size& size, const Tensors& scalars = {});

/// The shape of an output of this size, innermost first. It may leave out last dimensions that are fixed, or a third
/// of 1.
Shape output_shape(const Argument& output, const Size& size);

/// The same for the same seed, and never negative in an image of f32. Any outputs among them are `shape_only`.
Tensors random_inputs(const Interface& pipeline, const Size& size, std::uint64_t seed = 1, const Tensors& scalars = {});

/// 2·B·M·N·K for each matrix product on these arguments, and otherwise 0.
double product_flops(const Interface& pipeline, const Tensors& arguments);

}  // namespace weft
