#pragma once

#include <weft/target.h>
#include <weft/tensor_core_facts.h>

#include "dsl/kernel/tensor_core/emit/epilogue.h"
#include "dsl/kernel/tensor_core/match/fused_product.h"
#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// One product on tensor cores: checked, planned and translated, but not yet compiled.
struct MatrixKernel {
  MatrixKernel(FusedProduct fused, const Target& target);

  FusedProduct fusion;
  ProductTraits traits;
  Epilogue epilogue;
  std::vector<MatrixPlan> plans;  ///< The fast kernels, which need aligned buffers.

  /// The fast plans, followed by the guarded one.
  std::vector<MatrixPlan> all_plans() const;
  const std::string& name() const { return fusion.products.front(); }
};

Facts facts_of(const MatrixKernel& kernel, const MatrixPlan& plan);

}  // namespace weft::tensor_core
