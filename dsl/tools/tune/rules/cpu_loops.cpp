#include "dsl/tools/tune/rules/cpu_loops.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace weft::tune {
namespace {

/// Returns a multiple of `step` near `wanted` with which the last tile recomputes little, or 0 if one tile is enough.
std::int64_t tile_side(std::int64_t extent, std::int64_t wanted, std::int64_t step) {
  std::int64_t side = divide_up(wanted, step) * step;
  const std::int64_t count = divide_up(extent, side);
  if (count * side > extent + extent / 32) side = divide_up(divide_up(extent, count), step) * step;
  return side >= extent ? 0 : side;
}

std::vector<int> sides(std::vector<int> values, std::int64_t extent) {
  values = up_to(std::move(values), extent / 2);
  values.push_back(whole);
  return values;
}

void vectorize(Chain& calls, const std::string& loop, int width, int lanes) {
  if (width == lanes || (std::has_single_bit(static_cast<unsigned>(width)) && width <= 4 * lanes)) {
    calls.add("vectorize", loop);
  } else {
    calls.add("vectorize", loop, lanes).add("unroll", loop);
  }
}

}  // namespace

CpuLoops::CpuLoops(ScheduleWriter& out, const Outline& outline, const Placer& placer, Chooser& chooser, int node)
    : out_(out), outline_(outline), placer_(placer), chooser_(chooser), place_(node), node_(outline.nodes[node]) {}

int CpuLoops::size(const std::string& knob, const std::vector<int>& values, int usual, double weight) {
  // A reduction at root does most of a pipeline's work, so its wrapper counts as an output.
  if (node_.is_output || node_.kind == FuncNode::Kind::result) return chooser_.size(knob, values, usual, 2 * weight);
  const double share = placer_.weight(place_);
  if (share > 0.05) usual = chooser_.size("roots." + knob, values, usual, weight);
  return chooser_.size(node_.name + "." + knob, values, usual, weight * share / 2);
}

int CpuLoops::lanes_for(std::int64_t extent) {
  const int natural = outline_.vector_bytes / (node_.element_bytes == 8 ? 8 : 4);
  const int lanes = chooser_.flag("half_vectors", false, 0.2) ? natural / 2 : natural;
  return std::min(lanes, static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(extent))));
}

bool CpuLoops::shares_channels(int channel) const {
  const std::function<bool(const FuncNode&, int, int)> ignores = [&](const FuncNode& node, int dimension, int depth) {
    return depth < 6 && std::ranges::any_of(
                            node.reads,
                            [&](const Read& read) {
                              const FuncNode& callee = outline_.nodes[read.node];
                              const auto index = std::ranges::find(read.indices, dimension, &Index::dimension);
                              if (index == read.indices.end()) return callee.points() * 64 > node_.points();
                              return ignores(callee, static_cast<int>(index - read.indices.begin()), depth + 1);
                            });
  };
  return ignores(node_, channel, 0);
}

