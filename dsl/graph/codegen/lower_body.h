#pragma once

#include "dsl/graph/codegen/body.h"
#include "dsl/graph/codegen/operand.h"

namespace weft::fusion {

/// Each has its long axes only.
Operands operands_of(const Body& body);

/// Defines a Func for each node, over its long axes. Under `fast_math`, halves are not rounded between nodes.
/// A reduction adds the Funcs of ops::reduce, a scan those of scan.h, and a matmul `<name>_a`, `<name>_b` and
/// `<name>_sum`.
Lowered lower_body(const Body& body, const Target& target, bool fast_math);

}  // namespace weft::fusion
