#pragma once

#include <weft/program.h>

#include <memory>
#include <span>

#include "apps/llama/model.h"

namespace weft::llama {

/// One sequence that a compiled model reads and continues. It owns the KV caches and the position in them.
class Session {
 public:
  /// `program` is `trace_model`'s graph for this config and type. The caches start with room for `capacity` tokens,
  /// and grow as they fill, up to the context length.
  Session(Program program, const ModelConfig& config, DType type, std::int64_t capacity);
  ~Session();

  std::int64_t position() const { return position_; }

  /// Runs the model on further tokens, and waits. If the graph gives all logits, `all_logits` can receive them.
  void feed(std::span<const Token> tokens, const Tensor* all_logits = nullptr);

  /// The last token's logits, until the next call.
  std::span<const float> logits();
  /// The graph's `best`, which spares a GPU the copy of the logits.
  Token best() const { return best_; }

 private:
  struct SingleStep;

  void grow(std::int64_t capacity);
  void step(std::span<const Token> tokens);

  Program program_;
  ModelConfig config_;
  DType type_;
  Tensors caches_;
  std::int64_t capacity_ = 0;
  std::int64_t position_ = 0;
  std::unique_ptr<SingleStep> single_;
  Tensor logits_;  ///< The last step's, on the Program's device.
  Tensor host_logits_;
  Token best_ = 0;
};

}  // namespace weft::llama
