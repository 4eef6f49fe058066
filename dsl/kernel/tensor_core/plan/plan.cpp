#include "dsl/kernel/tensor_core/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "dsl/kernel/tensor_core/plan/decoding_plan.h"
#include "dsl/kernel/tensor_core/plan/pipeline.h"
#include "dsl/kernel/tensor_core/plan/warp_grid.h"
#include "runtime/cuda/matrix_package.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

/// The longest side of a TMA box, and the widest wgmma.
constexpr int max_tile_side = 256;
constexpr int max_group_rows = 1024;
constexpr int longest_period = 128;

int nearest_multiple(int value, int step, int most) {
  return std::clamp((std::min(value, most) + step / 2) / step * step, step, most / step * step);
}

class ProductPlanner {
 public:
  ProductPlanner(const Settings& settings, const ProductTraits& traits) : settings_(settings), traits_(traits) {}

  MatrixPlan plan() {
    plan_.family = *settings_.family;
    plan_.loads = traits_.loads;
    plan_.ragged = traits_.output_bytes.empty();  // Only an output makes sure that n is even.
    check_family();
    plan_.m = tile_side(settings_.m, "m", wgmma() ? 64 : 16, max_tile_side);
    plan_.n = tile_side(settings_.n, "n", 8, max_tile_side / (wgmma() ? traits_.products : 1));
    plan_.k = tile_side(settings_.k, "k", 32 / traits_.element_bytes, max_tile_side);
    if (traits_.promotes(settings_)) plan_.period = std::gcd(std::gcd(plan_.k, traits_.scale_block), longest_period);
    plan_blocks();
    plan_warps(plan_, settings_, traits_);
    check_swizzled_names();
    plan_operand(0);
    plan_operand(1);
    plan_shared_memory();
    check_split();
    return plan_;
  }

 private:
  bool wgmma() const { return plan_.family == Family::wgmma; }

  void check_family() const {
    check_instruction(settings_, traits_);
    if (wgmma() && settings_.stage) {
      refuse(settings_.stage.span, "under wgmma a producer warp makes the copies, so they have no order in the loop",
             "give a number of stages, or use MmaSync");
    }
    for (const Directive& directive : settings_.directives) {
      static const std::set<std::string> of_wgmma = {"warp_specialize", "cluster", "split_k", "persistent",
                                                     "tma_store"};
      if (wgmma() || !of_wgmma.contains(directive.name)) continue;
      const std::string obstacle = traits_.wgmma_obstacle();
      refuse(directive.span, fmt::format("{} is for wgmma, and this kernel uses mma.sync", directive.name),
             obstacle.empty() ? "remove it, or use Wgmma" : "remove it: " + obstacle);
    }
  }

  int tile_side(const Setting<int>& side, const char* name, int step, int most) const {
    return tensor_core::tile_side(side, settings_.place_of(side), name, plan_.family, step, most);
  }

  void plan_blocks() {
    plan_.consumer_groups = settings_.consumer_groups.value_or(1);
    plan_.cluster_m = settings_.cluster_m.value_or(1);
    plan_.cluster_n = settings_.cluster_n.value_or(1);
    plan_.split = settings_.split.value_or(1);
    plan_.persistent = wgmma() && settings_.persistent.value_or(plan_.split == 1);
    if (const std::int64_t blocks = std::int64_t{plan_.cluster_m} * plan_.cluster_n; blocks > max_cluster) {
      refuse(settings_.cluster_m.span, fmt::format("a cluster has at most {} blocks, not {}", max_cluster, blocks),
             "try (2, 1)");
    }
    if (plan_.split > max_cluster) {
      refuse(settings_.split.span,
             fmt::format("the parts of k form a cluster, which has at most {} blocks", max_cluster),
             fmt::format("try {}", max_cluster));
    }
    if (plan_.split > 1 && (plan_.cluster_blocks() > plan_.split || plan_.consumer_groups > 1 || plan_.persistent)) {
      refuse(settings_.place_of(settings_.split),
             "split_k gives each tile a cluster of its own, which ends with the tile",
             "use it without cluster, PingPong and persistent");
    }
    if (plan_.consumer_groups > 1 && !plan_.persistent) {
      refuse(settings_.persistent.span, "PingPong needs a tile for each team, and this block has only one",
             "use persistent()");
    }
    plan_.group_rows = settings_.group_rows.value_or(nearest_multiple(2048 / plan_.m, plan_.cluster_m, max_group_rows));
    if (plan_.group_rows % plan_.cluster_m != 0 || plan_.group_rows > max_group_rows) {
      refuse(settings_.group_rows.span,
             fmt::format("a group must have whole clusters of {} rows of tiles, and at most {} rows", plan_.cluster_m,
                         max_group_rows),
             fmt::format("try {}", nearest_multiple(plan_.group_rows, plan_.cluster_m, max_group_rows)));
    }
  }

