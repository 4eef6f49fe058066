#pragma once

#include <weft/graph.h>

#include <optional>
#include <string>

#include "runtime/tensor/index_range.h"

/// The values that nodes use as indices or as positions, which must lie within an axis of another operand.
namespace weft::graph {

/// The input of a node that holds its indices or its position, or else null. The graph need not be typed.
const std::string* indices_of(const Node& node);

/// Follows a value back through reshapes, transposes, slices and splits to the value that they view.
const std::string& viewed_value(const Graph& graph, const std::string& value);

struct IndexUse {
  std::string indices;
  TensorType data;
  int axis = 0;
  Dim rows;  ///< As in an IndexRange.
};

/// How a node of a typed graph uses its indices or its position, if it has any that must be checked.
std::optional<IndexUse> index_use_of(const Graph& graph, const Node& node);

/// For the interpreter: the row of `data` [..., capacity, D] at which `rows` start, if they all lie within it.
std::int64_t checked_position(const Tensor& position, const Tensor& rows, const Tensor& data);

}  // namespace weft::graph
