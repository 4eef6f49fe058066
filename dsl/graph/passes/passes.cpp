#include "dsl/graph/passes/passes.h"

#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {
namespace {

constexpr Pass pipeline[] = {
    {"match_attention", match_attention, Effect::rounding},  // First, while softmax is still one node.
    {"decompose", decompose, Effect::rounding},
    {"cse", cse},  // Before folding, so that an expression is evaluated and stored once.
    {"constant_fold", constant_fold},
    {"simplify", simplify, Effect::none, Effect::rounding},  // After folding, which may give a 1 or a 0.
    {"fold_norm_weight", fold_norm_weight, Effect::rounding},
    {"dce", dce},
};

}  // namespace

const Pass& pass_named(const std::string& name) {
  for (const Pass& pass : pipeline) {
    if (pass.name == name) return pass;
  }
  throw Error(Error::bad_argument, fmt::format("unknown pass '{}'", name), suggest(name, default_passes(), "passes"));
}

}  // namespace graph

const std::vector<std::string>& default_passes() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const graph::Pass& pass : graph::pipeline) all.emplace_back(pass.name);
    return all;
  }();
  return names;
}

PassResult run_pass(const std::string& name, const Graph& graph, const PassOptions& options) {
  const graph::Pass& pass = graph::pass_named(name);
  if (!graph.is_typed()) {
    throw Error(Error::bad_argument, fmt::format("{} needs the type and shape of every input", name),
                "Graph::typed_for takes them from tensors");
  }
  return pass.run(graph, options);
}

Graph run_passes(const Graph& graph, const std::vector<std::string>& names, const PassOptions& options) {
  Graph result = graph;
  for (const std::string& name : names) result = run_pass(name, result, options).graph;
  return result;
}

}  // namespace weft
