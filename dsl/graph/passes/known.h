#pragma once

// The tensors of constants and parameters, which may be strided and large.

#include <weft/graph.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace weft::graph {

/// Whether `holds` is true of each element and its position in row-major order. Stops at the first that fails.
bool all_elements(const Tensor& tensor, const std::function<bool(double value, std::int64_t position)>& holds);

/// Whether an attribute of the node depends on a symbol.
bool has_symbols(const Node& node);

/// The outputs of a view op with no symbols. They share the input's elements wherever strides can express them.
std::vector<Tensor> views_of(const Graph& graph, const Node& node, const Tensor& input);

/// A copy with the same order in memory, multiplied by `gain` along an axis. Nothing, if an element is not finite,
/// or is an f32 or an f64 that loses its digits to underflow.
std::optional<Tensor> scaled(const Tensor& weight, int axis, const Tensor& gain);

}  // namespace weft::graph
