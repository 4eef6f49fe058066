#pragma once

#include <weft/algorithm.h>

#include <string>
#include <vector>

#include "dsl/graph/codegen/operand.h"
#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {

/// The buffers and sizes of a kernel that is being defined. Buffers are called `in0`, `in1`, ..., and have their
/// extents and strides compiled in.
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