// The loops are, from the innermost: a block's lanes, channels and rows; the reductions; a tile's blocks and rows; and
// the tiles.
Nest CpuLoops::write_nest(Chain& calls, int stage, const std::vector<Loop>& reductions) {
  const Axes axes = axes_of(node_, stage);
  const bool is_large = node_.points_of(stage) >= least_parallel_points;
  const Loop x = axes.x < 0 ? Loop() : node_.dimensions[axes.x];
  const Loop y = axes.y < 0 ? Loop() : node_.dimensions[axes.y];
  Nest nest{.lanes = lanes_for(x.extent), .roles = axes.roles(node_)};
  if (!is_large) {
    if (nest.lanes > 1 && stage == 0) calls.add("vectorize", x.name, nest.lanes);
    if (outline_.has_clamps && stage == 0 && axes.y >= 0 && placer_.weight(place_) < 0.02)
      calls.add("never_partition_all");
    return nest;
  }
  // A stage before the last, such as one that zeroes an accumulator, takes too little time to be worth tuning.
  const bool is_plain = stage < std::ssize(node_.updates);
  const auto choose = [&](const char* knob, const std::vector<int>& values, int usual, double weight = 1) {
    return is_plain ? usual : size(knob, values, usual, weight);
  };
  const int usual_vectors = node_.element_bytes == 1 && x.extent >= 4 * nest.lanes ? 4 : 1;
  nest.width =
      nest.lanes * choose("vectors", up_to({1, 2, 3, 4, 6, 8}, axes.x < 0 ? 1 : x.extent / nest.lanes), usual_vectors);
  nest.rows = choose("rows", up_to({1, 2, 3, 4, 5, 6, 8, 12, 16}, y.extent), 1);
  const int threads = outline_.machine.threads;
  const int usual_height =
      static_cast<int>(std::clamp<std::int64_t>(y.extent / (8 * threads), 1, node_.is_output ? 64 : 16));
  const int usual_width =
      y.extent < 2 * threads ? static_cast<int>(std::clamp<std::int64_t>(x.extent / (4 * threads), 1, 1 << 14)) : whole;
  const std::int64_t tile_width = tile_side(
      x.extent, choose("width", sides({1, 32, 64, 128, 256, 512, 1024, 2048, 4096, 16384}, x.extent), usual_width),
      nest.width);
  const std::int64_t tile_height = tile_side(
      y.extent, choose("height", sides({1, 4, 8, 16, 32, 64, 128, 256, 512}, y.extent), usual_height), nest.rows);

  std::vector<std::string> order;
  std::vector<std::string> within;
  std::vector<Loop> tiles;
  const auto cut = [&](const Loop& loop, std::int64_t side, int block) {
    if (loop.name.empty()) return;
    if (side > block) calls.add("split", loop.name, outer(loop.name), loop.name, side);
    if (side > 0) tiles.push_back({side > block ? outer(loop.name) : loop.name, divide_up(loop.extent, side)});
    if (side != block) within.push_back(loop.name);
    if (block == 1) return;
    calls.add("split", loop.name, loop.name, inner(loop.name), block);
    order.push_back(inner(loop.name));
  };
  cut(x, tile_width, nest.width);
  cut(y, tile_height, nest.rows);
  if (within.size() == 2 && choose("columns_first", {0, 1}, 0, 0.15) == 1) std::swap(within[0], within[1]);
  if (tiles.size() == 2 && choose("tiles_down", {0, 1}, 0, 0.3) == 1) std::swap(tiles[0], tiles[1]);
  nest.slides = !within.empty() && within.back() == y.name;

  enum Channels { outermost, in_row, in_block };
  int channels = outermost;
  const Loop channel = axes.channel < 0 ? Loop() : node_.dimensions[axes.channel];
  if (axes.channel >= 0 && !is_plain) {
    const int usual = !shares_channels(axes.channel) ? outermost : channel.extent <= 4 ? in_block : in_row;
    channels = size("channels", {outermost, in_row, in_block}, usual, 0.5);
  }
  if (channels == in_block) {
    calls.add("split", channel.name, channel.name, inner(channel.name), channel.extent);
    order.insert(order.begin() + (nest.width > 1 ? 1 : 0), inner(channel.name));
  }
  // With the reduction outside x, a sum down columns reads a tile's whole row at each step, in the order of memory.
  const bool has_rows = !reductions.empty() && !within.empty() && within[0] == x.name;
  const bool terms_outside = has_rows && choose("terms_outside", {0, 1}, axes.y < 0 ? 1 : 0, 0.5) == 1;
  if (terms_outside) order.push_back(x.name);
  for (const Loop& loop : reductions) order.push_back(loop.name);
  nest.splits_channels = channels == in_row && !within.empty();
  if (!within.empty()) nest.block = within.front();
  if (!within.empty()) nest.row = within.back();
  if (nest.splits_channels) within.insert(within.end() - 1 + (within.size() == 1 ? 1 : 0), channel.name);
  order.insert(order.end(), within.begin() + (terms_outside ? 1 : 0), within.end());
  for (const int d : axes.rest) {
    if (d != axes.channel) tiles.push_back(node_.dimensions[d]);
    if (d == axes.channel && !nest.splits_channels)
      tiles.push_back({channel.name, channels == in_block ? 1 : channel.extent});
  }
  for (const Loop& loop : tiles) order.push_back(loop.name);
  if (!tiles.empty()) nest.tile = tiles.front().name;
  if (nest.block.empty()) nest.block = nest.tile;

  if (order.size() > 1) calls.add("reorder", order);
  if (nest.width > 1) vectorize(calls, inner(x.name), nest.width, nest.lanes);
  if (channels == in_block) calls.add("unroll", inner(channel.name));
  if (nest.rows > 1) calls.add("unroll", inner(y.name));
  // Halide peels the edges off the outermost loop that it can, which would leave whole tiles to slow code.
  if (node_.updates.empty() && outline_.has_clamps) {
    enum Peeling { none, along_x, any };
    const bool is_minor = !node_.is_output && placer_.weight(place_) < 0.02;
    const int peeling = size("peeling", {none, along_x, any}, is_minor ? none : along_x, 0.3);
    std::vector<std::string> kept = within;
    for (const Loop& loop : tiles) kept.push_back(loop.name);
    std::erase(kept, x.name);
    if (peeling == none) calls.add("never_partition_all");
    if (peeling == along_x && !kept.empty()) calls.add("never_partition", kept);
  }
  std::int64_t tasks =
      choose("serial", {0, 1}, 0, node_.points_of(stage) < 64 * least_parallel_points ? 0.5 : 0.001) == 1 ? whole : 1;
  for (const Loop& loop : std::views::reverse(tiles)) {
    if (loop.extent == 1 || tasks >= 8 * threads) continue;
    calls.add("parallel", loop.name);
    tasks *= loop.extent;
  }
  return nest;
}

