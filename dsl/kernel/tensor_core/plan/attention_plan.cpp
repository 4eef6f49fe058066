#include "dsl/kernel/tensor_core/plan/attention_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "dsl/kernel/tensor_core/plan/pipeline.h"
#include "dsl/kernel/tensor_core/plan/warp_grid.h"
#include "runtime/cuda/matrix_arguments.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

/// A head is padded with zeros to whole panels of 128 bytes. A size that is unknown is expected to need at most two.
std::vector<int> head_widths(const ProductTraits& traits) {
  if (!traits.head_size) return {64, 128};
  return {std::max(1, (*traits.head_size + 63) / 64) * 64};
}

class AttentionPlanner {
 public:
  AttentionPlanner(const Settings& settings, const ProductTraits& traits, int width)
      : settings_(settings), traits_(traits) {
    plan_.family = *settings.family;
    plan_.n = width;
    plan_.loads = traits.loads;
  }

  MatrixPlan plan() {
    check_directives();
    plan_.m = tile_side(settings_.m, settings_.place_of(settings_.m), "number of queries", plan_.family,
                        wgmma() ? 64 : 16, wgmma() ? 192 : 256);
    plan_.k = tile_side(settings_.k, settings_.place_of(settings_.k), "number of keys", plan_.family, 16, 256);
    if (wgmma()) {
      plan_warpgroups();
    } else {
      plan_warps();
      plan_split();
    }
    plan_shared_memory();
    return plan_;
  }

 private:
  bool wgmma() const { return plan_.family == Family::wgmma; }

  void check_directives() const {
    check_instruction(settings_, traits_);
    const std::set<std::string> known = {"flash_attention", "warps", "pipeline",
                                         wgmma() ? "warp_specialize" : "split_k"};
    for (const Directive& directive : settings_.directives) {
      if (known.contains(directive.name)) continue;
      refuse(directive.span, fmt::format("attention on {} has no {}", wgmma() ? "wgmma" : "mma.sync", directive.name),
             "it takes warps and pipeline, with warp_specialize for Wgmma or split_k for MmaSync");
    }
    if (settings_.stage)
      refuse(settings_.stage.span, "the statements of attention's loop have a fixed order", "give a number of stages");
  }

  /// For each strip, a thread needs n / 2 accumulators, keys / 2 scores and keys / 4 registers of packed weights.
  int registers_needed(int strips, int keys) const { return strips * (plan_.n / 2 + keys * 3 / 4) + 32; }

  void plan_warpgroups() {
    const int groups = plan_.m / 64;
    if (settings_.warps.value_or(4 * groups) != 4 * groups ||
        settings_.policy.value_or(WarpPolicy::full_row) != WarpPolicy::full_row) {
      refuse(settings_.warps.span, "under wgmma each warp has 16 queries, and all the keys",
             fmt::format("try ({}, FullRow)", 4 * groups));
    }
    plan_.consumer_groups = settings_.consumer_groups.value_or(groups) == 1 ? 1 : groups;
    if (settings_.consumer_groups.value_or(1) > std::max(groups, 2) ||
        (settings_.consumer_groups.value_or(1) > 1 && groups == 1)) {
      refuse(settings_.consumer_groups.span, fmt::format("a team has 64 queries, so {} make {}", plan_.m, groups),
             "leave it out");
    }
    plan_.warps_m = 4 * groups / plan_.consumer_groups;
    plan_.persistent = true;
    const int registers = setmaxnreg_counts(groups).second;
    if (groups > 1) std::tie(plan_.producer_registers, plan_.consumer_registers) = setmaxnreg_counts(groups);
    if (registers_needed(1, plan_.k) <= registers) return;
    int keys = plan_.k;
    while (registers_needed(1, keys) > registers) keys -= 16;
    refuse(settings_.place_of(settings_.k),
           fmt::format("{} queries by {} keys do not fit in the registers, with heads of up to {}", plan_.m, plan_.k,
                       plan_.n),
           fmt::format("try {}", keys));
  }

  /// The legal ways to arrange this many warps, each given as the number along the queries, in rising order.
  std::vector<int> grids(int warps) const {
    std::vector<int> legal;
    for (int down = 1; down <= warps && warps <= 16; ++down) {
      const int across = warps / down;
      if (down * across != warps || plan_.m % (16 * down) != 0 || plan_.k % (16 * across) != 0) continue;
      const int strips = plan_.m / down / 16, limit = std::min(255, 65536 / 32 / ((warps + 3) / 4 * 4));
      if (strips <= 2 && registers_needed(strips, plan_.k / across) + 16 <= limit) legal.push_back(down);
    }
    return legal;
  }

