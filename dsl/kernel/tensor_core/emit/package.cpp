#include "dsl/kernel/tensor_core/emit/package.h"

#include <cstring>
#include <numeric>
#include <span>

#include "dsl/kernel/tensor_core/emit/emit.h"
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
    const std::optional<BufferAccess::Choice> choice = kernel.fusion.operands[i].choice();
    const bool has_view = plan.loads[i] == Load::view;
    use.needs_regular = !plan.guarded && plan.loads[i] != Load::elements && plan.loads[i] != Load::loose_runs ? 1 : 0;
    use.chosen_batch = has_view && choice ? 1 + choice->axis - axis::first_batch : 0;
    use.may_pack = has_view && !choice && plan.ragged && !plan.guarded ? 1 : 0;
    if (!has_view) use.alignment = 0;
    if (has_view && plan.uses_tma()) {
      use.box[0] = operand.panel_bytes / traits.element_bytes;
      use.box[1] = operand.box_rows;
      use.swizzle_bytes = operand.swizzled ? operand.panel_bytes : 0;
      use.round_to_tf32 = kernel.fusion.element() == Halide::Float(32) ? 1 : 0;
    }
    uses.push_back(use);
  }
  for (const int bytes : traits.output_bytes) {
    ViewUse use{ViewUse::Shape::m_by_n, u32(bytes),
                !plan.ragged                     ? wide
                : plan.guarded || plan.decodes() ? 0
                                                 : u32(bytes)};
    use.needs_regular = plan.guarded ? 0 : 1;
    if (uses.size() < mapped_views(kernel, plan)) {
      use.swizzle_bytes = std::min(plan.store_columns * bytes, 128);
      use.box[0] = use.swizzle_bytes / bytes;
      use.box[1] = 16;
    }
    uses.push_back(use);
  }
  for (const BufferAccess& input : kernel.code.inputs) {
    const std::uint32_t bytes = input.call().type.bytes();
    uses.push_back({.shape = ViewUse::Shape::m_by_n,
                    .element_bytes = bytes,
                    .alignment = !plan.ragged && input.is_contiguous(axis::column) ? 2 * bytes : 0,
                    .needs_regular = plan.guarded ? 0U : 1U});
  }
  return uses;
}

matrix::Cost cost_of(const MatrixPlan& plan, const MatrixKernel& kernel) {
  const ProductTraits& traits = kernel.traits;
  const bool is_attention = kernel.fusion.softmax.has_value();
  if (plan.guarded && is_attention) return {.launch_cycles = 1e30F};  // It runs only where no other kernel fits.
  const auto gathering = [&](int side) {
    return plan.loads[side] == Load::elements ? 0.25
           : plan.loads[side] == Load::chunks ? traits.element_bytes / 45.0
                                              : 0;
  };
  const int words = plan.decodes() ? traits.fetched_words.at(plan.loads[1] == Load::runs ? 0 : 1) : 0;
  return (is_attention     ? matrix::attention_cost
          : plan.decodes() ? matrix::decoding_cost
                           : matrix::product_cost)(
      {.is_wgmma = plan.family == Family::wgmma,
       .m = plan.m,
       .n = plan.n * (is_attention ? 1 : traits.products),
       .k = plan.k,
       .cluster_m = plan.cluster_m,
       .cluster_n = plan.cluster_n,
       .split_k = plan.split,
       .operand_bytes = traits.element_bytes,
       .stored_bytes =
           (plan.guarded ? 4 : 1) * plan.m * plan.n *
           std::reduce(traits.output_bytes.begin(), traits.output_bytes.end(), traits.has_statistics ? 2 : 0),
       .is_ping_pong = plan.consumer_groups > 1,
       .gathering = {gathering(0), gathering(1)},
       .waits_for_loads = plan.guarded,
       .promotes = plan.period > 0,
       .fetched_bytes = 4.0 * words / run_length / traits.products,
       .stages_a = plan.operands[0].slots > 0,
       .stages = plan.operands[1].slots,
       .resident_blocks = plan.resident_blocks});
}