Nest CpuLoops::as_root(Chain& calls, bool can_stream) {
  Nest nest = write_nest(calls, 0, {});
  const double weight = placer_.weight(place_);
  if (!node_.is_output && node_.dimensions.size() == 3 &&
      chooser_.flag(node_.name + ".interleave", false, weight / 2)) {
    calls.add("reorder_storage", node_.dimensions[0].name, node_.dimensions[2].name, node_.dimensions[1].name);
  }
  const bool is_wide = nest.width * node_.element_bytes >= 32 && node_.bytes() > outline_.machine.l2_bytes;
  if (can_stream && is_wide && node_.updates.empty() && size("stream", {0, 1}, 0) == 1) calls.add("stream_stores");

  for (int stage = 1; stage <= std::ssize(node_.updates); ++stage) {
    if (factor(stage, /*is_root=*/true)) {
      nest = {};
      continue;
    }
    Chain& update = out_.on(update_of(node_.name, stage - 1));
    nest = write_nest(update, stage, node_.updates[stage - 1].reductions);
  }
  return nest;
}

void CpuLoops::as_nested(Chain& calls, Place place, const Nest& root) {
  const Usage& usage = placer_.usage(place_);
  const double weight = placer_.weight(place_);
  const int down = usage.find(Role::y);
  int along = usage.find(Role::x);
  if (along < 0 && !usage.roles.empty() && usage.roles[0] == Role::none) along = 0;
  const Loop x = along < 0 ? Loop() : node_.dimensions[along];
  const std::string y = down < 0 ? "" : node_.dimensions[down].name;
  if (along > 0 && chooser_.flag(node_.name + ".transpose", true, weight / 2)) {
    calls.add("reorder_storage", x.name, node_.dimensions[0].name);
  }
  const bool follows_x = along >= 0 && usage.roles[along] == Role::x;
  const int lanes = std::min(lanes_for(x.extent), follows_x && place == Place::block ? root.width : whole);
  const bool is_unrolled = place == Place::block && usage.has_fixed_size;
  int width = lanes;
  int rows = 1;
  if (!is_unrolled && lanes > 1) {
    const int usual = usage.is_operand && follows_x ? root.width / root.lanes : 1;
    const std::vector<int> vectors = up_to({1, 2, 3, 4, 6, 8}, x.extent / lanes);
    width *= chooser_.size(node_.name + ".vectors", vectors,
                           usual > 1 ? usual : chooser_.size("inner.vectors", {1, 2, 4}, 1), weight / 3);
  }
  if (!is_unrolled && !y.empty() && place != Place::block) {
    const int usual = usage.has_fixed_size && !usage.is_operand && chooser_.flag("inner.rows", true) ? root.rows : 1;
    rows = chooser_.size(node_.name + ".rows",
                         up_to({1, 2, 3, 4, 5, 6, 8, 12, 16}, place == Place::tile ? 8 : root.rows), usual, weight / 3);
  }
  const bool can_align = node_.is_padded && follows_x && along == 0 && !is_unrolled && lanes > 1;
  const bool is_aligned = can_align && chooser_.flag("aligned", true);
  if (is_aligned) calls.add("align_bounds", x.name, lanes).add("align_storage", x.name, lanes);

  const auto write = [&](Chain& to, const std::vector<Loop>& reductions, bool has_x, bool has_y) {
    std::vector<std::string> order;
    has_x = has_x && lanes > 1;
    const bool is_blocked = !is_unrolled && (rows > 1 || !reductions.empty());
    if (has_x && is_blocked) to.add("split", x.name, x.name, inner(x.name), width, is_aligned ? "RoundUp" : "");
    if (has_y && rows > 1) to.add("split", y, y, inner(y), rows);
    if (has_x) order.push_back(is_blocked ? inner(x.name) : x.name);
    if (has_y && (rows > 1 || is_unrolled)) order.push_back(is_unrolled ? y : inner(y));
    const std::size_t in_block = order.size();
    for (const Loop& loop : reductions) order.push_back(loop.name);
    if (has_x && is_blocked) order.push_back(x.name);
    if (has_y && rows > 1) order.push_back(y);
    if (in_block > 0 && order.size() > in_block) to.add("reorder", order);
    if (has_x && is_blocked) vectorize(to, inner(x.name), width, lanes);
    if (has_x && !is_blocked) to.add("vectorize", x.name, width, is_aligned ? "RoundUp" : "");
    if (has_x && is_unrolled && follows_x) to.add("unroll", x.name);
    if (has_y && (rows > 1 || is_unrolled)) to.add("unroll", is_unrolled ? y : inner(y));
  };
  write(calls, {}, along >= 0, down >= 0);
  if (outline_.has_clamps && !is_unrolled && down >= 0 && !chooser_.flag("inner.peel_rows", false, 0.3))
    calls.add("never_partition", y);
  for (int stage = 1; stage <= std::ssize(node_.updates); ++stage) {
    if (factor(stage, /*is_root=*/false)) continue;
    const Update& update = node_.updates[stage - 1];
    const auto has = [&](int d) { return std::ranges::count(update.dimensions, d) > 0; };
    Chain& own = out_.on(update_of(node_.name, stage - 1));
    write(own, update.reductions, has(along), has(down));
    if (!update.reductions.empty()) {
      const Loop& first = update.reductions.front();
      const int copies = chooser_.size(node_.name + ".unroll", up_to({1, 2, 3, 4, 5, 7, 8}, first.extent), 2, weight);
      if (copies > 1) own.add("unroll", first.name, copies);
    }
  }
}

}  // namespace weft::tune
