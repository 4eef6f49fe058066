#pragma once

#include <weft/algorithm.h>
#include <weft/dim.h>

#include <string>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {

/// A buffer as a kernel takes it, with at least one axis.
struct Operand {
  std::string base;
  Dim offset;
  Dims shape;
  Dims strides;
};

/// A kernel's buffers, in its order.
struct Operands {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
};

/// An algorithm, with the symbols whose values it takes as scalar arguments, between its inputs and its outputs.
struct Lowered {
  Algorithm algorithm;
  std::vector<std::string> symbols;
};

/// Collects the arguments of a kernel while its Funcs are defined. Input buffers are called `in0`, `in1`, ..., and
/// their extents and strides are compiled in. Each symbol that an Expr needs becomes a scalar argument.
class Arguments {
 public:
  Expr expr_of(const Dim& dim);

  Halide::Parameter add_input(DType type, const Operand& operand);
  void add_output(const std::string& name, const Halide::Func& func, const Operand& operand);

  Lowered finish() &&;

 private:
  Expr size(const std::string& symbol);
  void constrain(Halide::Parameter buffer, const Operand& operand);

  std::vector<Halide::Parameter> buffers_, sizes_;
  std::vector<std::string> symbols_;
  std::vector<std::pair<std::string, Halide::Func>> outputs_;
};

}  // namespace weft::fusion
