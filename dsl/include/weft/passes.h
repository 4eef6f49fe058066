#pragma once

#include <weft/graph.h>
#include <weft/target.h>

#include <string>
#include <vector>

namespace weft {

struct PassOptions {
  /// Allows rewrites that change results by more than a rounding, such as x/c to x·(1/c).
  bool fast_math = false;
  /// Lets fold_norm_weight fold into weights that are f16 or bf16, or that have other users.
  bool always_fold_norm_weight = false;
};

struct PassResult {
  Graph graph;
  int changes = 0;  ///< How many places the pass changed.
};

/// The names of the passes whose result serves every target, in the order in which they run by default.
const std::vector<std::string>& default_passes();

/// Rewrites a typed graph. Its inputs and outputs keep their names and types. Only the passes that follow the default
/// ones read the target.
PassResult run_pass(const std::string& name, const Graph& graph, const PassOptions& options = {},
                    const Target& target = {});
Graph run_passes(const Graph& graph, const std::vector<std::string>& names = default_passes(),
                 const PassOptions& options = {}, const Target& target = {});

}  // namespace weft
