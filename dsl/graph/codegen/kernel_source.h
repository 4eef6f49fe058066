#pragma once

#include <variant>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// What a kernel's Funcs are defined from.
struct KernelSource {
  Graph graph;  ///< It owns the nodes to which a Body points.
  std::variant<Body, AttentionBody> body;
  std::string alignments;  ///< For a Body on a GPU, `a` for each argument that is aligned and `u` for any other.
};

}  // namespace weft::fusion