  int nearest_warps(int wanted) const {
    for (int distance = 0; distance <= 16; ++distance) {
      for (const int warps : {std::min(wanted, 16) + distance, std::min(wanted, 16) - distance}) {
        if (!grids(warps).empty()) return warps;
      }
    }
    refuse(settings_.place_of(settings_.k),
           fmt::format("{} queries by {} keys do not fit in the registers of any grid of warps", plan_.m, plan_.k),
           "try 128 queries by 64 keys");
  }

  void plan_warps() {
    const int warps = nearest_warps(settings_.warps.value_or(std::max(4, plan_.m / 32)));
    if (warps != settings_.warps.value_or(warps)) {
      refuse(
          settings_.warps.span,
          fmt::format("{} warps cannot share {} queries by {} keys: each needs 16 or 32 queries and a multiple of 16 "
                      "keys, within its registers",
                      *settings_.warps, plan_.m, plan_.k),
          fmt::format("try {}", warps));
    }
    const std::vector<int> legal = grids(warps);
    const auto oblongness = [&](int down) {
      const int rows = plan_.m / down, keys = plan_.k / (warps / down);
      return static_cast<double>(std::max(rows, keys)) / std::min(rows, keys);
    };
    const WarpPolicy policy = settings_.policy.value_or(WarpPolicy::full_row);
    plan_.warps_m = policy == WarpPolicy::full_row      ? legal.back()
                    : policy == WarpPolicy::full_column ? legal.front()
                                                        : *std::ranges::min_element(legal, {}, oblongness);
    plan_.warps_n = warps / plan_.warps_m;
  }

  void plan_split() {
    plan_.split = settings_.split.value_or(1);
    if (plan_.split > 1 && traits_.architecture < 90) {
      refuse(settings_.split.span, fmt::format("the parts of the keys form a cluster, which {} lacks", traits_.arch),
             "remove it: warps(4, FullCol) shares the keys among a block's warps");
    }
    if (plan_.split > max_cluster) {
      refuse(settings_.split.span,
             fmt::format("the parts of the keys form a cluster, which has at most {} blocks", max_cluster),
             fmt::format("try {}", max_cluster));
    }
    // A part sends, for each row, its accumulators and the softmax state that goes with them. The first keeps its own,
    // unless the warps go on to divide the columns of a few rows.
    plan_.staging_bytes = std::max(plan_.warps_n - (plan_.m <= matrix::most_sliced_rows ? 0 : 1), plan_.split - 1) *
                          plan_.m * (plan_.n + 16) * 4;
    if (plan_.staging_bytes > traits_.shared_limit()) {
      refuse(settings_.place_of(plan_.split > plan_.warps_n ? settings_.split : settings_.warps),
             fmt::format("merging the parts of the keys takes {} bytes of shared memory, and a block on {} has {}",
                         plan_.staging_bytes, traits_.arch, traits_.shared_limit()),
             "use fewer parts, or fewer queries");
    }
  }

  /// Lays out shared memory for these counts, and returns whether it fits.
  bool try_stages(int stages, int store_slots) {
    plan_.operands[0] = {.panel_bytes = 128,
                         .swizzled = true,
                         .slots = wgmma() && plan_.n <= 128 ? 2 : 1,
                         .box_rows = plan_.m,
                         .stage_bytes = 2 * plan_.m * plan_.n};
    plan_.operands[1] = {.panel_bytes = 128,
                         .swizzled = true,
                         .slots = stages,
                         .box_rows = plan_.k,
                         .stage_bytes = 4 * plan_.k * plan_.n};
    if (wgmma()) {
      plan_.store_slots = store_slots;
      plan_.store_columns = store_slots > 0 ? 64 : 0;
      plan_.staging_bytes = 0;
      for (const int bytes : traits_.output_bytes)
        plan_.staging_bytes += store_slots * plan_.m * plan_.store_columns * bytes;
      plan_.barrier_bytes = 2 * 32 + 16 * (2 + 2 * stages) + 8 * plan_.consumer_groups;  // Includes the two `Job`s.
    }
    return plan_.shared_bytes() <= traits_.shared_limit();
  }

