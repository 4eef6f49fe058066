#include "dsl/kernel/autoschedule/cpu_loops.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "dsl/kernel/autoschedule/pins.h"

namespace weft::rules {
namespace {

/// Returns the loop over the lanes.
std::string vectorize(const Draft& draft, Chain& calls, const std::string& loop, const Block& block) {
  // LLVM packs the masks of a wider vector into bytes and back, which costs more than its comparisons.
  if (std::has_single_bit(static_cast<unsigned>(block.vectors)) && block.vectors <= (block.has_masks ? 1 : 4)) {
    calls.add("vectorize", loop);
    return loop;
  }
  const std::string lanes = draft.part_of(loop, "v");
  calls.add("split", loop, loop, lanes, block.lanes).add("vectorize", lanes).add("unroll", loop);
  return lanes;
}

Chain& calls_of(Draft& draft, Chain& pure, const Node& node, const Stage& stage) {
  const auto number = static_cast<int>(&stage - node.stages.data());
  return number == 0 ? pure : draft.loops.on(update_of(node.name, number - 1));
}

/// The reductions that are to be loops. Quads become a part of each vector instead.
std::vector<std::string> loops_of_terms(Chain& calls, const Stage& stage) {
  std::vector<std::string> terms = stage.reduction_names();
  if (!stage.has_quads) return terms;
  calls.add("atomic").add("vectorize", terms.front());
  return {terms.begin() + 1, terms.end()};
}

/// How many stored Funcs read another beside their own column.
double count_widening(const Outline& outline) {
  const auto widens = [&](const Read& read) {
    return outline.nodes[read.node].kind != Node::Kind::input && !read.indices.empty() && read.indices[0].follows(0) &&
           read.indices[0].spread() > 0;
  };
  return static_cast<double>(std::ranges::count_if(outline.nodes, [&](const Node& node) {
    return node.is_stored && !node.stages.empty() && std::ranges::any_of(node.main_stage().reads, widens);
  }));
}

/// Whether a histogram has a few channels, which can share the work of finding each term's bin.
bool shares_bins(const Node& node, const Stage& stage, const Axes& axes) {
  return stage.is_commutative && !stage.reductions.empty() && !node.is_in_place(stage) && axes.channel >= 0 &&
         node.dimensions[axes.channel].is_constant && node.dimensions[axes.channel].extent <= 4;
}

/// The operand of a long filter down the columns, if its rows would otherwise be read from afar for every tap.
const Read* column_operand(const Outline& outline, const Node& node, const Axes& axes) {
  const Stage& stage = node.main_stage();
  if (axes.x != 0 || axes.y < 0 || stage.reductions.size() != 1 || stage.terms() < 6) return nullptr;
  const auto found = std::ranges::find_if(stage.calls, [&](const Read& call) {
    const Node& operand = outline.nodes[call.node];
    const auto moves_down = [&](const Index& index) { return index.slopes[axes.y] == 1 && index.uses(node.rank()); };
    return (operand.kind == Node::Kind::input ? operand.can_be_wrapped : !operand.is_stored) && operand.is_bounded &&
           std::ranges::any_of(call.indices, moves_down) && call.indices[0].follows(0) && call.indices[0].is_regular;
  });
  return found == stage.calls.end() ? nullptr : &*found;
}

/// Each column of such a block is a stream of memory, and more than eight would evict each other from the first cache.
Block few_rows_block(Block block, double rows, double columns, int sums) {
  const auto time = [&](int vectors) {
    return std::ceil(rows / (vectors * block.lanes)) * std::max(1.0 * vectors, 1.3);
  };
  for (int vectors = 2; vectors <= std::min(4.0 * sums / 16, rows / block.lanes); ++vectors) {
    if (time(vectors) < time(block.vectors)) block.vectors = vectors;
  }
  block.rows = static_cast<int>(std::min<double>({8, columns, 1.0 * sums / block.vectors}));
  return block;
}

/// Cuts a stage into blocks, with its reduction just outside each.
void write_blocks(Draft& draft, Chain& calls, const Node& node, const std::vector<std::string>& terms, const Axes& axes,
                  const Block& block, const char* tail = "", bool has_terms_outside = false) {
  std::vector<std::string> inner, outer;
  for (const auto& [d, side] : {std::pair(axes.x, block.width()), std::pair(axes.y, block.rows)}) {
    if (d < 0) continue;
    const std::string& name = outer.emplace_back(node.dimensions[d].name);
    const char* own_tail = d == axes.x && *tail != 0 ? tail : draft.tail(node.dimensions[d]);
    if (side > 1) calls.add("split", name, name, inner.emplace_back(draft.part_of(name, "i")), side, own_tail);
  }
  if (inner.empty()) return;
  if (block.channels > 1) {
    const std::string& name = node.dimensions[axes.channel].name;
    calls.add("split", name, name, inner.emplace_back(draft.part_of(name, "i")), block.channels)
        .add("unroll", inner.back());
  }
  for (const int d : axes.rest) outer.push_back(node.dimensions[d].name);
  if (has_terms_outside) {
    inner.push_back(outer.front());
    outer.erase(outer.begin());
  }
  if (inner.size() > 1 || !terms.empty() || (block.width() > 1 ? axes.x : axes.y) != 0)
    calls.add("reorder", inner, terms, outer);
  if (block.width() > 1) vectorize(draft, calls, inner.front(), block);
  if (block.rows > 1) calls.add("unroll", inner[block.width() > 1 ? 1 : 0]);
}

}  // namespace

int lanes_for(const Outline& outline, const Node& node, double extent) {
  return std::min(outline.context.vector_bytes / std::clamp(node.narrowest_bytes, 1, 8), power_of_two_within(extent));
}

int steps_in_group(const Stage& stage) {
  constexpr int most = 8;
  int steps = 1;
  for (const Read& read : stage.reads) {
    for (const Index& index : read.indices) {
      const double slope = std::abs(index.slopes[stage.writes.size()]);
      if (slope > 0 && slope < 1) steps = std::max(steps, std::min(most, power_of_two_within(1 / slope)));
    }
  }
  return stage.reductions[0].is_multiple_of(steps) ? steps : 1;
}

bool streams_terms(const Outline& outline, const Node& node, const Stage& stage, const Axes& axes) {
  if (stage.reductions.empty() || axes.x < 0 || node.dimensions[axes.x].extent < 128) return false;
  if (!node.is_in_place(stage)) return !stage.is_commutative;
  return stage.terms() > 16 && std::ranges::none_of(stage.reads, [&](const Read& read) {
           return uses(read.indices, axes.x) && uses(read.indices, node.rank()) &&
                  reuse_in(outline, node, stage, read) > 1.5;
         });
}

Block block_for(const Outline& outline, const Node& node, const Stage& stage, const Axes& axes,
                const std::vector<double>& extents) {
  const double width = axes.x < 0 ? 1 : extents[axes.x], height = axes.y < 0 ? 1 : extents[axes.y];
  Block block{.lanes = lanes_for(outline, node, width), .has_masks = stage.has_masks};
  const auto fit = [&](int vectors, int rows) {
    block.vectors = std::clamp(static_cast<int>(std::min(width, 1024.0)) / block.lanes, 1, vectors);
    block.rows = static_cast<int>(std::clamp<double>(height, 1, rows));
    return block;
  };
  // Each step of a scan waits for the last, so several lines go side by side.
  if (!node.is_in_place(stage)) return axes.x < 0 ? fit(1, stage.is_commutative ? 1 : 4) : fit(2, 1);
  // In a short row that is one block, each choice by position is settled as the code is compiled.
  if (stage.terms() < 4 && outline.has_clamps && axes.x >= 0 && node.dimensions[axes.x].is_constant &&
      width == node.dimensions[axes.x].extent && width == 4 * block.lanes && !axes.is_transposing)
    return fit(4, 1);
  if (stage.terms() < 4)
    return axes.is_transposing ? fit(1, 8) : fit(stage.work < 40 && node.narrowest_bytes >= 4 ? 2 : 1, 1);
  // Twelve sums fit AVX2's sixteen registers, and twenty-four fit AVX-512's thirty-two.
  const int values = stage.has_quads ? 1 : std::max(1, node.element_bytes / node.narrowest_bytes);
  const int sums = std::max(1, (outline.context.vector_bytes == 64 ? 24 : 12) / values / (stage.work > 16 ? 3 : 1));
  if (axes.x >= 0 && !stage.has_quads && step_along(outline, stage.reads.empty() ? Read() : stage.reads[0], axes.x) > 4)
    return fit(1, 1);
  if (node.has_few_rows && axes.x == 1) return few_rows_block(block, width, height, sums);
  // The partial results of a product of few rows share each load of its weights among those rows.
  if (node.lane >= 0 && axes.x == node.lane && width == block.lanes && axes.y >= 0 && axes.channel >= 0 &&
      is_product(node, axes.y, axes.channel) && !outline.guards(node.dimensions[axes.channel])) {
    block.channels = extents[axes.channel] < 8 ? static_cast<int>(extents[axes.channel]) : 4;
    return fit(1, std::min(4, power_of_two_within(1.0 * sums / block.channels)));
  }
  // One vector of lanes would wait for its last step, so other rows fill the time.
  if (!shares_operand(node, axes.x, axes.y))
    return fit(std::min(sums, 8), axes.x == node.lane && width == block.lanes && stage.terms() >= 16 ? 4 : 1);
  fit(std::max(2, sums / static_cast<int>(std::min(height, 6.0))), 1);
  const int most_rows = std::min(sums / block.vectors, is_product(node, axes.x, axes.y) ? 12 : 4);
  // A window's few rows are shared evenly among the blocks, so that the last repeats little.
  const bool is_evened =
      stage.reductions.size() > 1 && most_rows > 0 && height >= 1 && node.dimensions[axes.y].is_constant;
  return fit(std::min(block.vectors, 8),
             is_evened ? static_cast<int>(std::ceil(height / std::ceil(height / most_rows))) : most_rows);
}

std::vector<double> Tiling::box(const Node& node, const Stage& stage, Place place) const {
  std::vector<double> box = node.extents();
  for (const int d : stage.dimensions) {
    const bool is_inside = d == axes.channel && channels >= (place == Place::block ? in_block : in_row);
    const double side = d == axes.x   ? (place == Place::block ? block.width() : width)
                        : d == axes.y ? (place == Place::tile ? height : block.rows)
                        : is_inside   ? whole
                                      : 1;
    if (side != whole) box[d] = std::min(box[d], side);
  }
  return box;
}

bool Tiling::has_loop(Place place) const {
  if (place == Place::block) return (axes.x >= 0 || axes.y >= 0) && !has_terms_outside;
  if (place != Place::tile) return axes.y >= 0;
  return width != whole || height != whole ||
         std::ssize(axes.rest) > (axes.channel >= 0 && channels != outermost ? 1 : 0);
}

// The loops are, from the innermost: a block's lanes, channels and rows; the reductions; a row's blocks and channels; a
// tile's rows; and the tiles.
Nest write_tiles(Draft& draft, Chain& calls, const Node& node, const Stage& stage, const Tiling& tiling) {
  const auto& [axes, block] = std::tie(tiling.axes, tiling.block);
  const bool is_minor = draft.weight(node) < 0.1;
  std::vector<std::string> order, within, tiles;
  const auto cut = [&](int d, int side, const char* side_name, int step, const char* step_name) {
    if (d < 0) return;
    const Loop& loop = node.dimensions[d];
    const auto named = [&](const char* name, int value, std::vector<int> choices) {
      return is_minor || name == nullptr ? std::to_string(value) : draft.param(name, value, std::move(choices));
    };
    const auto cut_tiles = [&](int count, int least) {
      const std::vector<int> choices = {std::max(least, count / 2 / least * least), count, 2 * count};
      calls.add("split", loop.name, tiles.emplace_back(draft.part_of(loop.name, "o")), loop.name,
                named(side_name, count, {choices.begin() + (choices[0] == count ? 1 : 0), choices.end()}),
                draft.tail(loop));
    };
    // Where the last tile is cut short, it counts blocks, so that each of those stays whole.
    const bool counts_blocks = draft.outline.guards(loop);
    if (side != Tiling::whole && !counts_blocks) cut_tiles(side, step);
    within.push_back(loop.name);
    if (step > 1) {
      calls.add("split", loop.name, loop.name, order.emplace_back(draft.part_of(loop.name, "i")),
                named(counts_blocks ? nullptr : step_name, step, {2, 4, 6, 8}),
                tiling.guarded.contains(d) ? "GuardWithIf" : "");
    }
    if (side != Tiling::whole && counts_blocks) cut_tiles(std::max(1, side / step), 1);
  };
  cut(axes.x, tiling.width, "tile_width", block.width(), nullptr);
  cut(axes.y, tiling.height, "tile_height", block.rows, "block_rows");
  const std::vector<std::string> in_block = order;
  Nest nest;
  if (!within.empty()) std::tie(nest.block, nest.row) = std::pair(within.front(), within.back());

  std::string unrolled_channel;
  for (const int d : axes.rest) {
    const Loop& loop = node.dimensions[d];
    if (d != axes.channel || tiling.channels == Tiling::outermost) {
      tiles.push_back(loop.name);
      continue;
    }
    if (tiling.channels == Tiling::in_block) {
      unrolled_channel = draft.part_of(loop.name, "i");
      calls.add("split", loop.name, loop.name, unrolled_channel, static_cast<int>(loop.extent), draft.tail(loop));
      order.insert(order.begin() + (block.width() > 1 ? 1 : 0), unrolled_channel);
    }
    within.insert(within.begin() + (axes.x >= 0 ? 1 : 0), loop.name);
  }
  const std::vector<std::string> terms = loops_of_terms(calls, stage);
  std::vector<std::string> all = order;
  all.insert(all.end(), within.begin(), within.end());
  all.insert(all.begin() + std::ssize(order) + (tiling.has_terms_outside ? 1 : 0), terms.begin(), terms.end());
  all.insert(all.end(), tiles.begin(), tiles.end());
  if (all.size() > 1 && all.size() > terms.size()) calls.add("reorder", all);
  if (!all.empty()) nest.innermost = all.front();
  if (block.width() > 1) nest.innermost = vectorize(draft, calls, in_block.front(), block);
  if (!unrolled_channel.empty()) calls.add("unroll", unrolled_channel);
  if (block.rows > 1) calls.add("unroll", in_block.back());

  if (!tiles.empty()) nest.tile = tiles.size() == 1 ? tiles[0] : draft.outline.new_name("tile");
  if (!tiles.empty() && nest.innermost == tiles[0]) nest.innermost = nest.tile;
  for (std::size_t i = 1; i < tiles.size(); ++i) calls.add("fuse", i == 1 ? tiles[0] : nest.tile, tiles[i], nest.tile);
  // Halide peels the edges off the outermost loop that it can, which would leave whole tiles to slow code.
  if (draft.outline.has_clamps && stage.reductions.empty() && !within.empty()) {
    std::vector<std::string> kept(within.begin() + (axes.x >= 0 && !is_minor ? 1 : 0), within.end());
    if (!tiles.empty()) kept.push_back(nest.tile);
    if (!kept.empty()) calls.add("never_partition", kept);
  }
  const double count = count_of(node, tiling.box(node, stage, Place::tile));
  if (tiles.empty() || tiling.work < draft.outline.least_parallel_work) return nest;
  const int grain =
      power_of_two_within(std::min(draft.outline.least_parallel_work / 4 * count / tiling.work, count / 8));
  if (grain == 1) {
    calls.add("parallel", nest.tile);
  } else {
    const std::string task = draft.outline.new_name("task");
    calls.add("split", nest.tile, task, nest.tile, grain, "GuardWithIf").add("parallel", task);
  }
  return nest;
}

void write_unrolled(Draft& draft, Chain& calls, const Node& node, int x, const std::vector<double>& region) {
  const int lanes = x < 0 ? 1 : lanes_for(draft.outline, node, region[x]);
  if (lanes > 1 && x != 0) calls.add("reorder_storage", node.dimensions[x].name, node.dimensions[0].name);
  for (const Stage& stage : node.stages) {
    Chain& own = calls_of(draft, calls, node, stage);
    std::vector<std::string> loops;
    for (const int d : stage.dimensions) {
      if (region[d] > 1) loops.insert(d == x ? loops.begin() : loops.end(), node.dimensions[d].name);
    }
    if (!loops.empty() && (!stage.reductions.empty() || (x > 0 && loops.size() > 1)))
      own.add("reorder", loops, stage.reduction_names());
    for (const std::string& loop : loops) {
      if (lanes > 1 && loop == node.dimensions[x].name) own.add("vectorize", loop, lanes);
      own.add("unroll", loop);
    }
    if (stage.reductions.empty()) continue;
    const Loop& first = stage.reductions.front();
    const bool is_short = first.is_constant && first.extent <= 8;
    const int copies = draft.size(node, "unroll", up_to({1, 2, 4, 8}, first.extent), first.extent < 64 ? 1 : 2, 0.5);
    if (first.extent > 1 && is_short && stage.work * volume_of(region) <= 2048) {
      own.add("unroll", first.name);
    } else if (copies > 1) {
      own.add("unroll", first.name, copies);
    }
  }
}

void write_nested(Draft& draft, const Chain& calls, const Node& node, const std::vector<double>& region, int rows) {
  const Outline& outline = draft.outline;
  if (outline.has_pinned_loops(node))
    return complete_pinned_loops(draft, draft.loops.on(node.name).add(calls), node, /*is_at_root=*/false);
  const Axes main = axes_of(outline, node, node.main_stage(), region);
  const auto keep_rows_whole = [&](Chain& own) {
    if (outline.has_clamps && main.y >= 0) own.add("never_partition", node.dimensions[main.y].name);
  };
  // Returns a tail strategy that keeps the vectors aligned. A long chain's guarded variant also compiles faster with
  // it.
  const auto align = [&](Chain& own, int x, const Block& block) {
    if (x != 0 || !node.dimensions[0].is_padded || region[0] < std::max(128, 8 * block.width())) return "";
    // Each stencil of a chain then widens what it reads by a whole vector on both sides.
    const double growth = 2 * block.lanes * count_widening(outline);
    if (draft.chooser.flag("aligned", 8 * growth <= region[0])) {
      own.add("align_bounds", node.dimensions[0].name, block.lanes)
          .add("align_storage", node.dimensions[0].name, block.lanes);
    }
    return "RoundUp";
  };
  const auto streams = [&](const Stage& stage, const Axes& axes) {
    return streams_terms(outline, node, stage, axes) && region[axes.x] >= 64;
  };
  // Partial results that fill one block are at constant places, and so need no wrapper to stay in registers.
  const Block sums = block_for(outline, node, node.main_stage(), main, region);
  if (node.is_reduction() && main.x >= 0 && node.kind == Node::Kind::func && volume_of(region) > sums.width() &&
      node.is_in_place() && !streams(node.main_stage(), main) && !outline.guards(node.dimensions[main.x]) &&
      (sums.rows == 1 || !outline.guards(node.dimensions[main.y]))) {
    const std::string wrapper = draft.wrap(node);
    Chain& copy = draft.loops.on(wrapper).add(calls).add(storage_order(node));
    write_blocks(draft, copy, node, {}, main, sums, align(copy, main.x, sums));
    keep_rows_whole(copy);
    std::string level = node.dimensions[main.x].name;
    const Read* column = column_operand(outline, node, main);
    if (column != nullptr && region[main.y] >= 8 && sums.lanes > 1 && draft.chooser.flag("pack", true)) {
      const Node& operand = draft[column->node];
      const std::string x = std::exchange(level, node.dimensions[main.y].name);
      copy.add("reorder", level, x);
      draft.say("Its blocks run down each column, whose taps are packed to stay in the first cache.");
      draft.loops.on(operand.name)
          .add("in", node.name)
          .add("compute_at", wrapper, x)
          .add("vectorize", operand.dimensions[0].name, sums.lanes);
    }
    std::vector<double> in_block(node.rank(), 1);
    in_block[main.x] = sums.width();
    if (main.y >= 0) in_block[main.y] = sums.rows;
    Chain& own = draft.loops.on(node.name).add("compute_at", wrapper, level);
    return write_unrolled(draft, own, node, main.x, in_block);
  }
  Chain& pure = draft.loops.on(node.name).add(calls).add(storage_order(node));
  for (const Stage& stage : node.stages) {
    Axes axes = axes_of(outline, node, stage, region);
    // A copy into another order writes whole vectors, and gathers.
    if (node.is_wrapper() && axes.x != node.innermost && axes.y == node.innermost) std::swap(axes.x, axes.y);
    Block block = block_for(outline, node, stage, axes, region);
    if (streams(stage, axes)) block.vectors = std::min(block.vectors, 2);
    const bool is_pure = node.stages.size() == 1 && !node.is_wrapper();
    if (is_pure && axes.x >= 0)
      block.vectors =
          draft.size(node, "inner.vectors", up_to({1, 2, 4}, region[axes.x] / block.lanes), block.vectors, 0.3);
    if (is_pure && axes.y >= 0 && !axes.is_transposing)
      block.rows = draft.size(node, "inner.rows", up_to({1, 2, 4, 8}, rows),
                              std::min(rows, static_cast<int>(region[axes.y])), 0.3);
    if (shares_bins(node, stage, axes))
      block = {.lanes = block.lanes, .channels = static_cast<int>(node.dimensions[axes.channel].extent)};
    Chain& own = calls_of(draft, pure, node, stage);
    const char* tail = node.stages.size() == 1 ? align(own, axes.x, block) : "";
    write_blocks(draft, own, node, loops_of_terms(own, stage), axes, block, tail, streams(stage, axes));
    if (node.lane >= 0 && !stage.reductions.empty() && !stage.has_quads && steps_in_group(stage) > 1)
      own.add("unroll", stage.reductions[0].name, steps_in_group(stage));
    if (is_pure) keep_rows_whole(own);
  }
}

}  // namespace weft::rules