  void check_swizzled_names() const {
    std::vector<std::string> names = traits_.operand_names[0];
    names.insert(names.end(), traits_.operand_names[1].begin(), traits_.operand_names[1].end());
    for (const Settings::Swizzle& swizzle : settings_.swizzles) {
      if (std::ranges::count(names, swizzle.operand.text) > 0) continue;
      refuse(swizzle.operand.span, fmt::format("{} is no operand of this product", swizzle.operand.text),
             suggest(swizzle.operand.text, names, "operands"));
    }
  }

  Setting<int> given_swizzle(int operand) const {
    Setting<int> bytes;
    for (const Settings::Swizzle& swizzle : settings_.swizzles) {
      if (std::ranges::count(traits_.operand_names[operand], swizzle.operand.text) == 0) continue;
      if (bytes)
        refuse(swizzle.operand.span, swizzle.operand.text + "'s tile already has a swizzle", "keep one of them");
      bytes = swizzle.bytes;
    }
    return bytes;
  }

  void plan_operand(int index) {
    MatrixPlan::Operand& operand = plan_.operands[index];
    const bool k_major = traits_.k_major[index];
    const int extent = index == 0 ? plan_.m : plan_.n, parts = index == 0 ? 1 : traits_.products;
    const int rows = k_major ? extent : plan_.k, row_bytes = (k_major ? plan_.k : extent) * traits_.element_bytes;
    // A warpgroup's columns must start at the edge of a panel.
    const int run = row_bytes / (wgmma() && !k_major && index == 1 ? plan_.warps_n : 1);
    const int widest = std::gcd(run, 128) < 32 ? 0 : std::gcd(run, 128);
    const Setting<int> given = given_swizzle(index);
    if (given.value_or(0) > widest) {
      refuse(given.span,
             fmt::format("a swizzle of {} bytes does not divide the {}-byte rows of {}'s tile", *given, run,
                         traits_.operand_names[index][0]),
             widest == 0 ? "try None" : fmt::format("try Bytes{}", widest));
    }
    const int swizzle = given.value_or(widest);
    operand.swizzled = swizzle > 0;
    operand.panel_bytes = swizzle > 0 ? swizzle : wgmma() ? 16 : row_bytes;
    operand.stage_bytes = (rows * row_bytes * parts + 1023) / 1024 * 1024;
    if (!wgmma() || plan_.loads[index] != Load::view) return;

    // The blocks that share the operand load equal numbers of boxes, of whole groups of 8 rows.
    const int sharers = index == 0 ? plan_.cluster_n : plan_.cluster_m;
    const int down = sharers / std::gcd(sharers, parts * row_bytes / operand.panel_bytes);
    if (rows % (8 * down) != 0) {
      refuse(settings_.place_of(index == 0 ? settings_.cluster_n : settings_.cluster_m),
             fmt::format("{} blocks cannot share the loading of {}'s tile, which has {} rows", sharers,
                         traits_.operand_names[index][0], rows),
             fmt::format("try {}", std::gcd(sharers, rows / 8)));
    }
    operand.box_rows = rows / down;
  }

