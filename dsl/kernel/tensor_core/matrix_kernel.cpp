#include "dsl/kernel/tensor_core/matrix_kernel.h"

#include <fmt/format.h>

#include "dsl/kernel/tensor_core/plan/attention_plan.h"
#include "dsl/kernel/tensor_core/plan/defaults.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

ProductTraits traits_of(const FusedProduct& fusion, const Target& target) {
  ProductTraits traits{.arch = target.arch(),
                       .architecture = target.compute_capability(),
                       .element_bytes = fusion.element().bytes(),
                       .products = static_cast<int>(fusion.products.size())};
  if (!has_tensor_cores(target)) {
    refuse(fusion.settings.span(),
           fmt::format("Weft's tensor-core kernels need sm_{} or later, and the target is {}", oldest_architecture,
                       traits.arch),
           "use gpu_tile, or --arch sm_80");
  }
  if (fusion.softmax) traits.head_size = ir::as_const_int(ir::simplify(fusion.softmax->size));
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    const BufferAccess& operand = fusion.operands[i];
    const std::size_t side = std::min<std::size_t>(i, 1);
    traits.k_major[side] =
        operand.is_contiguous(axis::depth) || !operand.is_contiguous(side == 0 ? axis::row : axis::column);
    traits.operand_names[side].push_back(operand.call().name);
  }
  for (const BufferAccess& output : fusion.outputs()) traits.output_bytes.push_back(output.call().type.bytes());
  return traits;
}

}  // namespace

MatrixKernel::MatrixKernel(FusedProduct fused, const Target& target)
    : fusion(std::move(fused)),
      traits(traits_of(fusion, target)),
      epilogue(translate_epilogue(fusion)),
      plans((fusion.softmax ? plan_attention : plan_kernels)(fusion.settings, traits)) {}

std::vector<MatrixPlan> MatrixKernel::all_plans() const {
  std::vector<MatrixPlan> all = plans;
  all.push_back(fusion.softmax ? plan_guarded_attention(traits) : plan_guarded_kernel(traits));
  return all;
}

Facts facts_of(const MatrixKernel& kernel, const MatrixPlan& plan) {
  return {.func = kernel.name(),
          .instruction = plan.family == Family::wgmma ? "wgmma" : "mma.sync",
          .guarded = plan.guarded,
          .tile = {plan.m, kernel.fusion.softmax ? plan.k : plan.n, kernel.fusion.softmax ? plan.n : plan.k},
          .warps = {plan.warps_m, plan.warps_n},
          .teams = plan.consumer_groups,
          .threads = plan.threads(),
          .slots = {plan.operands[0].slots, plan.operands[1].slots},
          .cluster = {plan.cluster_m, plan.cluster_n, plan.split},
          .shared_bytes = plan.shared_bytes()};
}

}  // namespace weft::tensor_core
