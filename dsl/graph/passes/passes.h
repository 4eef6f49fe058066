#pragma once

// Each pass takes a typed graph. Most leave the nodes that they make unused for a later one to drop. docs/passes.md has
// their rules.

#include <weft/passes.h>

#include <string>
#include <string_view>
#include <unordered_set>
#include <variant>
#include <vector>

namespace weft::graph {

/// Turns softmax(q·kᵀ·scale + causal mask)·v into flash_attn.
PassResult match_attention(const Graph& graph, const PassOptions& options);
/// Decomposes softmax, rms_norm and layer_norm.
PassResult decompose(const Graph& graph, const PassOptions& options);
/// Merges nodes that have the same op, inputs and attributes.
PassResult cse(const Graph& graph, const PassOptions& options);
/// Evaluates nodes whose inputs are all constants or parameters, where that costs little memory and time.
PassResult constant_fold(const Graph& graph, const PassOptions& options);
/// Drops ·1, −0 and pairs of ops that cancel.
PassResult simplify(const Graph& graph, const PassOptions& options);
/// Moves an RMSNorm's gain into the weights by which its result is multiplied.
PassResult fold_norm_weight(const Graph& graph, const PassOptions& options);
/// Moves the scale for each channel that follows a convolution into its weights, and joins the shifts into one.
PassResult fold_batch_norm(const Graph& graph, const PassOptions& options);
/// Drops the nodes and parameters that no output depends on.
PassResult dce(const Graph& graph, const PassOptions& options);

/// Gives convolutions, and the ops between them, their channels as the last axis, and packs their known weights.
PassResult move_channels_last(const Graph& graph, const Target& target);

/// Moves a reshape of a product's rows below the pointwise ops that read it, which can then be the epilogue.
PassResult sink_reshapes(const Graph& graph, const Target& target);

/// Makes one matmul of those that multiply one value by parameters and have no epilogue, as q, k and v do.
PassResult join_projections(const Graph& graph, const Target& target);

/// Lets each matmul read its right operand where that lies. A parameter that is a dense matrix transposed becomes a
/// transpose of that matrix, and a widening cast comes after any transpose and serves one matmul.
PassResult expose_weights(const Graph& graph, const Target& target);
/// Drops unused nodes, and puts the rest in an order that depends neither on their names nor on how they were built.
PassResult order_nodes(const Graph& graph, const Target& target);
/// Decomposes every composite op but an attention for which the target has a kernel.
PassResult expand_composites(const Graph& graph, const Target& target);
/// Copies each operand of a user's op that may be a strided view, since such an op takes dense tensors.
PassResult copy_custom_inputs(const Graph& graph, const Target& target);
/// Gives the operands of a concat one type, and makes a tree of a concat that has very many.
PassResult legalize_concats(const Graph& graph, const Target& target);
/// Takes a reduction in two steps where its few results would leave most of the machine idle.
PassResult split_reductions(const Graph& graph, const Target& target);
/// Turns the product of a matrix and a vector into a sum of products, unless tensor cores suit it better.
PassResult lower_matvecs(const Graph& graph, const Target& target);
/// Cuts a very long k into parts, so that the error of the tensor cores' accumulators stays small.
PassResult split_products(const Graph& graph, const Target& target);

/// What the partitioner needs to know of a graph, and can no longer read from it once it has been lowered.
struct LoweringNotes {
  /// The first output of each node, from before composite ops were decomposed.
  std::unordered_set<std::string> originals;
  /// The vectors that multiply a large matrix, and so are not worth computing again for each of its rows.
  std::unordered_set<std::string> stored_vectors;
};

using NoteTaker = void(const Graph& graph, const Target& target, LoweringNotes& notes);
NoteTaker note_originals, note_stored_vectors;

/// Refuses a typed graph in which a node has a tensor of fixed size that kernels cannot index. Kernels are planned
/// from `declared`, if that is the same graph before its symbols got values.
void check_sizes(const Graph& graph, const Graph* declared = nullptr);

/// When a pass runs.
enum class Phase {
  portable,  ///< If `GraphOptions::passes` names it. Its result serves every target.
  fusion,    ///< If fusion is on. It runs before the graph is specialized, so that all the plans share what it makes.
  lowering,  ///< For each plan. These leave only what the target's kernels are made of.
};

/// What a pass may do to the interpreter's results.
enum class Effect { none, rounding };

struct Pass {
  std::string_view name;
  /// A portable pass takes the options, and any other the target.
  std::variant<PassResult (*)(const Graph&, const PassOptions&), PassResult (*)(const Graph&, const Target&)> run;
  Phase phase;
  Effect effect = Effect::none;
  Effect fast_math_effect = effect;
  bool is_required = false;          ///< Kernels cannot be made without it.
  NoteTaker* note_before = nullptr;  ///< Reads from the pass's input what the pass erases.
};

/// An unknown name is an Error with a hint.
const Pass& pass_named(const std::string& name);

/// The passes of a phase in their order, less those that are disabled. Disabling an unknown or a required pass, of any
/// phase, is an Error.
std::vector<std::string> passes_in(Phase phase, const std::vector<std::string>& disabled = {});

}  // namespace weft::graph
