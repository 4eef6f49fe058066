#include "dsl/kernel/tensor_core/plan/defaults.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>
#include <span>

#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

/// A default configuration, for one product of 16-bit operands. Two products halve n, f32 halves k, and bytes double
/// it.
struct Candidate {
  Family family;
  int m, n, k;
  int stages = 0, warps = 0;  ///< 0 for the usual number.
  int consumer_groups = 1;
  int cluster_m = 1;
  int split = 1;
  bool is_fallback_too = false;
};

/// Each family is ordered from large problems to small. The first entry hides its epilogue, and the second loads less.
constexpr Candidate for_matrices[] = {
    {.family = Family::wgmma,
     .m = 128,
     .n = 128,
     .k = 64,
     .consumer_groups = 2,
     .cluster_m = 2,
     .is_fallback_too = true},
    {.family = Family::wgmma, .m = 128, .n = 256, .k = 64, .cluster_m = 2, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 128, .n = 192, .k = 64},
    {.family = Family::wgmma, .m = 128, .n = 128, .k = 64},
    {.family = Family::wgmma, .m = 64, .n = 192, .k = 64},
    {.family = Family::wgmma, .m = 128, .n = 64, .k = 64, .consumer_groups = 2},
    {.family = Family::wgmma, .m = 64, .n = 128, .k = 64, .consumer_groups = 2, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 64, .n = 64, .k = 64, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 64, .n = 32, .k = 128, .stages = 4},
    {.family = Family::mma_sync, .m = 128, .n = 128, .k = 64, .stages = 2, .is_fallback_too = true},
    {.family = Family::mma_sync, .m = 64, .n = 64, .k = 64, .is_fallback_too = true},
    {.family = Family::mma_sync, .m = 16, .n = 32, .k = 256, .stages = 6, .warps = 2},
};

/// Blocks cannot share what they gather, nor a matrix that each chooses for itself.
constexpr Candidate for_chunks[] = {
    {.family = Family::wgmma, .m = 128, .n = 128, .k = 64, .consumer_groups = 2, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 128, .n = 256, .k = 64},
    {.family = Family::wgmma, .m = 128, .n = 128, .k = 64},
    {.family = Family::wgmma, .m = 64, .n = 256, .k = 64, .consumer_groups = 2},
    {.family = Family::wgmma, .m = 128, .n = 64, .k = 64, .consumer_groups = 2},
    {.family = Family::wgmma, .m = 64, .n = 128, .k = 64, .consumer_groups = 2},
    {.family = Family::wgmma, .m = 64, .n = 64, .k = 64, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 64, .n = 32, .k = 128, .stages = 4},
    {.family = Family::wgmma, .m = 64, .n = 64, .k = 128, .split = 2},
    {.family = Family::mma_sync, .m = 128, .n = 128, .k = 64, .stages = 2},
    {.family = Family::mma_sync, .m = 64, .n = 64, .k = 64, .is_fallback_too = true},
};

constexpr Candidate for_elements[] = {
    {.family = Family::mma_sync, .m = 128, .n = 128, .k = 32, .stages = 2, .warps = 8},
    {.family = Family::mma_sync, .m = 64, .n = 64, .k = 32, .stages = 2, .is_fallback_too = true},
};

/// Promoted sums take twice the registers, and need a second warpgroup to multiply while one adds.
constexpr Candidate for_promotion[] = {
    {.family = Family::wgmma, .m = 256, .n = 128, .k = 64},
    {.family = Family::wgmma, .m = 128, .n = 192, .k = 64},
    {.family = Family::wgmma, .m = 128, .n = 128, .k = 64, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 64, .n = 128, .k = 64, .warps = 8},
    {.family = Family::wgmma, .m = 64, .n = 64, .k = 64, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 64, .n = 32, .k = 128, .stages = 4},
    {.family = Family::mma_sync, .m = 128, .n = 128, .k = 64, .stages = 2, .is_fallback_too = true},
    {.family = Family::mma_sync, .m = 64, .n = 64, .k = 64, .is_fallback_too = true},
    {.family = Family::mma_sync, .m = 16, .n = 32, .k = 128, .stages = 6, .warps = 2},
};

/// Each of these runs on mma.sync where there is no wgmma.
constexpr Candidate for_runs[] = {
    {.family = Family::wgmma, .m = 128, .n = 256, .k = 128, .stages = 1},
    {.family = Family::wgmma, .m = 64, .n = 256, .k = 128},
    {.family = Family::wgmma, .m = 64, .n = 128, .k = 128, .stages = 1, .is_fallback_too = true},
    {.family = Family::wgmma, .m = 32, .n = 128, .k = 128, .stages = 1},
    {.family = Family::wgmma, .m = 16, .n = 128, .k = 128},
    {.family = Family::mma_sync, .m = 16, .n = 32, .k = 512, .is_fallback_too = true},
    {.family = Family::mma_sync, .m = 8, .n = 32, .k = 512, .stages = 1},
    {.family = Family::mma_sync, .m = 8, .n = 16, .k = 1024, .stages = 1},
    {.family = Family::mma_sync, .m = 8, .n = 16, .k = 2048, .stages = 1, .warps = 16},
};

