#pragma once

// Each pass takes a typed graph. Most leave the nodes that they make unused for dce. docs/passes.md has their rules.

#include <weft/passes.h>

#include <string>
#include <string_view>

namespace weft::graph {

/// Turns softmax(q·kᵀ·scale + causal mask)·v into flash_attn.
PassResult match_attention(const Graph& graph, const PassOptions& options);
/// Writes out softmax, rms_norm and layer_norm.
PassResult decompose(const Graph& graph, const PassOptions& options);
/// Merges nodes that have the same op, inputs and attributes.
PassResult cse(const Graph& graph, const PassOptions& options);
/// Evaluates nodes whose inputs are all constants or parameters, where that costs little memory and time.
PassResult constant_fold(const Graph& graph, const PassOptions& options);
/// Drops ·1, −0 and pairs of ops that cancel.
PassResult simplify(const Graph& graph, const PassOptions& options);
/// Moves an RMSNorm's gain into the weights by which its result is multiplied.
PassResult fold_norm_weight(const Graph& graph, const PassOptions& options);
/// Drops the nodes and parameters that no output depends on.
PassResult dce(const Graph& graph, const PassOptions& options);

/// What a pass may do to the interpreter's results.
enum class Effect { none, rounding };

struct Pass {
  std::string_view name;
  PassResult (*run)(const Graph& graph, const PassOptions& options);
  Effect effect = Effect::none;
  Effect fast_math_effect = effect;
};

/// An unknown name is an Error with a hint.
const Pass& pass_named(const std::string& name);

}  // namespace weft::graph
