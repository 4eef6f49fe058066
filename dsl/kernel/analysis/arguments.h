#pragma once

#include <weft/explanation.h>
#include <weft/signature.h>

#include <map>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/analysis/problem.h"

namespace weft {

struct BufferLayout {
  Region region;
  Shape strides;  ///< In elements, the innermost dimension first.
  int element_bytes = 0;
};

/// The values of the arguments that a kernel would be called with.
struct ArgumentValues {
  std::map<std::string, BufferLayout> buffers;
  std::map<std::string, Expr> scalars;

  /// The constant that a scalar, or a buffer's min, extent or stride, stands for. Undefined for anything else.
  Expr value_of(const ir::Variable* variable) const;
};

/// Checks the problem against the signature, and lays the buffers out as a run would, but allocates nothing.
ArgumentValues bind_arguments(const Signature& signature, const Problem& problem);

/// Adds the layout of each Func that is stored at root, from its region in the explanation.
ArgumentValues with_intermediates(ArgumentValues arguments, const Explanation& explanation, const FuncGraph& graph);

}  // namespace weft
