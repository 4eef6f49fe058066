#pragma once

#include <weft/algorithm.h>
#include <weft/signature.h>

#include <map>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

struct Algorithm::State {
  std::string name;
  std::string generator;  ///< The generator's key in the registry.
  GeneratorOptions options;
  FuncGraph graph;  ///< Has stable names. Copy it before applying a schedule.
  /// Maps an output Func's name inside the generator to the output's name.
  std::map<std::string, std::string> aliases;
  std::map<std::string, std::string> params;  ///< Each GeneratorParam's value.
  std::map<std::string, std::string> stems;   ///< The original names of renamed Funcs, empty for unnamed ones.
  std::map<std::string, int> indices;         ///< What `Pipeline::get_func` takes for each Func in the generator.
  Signature signature;
  std::string fingerprint;  ///< Equal for algorithms that compile to the same code.
  /// The archive that defines the extern functions of a generator's file. It is empty if there are none.
  std::string extern_archive;
  std::vector<std::string> libraries;  ///< The compiler's arguments that link what those functions need.
};

/// Makes an algorithm from Funcs that come from no generator. All their buffers' extents must be constrained, and no
/// buffer counts as an image. `output_names` maps each output Func's current name to its final one.
Algorithm algorithm_of(const std::string& name, const FuncGraph& funcs,
                       const std::map<std::string, std::string>& output_names);

}  // namespace weft
