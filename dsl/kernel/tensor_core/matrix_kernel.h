#pragma once

#include <weft/target.h>
#include <weft/tensor_core_facts.h>

#include "dsl/kernel/tensor_core/emit/translation.h"
#include "dsl/kernel/tensor_core/match/fused_product.h"
#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// One product on tensor cores: checked, planned and translated, but not yet compiled.
struct MatrixKernel {
  MatrixKernel(FusedProduct fused, const Target& target);

  FusedProduct fusion;
  Loading loading;
  ProductTraits traits;
  Translation code;
  std::vector<MatrixPlan> plans;  ///< The fast kernels, which need aligned buffers.

  /// The plans for all other buffers. The last is the guarded one.
  std::vector<MatrixPlan> fallbacks() const;
  /// The fast plans, followed by those.
  std::vector<MatrixPlan> all_plans() const;
  const std::string& name() const { return fusion.products.front(); }
};

Facts facts_of(const MatrixKernel& kernel, const MatrixPlan& plan);

}  // namespace weft::tensor_core
