#include "dsl/kernel/tensor_core/plan/decoding_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "dsl/kernel/tensor_core/plan/warp_grid.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

constexpr int warp_depth = 128;
constexpr int max_warps = 32;
constexpr int max_stages = 8;

class DecodingPlanner {
 public:
  DecodingPlanner(const Settings& settings, const ProductTraits& traits) : settings_(settings), traits_(traits) {}

  MatrixPlan plan() {
    plan_.family = *settings_.family;
    plan_.loads = traits_.loads;
    plan_.ragged = traits_.output_bytes.empty();
    check_instruction(settings_, traits_);
    check_directives();
    plan_.m = *settings_.m == 8 ? 8 : tile_side(settings_.m, "m", 16, 256);
    plan_.n = tile_side(settings_.n, "n", 16 * warp_step(), 256);
    plan_.k = tile_side(settings_.k, "k", warp_depth, 16 * warp_depth);
    plan_.warps_k = plan_.k / warp_depth;
    plan_.group_rows = std::min(settings_.group_rows.value_or(2048 / plan_.m), 1024);
    plan_warps();
    plan_stages();
    plan_.store_columns = traits_.has_statistics ? std::gcd(plan_.n, 64) : 16;
    plan_.operands[0] = {.panel_bytes = 128,
                         .swizzled = true,
                         .slots = wgmma()       ? 3
                                  : is_staged() ? 2
                                                : 0,
                         .stage_bytes = plan_.m * plan_.k * 2};
    plan_.staging_bytes = plan_.warps_k * plan_.m * (plan_.n * traits_.products + 4) * 4;
    if (plan_.shared_bytes() > traits_.shared_limit()) {
      refuse(settings_.place_of(settings_.k),
             fmt::format("this kernel needs {} bytes of shared memory, and a block on {} has {}", plan_.shared_bytes(),
                         traits_.arch, traits_.shared_limit()),
             "use a smaller tile");
    }
    // The compiler is held to the registers that this many blocks leave, so that some load while others decode.
    const int warps = plan_.consumer_warps();
    while (registers_with(warps * (plan_.resident_blocks + 1)) >= registers() &&
           (plan_.resident_blocks + 1) * (plan_.shared_bytes() + 1024) <= traits_.shared_limit()) {
      ++plan_.resident_blocks;
    }
    return plan_;
  }

 private:
  bool wgmma() const { return plan_.family == Family::wgmma; }
  /// Whether a passes through shared memory. If not, see `OwnRow` in the kernels.
  bool is_staged() const { return plan_.m > 8 || plan_.warps_n > 1; }
  int warp_step() const { return wgmma() ? 4 : 1; }
  int strips() const { return plan_.n / 16 / plan_.warps_n; }

  int tile_side(const Setting<int>& side, const char* name, int step, int most) const {
    return tensor_core::tile_side(side, settings_.place_of(side), name, plan_.family, step, most);
  }

  void check_directives() const {
    for (const Directive& directive : settings_.directives) {
      static const std::set<std::string> taken = {"tensor_core", "warps", "pipeline", "group_tiles"};
      const bool says_more =
          (directive.name == "warps" && settings_.policy) || (directive.name == "pipeline" && settings_.stage);
      if (taken.contains(directive.name) && !says_more) continue;
      refuse(directive.span,
             fmt::format("{} is decoded in registers, so its kernel {}", traits_.operand_names[1][0],
                         says_more ? "takes only a number for " + directive.name : "has no " + directive.name),
             "it takes a tile, warps(count), pipeline(stages) and group_tiles(rows)");
    }
  }

  int words() const { return traits_.fetched_words.at(plan_.loads[1] == Load::runs ? 0 : 1); }
  int accumulators() const { return strips() * traits_.products * plan_.m / 2; }

  /// An estimate for one thread.
  int registers() const {
    const int staged = (plan_.m * plan_.k / 8 + plan_.threads() - 1) / plan_.threads() * 4;
    if (!is_staged()) return accumulators() + 2 * strips() * (plan_.operands[1].slots * words() + 4) + 42;
    return accumulators() + plan_.operands[1].slots * (staged + 2 * strips() * words()) +
           strips() * traits_.products * (wgmma() ? 24 : 16) + (plan_.operands[1].slots > 1 ? 36 : 24);
  }

  /// Sets the warps along n, and returns whether there is such a grid.
  bool try_warps(int warps) {
    if (warps % (plan_.warps_k * warp_step()) != 0 || warps > max_warps || !std::has_single_bit(1U * warps))
      return false;
    plan_.warps_n = warps / plan_.warps_k;
    return plan_.n % (16 * plan_.warps_n) == 0 && accumulators() + 48 <= registers_with(warps);
  }

  void plan_warps() {
    const int wanted = settings_.warps.value_or(8);
    int nearest = 0;
    for (int warps = max_warps; warps > 0; --warps) {
      if (try_warps(warps) && (nearest == 0 || std::abs(warps - wanted) < std::abs(nearest - wanted))) nearest = warps;
    }
    if (nearest == 0) {
      refuse(settings_.place_of(settings_.m),
             fmt::format("the sums of a {}×{}×{} tile do not fit in the registers of any grid of warps", plan_.m,
                         plan_.n, plan_.k),
             "use a smaller tile");
    }
    if (settings_.warps && nearest != wanted) {
      refuse(
          settings_.warps.span,
          fmt::format("{} warps cannot share a {}×{}×{} tile: each takes {} of k and a multiple of 16 columns, whose "
                      "sums must fit in its registers, and their number is a power of two{}",
                      wanted, plan_.m, plan_.n, plan_.k, warp_depth,
                      wgmma() ? ", and wgmma takes them in fours along n" : ""),
          fmt::format("try {}", nearest));
    }
    try_warps(nearest);
  }

  void plan_stages() {
    if (settings_.stages.value_or(1) > max_stages) {
      refuse(settings_.stages.span, fmt::format("registers hold at most {} stages", max_stages), "try 3");
    }
    int& stages = plan_.operands[1].slots;
    stages = settings_.stages.value_or(settings_.usual_stages > 0 ? settings_.usual_stages : 2);
    while (!settings_.stages && stages > 1 && registers() > registers_with(plan_.consumer_warps())) --stages;
  }

  const Settings& settings_;
  const ProductTraits& traits_;
  MatrixPlan plan_;
};

}  // namespace

MatrixPlan plan_decoding(const Settings& settings, const ProductTraits& traits) {
  return DecodingPlanner(settings, traits).plan();
}

}  // namespace weft::tensor_core
