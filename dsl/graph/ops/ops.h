// The shape rules, references and expansions that the op table points to. `Op` gives their contracts.

#pragma once

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/op_table.h"

namespace weft::graph {

using TensorList = std::vector<Tensor>;
using Rule = Types(const Types& inputs, Attributes& attrs);
using Reference = void(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs);

// constant.cpp
Rule infer_constant;
Reference interpret_constant;
/// The `type` of a constant that is f64 in a graph with an f64 input or parameter, and f32 in any other.
constexpr const char* default_float = "float";
/// Whole numbers in the first of i32, i64 and u64 that holds them all, if any does.
std::optional<Tensor> integer_literal(const std::vector<Whole>& numbers, const Shape& shape);
/// Makes a constant's `value` a tensor of its `type`, and drops that attribute unless it is `default_float`.
void respell_constant(Attributes& attrs);
bool has_default_float(const Node& node);

// pointwise.cpp
Types infer_pointwise(Typing typing, const Types& inputs, Attributes& attrs);
/// What a pointwise op does to one element of each operand. `whole` is for integers and bools, and its result wraps.
struct Arithmetic {
  double (*real)(double, double, double) = nullptr;
  Whole (*whole)(Whole, Whole, Whole) = nullptr;
};
void interpret_pointwise(Typing typing, Arithmetic arithmetic, const TensorList& inputs, const Tensor& output);
/// The greater, or a NaN if either is one. Of two zeros it is `b`, as in kernels.
double max_or_nan(double a, double b);

// reductions.cpp
Rule infer_sum, infer_mean, infer_reduce_max, infer_matmul;
Reference interpret_sum, interpret_mean, interpret_reduce_max, interpret_matmul;

// views.cpp
Rule infer_reshape, infer_transpose, infer_slice, infer_split;
Reference interpret_reshape, interpret_transpose, interpret_slice, interpret_split;

// indexed.cpp
Rule infer_concat, infer_gather, infer_rot_pairs, infer_causal_mask;
Reference interpret_concat, interpret_gather, interpret_rot_pairs, interpret_causal_mask;

// updates.cpp
Rule infer_write_rows;
Reference interpret_write_rows;

// composites.cpp
Rule infer_softmax, infer_norm, infer_flash_attn;
Reference interpret_softmax, interpret_rms_norm, interpret_layer_norm, interpret_flash_attn;
/// How many query heads share each head of k and v, or nothing if the heads simply broadcast.
std::optional<Dim> head_group_size(const Dims& q, const Dims& k, const Dims& v);

// expand.cpp
using Expansion = void(Builder& builder, const Node& node);
Expansion expand_softmax, expand_rms_norm, expand_layer_norm, expand_flash_attn;

}  // namespace weft::graph
