#pragma once

#include <Halide.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "arguments.h"
#include "matmul.h"
#include "pointwise.h"

namespace weft::ops {

/// What `attend` computes. Every callback may also use the Vars of `batch`.
struct Attention {
  /// Reads element `d` of a token's vector, in any float type.
  using Operand = std::function<Expr(const Expr& d, const Expr& token)>;

  std::string prefix;  ///< Starts the name of each Func.
  Halide::Var d{"d"}, key{"key"}, query{"query"};
  std::vector<Halide::Var> batch;  ///< The innermost first.
  Operand q, k, v;
  Expr head_size;  ///< Of q and k.
  Expr keys;
  Expr scale;
  /// If set, replaces each scaled product, as a soft cap or a bias does.
  std::function<Expr(const Expr& score, const Expr& key, const Expr& query)> score;
  /// If set, says which keys a query sees. Schedules skip those that comparisons of `key`, joined by &&, rule out.
  std::function<Expr(const Expr& key, const Expr& query)> visible;
  bool zeroes_empty_rows = true;  ///< If not, a row with no score above -inf gives NaN, as a plain softmax does.
};

/// The causal mask, aligned so that the last query sees the last key.
inline auto causal(const Expr& queries, const Expr& keys) {
  return [=](const Expr& key, const Expr& query) { return key <= query + (keys - queries); };
}

/// softmax(scale·q·kᵀ)·v at `d`, `query` and `batch`, in f32, or in f64 if the operands are. A query that sees no key
/// gives zeros. Defines the Funcs `dots`, a sum over the RVar `rd`; `scores` and `weights`; and `peak`, `total` and
/// `weighted`, which reduce over the RVar `rk`.
inline Expr attend(const Attention& a) {
  const auto at = [&]<class First>(std::vector<First> args) {
    args.insert(args.end(), a.batch.begin(), a.batch.end());
    return args;
  };
  const auto row = at(std::vector{a.query}), cell = at(std::vector{a.key, a.query});
  const auto element = at(std::vector{a.d, a.query});

  const Halide::RDom rd(0, a.head_size, "rd");
  // The sum over a head is short, and blocked summation would double the memory of stored scores.
  const Halide::Func dots = contract_short(a.prefix + "dots", cell, a.q(rd, a.query), a.k(rd, a.key));
  const Halide::Type type = dots.type();
  const Expr zero = constant(type, 0), lowest = constant(type, -std::numeric_limits<double>::infinity());

  Halide::Func scores(a.prefix + "scores");
  const Expr score = dots(cell) * Halide::cast(type, a.scale);
  scores(cell) = a.score ? Halide::cast(type, a.score(score, a.key, a.query)) : score;

  // The mask appears only here. If a select in `scores` repeated it, Halide would compute the dots of masked keys too.
  Halide::RDom rk(0, a.keys, "rk");
  if (a.visible) rk.where(a.visible(rk, a.query));
  const auto each_key = at(std::vector<Expr>{rk, a.query});

  // The maximum may drop a NaN, since that score's weight is NaN anyway.
  Halide::Func peak(a.prefix + "peak");
  peak(row) = lowest;
  peak(row) = Halide::max(peak(row), scores(each_key));

  Halide::Func weights(a.prefix + "weights");
  weights(cell) = Halide::exp(scores(cell) - Halide::select(peak(row) == lowest, zero, peak(row)));

  Halide::Func total(a.prefix + "total");
  total(row) = zero;
  total(row) += weights(each_key);
  block_if_long(total, longest_product_run);

  const Halide::Func weighted = contract(a.prefix + "weighted", element, weights(each_key), a.v(a.d, rk));
  const Expr average = weighted(element) / total(row);
  return a.zeroes_empty_rows ? Halide::select(total(row) == zero, zero, average) : average;
}

/// Batch × heads × tokens × head size.
using HeadsInput = Halide::GeneratorInput<Halide::Buffer<void, 4>>;
using HeadsOutput = Halide::GeneratorOutput<Halide::Buffer<void, 4>>;

inline const std::vector<int> attention_estimates = {64, 1024, 8, 1};

/// Unmasked attention on a generator's inputs, with the scale 1/√(head size) and the Vars `head` and `batch`. Each head
/// of k and v serves a group of consecutive heads of q (grouped-query attention). It also constrains the three shapes.
inline Attention attention_of(HeadsInput& q, HeadsInput& k, HeadsInput& v) {
  require(q.type().is_float() && q.type().bits() <= 32, "q must be f32, f16 or bf16");
  require(k.type() == q.type() && v.type() == q.type(), "q, k and v must have the same type");
  const Expr size = q.dim(0).extent(), keys = k.dim(1).extent(), batches = q.dim(3).extent();
  const Expr shared_heads = k.dim(2).extent(), group = q.dim(2).extent() / shared_heads;
  set_shape(q, {Expr(), Expr(), group * shared_heads, Expr()}, attention_estimates);
  set_shape(k, {size, Expr(), Expr(), batches}, attention_estimates);
  set_shape(v, {Expr(), keys, shared_heads, batches}, attention_estimates);

  const Halide::Var head("head"), batch("batch");
  const auto reader = [&](HeadsInput& input, const Expr& which) {
    return [=, &input](const Expr& d, const Expr& token) { return input(d, token, which, batch); };
  };
  return {.batch = {head, batch},
          .q = reader(q, head),
          .k = reader(k, head / group),
          .v = reader(v, head / group),
          .head_size = size,
          .keys = keys,
          .scale = 1.0f / Halide::sqrt(Halide::cast<float>(size))};
}

/// Defines a generator's output as `attention`, which `attention_of` made from `q` and `v`, in their type.
inline void write_attention(HeadsOutput& output, const Attention& attention, const HeadsInput& q, const HeadsInput& v) {
  output(attention.d, attention.query, attention.batch.at(0), attention.batch.at(1)) =
      Halide::cast(q.type(), attend(attention));
  set_shape(output, {v.dim(0).extent(), q.dim(1).extent(), q.dim(2).extent(), q.dim(3).extent()}, attention_estimates);
}

}  // namespace weft::ops
