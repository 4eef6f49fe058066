#pragma once

#include <weft/graph.h>

#include "dsl/graph/ops/op.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {

/// Whether a node converts f16 or bf16 to f32, which a matmul does as it reads.
inline bool is_widening(const Graph& graph, const Node* node) {
  return node != nullptr && has_typing(*node, Typing::cast) && graph.type_of(node->outputs[0]).type == DType::f32 &&
         is_narrow_float(graph.type_of(node->inputs[0]).type);
}

}  // namespace weft::graph
