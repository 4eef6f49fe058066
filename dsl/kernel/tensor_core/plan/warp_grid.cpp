#include "dsl/kernel/tensor_core/plan/warp_grid.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

constexpr int max_warps = 32;
constexpr int max_warpgroups = 4;
/// The registers that a thread needs beside its accumulators, for addresses and the epilogue.
constexpr int spare_registers = 32;

struct Grid {
  int m, n;
};

class WarpGridSearch {
 public:
  WarpGridSearch(const MatrixPlan& plan, const ProductTraits& traits) : plan_(plan), traits_(traits) {}

  std::vector<Grid> grids(int warps) const {
    std::vector<Grid> legal;
    for (int m = 1; m <= std::min(warps, max_warps); ++m) {
      const int n = warps / m;
      // One wgmma covers both fused products, so their columns cannot be divided among warpgroups.
      const bool suits_wgmma = m % 4 == 0 && (traits_.products == 1 || n == 1);
      if (m * n == warps && plan_.m % (16 * m) == 0 && plan_.n % (8 * std::int64_t{n}) == 0 &&
          (!wgmma() || suits_wgmma)) {
        legal.push_back({m, n});
      }
    }
    return legal;
  }

  /// Promotion adds partial sums: for wgmma those of one strip, beside its scales.
  int accumulators(int warps) const {
    const int sums = plan_.m * plan_.n * traits_.products / (32 * warps);
    if (plan_.period == 0) return sums;
    const int strip = std::min(sums, plan_.n * traits_.products / 2);
    return sums + (wgmma() ? strip : sums) + (traits_.scales_each_column ? strip / 2 : 0);
  }
  int most_warps() const { return wgmma() ? 4 * (max_warpgroups / plan_.consumer_groups) : max_warps; }
  int max_accumulators(int warps) const {
    if (!wgmma()) return registers_with(warps) - spare_registers;
    // ptxas must fit a wgmma into a thread's registers at launch. With up to two warpgroups, even the widest fits.
    const int consumers = warps * plan_.consumer_groups;
    return (consumers <= 8 ? setmaxnreg_counts(consumers / 4, plan_.gathers()).second : registers_with(consumers + 4)) -
           spare_registers;
  }
  bool works(int warps) const {
    return warps <= most_warps() && !grids(warps).empty() && accumulators(warps) <= max_accumulators(warps);
  }

  /// The legal number of warps that is nearest to `wanted`, or 0 if there is none.
  int nearest(int wanted) const {
    int best = 0;
    for (int warps = max_warps; warps > 0; --warps) {
      if (works(warps) && (best == 0 || std::abs(warps - wanted) < std::abs(best - wanted))) best = warps;
    }
    return best;
  }

  /// The default number of warps. 128 accumulators for each thread make the best use of each load. A cooperative kernel
  /// gets at least two warpgroups if it can, so that one issues while the other waits.
  int usual() const {
    const bool pair = wgmma() && plan_.consumer_groups == 1 && plan_.m % 128 == 0;
    return nearest(std::max(pair ? 8 : 4, plan_.m * plan_.n * traits_.products / (32 * 128)));
  }

 private:
  bool wgmma() const { return plan_.family == Family::wgmma; }

  const MatrixPlan& plan_;
  const ProductTraits& traits_;
};

[[noreturn]] void refuse_warps(const WarpGridSearch& search, const MatrixPlan& plan, const Settings& settings,
                               const ProductTraits& traits) {
  const std::string tile = fmt::format("a {}×{} tile", plan.m, plan.n);
  const int nearest = search.nearest(settings.warps.value_or(4));
  if (nearest == 0) {
    MatrixPlan smaller = plan;
    while (smaller.n > 8 && WarpGridSearch(smaller, traits).nearest(4) == 0) smaller.n -= 8;
    refuse(settings.n.span.source ? settings.n.span : settings.span(),
           fmt::format("the sums of {}{} do not fit in the registers of any grid of warps", tile,
                       plan.consumer_groups > 1 ? fmt::format(" for each of {} teams", plan.consumer_groups) : ""),
           fmt::format("try {} columns", smaller.n));
  }
  const int warps = *settings.warps;
  std::string cause;
  if (warps > search.most_warps()) {
    cause = fmt::format("{} warps are more than the {} that a team may have", warps, search.most_warps());
  } else if (search.grids(warps).empty()) {
    cause = fmt::format("{} warps cannot share {}: each needs a multiple of 16 rows and of 8 columns{}", warps, tile,
                        plan.family == Family::wgmma ? ", and wgmma takes them in fours along m" : "");
  } else {
    cause = fmt::format("with {} warps on {} each thread has {} sums, and registers for {}", warps, tile,
                        search.accumulators(warps), search.max_accumulators(warps));
  }
  refuse(settings.warps.span, cause, fmt::format("try {}", nearest));
}

}  // namespace

int registers_with(int warps) { return std::min(255, 512 / ((warps + 3) / 4) / 8 * 8); }

std::pair<int, int> setmaxnreg_counts(int warpgroups, bool gathers) {
  constexpr std::pair<int, int> table[max_warpgroups] = {{0, 255}, {40, 232}, {32, 160}, {32, 112}};
  constexpr std::pair<int, int> gathering[max_warpgroups] = {{0, 255}, {88, 208}, {56, 152}, {64, 104}};
  return (gathers ? gathering : table)[warpgroups - 1];
}

void plan_warps(MatrixPlan& plan, const Settings& settings, const ProductTraits& traits) {
  const bool wgmma = plan.family == Family::wgmma;
  if (plan.consumer_groups > max_warpgroups) {
    refuse(settings.consumer_groups.span, fmt::format("{} teams do not fit in a block", plan.consumer_groups),
           fmt::format("try {} teams", max_warpgroups));
  }
  const WarpGridSearch search(plan, traits);
  const int warps = settings.warps.value_or(search.usual());
  if (warps == 0 || !search.works(warps)) refuse_warps(search, plan, settings, traits);

  const std::vector<Grid> grids = search.grids(warps);
  const auto oblongness = [&](const Grid& grid) {
    const int rows = plan.m / grid.m, columns = plan.n / grid.n;
    return static_cast<double>(std::max(rows, columns)) / std::min(rows, columns);
  };
  const WarpPolicy policy = settings.policy.value_or(wgmma ? WarpPolicy::full_row : WarpPolicy::square);
  const Grid grid = policy == WarpPolicy::full_row      ? grids.back()
                    : policy == WarpPolicy::full_column ? grids.front()
                                                        : *std::ranges::min_element(grids, {}, oblongness);
  plan.warps_m = grid.m;
  plan.warps_n = grid.n;

  const int consumers = plan.consumer_warps();
  if (wgmma && consumers > 4 && search.accumulators(warps) + 2 * spare_registers > registers_with(consumers + 1)) {
    std::tie(plan.producer_registers, plan.consumer_registers) = setmaxnreg_counts(consumers / 4, plan.gathers());
  }
}

}  // namespace weft::tensor_core
