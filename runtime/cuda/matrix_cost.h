#pragma once

#include <array>

#include "runtime/cuda/matrix_package.h"

/// The cost model of tensor-core kernels, which only has to rank kernels for one shape. The compiler stores each
/// kernel's Cost in its package, a launch picks the kernel with the fewest cycles, and the tuner tries the tiles in
/// that order.
namespace weft::matrix {

/// What one more kernel in the stream costs, however little it does.
inline constexpr double launch_gap_cycles = 2400;

/// What the model needs to know of a kernel. For attention, m counts queries, n a head's elements and k keys.
struct Tiling {
  bool is_wgmma = false;
  int m = 0, n = 0, k = 0;  ///< What one block multiplies in a step. With two products, n counts the columns of both.
  int cluster_m = 1, cluster_n = 1, split_k = 1;
  int operand_bytes = 2;              ///< The size of one element.
  int stored_bytes = 0;               ///< The size of a block's tile, over all the outputs.
  bool is_ping_pong = false;          ///< Whether one group of warps runs its epilogue while another multiplies.
  std::array<double, 2> gathering{};  ///< The cycles that it takes to gather an element of a and of b, if they are.
  bool waits_for_loads = false;       ///< Whether each step takes as long as a trip to memory for each operand.
  bool promotes = false;              ///< Whether its partial sums are added in f32.
  double fetched_bytes = 0;           ///< For each element of b, if that is decoded.
  bool stages_a = true;               ///< Whether a then passes through shared memory.
  int stages = 1, resident_blocks = 1;
};

Cost product_cost(const Tiling& tiling);
Cost decoding_cost(const Tiling& tiling);
Cost attention_cost(const Tiling& tiling);

/// What the model needs to know of one launch.
struct LaunchShape {
  long long tiles = 0;  ///< A tile is what one cluster computes.
  long long m = 0, k = 0;
  bool is_attention = false;
  int straddling_operands = 0;  ///< How many operands have rows that are not aligned to cache lines.
  long long part_bytes = 0;     ///< The size of the sums of one part of k, or 0 if k cannot be cut.
};

double estimate_cycles(const Variant& variant, const LaunchShape& shape, int multiprocessors, int parts = 1);

/// The number of parts of k with the fewest cycles. None of them is empty.
int best_parts(const Variant& variant, const LaunchShape& shape, int multiprocessors);

/// For copying operands into aligned rows of this many bytes in all.
double packing_cycles(double bytes, int multiprocessors);

}  // namespace weft::matrix
