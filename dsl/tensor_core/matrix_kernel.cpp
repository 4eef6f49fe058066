#include "dsl/tensor_core/matrix_kernel.h"

#include "dsl/tensor_core/defaults.h"

namespace weft::tensor_core {
namespace {

Work work_of(const Fusion& fusion, const Target& target) {
  Work work{.arch = target.arch(),
            .element_bytes = fusion.element().bytes(),
            .products = static_cast<int>(fusion.products.size())};
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    const Access& operand = fusion.operands[i];
    const std::size_t side = std::min<std::size_t>(i, 1);
    work.k_major[side] =
        operand.is_contiguous(axis::depth) || !operand.is_contiguous(side == 0 ? axis::row : axis::column);
    work.operand_names[side].push_back(operand.call().name);
  }
  for (const Access& output : fusion.outputs()) work.output_bytes.push_back(output.call().type.bytes());
  return work;
}

}  // namespace

MatrixKernel::MatrixKernel(Fusion fused, const Target& target)
    : fusion(std::move(fused)),
      work(work_of(fusion, target)),
      epilogue(translate_epilogue(fusion)),
      plans(plan_kernels(fusion.settings, work)) {}

std::vector<Plan> MatrixKernel::all_plans() const {
  std::vector<Plan> all = plans;
  all.push_back(plan_guarded_kernel(work));
  return all;
}

Facts facts_of(const MatrixKernel& kernel, const Plan& plan) {
  return {.func = kernel.name(),
          .instruction = plan.family == Family::wgmma ? "wgmma" : "mma.sync",
          .guarded = plan.guarded,
          .tile = {plan.m, plan.n, plan.k},
          .warps = {plan.warps_m, plan.warps_n},
          .teams = plan.teams,
          .threads = plan.threads(),
          .slots = {plan.operands[0].slots, plan.operands[1].slots},
          .cluster = {plan.cluster_m, plan.cluster_n, plan.split},
          .shared_bytes = plan.shared_bytes()};
}

}  // namespace weft::tensor_core
