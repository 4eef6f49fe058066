#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

PassResult decompose(const Graph& graph, const PassOptions& /*options*/) {
  return rewrite(graph, [](GraphRewriter& out, const Node& node) {
    const auto* composite = op_of(node).as<Composite>();
    if (composite == nullptr || is_op(node, builtin::flash_attn)) return false;
    composite->expand(out.builder(), node);
    out.count_change();
    return true;
  });
}

}  // namespace weft::graph
