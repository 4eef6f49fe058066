// How numbers that have no type yet become a constant's tensor. Graph files spell parameters in the same way.

#pragma once

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ops/op.h"

namespace weft::graph {

/// The `type` of a constant that is f64 in a graph with an f64 input or parameter, and f32 in any other.
constexpr const char* default_float = "float";
bool has_default_float(const Node& node);

/// Whether the node is a constant, and this is the attribute that holds its tensor.
inline bool holds_constant(const Node& node, std::string_view attribute) {
  const auto* constant = op_of(node).as<Constant>();
  return constant != nullptr && attribute == std::string_view(constant->attribute);
}

/// Whole numbers in the first of i32, i64 and u64 that holds them all, if any does.
std::optional<Tensor> integer_literal(const std::vector<Whole>& numbers, const Shape& shape);

/// Makes a constant's `value` a tensor of its `type`, and drops that attribute unless it is `default_float`.
void respell_constant(Attributes& attrs);

}  // namespace weft::graph