  void plan_shared_memory() {
    const bool staged = std::ranges::all_of(traits_.output_bytes, [](int bytes) { return bytes == 2 || bytes == 4; }) &&
                        std::ssize(traits_.output_bytes) <= matrix::max_tensor_maps - 3;
    const auto fits = [&](int stages) {
      return (staged && (try_stages(stages, plan_.n / 64) || try_stages(stages, 1))) || try_stages(stages, 0);
    };
    const int wanted = settings_.stages.value_or(settings_.usual_stages > 0 ? settings_.usual_stages : 2);
    int stages = std::min(wanted, max_stages);
    while (stages > 0 && !fits(stages)) --stages;
    if (stages == wanted || (stages > 0 && !settings_.stages)) return;
    try_stages(std::min(wanted, 1024), 0);
    refuse(stages > 0 ? settings_.stages.span : settings_.place_of(settings_.k),
           wanted > max_stages
               ? fmt::format("a pipeline has at most {} stages", max_stages)
               : fmt::format(
                     "with heads of up to {} this kernel needs {} bytes of shared memory, and a block on {} has {}",
                     plan_.n, plan_.shared_bytes(), traits_.arch, traits_.shared_limit()),
           stages > 0 ? fmt::format("try {} stage{}", stages, stages > 1 ? "s" : "") : "use a smaller tile");
  }

  const Settings& settings_;
  const ProductTraits& traits_;
  MatrixPlan plan_;
};

Settings with_tile(Settings settings, Family family, int queries, int keys) {
  settings.family = family;
  settings.m = queries;
  settings.k = keys;
  return settings;
}

/// Decoding has few queries, so the keys are divided among a block's warps, and perhaps among a cluster's blocks.
void add_decoding_plans(std::vector<MatrixPlan>& plans, const Settings& given, const ProductTraits& traits, int width) {
  Settings settings = with_tile(given, Family::mma_sync, 16, 64);
  settings.usual_stages = width == 64 ? 4 : 3;
  const std::size_t first = plans.size();
  for (int parts = 1; parts <= (traits.architecture >= 90 ? max_cluster : 1); parts *= 2) {
    settings.split = parts;
    plans.push_back(AttentionPlanner(settings, traits, width).plan());
    plans.back().may_split = true;
  }
  // With the same shared memory these plans differ only in their launch, so they share one compilation.
  for (std::size_t i = first; i < plans.size(); ++i) plans[i].staging_bytes = plans.back().staging_bytes;
}

void add_plans(std::vector<MatrixPlan>& plans, const Settings& settings, const ProductTraits& traits, int width) {
  const bool suits_wgmma = traits.wgmma_obstacle().empty() && !settings.split && settings.m.value_or(64) % 64 == 0 &&
                           settings.warps.value_or(4) % 4 == 0;
  const Family family = settings.family.value_or(suits_wgmma ? Family::wgmma : Family::mma_sync);
  Settings own = settings;
  own.family = family;
  if (!settings.m) {
    const int most_keys = width <= 128 ? 128 : width <= 192 ? 96 : 80;
    own = family == Family::wgmma ? with_tile(own, family, width == 64 && !settings.warps ? 192 : 128, most_keys)
                                  : with_tile(own, family, 128, width == 64 ? 64 : 32);
    own.usual_stages = family == Family::wgmma ? 2 : 3;
  }
  plans.push_back(AttentionPlanner(own, traits, width).plan());
  if (!settings.m && settings.directives.size() == 1 && settings.family != Family::wgmma)
    add_decoding_plans(plans, settings, traits, width);
}

}  // namespace

std::vector<MatrixPlan> plan_attention(const Settings& settings, const ProductTraits& traits) {
  if (traits.head_size > matrix::max_head_size) {
    refuse(settings.span(),
           fmt::format("flash_attention takes heads of up to {} elements, and these have {}", matrix::max_head_size,
                       *traits.head_size),
           "use a schedule without it");
  }
  std::vector<MatrixPlan> plans;
  for (const int width : head_widths(traits)) add_plans(plans, settings, traits, width);
  return plans;
}

std::vector<MatrixPlan> plan_attention_fallbacks(const ProductTraits& traits) {
  Settings bare;
  bare.directives.emplace_back().name = "flash_attention";
  std::vector<MatrixPlan> plans;
  std::vector<int> widths = {head_widths(traits).back()};
  if (!traits.head_size) {
    add_plans(plans, bare, traits, matrix::max_head_size);
    widths.push_back(matrix::max_head_size);
  }
  for (const int width : widths) {
    MatrixPlan& plan =
        plans.emplace_back(AttentionPlanner(with_tile(bare, Family::mma_sync, 64, 32), traits, width).plan());
    plan.loads = traits.guarded_loads;
    plan.guarded = plan.ragged = true;
  }
  for (MatrixPlan& plan : plans) plan.is_fallback = true;
  return plans;
}

}  // namespace weft::tensor_core