matrix::Variant variant_of(const MatrixPlan& plan, const MatrixKernel& kernel) {
  return {.threads = u32(plan.threads()),
          .shared_bytes = u32(plan.shared_bytes()),
          .cluster = u32(plan.cluster_blocks()),
          .m = u32(plan.m) * plan.cluster_m,
          .n = u32(plan.n) * plan.cluster_n,
          .k = u32(plan.k) * plan.split,
          .persistent = plan.persistent ? 1U : 0U,
          .maps = u32(mapped_views(kernel, plan)),
          .is_fallback = plan.is_fallback ? 1U : 0U,
          .sum_bytes = plan.may_split && plan.split == 1 ? u32(4 * kernel.traits.products) : 0,
          .row_columns =
              kernel.fusion.statistics.empty() ? 0 : u32(plan.decodes() ? plan.store_columns : plan.n / plan.warps_n),
          .passes = kernel.fusion.reads_statistics ? 2U : 1U,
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

/// The plans' kernels, followed by those of the further sources.
std::vector<Binary> compile_with(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans,
                                 const std::vector<std::string>& further) {
  std::vector<std::string> sources;
  for (const MatrixPlan& plan : plans) sources.push_back(emit_kernel(kernel, plan));
  sources.insert(sources.end(), further.begin(), further.end());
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

}  // namespace

std::vector<Binary> compile_plans(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans) {
  return compile_with(kernel, plans, {});
}

std::string make_package(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans) {
  auto [variants, uses] = tables_of(kernel, plans);
  matrix::Package package{.architecture = u32(kernel.traits.architecture),
                          .variants = u32(plans.size()),
                          .views = u32(kernel.code.views),
                          .words = u32(kernel.code.argument_words()),
                          .toolkit = {u32(nvrtc_release()[0]), u32(nvrtc_release()[1])}};
  std::vector<matrix::Image*> images;
  for (matrix::Variant& variant : variants) images.push_back(&variant.image);
  std::vector<std::string> helpers;
  if (std::ranges::any_of(uses, &ViewUse::may_pack)) {
    helpers.push_back(emit_packer(kernel));
    images.push_back(&package.packer);
  }
  package.row_words = kernel.fusion.row_words();
  if (package.row_words > 0 || (!kernel.fusion.softmax && std::ranges::any_of(plans, &MatrixPlan::may_split))) {
    helpers.push_back(emit_finisher(kernel));
    images.push_back(&package.finisher);
  }

  const std::size_t uses_start = sizeof package + std::span(variants).size_bytes();
  std::string bytes(uses_start + std::span(uses).size_bytes(), '\0');
  std::map<std::string, std::uint32_t> starts;
  const auto append = [&](const std::string& image) {
    if (starts.contains(image)) return starts[image];
    const std::size_t start = (bytes.size() + 15) / 16 * 16;
    bytes.resize(start);
    bytes += image + '\0';
    return starts[image] = u32(start);
  };
  const std::vector<Binary> binaries = compile_with(kernel, plans, helpers);
  for (std::size_t i = 0; i < images.size(); ++i)
    *images[i] = {append(binaries[i].cubin), kernel.traits.arch.ends_with('a') ? 0 : append(binaries[i].ptx)};
  std::memcpy(&bytes[sizeof package], variants.data(), std::span(variants).size_bytes());
  std::memcpy(&bytes[uses_start], uses.data(), std::span(uses).size_bytes());
  package.id = std::hash<std::string>()(bytes);
  std::memcpy(bytes.data(), &package, sizeof package);
  return bytes;
}

std::vector<MatrixPlan> plans_for_size(const MatrixKernel& kernel, const matrix::Problem& problem) {
  // Other kernels also run on later GPUs, of which little is known.
  if (kernel.fusion.softmax || !kernel.traits.arch.ends_with('a')) return kernel.plans;
  const auto [variants, uses] = tables_of(kernel, kernel.plans);
  std::map<std::size_t, bool> splits;
  for (const int multiprocessors : {114, usual_multiprocessors}) {
    // The buffers are taken to fit, with rows that are aligned to cache lines or not.
    for (const int straddling : {0, 1}) {
      const matrix::Choice choice = matrix::cheapest_variant(variants, problem, straddling, multiprocessors);
      splits[choice.variant] |= choice.parts > 1;
    }
  }
  std::vector<MatrixPlan> plans;
  for (const auto& [index, is_split] : splits) plans.emplace_back(kernel.plans[index]).may_split = is_split;
  return plans;
}

PredictedLaunch predict_launch(const MatrixKernel& kernel, const std::vector<long long>& words, int multiprocessors) {
  const std::vector<MatrixPlan> plans = kernel.all_plans();
  const auto [variants, uses] = tables_of(kernel, plans);
  const matrix::Choice choice =
      matrix::choose_variant(variants, uses, words.data(), multiprocessors, kernel.traits.shared_limit())
          .value_or(matrix::Choice{plans.size() - 1});
  const MatrixPlan& plan = plans[choice.variant];
  const std::int64_t tiles =
      count_tiles({words.data(), view_uses(kernel, plan)}, variants[choice.variant]) * choice.parts;
  const std::int64_t resident = multiprocessors / plan.cluster_blocks();
  return {plan, choice, plan.cluster_blocks() * (plan.persistent ? std::min(tiles, resident) : tiles)};
}

}  // namespace weft::tensor_core
