#pragma once

#include <weft/algorithm.h>

#include <string>
#include <vector>

#include "dsl/fusion/body.h"

namespace weft::fusion {

/// A buffer as the kernel takes it: the long axes only, and at least one.
struct Operand {
  std::string base;
  Dim offset;
  Dims shape;
  Dims strides;
};

/// An algorithm, and its arguments in their order.
struct Lowered {
  Algorithm algorithm;
  std::vector<Operand> inputs;
  std::vector<std::string> symbols;
  std::vector<Operand> outputs;
};

/// Defines a Func for each node, over its long axes. Under `fast_math`, halves are not rounded between nodes.
/// A reduction adds the Funcs of ops::reduce, and a matmul `<name>_a`, `<name>_b` and `<name>_sum`.
Lowered lower_body(const Body& body, const Target& target, bool fast_math);

}  // namespace weft::fusion
