#pragma once

#include <weft/program.h>

#include <deque>
#include <memory>
#include <span>

#include "apps/llama/model.h"

namespace weft::llama {

/// One sequence that a compiled model reads and continues. It owns the KV caches and the position in them.
class Session {
 public:
  /// `program` is `trace_model`'s graph for this config and type. The caches start with room for `capacity` tokens,
  /// and grow as they fill, up to the context length. When it is fed its own `best`, the session takes `run` steps at
  /// once, each on the best token of the last, and later calls that agree with those have nothing left to do.
  Session(Program program, const ModelConfig& config, DType type, std::int64_t capacity, std::int64_t run = 1);
  ~Session();

  std::int64_t position() const { return position_; }

  /// Runs the model on further tokens, and waits. If the graph gives all logits, `all_logits` can receive them.
  void feed(std::span<const Token> tokens, const Tensor* all_logits = nullptr);

  /// The last token's logits, until the next call.
  std::span<const float> logits();
  /// The graph's `best`, which spares a GPU the copy of the logits.
  Token best() const { return best_; }

 private:
  class Steps;

  void grow(std::int64_t capacity);
  void step(std::span<const Token> tokens);
  void step(Token token);
  const Tensor& last_logits();

  Program program_;
  ModelConfig config_;
  DType type_;
  Tensors caches_;
  std::int64_t capacity_ = 0;
  std::int64_t position_ = 0;
  std::int64_t run_;
  std::unique_ptr<Steps> single_, several_;
  std::deque<Token> ahead_;  ///< The best tokens of the steps that have run past the position.
  Token last_ = 0;           ///< The token before the position, if it came alone.
  Tensor logits_;            ///< Of the last step that has run, on the Program's device.
  Tensor host_logits_;
  Token best_ = -1;
};

}  // namespace weft::llama