  /// The ways to store, best first. Each gives the columns and slots of the staging buffers, or zeros for direct
  /// stores.
  std::vector<std::pair<int, int>> store_choices() const {
    if (!settings_.tma_store.value_or(!traits_.output_bytes.empty())) return {{0, 0}};
    const int warp_columns = plan_.n / plan_.warps_n;
    const int most_outputs = matrix::max_tensor_maps - 1 - traits_.products;
    const bool possible =
        !traits_.output_bytes.empty() &&
        std::ranges::all_of(traits_.output_bytes, [](int bytes) { return bytes == 2 || bytes == 4; }) &&
        std::ssize(traits_.output_bytes) <= most_outputs && warp_columns % 16 == 0;
    if (!possible && !settings_.tma_store) return {{0, 0}};
    if (!possible) {
      refuse(
          settings_.tma_store.span,
          fmt::format("tma_store needs at most {} outputs of 16 or 32 bits, and a multiple of 16 columns for each warp",
                      most_outputs),
          "remove it");
    }
    const int widest = std::gcd(warp_columns, 64);
    if (const Setting<int>& columns = settings_.store_columns) {
      if (widest % *columns != 0 || *columns < 16) {
        refuse(columns.span,
               fmt::format("a stored piece has 16, 32 or 64 of a warp's {} columns, not {}", warp_columns, *columns),
               fmt::format("try {}", std::min(widest, *columns < 24   ? 16
                                                      : *columns < 48 ? 32
                                                                      : 64)));
      }
      if (*settings_.store_slots > max_stages) {
        refuse(settings_.store_slots.span, fmt::format("a warp may have at most {} slots", max_stages), "try 2");
      }
      return {{*columns, *settings_.store_slots}};
    }
    // Rows of 128 bytes matter more than a second slot.
    std::vector<std::pair<int, int>> choices;
    for (int columns = std::min(widest, 128 / std::ranges::min(traits_.output_bytes)); columns >= 16; columns /= 2) {
      if (wgmma()) choices.emplace_back(columns, 2);
      choices.emplace_back(columns, 1);
    }
    if (!settings_.tma_store) choices.emplace_back(0, 0);
    return choices;
  }

  int bytes_a_point() const { return std::reduce(traits_.output_bytes.begin(), traits_.output_bytes.end()); }

  /// Lays out shared memory for these choices, and returns whether it fits.
  bool try_stages(int stages, const std::pair<int, int>& store) {
    std::tie(plan_.store_columns, plan_.store_slots) = store;
    plan_.staging_bytes = plan_.consumer_warps() * plan_.store_slots * 16 * plan_.store_columns * bytes_a_point();
    if (settings_.stage) {
      plan_statements(plan_, settings_.stage, settings_.order);
    } else {
      plan_stages(plan_, stages);
    }
    plan_.barrier_bytes = 8 * (2 * plan_.operands[0].slots + plan_.consumer_groups);
    return plan_.shared_bytes() <= traits_.shared_limit();
  }

  void plan_shared_memory() {
    if (settings_.stages.value_or(1) > max_stages) {
      refuse(settings_.stages.span, fmt::format("a pipeline has at most {} stages", max_stages),
             fmt::format("try {}", max_stages));
    }
    const std::vector<std::pair<int, int>> stores = store_choices();
    const int wanted = settings_.stages.value_or(settings_.usual_stages > 0 ? settings_.usual_stages : wgmma() ? 8 : 3);
    int stages = wanted;
    const auto fits = [&](const std::pair<int, int>& store) { return try_stages(stages, store); };
    // Stages beyond the fourth are worth less than the best way to store, so give them up first.
    while (!settings_.stages && stages > 4 && !fits(stores.front())) --stages;
    while (stages > 0 && std::ranges::none_of(stores, fits)) --stages;
    if (stages == wanted || (stages > 0 && !settings_.stages)) return;

    try_stages(settings_.stages.value_or(1), stores.back());
    refuse(settings_.stage ? settings_.stage.span
           : stages > 0    ? settings_.stages.span
                           : settings_.place_of(settings_.k),
           fmt::format("this kernel needs {} bytes of shared memory, and a block on {} has {}", plan_.shared_bytes(),
                       traits_.arch, traits_.shared_limit()),
           stages > 0 ? fmt::format("try {} stage{}", stages, stages > 1 ? "s" : "")
                      : "use fewer slots, or a smaller tile");
  }

