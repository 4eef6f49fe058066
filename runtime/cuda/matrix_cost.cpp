#include "runtime/cuda/matrix_cost.h"

#include <algorithm>
#include <cmath>

// The constants are what one multiprocessor of an H100 does in a cycle. Those for wgmma products are fitted to the
// times of every default tile on some 200 products and convolutions, on an H100.
namespace weft::matrix {

Cost product_cost(const Tiling& tiling) {
  const double loaded_bytes = tiling.is_wgmma ? 61 : 64;
  constexpr double stored_bytes = 32;
  const double rows = tiling.m, columns = tiling.n, depth_bytes = tiling.k * tiling.operand_bytes;
  // A narrow wgmma waits for shared memory, from which it reads 64 rows of a beside its columns of b.
  double multiply =
      rows * depth_bytes * (tiling.is_wgmma ? std::max(columns / 4096, (64 + columns) / 8000) : columns / 2400);
  if (tiling.is_ping_pong) multiply *= 1.08;
  if (tiling.promotes) multiply *= 1.1;
  // The warps that gather take this long to issue a step's copies.
  const double gathered = (tiling.gathering[0] > 0 ? rows : 0) + (tiling.gathering[1] > 0 ? columns : 0);
  if (gathered > 0) multiply = std::max(multiply, 130 + gathered * depth_bytes / 62);
  const auto load_of = [&](double lines, int sharers, double gathering) {
    return gathering > 0 ? lines * tiling.k * gathering : lines / sharers * depth_bytes / loaded_bytes;
  };
  const double load =
      load_of(rows, tiling.cluster_n, tiling.gathering[0]) + load_of(columns, tiling.cluster_m, tiling.gathering[1]);
  const double store = tiling.stored_bytes / stored_bytes;
  if (tiling.waits_for_loads) return {0, static_cast<float>(200 + store), 1200, 0};
  const bool has_cluster = tiling.cluster_m * tiling.cluster_n * tiling.split_k > 1;
  // Ping-pong hides every epilogue but the last.
  return {static_cast<float>((has_cluster ? 200 : 0) + (tiling.is_ping_pong ? store : 0)),
          static_cast<float>(200 + (tiling.split_k > 1 ? 2280 : 0) + (tiling.is_ping_pong ? 0 : store)),
          static_cast<float>(multiply), static_cast<float>(load)};
}

Cost decoding_cost(const Tiling& tiling) {
  const double elements = 1.0 * tiling.n * tiling.k;
  const double decode =
      elements * (1 + 2 * tiling.fetched_bytes) / 68 + tiling.m * tiling.k / (tiling.stages_a ? 28.0 : 56);
  const double multiply = elements * tiling.m / (tiling.is_wgmma ? 3600 : 2000);
  // A lone block's tensor cores idle while it decodes.
  const double step = std::max((decode + multiply) * (tiling.resident_blocks > 1 ? 1 : 1.25), 1.9 * multiply);
  return {.tile_cycles = static_cast<float>(600 + tiling.stored_bytes / 16.0),
          .multiply_cycles = static_cast<float>(step),
          .load_cycles = static_cast<float>(elements * tiling.fetched_bytes / 14.3),
          .waiting_cycles = (tiling.stages_a ? 1550.0F : 2300) / static_cast<float>(tiling.stages),
          .resident_blocks = static_cast<float>(tiling.resident_blocks)};
}

Cost attention_cost(const Tiling& tiling) {
  // With few rows, mma.sync waits for its own results.
  const float multiplied = tiling.is_wgmma ? 1400 : tiling.m > 16 ? 700 : 250;
  constexpr float loaded_bytes = 48;
  const auto keys = static_cast<float>(tiling.k * tiling.n);
  return {.launch_cycles = tiling.split_k > 1 ? 1500.0F + 100 * static_cast<float>(tiling.split_k) : 0,
          .tile_cycles = tiling.is_wgmma ? 1000.0F : 1500.0F,
          .multiply_cycles = 2 * static_cast<float>(tiling.m) * keys / multiplied,
          .load_cycles = 4 * keys / loaded_bytes};
}

double estimate_cycles(const Variant& variant, const LaunchShape& shape, int multiprocessors, int parts) {
  const Cost& cost = variant.cost;
  const auto tiles = static_cast<double>(shape.tiles) * parts;
  const double at_once = std::max(multiprocessors / variant.cluster, 1U), waves = std::ceil(tiles / at_once);
  const double steps = std::ceil(static_cast<double>(shape.k) / variant.k / parts);
  double load = cost.load_cycles * (1 + 0.6 * shape.straddling_operands);
  if (!shape.is_attention) {
    // Rows past m are not loaded, and a multiprocessor that has the L2 cache to itself loads three times as fast.
    const auto rows = static_cast<double>(std::min<long long>(shape.m, variant.m));
    const double busy = tiles / (std::max(waves, 1.0) * at_once);
    load *= (rows + variant.n) / (variant.m + variant.n) * (1 + 2 * busy) / 3;
  }
  const double step = std::max<double>(cost.multiply_cycles, load) + 0.16 * load;
  // The parts' sums are written and read again, by a second kernel whose threads add them one after another.
  const double finish =
      launch_gap_cycles + parts * (25 + static_cast<double>(shape.part_bytes) / (8.0 * multiprocessors));
  const double waiting = std::ceil(waves / std::max(cost.resident_blocks, 1.0F)) * cost.waiting_cycles;
  return cost.launch_cycles + waves * cost.tile_cycles + steps * std::max(waves * step, waiting) +
         (parts > 1 ? finish : 0);
}

int best_parts(const Variant& variant, const LaunchShape& shape, int multiprocessors) {
  if (shape.part_bytes == 0 || shape.tiles == 0) return 1;
  const long long steps = (shape.k + variant.k - 1) / variant.k, at_once = multiprocessors / variant.cluster;
  int best = 1;
  // Each candidate nearly fills a whole number of waves.
  for (int waves = 1; waves <= 4; ++waves) {
    const long long most = std::min(waves * at_once / shape.tiles, steps / 2);
    if (most < 2) continue;
    const long long share = (steps + most - 1) / most;
    const auto parts = static_cast<int>((steps + share - 1) / share);
    if (estimate_cycles(variant, shape, multiprocessors, parts) <
        estimate_cycles(variant, shape, multiprocessors, best))
      best = parts;
  }
  return best;
}

double packing_cycles(double bytes, int multiprocessors) {
  return bytes == 0 ? 0 : launch_gap_cycles + bytes / (6.0 * multiprocessors);
}

}  // namespace weft::matrix
