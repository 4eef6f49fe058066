#pragma once

#include <weft/dispatch.h>

#include <functional>
#include <optional>
#include <string>

namespace weft::test {

/// y = relu(a + b)·a, with the names of its inner values from `stem`. The inputs are left open unless given a shape.
Graph chain_graph(const std::optional<Dims>& shape = {}, const std::string& stem = "t");
/// Seeded random a and b.
Tensors chain_inputs(const Shape& shape = {5, 19}, DType type = DType::f32);

/// The outputs are dense, and are the interpreter's to within `epsilon`.
void check_outputs(const Tensors& actual, const Graph& graph, const Tensors& inputs, double epsilon = 0);

/// The message of the Error that the action must throw.
std::string error_of(const std::function<void()>& action);

bool contains(const std::string& text, const std::string& part);

}  // namespace weft::test
