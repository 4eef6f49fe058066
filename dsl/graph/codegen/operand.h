#pragma once

#include <weft/algorithm.h>
#include <weft/dim.h>

#include <string>
#include <vector>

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

/// An algorithm, and the symbols that it takes between its inputs and its outputs.
struct Lowered {
  Algorithm algorithm;
  std::vector<std::string> symbols;
};

}  // namespace weft::fusion
