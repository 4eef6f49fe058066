#pragma once

#include <weft/graph.h>
#include <weft/target.h>

#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

namespace weft::fusion {

struct PlanOptions {
  Target target;
  bool fuse = true;  ///< If not, each op is a group of its own.
  bool fast_math = false;
  std::vector<std::string> disabled_passes;
  bool relaxed_math = false;
  std::filesystem::path folder;  ///< Of schedules. A plan file there is followed.
  DimValues estimates;
};

/// A graph of the ops that kernels are made of.
struct Primitives {
  /// Has no unused node, and no composite op but attention. The nodes' order depends neither on their names nor on how
  /// they were built.
  Graph graph;
  /// For each node, a number that it shares with the others that replace the same node of the original graph.
  std::vector<int> origins;
  /// Vectors that multiply a large matrix, and so are not worth computing again for each of its rows.
  std::unordered_set<std::string> stored_vectors;
};

/// Runs the lowering passes.
Primitives lower_to_primitives(const Graph& graph, const PlanOptions& options);

}  // namespace weft::fusion
