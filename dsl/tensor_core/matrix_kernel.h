#pragma once

#include <weft/target.h>

#include "dsl/tensor_core/epilogue.h"
#include "dsl/tensor_core/facts.h"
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

  /// The fast ones, and then the guarded one.
  std::vector<Plan> all_plans() const;
  const std::string& name() const { return fusion.products.front(); }
};

Facts facts_of(const MatrixKernel& kernel, const Plan& plan);

}  // namespace weft::tensor_core
