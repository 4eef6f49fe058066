#include <algorithm>
#include <cmath>

#include "dsl/kernel/autoschedule/rules.h"
#include "dsl/kernel/tensor_core/support.h"
#include "runtime/cuda/matrix_cost.h"

namespace weft::rules {
namespace {

/// `bare` writes the directive with no arguments, which leaves the instruction and the tile to each launch.
enum Family { bare, wgmma, mma_sync };

const std::vector<int> wgmma_rows = {64, 128, 192, 256};
const std::vector<int> mma_rows = {16, 32, 64, 128, 256};
const std::vector<int> columns = {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 256};

struct Extents {
  double n = 1, m = 1, k = 1, batches = 1;
};

Extents extents_of(const Node& node) {
  const auto side = [&](std::size_t d) { return d < node.dimensions.size() ? node.dimensions[d].extent : 1; };
  return {side(0), side(1), node.main_stage().terms(), node.points() / side(0) / side(1)};
}

/// The tile sizes up to the first that covers the extent. A larger one would only add waste.
std::vector<int> fitting(const std::vector<int>& sides, double extent) {
  const auto last = std::ranges::lower_bound(sides, extent, {}, [](int side) { return 1.0 * side; });
  return {sides.begin(), last == sides.end() ? last : last + 1};
}

/// The cycles that a product of 16-bit operands takes with this tile, if `parts` blocks share each tile's sum.
double estimate(const Extents& all, int family, int m, int n, int k, int parts, int multiprocessors) {
  const auto u32 = [](int value) { return static_cast<std::uint32_t>(value); };
  const matrix::Tiling tiling{
      .is_wgmma = family == wgmma, .m = m, .n = n, .k = k, .split_k = parts, .stored_bytes = 2 * m * n};
  const matrix::Variant variant{
      .cluster = u32(parts), .m = u32(m), .n = u32(n), .k = u32(k * parts), .cost = matrix::product_cost(tiling)};
  const double tiles = std::ceil(all.m / m) * std::ceil(all.n / n) * all.batches;
  return estimate_cycles(variant, {std::llround(tiles), std::llround(all.m), std::llround(all.k)}, multiprocessors);
}

class NodeKnobs {
 public:
  NodeKnobs(const Node& node, Chooser& chooser) : prefix_(node.name + "."), chooser_(chooser) {}

  int size(const char* knob, const std::vector<int>& values, int usual, double weight = 1) {
    return chooser_.size(prefix_ + knob, values, usual, weight);
  }
  int option(const char* knob, const std::vector<int>& values, int usual, double weight = 1) {
    return chooser_.option(prefix_ + knob, values, usual, weight);
  }

