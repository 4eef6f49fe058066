#include "dsl/kernel/autoschedule/cpu_costs.h"

#include <algorithm>
#include <cmath>

namespace weft::rules {
namespace {

// A core does about sixteen operations in a cycle.
constexpr double loop_start = 300;
constexpr double allocation = 2000;
constexpr double stream_start = 4000;  ///< Until the prefetcher has found a new run of memory.
constexpr double parallel_loop = 2e5;

/// What the tails and the uneven tasks of a Func's own loops cost.
constexpr double usual_waste = 1.12;

/// What a product loses if its operand is not packed in narrow panels.
constexpr double unpacked_share = 0.4;

/// Sides that are multiples of a step, and whose last tile repeats little.
std::vector<int> sides_for(double extent, int step, const std::vector<int>& wanted) {
  std::vector<int> sides = {Tiling::whole};
  for (const int side : wanted) {
    const double count = std::ceil(extent / std::max(side, step));
    const int even = static_cast<int>(std::ceil(extent / count / step)) * step;
    if (even < extent && std::ranges::count(sides, even) == 0) sides.push_back(even);
  }
  return sides;
}

}  // namespace

std::vector<double> CpuCosts::region_at(const Member& member, const Tiling& tiling, Place place) const {
  return region_of(outline_, group_, member, tiling.box(root_, stage_, place));
}

bool CpuCosts::fits_registers(const Member& member, const Tiling& tiling) const {
  const Node& node = outline_.nodes[member.node];
  const std::vector<double> region = region_at(member, tiling, Place::block);
  const int x = member.dimension_along(tiling.axes.x);
  // A guarded tail leaves a block no constant size, unless the member can run past it.
  const auto is_whole_along = [&](int d) {
    const int own = member.dimension_along(d);
    return tiling.box(root_, stage_, Place::block)[d] == 1 || (own >= 0 && node.dimensions[own].is_padded);
  };
  const bool has_whole_blocks = stage_.reductions.empty() && (group_.is_wrapped || root_.stages.size() == 1) &&
                                std::ranges::all_of(tiling.guarded, is_whole_along);
  if (!has_whole_blocks || !member.is_regular() || x < 0 || node.is_wrapper() || outline_.has_pinned_loops(node))
    return false;
  const bool suits_vectors = node.stages.size() == 1 || axes_of(outline_, node, node.main_stage(), region).x == x;
  return suits_vectors && volume_of(region) * node.element_bytes <= 32 * outline_.context.vector_bytes;
}

bool CpuCosts::can_slide(const Member& member, const Tiling& tiling, const Places& earlier) const {
  const Node& node = outline_.nodes[member.node];
  // Halide warms up a chain of windows by starting them all early, which would read above an input's first row.
  const auto reads_unclamped = [&](const Member& each) {
    return std::ranges::any_of(outline_.nodes[each.node].main_stage().reads, [&](const Read& read) {
      return outline_.nodes[read.node].kind == Node::Kind::input &&
             std::ranges::all_of(read.indices, &Index::is_regular);
    });
  };
  if (std::ranges::count(earlier, Place::sliding, &Places::value_type::second) > 0 &&
      std::ranges::any_of(group_.members, reads_unclamped) &&
      std::ranges::any_of(member.readers, [&](int reader) { return earlier.at(reader) == Place::sliding; })) {
    return false;
  }
  const auto moves = [&](const Index& index) { return index.uses(tiling.axes.y); };
  const auto found = std::ranges::find_if(member.footprint, moves);
  return tiling.has_loop(Place::tile) && node.stages.size() == 1 && root_.stages.size() == 1 &&
         std::ranges::count_if(member.footprint, moves) == 1 && found->follows(tiling.axes.y) && found->is_regular &&
         found->spread() > 0 && !tiling.guarded.contains(tiling.axes.y);
}

bool CpuCosts::is_narrow_panel(const Member& member, const Tiling& tiling, Place place, const Places& earlier) const {
  // A second block lets a plain copy read longer runs, but gives nothing to one that transposes.
  const int blocks = outline_.nodes[member.node].kind == Node::Kind::copy ? 1 : 2;
  return place == Place::tile && tiling.width <= blocks * tiling.block.width() &&
         uses(member.footprint, tiling.axes.x) && least_place(member, earlier) == Place::block;
}

double CpuCosts::traffic(const Node& node, double bytes) const {
  const Machine& machine = outline_.machine;
  const double each = bytes <= machine.l1_bytes       ? 0.4
                      : bytes <= machine.l2_bytes / 2 ? 0.5
                      : bytes <= machine.l3_bytes / 4 ? 2
                                                      : 6;
  return each * node.element_bytes;
}

double CpuCosts::imbalance(const Tiling& tiling) const {
  if (tiling.work < outline_.least_parallel_work) return 1;
  const double tiles = count_of(root_, tiling.box(root_, stage_, Place::tile)), threads = outline_.machine.threads;
  // Threads finish at different times, so more tiles are better even if they divide evenly.
  return (std::ceil(tiles / threads) + 0.25) * threads / tiles;
}

double CpuCosts::cost_at(const Member& member, const Tiling& tiling, Place place, const Places& earlier) const {
  const Node& node = outline_.nodes[member.node];
  double cost = 0;
  if (node.is_wrapper() && !is_narrow_panel(member, tiling, place, earlier))
    cost += unpacked_share * outline_.nodes[member.readers.empty() ? group_.root : member.readers[0]].work();
  if (place == Place::inlined) return cost;
  const double work = node.work() / node.points() + (node.kind == Node::Kind::copy ? 2 * gather_cost : 0);
  if (place == Place::root) {
    const double start = node.work() < outline_.least_parallel_work ? allocation : parallel_loop;
    for (const int other : stranded_by(outline_, group_, member))
      cost += outline_.nodes[other].points() * traffic(outline_.nodes[other], outline_.nodes[other].bytes());
    const double waste = usual_waste * (node.is_trimmed ? 2 : 1);  // A causal mask spares half.
    return cost + node.points() * (waste * work + traffic(node, node.bytes())) + start;
  }
  const Place computed = place == Place::sliding ? Place::tile : place;
  std::vector<double> region = region_at(member, tiling, computed);
  const double count = count_of(root_, tiling.box(root_, stage_, computed));
  // Each row of terms is then a short run of memory, unless they all stay in the cache.
  const auto is_from_outside = [&](const Read& read) {
    return read.node != member.node && std::ranges::count(group_.members, read.node, &Member::node) == 0;
  };
  if (const Axes whole = axes_of(outline_, node);
      std::ranges::any_of(node.main_stage().reads, is_from_outside) &&
      streams_terms(outline_, node, node.main_stage(), whole) && region[whole.x] < node.dimensions[whole.x].extent &&
      node.points_of(node.main_stage()) * node.narrowest_bytes > outline_.machine.l2_bytes) {
    cost += count * volume_of(region) / region[whole.x] * (node.is_reduction() ? node.main_stage().terms() : 1) *
            stream_start / 8;
  }
  if (place == Place::block && fits_registers(member, tiling))
    return cost + count * volume_of(region) * work * imbalance(tiling);

  // Vectors and blocks of sums are computed whole, and several members share the cache.
  const Axes axes = axes_of(outline_, node, node.main_stage(), region);
  const Block block = block_for(outline_, node, node.main_stage(), axes, region);
  const Axes own = axes_of(outline_, node);
  const Block best = block_for(outline_, node, node.main_stage(), own, node.extents());
  double slowdown = static_cast<double>(best.lanes) / block.lanes;
  if (node.is_reduction())
    slowdown *= std::sqrt(std::max(1.0, 1.0 * best.vectors * best.rows / (block.vectors * block.rows)));
  // Blocks whose tails are guarded have no constant size, so a product's sums would be kept in memory.
  const auto is_guarded = [&](int d) { return d >= 0 && outline_.guards(node.dimensions[d]); };
  if (node.is_reduction() && block.rows > 1 && (is_guarded(axes.x) || is_guarded(axes.y))) slowdown *= 2;
  if (axes.x >= 0) region[axes.x] = std::ceil(region[axes.x] / block.width()) * block.width();
  if (axes.y >= 0 && node.is_reduction()) region[axes.y] = std::ceil(region[axes.y] / block.rows) * block.rows;
  const double held = volume_of(region_at(member, tiling, place == Place::sliding ? Place::row : place)) *
                      node.element_bytes * std::clamp(static_cast<double>(group_.members.size()) / 2, 1.0, 4.0);
  const double start = loop_start + (member.is_bounded() && place == Place::block ? 0 : allocation);
  return cost + count * (volume_of(region) * (work * slowdown + traffic(node, held)) + start) * imbalance(tiling);
}

std::vector<Place> CpuCosts::places_for(const Member& member, const Tiling& tiling, const Places& earlier) const {
  if (member.node == group_.root) return {Place::block};
  const Node& node = outline_.nodes[member.node];
  const Place least = least_place(member, earlier);
  std::vector<std::pair<double, Place>> ranked;
  for (const Place place : {Place::inlined, Place::block, Place::row, Place::sliding, Place::tile, Place::root}) {
    const bool is_panel = node.kind == Node::Kind::panel;
    const bool is_possible = place == Place::inlined ? is_panel
                             : is_panel ? least != Place::root && is_narrow_panel(member, tiling, place, earlier)
                             : place == Place::root
                                 ? true
                                 : place >= least && tiling.has_loop(place) &&
                                       (place != Place::sliding || can_slide(member, tiling, earlier));
    bool is_wanted =
        place >= fusion_ || node.kind != Node::Kind::func || (node.is_reduction() && place == Place::block);
    // The costs do not count what a column's product gains from its block.
    if (tiling.is_column && (node.has_few_rows || node.lane >= 0))
      is_wanted = place == (node.has_few_rows ? Place::tile : Place::block);
    if (is_possible) ranked.emplace_back(cost_at(member, tiling, place, earlier) * (is_wanted ? 1 : 1e6), place);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Place>::first);
  std::vector<Place> places;
  for (const auto& [cost, place] : ranked) places.push_back(place);
  return places;
}

double CpuCosts::cost_of(const Tiling& tiling) const {
  const std::vector<double> tile = tiling.box(root_, stage_, Place::tile);
  const double tiles = count_of(root_, tile), points = tiles * volume_of(tile);
  const double work = group_.is_wrapped ? 2 : stage_.work * root_.points_of(stage_) / root_.points();
  const double runs =
      tiling.width == Tiling::whole
          ? tiles
          : points / tile[tiling.axes.x] * (tiling.has_terms_outside && root_.is_reduction() ? stage_.terms() : 1);
  double cost = (points * (work + traffic(root_, root_.bytes())) + runs * stream_start) * imbalance(tiling);
  Places places;
  for (const Member& member : group_.members) {
    const Place place = places_for(member, tiling, places).front();
    const bool is_read_across = tiling.axes.is_transposing && tiling.width == Tiling::whole && member.readers.empty();
    if (is_read_across && place == Place::root) cost += 4 * points * traffic(root_, root_.bytes());
    cost += cost_at(member, tiling, place, places);
    places[member.node] = place == Place::inlined ? least_place(member, places) : place;
  }
  return cost;
}

Tiling CpuCosts::best_tiles(Tiling tiling) const {
  const auto extent = [&](int d) { return d < 0 ? 1 : root_.dimensions[d].extent; };
  const int width = tiling.block.width(), rows = tiling.height_step();
  std::vector<int> widths =
      sides_for(extent(tiling.axes.x), width, {16384, 4096, 1024, 512, 256, 128, 2 * width, width});
  std::vector<int> heights = sides_for(extent(tiling.axes.y), rows, {1024, 256, 128, 64, 32, 16, 8, rows});
  // The lines that a transposed operand's rows lie in must stay in the cache until they are used up.
  if (tiling.axes.is_transposing && extent(tiling.axes.x) > 128) {
    widths = {sides_for(extent(tiling.axes.x), width, {64}).back()};
    if (!group_.members.empty()) widths.push_back(Tiling::whole);
  }
  if (tiling.is_column) {
    widths = {sides_for(extent(tiling.axes.x), width, {width}).back()};
    heights = {sides_for(extent(tiling.axes.y), rows, {256}).back()};
  }
  if (tiling.has_terms_outside && extent(tiling.axes.x) > 4096)
    std::erase_if(widths, [](int side) { return side > 4096; });
  if (tiling.work < outline_.least_parallel_work && group_.members.empty()) return tiling;
  Tiling best = tiling;
  double least = HUGE_VAL;
  for (const int each_width : widths) {
    for (const int height : heights) {
      tiling.width = each_width;
      tiling.height = height;
      const double cost = cost_of(tiling);
      if (cost < 0.995 * least) std::tie(best, least) = std::pair(tiling, cost);
    }
  }
  return best;
}

}  // namespace weft::rules