std::span<const Candidate> candidates_for(const Settings& settings, const ProductTraits& traits) {
  if (traits.uses(Load::elements)) return for_elements;
  if (traits.decodes()) return for_runs;
  if (traits.promotes(settings)) return for_promotion;
  if (traits.uses(Load::chunks) || traits.has_chosen_operand) return for_chunks;
  return for_matrices;
}

Family usual_family(const Settings& settings, const ProductTraits& traits) {
  const Setting<int>& across = traits.decodes() ? settings.n : settings.m;
  const bool suits = traits.wgmma_obstacle().empty() && !settings.stage && across.value_or(64) % 64 == 0 &&
                     settings.warps.value_or(4) % 4 == 0;
  return suits ? Family::wgmma : Family::mma_sync;
}

Settings with_candidate(Settings settings, const Candidate& candidate, const ProductTraits& traits) {
  settings.family = candidate.family;
  settings.m = candidate.m;
  settings.n = candidate.n / traits.products;
  settings.k = traits.decodes() ? candidate.k : std::min(candidate.k * 2 / traits.element_bytes, 256);
  // Two products leave such a tile half its warps, each of which must then load further ahead.
  settings.usual_stages = candidate.stages * (traits.decodes() && candidate.m == 8 ? traits.products : 1);
  if (candidate.warps > 0) settings.warps = candidate.warps;
  const bool free = settings.split.value_or(1) == 1 && settings.persistent.value_or(true);
  if (candidate.split > 1) {
    settings.split = candidate.split;
    return settings;
  }
  if (free && !settings.consumer_groups) settings.consumer_groups = candidate.consumer_groups;
  if (free && !settings.cluster_m && !settings.group_rows) settings.cluster_m = candidate.cluster_m;
  return settings;
}

std::vector<MatrixPlan> plan_candidates(const Settings& given, const ProductTraits& traits, bool only_fallbacks) {
  Settings settings = given;
  if (!settings.family) settings.family = usual_family(settings, traits);
  if (settings.m) return {make_plan(settings, traits)};

  std::vector<MatrixPlan> plans;
  std::exception_ptr first_refusal;
  for (Candidate candidate : candidates_for(settings, traits)) {
    if (traits.decodes() && (given.family || settings.family == Family::mma_sync)) candidate.family = *settings.family;
    const bool sets_more = candidate.warps > 0 || candidate.split > 1;  // The schedule might contradict those.
    if ((candidate.family != *settings.family && !traits.decodes()) || (sets_more && given.directives.size() > 1))
      continue;
    if (only_fallbacks && !candidate.is_fallback_too) continue;
    try {
      MatrixPlan& plan = plans.emplace_back(make_plan(with_candidate(settings, candidate, traits), traits));
      plan.may_split = plan.split == 1 && !given.split && !traits.has_statistics;
    } catch (const Error&) {
      if (!first_refusal) first_refusal = std::current_exception();
    }
  }
  if (plans.empty() && !only_fallbacks) std::rethrow_exception(first_refusal);
  return plans;
}

Settings bare_settings() {
  Settings settings;
  settings.directives.emplace_back();
  return settings;
}

}  // namespace

std::vector<MatrixPlan> plan_kernels(const Settings& settings, const ProductTraits& traits) {
  check_accumulation(settings, traits);
  return plan_candidates(settings, traits, /*only_fallbacks=*/false);
}

std::vector<MatrixPlan> plan_fallbacks(const Settings& settings, const ProductTraits& traits) {
  std::vector<MatrixPlan> plans = plan_candidates(settings, traits, /*only_fallbacks=*/true);
  if (traits.output_bytes.empty()) plans.clear();  // The fast kernels are then ragged already.
  ProductTraits slower = traits;
  if (traits.decodes()) {
    std::ranges::replace(slower.loads, Load::runs, Load::loose_runs);
    std::ranges::copy(plan_candidates(bare_settings(), slower, /*only_fallbacks=*/true), std::back_inserter(plans));
  } else if (traits.uses(Load::chunks)) {
    std::ranges::replace(slower.loads, Load::chunks, Load::elements);
    plans.push_back(plan_candidates(bare_settings(), slower, /*only_fallbacks=*/true).at(0));
  }
  Settings direct = bare_settings();
  direct.tma_store = false;
  slower.loads = traits.guarded_loads;
  const auto add_guarded = [&](const Candidate& candidate) {
    plans.emplace_back(make_plan(with_candidate(direct, candidate, slower), slower)).guarded = true;
  };
  // A small product takes less time in a few deep steps than the launch that would pack its operands.
  if (!slower.uses(Load::elements)) add_guarded({Family::mma_sync, 32, 32, 128, 2, 4});
  add_guarded({Family::mma_sync, 64, 64, 32});
  for (MatrixPlan& plan : plans) plan.is_fallback = plan.ragged = true;
  return plans;
}

}  // namespace weft::tensor_core
