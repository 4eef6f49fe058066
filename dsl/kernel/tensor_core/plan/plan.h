#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/settings.h"
#include "dsl/kernel/tensor_core/support.h"

namespace weft::tensor_core {

inline constexpr int max_cluster = 8;

/// How a kernel finds an operand's elements.
enum class Load {
  view,        ///< By strides, with TMA or cp.async.
  chunks,      ///< From its indices, for each 16 bytes.
  elements,    ///< From its indices, one by one.
  runs,        ///< It is decoded in runs along k, from loads of up to 16 bytes.
  loose_runs,  ///< The same, from loads of single elements.
};

/// What planning needs to know of a product and its target.
struct ProductTraits {
  std::string arch;
  int architecture = 0;  ///< The number in `arch`.
  int element_bytes = 2;
  int products = 1;
  std::array<bool, 2> k_major{};                          ///< For a and b, whether k is contiguous in memory.
  std::array<std::vector<std::string>, 2> operand_names;  ///< As a schedule may spell them.
  std::vector<int> output_bytes;
  std::vector<Load> loads, guarded_loads;  ///< For each operand, the fastest way and one that always works.
  bool has_chosen_operand = false;         ///< Whether the batches choose among an operand's matrices.
  bool is_attention = false;
  bool has_statistics = false;
  bool has_byte_floats = false;
  bool sums_bytes_in_f32 = false;      ///< So its partial sums may have to be promoted.
  int scale_block = 0;                 ///< The values of k that share their scales, or 0 if all do.
  bool scales_each_column = false;     ///< Whether such a scale changes from one column to the next.
  std::array<int, 2> fetched_words{};  ///< By a run, for `Load::runs` and for `Load::loose_runs`.
  std::optional<int> head_size;        ///< For attention, if it is known at compile time.

  bool uses(Load load) const { return std::ranges::count(loads, load) > 0; }
  bool promotes(const Settings& settings) const {
    return sums_bytes_in_f32 && !settings.fast_accumulate.value_or(false);
  }
  bool decodes() const { return uses(Load::runs) || uses(Load::loose_runs); }
  int shared_limit() const { return block_shared_bytes(architecture); }
  /// The reason why wgmma cannot compute this product, or an empty string if it can.
  std::string wgmma_obstacle() const;
};

/// The complete, validated configuration of one kernel. For attention, m counts queries, n a head's elements and k
/// keys. The `warps_n` warps then divide the keys, operand 0 is q, and operand 1 is k and v together.
struct MatrixPlan {
  struct Operand {
    int panel_bytes = 0;
    bool swizzled = false;
    int slots = 1;
    int box_rows = 0;  ///< The rows of one TMA load.
    int stage_bytes = 0;
  };
  /// When a statement of the loop body runs: `stage` iterations late, and at position `rank` within the iteration.
  struct Statement {
    int stage = 0, rank = 0;
  };

  Family family = Family::mma_sync;
  std::vector<Load> loads;   ///< Of each operand.
  bool is_fallback = false;  ///< It is only for buffers that the fast kernels cannot take.
  bool ragged = false;       ///< Its epilogue's buffers need not be aligned, and its operands may be packed first.
  bool guarded = false;      ///< It takes any address and any strides.
  bool may_split = false;    ///< A launch may divide k among all the GPU's blocks.
  int m = 0, n = 0, k = 0;
  int warps_m = 1, warps_n = 1, warps_k = 1;
  int period = 0;           ///< The values of k after which partial sums are promoted, or 0 if they never are.
  int resident_blocks = 1;  ///< How many the compiler must leave registers for.
  std::array<Operand, 2> operands;
  int group_rows = 1;
  int store_columns = 0, store_slots = 0;  ///< Zero if it stores from registers.
  int staging_bytes = 0;
  int barrier_bytes = 0;

  std::array<Statement, 3> statements;  ///< For mma.sync: copy a, copy b, multiply.

  // For wgmma.
  int consumer_groups = 1;
  int cluster_m = 1, cluster_n = 1, split = 1;
  bool persistent = false;
  int producer_registers = 0, consumer_registers = 0;  ///< The counts for setmaxnreg, or zero if it is not used.

  bool gathers() const { return std::ranges::count(loads, Load::view) < std::ssize(loads); }
  bool decodes() const { return !loads.empty() && loads.back() >= Load::runs; }
  bool uses_tma() const { return family == Family::wgmma && !decodes(); }
  int consumer_warps() const { return consumer_groups * warps_m * warps_n * warps_k; }
  int threads() const;
  int shared_bytes() const;
  int cluster_blocks() const { return cluster_m * cluster_n * split; }
};

/// Fills in what `settings` leaves out, given its tile and family. Refuses what cannot work, at its place and with
/// the nearest legal value.
MatrixPlan make_plan(const Settings& settings, const ProductTraits& traits);

/// Refuses wgmma where it cannot do the work.
void check_instruction(const Settings& settings, const ProductTraits& traits);

/// Refuses `fast_accumulate` where it has no meaning.
void check_accumulation(const Settings& settings, const ProductTraits& traits);

/// Returns a side of the tile. Refuses one that is not a multiple of `step`, or is more than `most`.
int tile_side(const Setting<int>& side, const Span& place, const char* name, Family family, int step, int most);

}  // namespace weft::tensor_core
