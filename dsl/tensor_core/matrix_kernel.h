#pragma once

#include <weft/target.h>

#include "dsl/tensor_core/epilogue.h"
#include "dsl/tensor_core/fusion.h"
#include "dsl/tensor_core/plan.h"

namespace weft::tensor_core {

/// One product on tensor cores: checked, planned and translated, but not yet compiled.
struct MatrixKernel {
  MatrixKernel(Fusion fused, const Target& target);

  Fusion fusion;
  Work work;
  Epilogue epilogue;
  std::vector<Plan> plans;  ///< The fast ones.

  const std::string& name() const { return fusion.products.front(); }
};

}  // namespace weft::tensor_core
