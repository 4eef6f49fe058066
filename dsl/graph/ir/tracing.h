// What the tracing functions of the built-in ops are made of. These take the op itself, so a registration under its
// name has no effect on them.

#pragma once

#include <weft/trace.h>

#include "dsl/graph/ops/op.h"

namespace weft::graph {

/// As `weft::apply`.
std::vector<Value> apply_op(const Op& op, const std::vector<Value>& inputs, const Attributes& attrs);

/// The same for an op with one output.
Value call(const Op& op, const std::vector<Value>& inputs, const Attributes& attrs);
Value call(const Op& op, const Value& x);
Value call(const Op& op, const Value& a, const Value& b);

/// A number as an operand beside `other`, in the type that <weft/trace.h> promises.
Value number_beside(const Value& other, double number);

/// The attribute that lists these axes, or none if there are none.
Attributes listing(const char* name, const std::vector<int>& axes);

}  // namespace weft::graph
