#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

PassResult decompose(const Graph& graph, const PassOptions& /*options*/) {
  return rewrite(graph, [](Rewriter& out, const Node& node) {
    const Op& op = op_named(node.op);
    if (op.kind != OpKind::composite || node.op == "flash_attn") return false;
    op.expand(out.builder(), node);
    out.count_change();
    return true;
  });
}

}  // namespace weft::graph
