#include "dsl/kernel/tensor_core/matrix_kernel.h"

#include <fmt/format.h>

#include "dsl/kernel/tensor_core/plan/attention_plan.h"
#include "dsl/kernel/tensor_core/plan/defaults.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

bool has_view(const FusedProduct& fusion, std::size_t operand) {
  const BufferAccess& access = fusion.operands[operand];
  return fusion.softmax ? access.is_affine() : access.is_matrix(fusion.region);
}

std::vector<std::optional<Chunks>> chunks_of(const FusedProduct& fusion) {
  std::vector<std::optional<Chunks>> all(fusion.operands.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (has_view(fusion, i)) continue;
    all[i] = find_chunks(fusion.operands[i], fusion.region_of(i), FusedProduct::side_of(i));
    // The tiles of keys and of values run along a head.
    if (fusion.softmax && all[i] && all[i]->axis != axis::column) all[i].reset();
  }
  return all;
}

/// Whether an operand's tile should run along k, as its memory does.
bool is_k_major(const BufferAccess& operand, int side, Load load, const std::optional<Chunks>& chunks) {
  if (chunks) return chunks->axis == axis::depth;
  if (load == Load::view) return operand.is_contiguous(axis::depth) || !operand.is_contiguous(side);
  return !uses_variable(operand.call().args.empty() ? 0 : operand.call().args[operand.storage_order()[0]], side);
}

ProductTraits traits_of(const FusedProduct& fusion, const std::vector<std::optional<Chunks>>& chunks,
                        const Target& target) {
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
  traits.has_statistics = !fusion.statistics.empty();
  traits.is_attention = fusion.softmax.has_value();
  if (fusion.softmax) traits.head_size = ir::as_const_int(ir::simplify(fusion.softmax->size));
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    const BufferAccess& operand = fusion.operands[i];
    const std::size_t side = std::min<std::size_t>(i, 1);
    const Load load = has_view(fusion, i) ? Load::view : chunks[i] ? Load::chunks : Load::elements;
    traits.loads.push_back(load);
    traits.guarded_loads.push_back(load == Load::view && !operand.spans_levels(fusion.region) ? load : Load::elements);
    traits.has_chosen_operand |= load == Load::view && operand.choice().has_value();
    traits.k_major[side] = is_k_major(operand, FusedProduct::side_of(i), load, chunks[i]);
    traits.operand_names[side].push_back(operand.call().name);
  }
  for (const BufferAccess& output : fusion.outputs()) traits.output_bytes.push_back(output.call().type.bytes());
  return traits;
}

}  // namespace

MatrixKernel::MatrixKernel(FusedProduct fused, const Target& target)
    : fusion(std::move(fused)),
      chunks(chunks_of(fusion)),
      traits(traits_of(fusion, chunks, target)),
      code(translate(fusion, chunks, traits)),
      plans((fusion.softmax ? plan_attention : plan_kernels)(fusion.settings, traits)) {}

std::vector<MatrixPlan> MatrixKernel::fallbacks() const {
  return fusion.softmax ? plan_attention_fallbacks(traits) : plan_fallbacks(fusion.settings, traits);
}

std::vector<MatrixPlan> MatrixKernel::all_plans() const {
  std::vector<MatrixPlan> all = plans;
  std::ranges::copy(fallbacks(), std::back_inserter(all));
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
          .shared_bytes = plan.shared_bytes(),
          .fallback = plan.is_fallback};
}

}  // namespace weft::tensor_core
