#pragma once

// Attention as plain loops in f64, which share no code with the generator.

#include <weft/kernel.h>

#include <cstdint>
#include <functional>

namespace weft::test {

/// Where a score stands. `head` is one of q's.
struct ScoreAt {
  std::int64_t batch, head, query, key;
};

struct AttentionRules {
  bool causal = true;  ///< The last query is level with the last key.
  /// If set, replaces each product after it is scaled by 1/√(head size).
  std::function<double(double score, const ScoreAt&)> score;
  /// If set, a key must also pass this to be seen.
  std::function<bool(const ScoreAt&)> visible;
};

/// Of the inputs q, k and v, each batch × heads × tokens × head size, in f64. A hidden key is never read, and a query
/// with no score above −∞ gives zeros.
Tensor reference_attention(const Tensors& inputs, const AttentionRules& rules = {});

struct AttentionShape {
  std::int64_t batch, heads, shared_heads, queries, keys, head_size;
  std::int64_t value_size = head_size;
};

/// Seeded random q, k and v on the CPU.
Tensors attention_inputs(const AttentionShape& shape, DType type);

}  // namespace weft::test
