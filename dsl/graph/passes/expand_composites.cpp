#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/attention.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "dsl/graph/passes/target_traits.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

/// Whether a flash_attn node is a kernel of its own. If not, it becomes two matmuls around a softmax.
bool keeps_attention_whole(const Graph& graph, const Node& node, const Target& target) {
  // Once decomposed, the product with v would multiply the rows that are to be skipped by 0, and pass on their NaNs.
  const bool skips_keys = attr<bool>(node, "causal") && hiding_of(node.attrs) == Hiding::skip &&
                          !is_unit(graph.type_of(node.inputs[0]).shape.end()[-2]);
  if (skips_keys || position_of(node) != nullptr) return true;
  return target.api() == Target::Api::cpu || suits_flash_attention(graph, node, target);
}

/// Returns false if the node can be part of a kernel as it is.
bool expand(const Graph& graph, GraphRewriter& out, const Node& node, const Target& target) {
  if (const auto* reduce = op_of(node).as<Reduce>()) return reduce->decompose(out.builder(), node);
  const auto* composite = op_of(node).as<Composite>();
  if (composite == nullptr || (is_op(node, builtin::flash_attn) && keeps_attention_whole(graph, node, target)))
    return false;
  composite->expand(out.builder(), node);
  return true;
}

}  // namespace

void check_sizes(const Graph& graph, const Graph* declared) {
  for (const Node& node : graph.parts().nodes) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const std::string& value : *values) {
        const TensorType& type = graph.type_of(value);
        if (declared != nullptr && !is_static(declared->type_of(value).shape) && !fits_index(product(type.shape))) {
          fail(Error::bad_graph,
               "node {}: {} is {}, and a tensor with a symbolic extent must have fewer than 2^31 elements",
               node.outputs[0], value, to_string(type));
        }
        const std::vector<int> axes = non_unit_axes(type.shape);
        if (axes.empty() || (fits_index(type.shape[axes.back()]) &&
                             fits_index(product({type.shape.begin() + axes.back() + 1, type.shape.end()}))))
          continue;
        fail(Error::bad_graph,
             "node {}: {} is {}, and both a tensor's first extent and the product of its others must be under 2^31",
             node.outputs[0], value, to_string(type));
      }
    }
  }
}

void note_originals(const Graph& graph, const Target& /*target*/, LoweringNotes& notes) {
  for (const Node& node : graph.parts().nodes) notes.originals.insert(node.outputs[0]);
}

PassResult expand_composites(const Graph& graph, const Target& target) {
  PassResult result{graph, 0};
  // An expansion may use ops that need expanding themselves.
  for (int before = -1; before != result.changes;) {
    before = result.changes;
    const PassResult round = rewrite(result.graph, [&](GraphRewriter& out, const Node& node) {
      const bool is_expanded = expand(result.graph, out, node, target);
      if (is_expanded) out.count_change();
      return is_expanded;
    });
    result = {round.graph, before + round.changes};
  }
  // Sizes are checked here because a decomposed attention's scores have just become tensors, while `lower_matvecs` has
  // yet to add its terms, which may be larger but are never stored.
  check_sizes(result.graph);
  return result;
}

}  // namespace weft::graph
