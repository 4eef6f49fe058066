#pragma once

#include <weft/kernel.h>
#include <weft/signature.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/kernel/binding.h"

namespace weft {

/// Converts extents in Halide's order to a tensor's shape. A three-dimensional argument may be given just two.
Shape tensor_shape(const Argument& argument, const std::vector<std::int64_t>& extents);

/// Checks the names, types, ranks and extents of `given`, and returns the shape of every output, given or not.
std::map<std::string, Shape> infer_output_shapes(const Signature& signature, const Tensors& given,
                                                 const Labels& labels = {});

/// The same for buffers that are known only by their shapes.
std::map<std::string, Shape> infer_output_shapes(const Signature& signature, const std::map<std::string, Shape>& shapes,
                                                 const Tensors& scalars, const Labels& labels);

}  // namespace weft
