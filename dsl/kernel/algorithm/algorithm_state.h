#pragma once

#include <weft/algorithm.h>
#include <weft/signature.h>

#include <map>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

struct Algorithm::State {
  std::string name;
  std::string generator;  ///< Its key in the registry.
  GeneratorOptions options;
  FuncGraph graph;                             ///< Under stable names, and never scheduled: copy it first.
  std::map<std::string, std::string> aliases;  ///< The names that output Funcs had inside the generator.
  std::map<std::string, std::string> params;   ///< Each GeneratorParam's value.
  std::map<std::string, std::string> stems;    ///< For each Func that had no name or shared one, that name or nothing.
  Signature signature;
  std::string fingerprint;  ///< Equal for algorithms that compile to the same code.
};

/// An algorithm of Funcs that no generator made. All its buffers' extents are constrained, and none is an image.
/// `output_names` are by the Funcs' present names.
Algorithm algorithm_of(const std::string& name, const FuncGraph& funcs,
                       const std::map<std::string, std::string>& output_names);

}  // namespace weft
