#pragma once

// What a target's kernels can take. The lowering passes and the planner must agree on it, so both ask here.

#include <weft/graph.h>
#include <weft/target.h>

#include <vector>

namespace weft::graph {

struct TypedNode;

/// Whether a matmul runs on tensor cores.
bool suits_tensor_cores(const TensorType& a, const TensorType& b, const Target& target);

/// The same for any node of the class `Contract`.
bool suits_tensor_cores(const TypedNode& node, const Target& target);

/// Whether a flash_attn node runs on tensor cores.
bool suits_flash_attention(const Graph& graph, const Node& node, const Target& target);

/// Tensor cores keep one accumulator for all of k and truncate each addition to it, so its error grows with k. A k that
/// is so long that the error would show in an f16 is cut into parts of this length.
constexpr std::int64_t tensor_core_k_part = 1 << 15;
inline bool is_too_long_for_tensor_cores(const Dim& k) { return k.constant().value_or(0) >= 4 * tensor_core_k_part; }

/// How many interleaved partial results a reduction keeps. That decides the bits of a float sum, so it depends only on
/// the shape, the axes and the kind of target, and never on a schedule.
int lanes_of(const Dims& input, const std::vector<int>& axes, const Target& target);

}  // namespace weft::graph