 private:
  std::string prefix_;
  Chooser& chooser_;
};

void write_product(Chain& calls, const Extents& all, int family, NodeKnobs& knobs) {
  const int m = knobs.size("m", fitting(family == wgmma ? wgmma_rows : mma_rows, all.m), 128);
  const int n = knobs.size("n", fitting(columns, all.n), 128);
  const int k = knobs.size("k", {32, 64, 128, 256}, 64);
  calls.add("tensor_core", m, n, k, family == wgmma ? "Wgmma" : "MmaSync");
  const std::vector<int> warps = family == wgmma ? std::vector{0, 4, 8, 12, 16} : std::vector{0, 1, 2, 4, 8};
  if (const int count = knobs.option("warps", up_to(warps, family == wgmma ? m / 16 : m * n / 256), 0))
    calls.add("warps", count);
  // The most stages that could fit in any GPU's shared memory, of 16-bit operands.
  const int most_stages = tensor_core::block_shared_bytes(90) / (2 * (m + n) * k);
  if (const int stages = knobs.option("stages", up_to({0, 2, 3, 4, 5, 6, 8, 12, 16}, most_stages), 0))
    calls.add("pipeline", stages);
  if (all.m > 2 * m) {
    if (const int rows = knobs.option("group", {0, 1, 2, 4, 8, 16, 32}, 0, 0.4)) calls.add("group_tiles", rows);
  }
  if (family != wgmma) return;
  const int parts = knobs.size("split_k", up_to({1, 2, 3, 4, 6, 8}, static_cast<int>(all.k / k / 2)), 1);
  if (parts > 1) {
    calls.add("split_k", parts);
  } else {
    if (const int teams = knobs.size("teams", {1, 2, 3}, 1, 1.5); teams > 1)
      calls.add("warp_specialize", "PingPong", teams);
    const int down = knobs.size("cluster_m", up_to({1, 2, 4}, static_cast<int>(std::ceil(all.m / m))), 1, 1.5);
    const int across = knobs.size("cluster_n", up_to({1, 2, 4}, static_cast<int>(std::ceil(all.n / n))), 1, 1.5);
    if (down * across > 1) calls.add("cluster", down, across);
    if (knobs.option("persistent", {0, 1}, 1, 0.4) == 0) calls.add("persistent", "false");
  }
  if (knobs.option("tma_store", {0, 1}, 1, 0.6) == 0) calls.add("tma_store", "false");
}

void write_attention(Chain& calls, int family, NodeKnobs& knobs) {
  const int queries = knobs.size("m", family == wgmma ? std::vector{64, 128, 192} : std::vector{16, 32, 64, 128}, 128);
  const int keys = knobs.size("n", {32, 64, 96, 128, 192, 256}, family == wgmma ? 128 : 32);
  calls.add("flash_attention", queries, keys, family == wgmma ? "Wgmma" : "MmaSync");
  if (family == mma_sync) calls.add("warps", knobs.size("warps", {2, 4, 8}, 4), queries == 16 ? "FullCol" : "FullRow");
  if (const int stages = knobs.option("stages", {0, 2, 3, 4}, 0)) calls.add("pipeline", stages);
  if (family == wgmma && knobs.option("teams", {1, 2}, 2) == 2) calls.add("warp_specialize", "PingPong");
  if (family == mma_sync) {
    if (const int parts = knobs.size("split_k", {1, 2, 4, 8}, 1); parts > 1) calls.add("split_k", parts);
  }
}

std::vector<int> families(const ScheduleContext& context) {
  return context.features.contains("sm_90a") ? std::vector<int>{wgmma, mma_sync} : std::vector<int>{mma_sync};
}

void write_matrix_kernel(Chain& calls, const Node& node, const ScheduleContext& context, Chooser& chooser) {
  NodeKnobs knobs(node, chooser);
  std::vector<int> choices = families(context);
  choices.push_back(bare);
  const int family = knobs.option("family", choices, bare, 0.2);
  if (family == bare) {
    calls.add(node.matrix_directive);
  } else if (node.matrix_directive == "tensor_core") {
    write_product(calls, extents_of(node), family, knobs);
  } else {
    write_attention(calls, family, knobs);
  }
}

std::vector<Genes> seeds_of(const Node& node, const ScheduleContext& context, int multiprocessors) {
  std::vector<Genes> seeds = {{}};
  const auto add = [&](const Genes& knobs) {
    Genes& seed = seeds.emplace_back();
    for (const auto& [knob, value] : knobs) seed[node.name + "." + knob] = value;
  };
  if (node.matrix_directive != "tensor_core") {
    for (const int family : families(context)) add({{"family", family}});
    add({{"family", mma_sync}, {"m", 16}, {"n", 128}, {"split_k", 4}});
    return seeds;
  }
  const Extents all = extents_of(node);
  for (const int family : families(context)) {
    std::vector<std::pair<double, Genes>> ranked;
    for (const int m : fitting(family == wgmma ? wgmma_rows : mma_rows, all.m)) {
      for (const int n : fitting(columns, all.n)) {
        for (const int parts :
             family == wgmma ? up_to({1, 2, 3, 4, 8}, static_cast<int>(all.k / 256)) : std::vector{1}) {
          // The accumulators must fit in registers, and those of split_k's other parts in shared memory. Rows that are
          // a multiple of 128 bytes load best.
          if (m * n > 128 * 256 || (parts - 1) * m * n > 32 << 10 || n % (family == wgmma ? 32 : std::min(n, 64)) != 0)
            continue;
          const int k = m + n <= 64 ? 256 : m + n <= 128 ? 128 : 64;
          ranked.push_back({estimate(all, family, m, n, k, parts, multiprocessors) * (n % 64 == 0 ? 1 : 1.03),
                            {{"family", family}, {"m", m}, {"n", n}, {"k", k}, {"split_k", parts}}});
        }
      }
    }
    std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
    ranked.resize(std::min<std::size_t>(ranked.size(), family == families(context).front() ? 12 : all.m <= 64 ? 6 : 2));
    for (auto& [cost, genes] : ranked) {
      if (family == mma_sync && genes["m"] * genes["n"] <= 2048) genes.insert({{"stages", 6}, {"warps", 4}});
      add(genes);
    }
  }
  return seeds;
}

/// Whether each operand of a filter varies along a dimension in which the other holds still for eight points or more.
bool has_large_groups(const Node& node) {
  const Stage& stage = node.main_stage();
  const auto holds_still = [](const Read& call, int d) {
    return std::ranges::all_of(call.indices, [&](const Index& index) { return std::abs(index.slopes[d]) <= 0.125; });
  };
  return std::ranges::all_of(stage.calls, [&](const Read& call) {
    return std::ranges::any_of(stage.dimensions, [&](int d) {
      return uses(call.indices, d) && std::ranges::any_of(stage.calls, [&](const Read& other) {
               return &other != &call && holds_still(other, d);
             });
    });
  });
}

/// Attention's directive always suits. A filter must fill an instruction, as a depthwise one does not.
bool suits_tensor_cores(const Node& node) {
  if (node.matrix_directive != "tensor_core") return !node.matrix_directive.empty();
  return node.main_stage().reductions.size() == 1 || (node.main_stage().terms() >= 16 && has_large_groups(node));
}

}  // namespace

void write_matrix_kernels(Draft& draft) {
  std::vector<Node>& nodes = draft.outline.nodes;
  for (const Node& node : nodes) {
    const Pin* pin = draft.outline.pin_of(node);
    const auto is_pinned = [&](const std::string& name) { return draft.outline.pins.contains(name); };
    if (pin == nullptr || !pin->directives.contains(node.matrix_directive)) {
      if (!suits_tensor_cores(node) || (node.has_wide_operands && !node.may_round)) continue;
      if (std::ranges::any_of(node.matrix_members, is_pinned) || !draft.chooser.flag("tensor_cores", true, 0.01))
        continue;
      draft.say("{} runs on tensor cores, with the pointwise Funcs after it.", node.name);
    }
    Chain& calls = draft.loops.on(node.name);
    write_matrix_kernel(calls, node, draft.outline.context, draft.chooser);
    if (pin != nullptr) calls.remove(pin->directives);
    for (Node& other : nodes) {
      other.is_on_tensor_cores |= node.matrix_members.contains(other.name);
      other.needs_root |= node.matrix_operands.contains(other.name);
    }
  }
}

std::vector<Genes> matrix_seeds(const Outline& outline) {
  std::vector<Genes> seeds;
  for (const Node& node : outline.nodes) {
    if (!suits_tensor_cores(node)) continue;
    // wgmma seldom accepts the layout of f32 operands, and a tile holds half as many of them as of 16-bit ones.
    ScheduleContext usable = outline.context;
    if (node.has_wide_operands) usable.features.erase("sm_90a");
    std::vector<Genes> own = seeds_of(node, usable, outline.machine.multiprocessors);
    for (Genes& genes : own) {
      if (node.has_wide_operands && genes.contains(node.name + ".k")) genes[node.name + ".k"] /= 2;
    }
    seeds.resize(std::max(seeds.size(), own.size()));
    for (std::size_t i = 0; i < own.size(); ++i) seeds[i].insert(own[i].begin(), own[i].end());
  }
  // A small product in f32 may do as well without them.
  const auto is_wide = [](const Node& node) { return suits_tensor_cores(node) && node.has_wide_operands; };
  if (std::ranges::any_of(outline.nodes, is_wide)) seeds.insert(seeds.begin() + 1, {{"tensor_cores", 0}});
  return seeds;
}

}  // namespace weft::rules
