#pragma once

#include <weft/dispatch.h>

namespace weft::test {

/// One layer that keeps its keys and values in the states `keys` and `values`, of `capacity` rows. Its other inputs are
/// `x`, of `tokens` rows, and `position`. Its weights are bf16 if it computes in f32.
struct Decoder {
  DType type = DType::f32;
  std::int64_t heads = 6;
  std::int64_t shared_heads = 2;
  std::int64_t head_size = 16;
  std::int64_t width = 704;
  bool causal = true;

  Graph graph() const;
  /// States full of NaN.
  Tensors empty_states(std::int64_t capacity, Device device) const;
  /// The states, and the other inputs of a step.
  Tensors inputs(Tensors states, std::int64_t tokens, std::int64_t position) const;
};

/// Feeds a Program prompts and single tokens until its states are full. Checks each result, and the states, against the
/// interpreter's.
void check_decoding(const Decoder& decoder, const Program& program);

}  // namespace weft::test
