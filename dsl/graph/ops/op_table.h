#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace Halide {
struct Expr;
}

namespace weft::graph {

class Builder;

/// What the planner needs to know of an op.
enum class OpKind {
  constant,
  pointwise,  ///< Each element follows from those at the same place in the inputs, after broadcasting.
  view,       ///< The same elements at other places: reshape, transpose, slice, split.
  indexed,    ///< Reads at other places, or depends on its own: concat, gather, rot_pairs, causal_mask, write_rows.
  reduction,
  matmul,
  composite,  ///< Defined by other ops: softmax, rms_norm, layer_norm, flash_attn.
  custom,
};

/// How a pointwise op's types follow from the promoted type of its inputs.
enum class Typing {
  promoted,
  numeric,     ///< The same, but not for bools.
  floating,    ///< Integers and bools become f32.
  comparison,  ///< The result is a bool.
  select,
  cast,
};

struct Op {
  std::string name;
  OpKind kind = OpKind::pointwise;
  /// The shape rule, for a node that `check_node` accepts. Checks the attributes' values, and puts the attributes in
  /// their normal form: every default filled in, axes not negative, each in the alternative that docs/graphs.md gives.
  std::function<std::vector<TensorType>(const std::vector<TensorType>& inputs, Attributes& attrs)> infer;
  /// The reference. Fills dense outputs on the CPU, given normal attributes.
  std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes& attrs)>
      interpret;
  /// A pointwise op's definition in generators/ops, on operands of the types that `operand_types` gives. The caller
  /// casts its result to the output's type.
  Halide::Expr (*pointwise)(const std::vector<Halide::Expr>& operands) = nullptr;
  /// A composite op's definition. Adds nodes of other kinds that give the node's outputs, under the same names.
  void (*expand)(Builder& builder, const Node& node) = nullptr;
  const CustomOp* custom = nullptr;
  /// What a built-in op accepts.
  std::size_t min_inputs = 1, max_inputs = 1;
  std::vector<std::string> attributes;
  Typing typing = Typing::promoted;
};

std::vector<std::string> builtin_op_names();

/// A built-in or registered op, which lives as long as the process. An unknown name is an Error with a hint.
const Op& op_named(const std::string& name);

/// The type in which values of this type are computed and summed: f32 for f16 and bf16, and otherwise itself.
DType compute_type(DType type);

/// The types to which a pointwise op converts its inputs before it computes. None is f16 or bf16, and arithmetic
/// and comparisons take bools as i32.
std::vector<DType> operand_types(const Node& node, const std::vector<TensorType>& inputs);

/// A normal attribute's value.
template <class T>
const T& attr(const Node& node, const std::string& name) {
  return std::get<T>(node.attrs.at(name));
}

/// A normal attribute that lists axes.
std::vector<int> axes_attr(const Node& node, const std::string& name);

}  // namespace weft::graph
