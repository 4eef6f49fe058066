#include "dsl/graph/passes/passes.h"

#include <algorithm>

#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {
namespace {

using enum Phase;
using enum Effect;

constexpr Pass required(Pass pass, NoteTaker* note_before = nullptr) {
  pass.is_required = true;
  pass.note_before = note_before;
  return pass;
}

constexpr Pass pipeline[] = {
    // First, while softmax is still one node.
    {"match_attention", match_attention, portable, rounding},
    {"decompose", decompose, portable, rounding},
    // Before folding, so that an expression is evaluated and stored once.
    {"cse", cse, portable},
    {"constant_fold", constant_fold, portable},
    // After folding, which may give a 1 or a 0.
    {"simplify", simplify, portable, none, rounding},
    {"fold_norm_weight", fold_norm_weight, portable, rounding},
    {"fold_batch_norm", fold_batch_norm, portable, rounding},
    {"dce", dce, portable},

    // After fold_norm_weight, which replaces the weights, and after dce, since it counts their users.
    {"join_projections", join_projections, fusion},
    {"sink_reshapes", sink_reshapes, fusion},
    // Last, since it leaves unused nodes, which would keep the two above from seeing that a value is read once.
    {"move_channels_last", move_channels_last, fusion, rounding},

    // After join_projections, whose joined weight is a transposed matrix too.
    {"expose_weights", expose_weights, lowering},
    // After the last pass that leaves unused nodes. Those below put their nodes in the place of the one they replace.
    required({"order_nodes", order_nodes, lowering}),
    // Before the rest, which rewrite the reductions, products and concats that it makes.
    required({"expand_composites", expand_composites, lowering, rounding}, note_originals),
    required({"copy_custom_inputs", copy_custom_inputs, lowering}),
    required({"legalize_concats", legalize_concats, lowering}),
    // Before the two below, whose sums already have the form that they should keep.
    {"split_reductions", split_reductions, lowering, rounding},
    // Before split_products, so that a row with a very long k becomes a sum and not a batch of products.
    required({"lower_matvecs", lower_matvecs, lowering, rounding}, note_stored_vectors),
    {"split_products", split_products, lowering, rounding},
};

}  // namespace

const Pass& pass_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Pass& pass : pipeline) {
    if (pass.name == name) return pass;
    names.emplace_back(pass.name);
  }
  throw Error(Error::bad_argument, fmt::format("unknown pass '{}'", name), suggest(name, names, "passes"));
}

std::vector<std::string> passes_in(Phase phase, const std::vector<std::string>& disabled) {
  for (const std::string& name : disabled) {
    if (pass_named(name).is_required) fail("cannot disable the pass {}, since kernels cannot be made without it", name);
  }
  std::vector<std::string> names;
  for (const Pass& pass : pipeline) {
    if (pass.phase == phase && std::ranges::count(disabled, pass.name) == 0) names.emplace_back(pass.name);
  }
  return names;
}

}  // namespace graph

const std::vector<std::string>& default_passes() {
  static const std::vector<std::string> names = graph::passes_in(graph::Phase::portable);
  return names;
}

PassResult run_pass(const std::string& name, const Graph& graph, const PassOptions& options, const Target& target) {
  const graph::Pass& pass = graph::pass_named(name);
  if (!graph.is_typed()) {
    throw Error(Error::bad_argument, fmt::format("{} needs the type and shape of every input", name),
                "Graph::typed_for takes them from tensors");
  }
  return pass.run.index() == 0 ? std::get<0>(pass.run)(graph, options) : std::get<1>(pass.run)(graph, target);
}

Graph run_passes(const Graph& graph, const std::vector<std::string>& names, const PassOptions& options,
                 const Target& target) {
  Graph result = graph;
  for (const std::string& name : names) result = run_pass(name, result, options, target).graph;
  return result;
}

}  // namespace weft
