#pragma once

#include <weft/graph.h>

#include <cstdint>

namespace weft::test {

struct RandomGraphOptions {
  int nodes = 12;  ///< At least this many.
  DType type = DType::f32;
  bool symbolic = false;  ///< Whether some extents are the symbol "n".
};

/// A typed graph with awkward extents, several outputs and some dead nodes. Over many seeds it uses every built-in op,
/// and holds what the passes look for and near misses of that.
///
/// It is well-conditioned: values stay near 1 in size, and only those that no arithmetic has touched are compared or
/// truncated. Values may cancel, so measure an error against the output's size or 1, whichever is more.
Graph random_graph(std::uint64_t seed, const RandomGraphOptions& options = {});

/// The inputs of a GraphWorkload, made fit for these tests: half of the indices count from the end, and other i32 are
/// small. A symbol that `dims` lacks gets a small value.
Tensors random_inputs(const Graph& graph, std::uint64_t seed, const DimValues& dims = {});

}  // namespace weft::test
