#pragma once

#include <weft/graph.h>
#include <weft/target.h>

#include <string>
#include <unordered_set>
#include <vector>

#include "dsl/graph/codegen/plan.h"

namespace weft::fusion {

/// A graph of the ops that kernels are made of.
struct Primitives {
  /// Has no unused node, and no composite op but attention. The nodes' order depends neither on their names nor on how
  /// they were built.
  Graph graph;
  /// For each node, a number that it shares with those written for the same node of the original.
  std::vector<int> origins;
  /// Vectors that multiply a large matrix, and so are not worth computing again for each of its rows.
  std::unordered_set<std::string> stored_vectors;
};

/// Refuses a typed graph in which a node has a tensor of fixed size that kernels cannot index.
void check_sizes(const Graph& graph);

/// Writes out composite ops, turns products with a vector into sums, splits reductions that would leave most of the
/// machine idle, and bounds the width of concats.
Primitives write_out(const Graph& graph, const PlanOptions& options);

bool has_tensor_cores(const Target& target);

/// Whether a matmul runs on tensor cores.
bool suits_tensor_cores(const TensorType& a, const TensorType& b, const Target& target);

/// The long axes that a reduction runs over, the innermost first.
std::vector<int> reduced_axes(const Dims& input, const Node& reduction);

/// How many interleaved partial results a reduction keeps. That decides the bits of a sum, so it depends on nothing
/// but these.
int lanes_of(const Dims& input, const std::vector<int>& axes, const Target& target);

}  // namespace weft::fusion
