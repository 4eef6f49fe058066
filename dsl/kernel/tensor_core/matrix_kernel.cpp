#include "dsl/kernel/tensor_core/matrix_kernel.h"

#include <fmt/format.h>

#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/tensor_core/plan/attention_plan.h"
#include "dsl/kernel/tensor_core/plan/defaults.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

bool has_view(const FusedProduct& fusion, std::size_t operand) {
  const BufferAccess& access = fusion.operands[operand];
  return fusion.softmax ? access.is_affine() : access.is_matrix(fusion.region);
}

/// Tensor cores cannot transpose bytes, and the kernel that decodes b stages a along k.
bool needs_k_major(const FusedProduct& fusion) { return fusion.element().bytes() == 1 || fusion.decodes(); }

Loading loading_of(const FusedProduct& fusion) {
  Loading loading;
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    std::optional<Chunks>& chunks = loading.chunks.emplace_back();
    if (has_view(fusion, i) || fusion.operands[i].is_decoded()) continue;
    chunks = find_chunks(fusion.operands[i], fusion.region_of(i), FusedProduct::side_of(i));
    // The tiles of keys and of values run along a head.
    if (chunks &&
        (fusion.softmax ? chunks->axis != axis::column : needs_k_major(fusion) && chunks->axis != axis::depth))
      chunks.reset();
  }
  if (fusion.decodes() && (has_view(fusion, 0) || loading.chunks[0])) {
    loading.runs = find_runs(fusion, /*joins_loads=*/true);
    loading.loose_runs = find_runs(fusion, /*joins_loads=*/false);
  }
  return loading;
}

/// Whether an operand's tile should run along k, as its memory does.
bool is_k_major(const BufferAccess& operand, int side, Load load, const std::optional<Chunks>& chunks) {
  if (chunks) return chunks->axis == axis::depth;
  if (load == Load::view) return operand.is_contiguous(axis::depth) || !operand.is_contiguous(side);
  return !uses_variable(operand.call().args.empty() ? 0 : operand.call().args[operand.storage_order()[0]], side);
}

ProductTraits traits_of(const FusedProduct& fusion, const Loading& loading, const Target& target) {
  const std::vector<std::optional<Chunks>>& chunks = loading.chunks;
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
  traits.has_byte_floats = is_byte_float(fusion.element());
  if (traits.has_byte_floats && traits.architecture < oldest_with_fp8) {
    refuse(fusion.settings.span(),
           fmt::format("tensor cores multiply 8-bit floats from sm_{}, and the target is {}", oldest_with_fp8,
                       traits.arch),
           "store one operand as f16 or bf16, so that the other is decoded");
  }
  traits.sums_bytes_in_f32 = traits.element_bytes == 1 && !fusion.sums_integers;
  traits.scale_block = fusion.scale_span(axis::depth);
  traits.scales_each_column = fusion.scale_span(axis::column) % 8 != 0;
  if (loading.runs) traits.fetched_words = {loading.runs->words, loading.loose_runs.value().words};
  traits.has_statistics = !fusion.statistics.empty();
  traits.is_attention = fusion.softmax.has_value();
  if (fusion.softmax) traits.head_size = ir::as_const_int(ir::simplify(fusion.softmax->size));
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    const BufferAccess& operand = fusion.operands[i];
    const std::size_t side = std::min<std::size_t>(i, 1);
    const Load load = has_view(fusion, i)     ? Load::view
                      : chunks[i]             ? Load::chunks
                      : i > 0 && loading.runs ? Load::runs
                                              : Load::elements;
    traits.loads.push_back(load);
    traits.guarded_loads.push_back(load == Load::view && !operand.spans_levels(fusion.region) ? load : Load::elements);
    traits.has_chosen_operand |= load == Load::view && operand.choice().has_value();
    traits.k_major[side] = needs_k_major(fusion) || is_k_major(operand, FusedProduct::side_of(i), load, chunks[i]);
    traits.operand_names[side].push_back(operand.call().name);
  }
  for (const BufferAccess& output : fusion.outputs()) traits.output_bytes.push_back(output.call().type.bytes());
  return traits;
}

}  // namespace

MatrixKernel::MatrixKernel(FusedProduct fused, const Target& target)
    : fusion(std::move(fused)),
      loading(loading_of(fusion)),
      traits(traits_of(fusion, loading, target)),
      code(translate(fusion, loading, traits)),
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
          .warps = {plan.decodes() ? plan.warps_k : plan.warps_m, plan.warps_n},
          .teams = plan.consumer_groups,
          .threads = plan.threads(),
          .slots = {plan.operands[0].slots, plan.operands[1].slots},
          .cluster = {plan.cluster_m, plan.cluster_n, plan.split},
          .shared_bytes = plan.shared_bytes(),
          .fallback = plan.is_fallback};
}

}  // namespace weft::tensor_core