  void check_split() const {
    const int part_bytes = plan_.m * plan_.n * traits_.products * 4;
    const int room = plan_.operands[0].slots * (plan_.operands[0].stage_bytes + plan_.operands[1].stage_bytes);
    if ((plan_.split - 1) * part_bytes <= room) return;
    refuse(settings_.place_of(settings_.split),
           fmt::format("the sums of {} more parts take {} bytes, and the stages that hold them have {}",
                       plan_.split - 1, (plan_.split - 1) * part_bytes, room),
           fmt::format("try {}, or more stages", room / part_bytes + 1));
  }

  const Settings& settings_;
  const ProductTraits& traits_;
  MatrixPlan plan_;
};

}  // namespace

std::string ProductTraits::wgmma_obstacle() const {
  if (arch != "sm_90a") return fmt::format("wgmma needs sm_90a, and the target is {}", arch);
  if (element_bytes == 4 && !(k_major[0] && k_major[1]))
    return "wgmma takes f32 operands only if both are contiguous along k";
  if (uses(Load::elements)) return "wgmma gathers an operand only if that is contiguous along one of its variables";
  if (uses(Load::chunks) && element_bytes == 4) return "wgmma does not gather f32 operands";
  if (uses(Load::chunks) && is_attention) return "attention on wgmma does not gather keys or values";
  return "";
}

int MatrixPlan::threads() const {
  // Registers move a warpgroup at a time, and a whole one gathers.
  const int producers = !uses_tma() ? 0 : producer_registers > 0 || gathers() ? 4 : 1;
  return 32 * (consumer_warps() + producers);
}

int MatrixPlan::shared_bytes() const {
  const int ring = operands[0].slots * operands[0].stage_bytes + operands[1].slots * operands[1].stage_bytes;
  // A block with no producer has one tile, so its epilogue can use the operands' slots.
  if (!uses_tma()) return std::max(ring, staging_bytes);
  return ring + staging_bytes + barrier_bytes;
}

void check_instruction(const Settings& settings, const ProductTraits& traits) {
  if (const std::string obstacle = traits.wgmma_obstacle(); settings.family == Family::wgmma && !obstacle.empty()) {
    refuse(settings.place_of(settings.family), obstacle, "use MmaSync, or leave the family out");
  }
}

void check_accumulation(const Settings& settings, const ProductTraits& traits) {
  if (!settings.fast_accumulate || (traits.has_byte_floats && traits.scale_block == 0)) return;
  refuse(settings.fast_accumulate.span,
         traits.has_byte_floats ? "scales for blocks of k are applied as the partial sums are promoted"
                                : "fast_accumulate is for a product of 8-bit floats",
         "remove it");
}

int tile_side(const Setting<int>& side, const Span& place, const char* name, Family family, int step, int most) {
  if (*side % step == 0 && *side <= most) return *side;
  refuse(place,
         *side > most ? fmt::format("the tile's {} is {}, and may be at most {}", name, *side, most)
                      : fmt::format("the tile's {} is {}, and {} needs a multiple of {}", name, *side,
                                    family == Family::wgmma ? "wgmma" : "mma.sync", step),
         fmt::format("try {}", nearest_multiple(*side, step, most)));
}

MatrixPlan make_plan(const Settings& settings, const ProductTraits& traits) {
  return traits.decodes() ? plan_decoding(settings, traits) : ProductPlanner(settings, traits).plan();
}

}  // namespace weft::tensor_core
