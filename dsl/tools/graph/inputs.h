#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <string>

namespace weft {

/// Tensors with the types and shapes of a typed graph's inputs, and no memory.
Tensors shapes_of_inputs(const Graph& graph, const DimValues& dims);

/// What `GraphWorkload::inputs` gives if no tensors were.
Tensors valid_random_inputs(const Graph& graph, const DimValues& dims, std::uint64_t seed);

/// NumPy and PyTorch save whole numbers as i64 unless they are told otherwise, so such a file serves an input that is
/// declared i32, if its values fit. Any other tensor stays as it is.
Tensor as_declared(const Tensor& stored, DType declared, const std::string& path);

}  // namespace weft
