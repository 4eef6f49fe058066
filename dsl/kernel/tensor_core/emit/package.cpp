#include "dsl/kernel/tensor_core/emit/package.h"

#include <cstring>
#include <numeric>
#include <span>

#include "dsl/kernel/tensor_core/emit/emit.h"
#include "dsl/kernel/tensor_core/plan/attention_plan.h"
#include "dsl/kernel/tensor_core/plan/defaults.h"
#include "runtime/cuda/matrix_choice.h"
#include "runtime/cuda/matrix_cost.h"
#include "runtime/support/fail.h"

namespace weft::tensor_core {
namespace {

using matrix::ViewUse;

std::uint32_t u32(std::size_t value) { return static_cast<std::uint32_t>(value); }

std::vector<ViewUse> view_uses(const MatrixKernel& kernel, const MatrixPlan& plan) {
  const ProductTraits& traits = kernel.traits;
  const std::uint32_t wide = plan.guarded ? 0 : 16;
  std::vector<ViewUse> uses;
  for (int i = 0; i < std::ssize(kernel.fusion.operands); ++i) {
    const int side = std::min(i, 1);
    const MatrixPlan::Operand& operand = plan.operands[side];
    ViewUse use{side == 0 ? ViewUse::Shape::m_by_k : ViewUse::Shape::n_by_k, u32(traits.element_bytes), wide,
                traits.k_major[side] ? 0U : 1U};
    if (kernel.fusion.softmax) {
      use.shape = std::array{ViewUse::Shape::queries, ViewUse::Shape::keys, ViewUse::Shape::values}.at(i);
      use.transposed = side;
    }
    if (plan.family == Family::wgmma) {
      use.box[0] = operand.panel_bytes / traits.element_bytes;
      use.box[1] = operand.box_rows;
      use.swizzle_bytes = operand.swizzled ? operand.panel_bytes : 0;
      use.round_to_tf32 = kernel.fusion.element() == Halide::Float(32) ? 1 : 0;
    }
    uses.push_back(use);
  }
  for (const int bytes : traits.output_bytes) {
    ViewUse use{ViewUse::Shape::m_by_n, u32(bytes), wide};
    if (plan.family == Family::wgmma && plan.store_slots > 0) {
      use.swizzle_bytes = std::min(plan.store_columns * bytes, 128);
      use.box[0] = use.swizzle_bytes / bytes;
      use.box[1] = 16;
    }
    uses.push_back(use);
  }
  for (const BufferAccess& input : kernel.epilogue.inputs) {
    const std::uint32_t bytes = input.call().type.bytes();
    uses.push_back({ViewUse::Shape::m_by_n, bytes, !plan.guarded && input.is_contiguous(axis::column) ? 2 * bytes : 0});
  }
  return uses;
}

matrix::Cost cost_of(const MatrixPlan& plan, const MatrixKernel& kernel) {
  if (plan.guarded) return {.launch_cycles = 1e30F};  // It runs only where no other kernel fits.
  const ProductTraits& traits = kernel.traits;
  const bool is_attention = kernel.fusion.softmax.has_value();
  return (is_attention ? matrix::attention_cost : matrix::product_cost)(
      {.is_wgmma = plan.family == Family::wgmma,
       .m = plan.m,
       .n = plan.n * (is_attention ? 1 : traits.products),
       .k = plan.k,
       .cluster_m = plan.cluster_m,
       .cluster_n = plan.cluster_n,
       .split_k = plan.split,
       .operand_bytes = traits.element_bytes,
       .stored_bytes = plan.m * plan.n * std::reduce(traits.output_bytes.begin(), traits.output_bytes.end()),
       .is_ping_pong = plan.consumer_groups > 1});
}

matrix::Variant variant_of(const MatrixPlan& plan, const MatrixKernel& kernel) {
  return {.threads = u32(plan.threads()),
          .shared_bytes = u32(plan.shared_bytes()),
          .cluster = u32(plan.cluster_blocks()),
          .m = u32(plan.m) * plan.cluster_m,
          .n = u32(plan.n) * plan.cluster_n,
          .k = u32(plan.k) * plan.split,
          .persistent = plan.persistent ? 1U : 0U,
          .cost = cost_of(plan, kernel)};
}

std::pair<std::vector<matrix::Variant>, std::vector<ViewUse>> tables_of(const MatrixKernel& kernel,
                                                                        const std::vector<MatrixPlan>& plans) {
  std::vector<matrix::Variant> variants;
  std::vector<ViewUse> uses;
  for (const MatrixPlan& plan : plans) {
    variants.push_back(variant_of(plan, kernel));
    std::ranges::copy(view_uses(kernel, plan), std::back_inserter(uses));
  }
  return {variants, uses};
}

}  // namespace

std::vector<Binary> compile_plans(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans) {
  std::vector<std::string> sources;
  sources.reserve(plans.size());
  for (const MatrixPlan& plan : plans) sources.push_back(emit_kernel(kernel, plan));
  std::vector<Binary> binaries = compile_kernels(sources, kernel.traits.arch);
  for (std::size_t i = 0; i < plans.size(); ++i) {
    // setmaxnreg would block for ever if the consumers claimed more registers than the block was launched with.
    const MatrixPlan& plan = plans[i];
    const int claimed = 4 * plan.producer_registers + plan.consumer_warps() * plan.consumer_registers;
    if (claimed > plan.threads() / 32 * binaries[i].registers) {
      fail_internal("the warps of {} would share out more registers than they start with:\n{}", kernel.name(),
                    binaries[i].log);
    }
  }
  return binaries;
}

std::string make_package(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans) {
  auto [variants, uses] = tables_of(kernel, plans);
  const std::size_t uses_start = sizeof(matrix::Package) + std::span(variants).size_bytes();
  std::string bytes(uses_start + std::span(uses).size_bytes(), '\0');
  const matrix::Toolkit toolkit{u32(nvrtc_release()[0]), u32(nvrtc_release()[1])};
  bytes.append(reinterpret_cast<const char*>(&toolkit), sizeof toolkit);
  std::map<std::string, std::uint32_t> starts;
  const auto append = [&](const std::string& image) {
    if (starts.contains(image)) return starts[image];
    const std::size_t start = (bytes.size() + 15) / 16 * 16;
    bytes.resize(start);
    bytes += image + '\0';
    return starts[image] = u32(start);
  };
  const std::vector<Binary> binaries = compile_plans(kernel, plans);
  for (std::size_t i = 0; i < plans.size(); ++i) {
    variants[i].cubin = append(binaries[i].cubin);
    variants[i].ptx = kernel.traits.arch.ends_with('a') ? 0 : append(binaries[i].ptx);
  }
  std::memcpy(&bytes[sizeof(matrix::Package)], variants.data(), std::span(variants).size_bytes());
  std::memcpy(&bytes[uses_start], uses.data(), std::span(uses).size_bytes());
  const matrix::Package package{.id = std::hash<std::string>()(bytes),
                                .architecture = u32(kernel.traits.architecture),
                                .variants = u32(plans.size()),
                                .views = u32(uses.size() / plans.size())};
  std::memcpy(bytes.data(), &package, sizeof package);
  return bytes;
}

std::pair<MatrixPlan, std::int64_t> predict_launch(const MatrixKernel& kernel, const std::vector<long long>& words,
                                                   int multiprocessors) {
  const std::vector<MatrixPlan> plans = kernel.all_plans();
  const auto [variants, uses] = tables_of(kernel, plans);
  const std::size_t chosen =
      matrix::choose_variant(variants, uses, words.data(), multiprocessors, kernel.traits.shared_limit())
          .value_or(plans.size() - 1);
  const MatrixPlan& plan = plans[chosen];
  const std::int64_t tiles = count_tiles({words.data(), view_uses(kernel, plan)}, variants[chosen]);
  const std::int64_t resident = multiprocessors / plan.cluster_blocks();
  return {plan, plan.cluster_blocks() * (plan.persistent ? std::min(tiles, resident) : tiles)};
}

}  // namespace weft::tensor_core
