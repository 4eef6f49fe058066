#pragma once

#include <weft/graph.h>

#include <string>
#include <unordered_map>

namespace weft::fusion {

/// Where a value's elements lie in memory, if its base is stored.
struct ValueLayout {
  std::string base;  ///< The value whose buffer holds them: itself, unless it is a view that strides can express.
  Dim offset;
  Dims strides;
};

using Layouts = std::unordered_map<std::string, ValueLayout>;

/// Row-major strides.
Dims dense_strides(const Dims& shape);

/// Lays out every value. A base is dense, but has its outer axes in another order where that spares a later copy.
Layouts lay_out(const Graph& graph);

}  // namespace weft::fusion
