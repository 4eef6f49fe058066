#include "dsl/kernel/autoschedule/gpu_loops.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::rules {
namespace {

constexpr int block_threads = 256;

int covering(double extent, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<double>(std::ceil(extent), 1, most))));
}

bool can_take_channels(const Node& node, const Stage& stage, const Axes& axes) {
  return axes.x >= 0 && axes.channel >= 0 && !axes.is_transposing &&
         (stage.reductions.empty() || !node.is_in_place(stage)) &&
         node.points_of(stage) / stage.terms() / node.dimensions[axes.channel].extent >= busy_threads / 2;
}

/// Whether a loop that a thread steps through is short enough to be written out.
bool is_short(const Loop& loop) { return loop.is_constant && loop.extent <= 4; }

/// Several terms' loads are then in flight at once.
void unroll_terms(Draft& draft, Chain& calls, const Node& node, const Stage& stage, double points) {
  if (stage.reductions.empty()) return;
  const Loop& first = stage.reductions.front();
  const double work = stage.work * points;
  if (first.is_constant && first.extent > 1 && first.extent <= 8 && work <= 512) {
    calls.add("unroll", first.name);
    return;
  }
  const bool is_light =
      node.kind == Node::Kind::lanes ? work <= 128 && first.extent >= 8 : work <= 8 && first.extent >= 32;
  const int usual = first.extent < 4 || work > 1024 ? 1 : work > 256 ? 2 : is_light ? 8 : 4;
  const int copies = draft.size(node, "unroll", up_to({1, 2, 4, 8}, first.extent), usual, 0.5);
  if (copies > 1) calls.add("unroll", first.name, copies);
}

/// The adjacent rows of a pure Func in shared memory that one thread computes, so that they share their loads.
int rows_in_thread(Draft& draft, const Node& node, const Axes& axes, const std::vector<double>& region,
                   const Grid& grid) {
  if (node.stages.size() > 1 || node.kind != Node::Kind::func || axes.x < 0 || axes.y < 0 || !grid.is_plain() ||
      draft.outline.guards(node.dimensions[axes.y]))
    return 1;
  const auto overlaps = [&](const Index& index) { return index.uses(axes.y) && index.spread() >= 1; };
  const bool shares = std::ranges::any_of(
      node.stages[0].reads, [&](const Read& read) { return std::ranges::any_of(read.indices, overlaps); });
  const double share = std::ceil(region[axes.y] / grid.down);
  const int rows = static_cast<int>(std::ceil(share / std::ceil(share / 6)));
  return rows > 1 && draft.size(node, "adjacent", {0, 1}, shares && node.stages[0].work < 200, 0.5) == 1 ? rows : 1;
}

/// Spreads a stage over a block's threads, each of which loops over its share. Returns the innermost of those loops.
std::string spread(Draft& draft, Chain& calls, const Node& node, const Stage& stage,
                   const std::vector<std::string>& terms, const Axes& axes, const std::vector<double>& region,
                   const Grid& grid) {
  std::vector<std::string> own, threads, steps;
  const int rows = rows_in_thread(draft, node, axes, region, grid);
  for (const int d : {axes.x, axes.y}) {
    if (d < 0 || std::ranges::count(stage.dimensions, d) == 0) continue;
    const std::string& name = steps.emplace_back(node.dimensions[d].name);
    const int each = d == axes.y ? rows : 1;
    if (each > 1)
      calls.add("split", name, name, own.emplace_back(draft.part_of(name, "v")), each).add("unroll", own.back());
    int count =
        static_cast<int>(std::min<double>(threads.empty() ? grid.across : grid.down, std::ceil(region[d] / each)));
    // A halo of a few columns would take a second pass, in which most threads were idle.
    const bool can_widen = threads.empty() && grid.is_plain() && region[d] > count && region[d] <= 1.4 * count &&
                           region[d] * grid.down <= 1024;
    if (can_widen && draft.chooser.flag("widened", true)) count = static_cast<int>(region[d]);
    calls.add("split", name, name, threads.emplace_back(draft.part_of(name, "i")), count, "GuardWithIf");
  }
  if (threads.empty()) return "";
  for (const int d : stage.dimensions) {
    if (d != axes.x && d != axes.y) steps.push_back(node.dimensions[d].name);
  }
  calls.add("reorder", own, terms, steps, threads).add("gpu_threads", threads);
  return steps.front();
}

KernelLoops write_flat(Draft& draft, Chain& calls, const Node& node, const Cut& cut) {
  const auto named = [&](const char* name) { return draft.outline.new_name(name); };
  const std::string point = named("point"), block = named("block"), thread = named("thread"), step = named("step");
  const std::string &x = node.dimensions[0].name, own = draft.part_of(x, "v");
  if (cut.own > 1) calls.add("split", x, x, own, cut.own, "GuardWithIf").add("vectorize", own);
  if (node.rank() == 1) calls.add("rename", x, point);
  for (int d = 1; d < node.rank(); ++d) calls.add("fuse", d == 1 ? x : point, node.dimensions[d].name, point);
  const std::string threads = draft.param("threads", cut.threads, {128, 256, 512});
  if (cut.steps == 1) {
    calls.add("gpu_tile", point, block, thread, threads, "GuardWithIf");
    return {.innermost = cut.own > 1 ? own : thread};
  }
  // Without guards between its steps, a thread has all their loads in flight at once.
  const bool is_fixed = std::ranges::all_of(node.dimensions, &Loop::is_constant);
  calls.add("split", point, block, point,
            fmt::format("{} * {}", threads, draft.param("steps", cut.steps, {1, 2, 4, 8})),
            is_fixed ? "" : "GuardWithIf");
  calls.add("split", point, step, thread, threads).add("reorder", step, thread).add("unroll", step);
  calls.add("gpu_threads", thread).add("gpu_blocks", block);
  return {.innermost = cut.own > 1 ? own : step};
}

}  // namespace

int vector_width(const Outline& outline, const Node& node, const Stage& stage, int loop, int most) {
  const Loop& extent = node.loop(stage, loop);
  int width = node.alignment > 0 ? std::min(most, node.alignment) : most;
  for (const Read& read : stage.reads) {
    const Node& operand = outline.nodes[read.node];
    const double step = step_along(outline, read, loop);
    // The index of a last, partial round of lanes is clamped in whole vectors.
    const auto is_plain = [&](const Index& index) { return !index.uses(loop) || index.is_regular; };
    if (loop == node.lane ? step > 2 : step > 1 || !std::ranges::all_of(read.indices, is_plain)) return 1;
    if (step > 0 && operand.alignment > 0) width = std::min(width, operand.alignment);
  }
  while ((extent.is_constant || outline.guards_tails) && !extent.is_multiple_of(width)) width /= 2;
  return node.stride(loop) == 1 ? width : 1;
}

std::optional<Grid> flat_grid_for(const Outline& outline, const Node& node) {
  const Stage& stage = node.stages[0];
  const auto shares_rows = [&](const Read& read) {
    return std::ranges::any_of(
        read.indices, [](const Index& index) { return index.used > 1 && index.spread() > 0 && index.spread() <= 16; });
  };
  if (node.stages.size() > 1 || node.rank() == 0 || node.points() >= 0x1p31 || node.innermost != 0 ||
      std::ranges::any_of(stage.reads, shares_rows) ||
      (!outline.guards_tails && !std::ranges::all_of(node.dimensions, &Loop::is_constant))) {
    return std::nullopt;
  }
  // The lines of an operand that lies the other way must be used up while they are in the cache.
  const Axes axes = axes_of(outline, node);
  const auto extent = [&](int d) { return node.dimensions[d].extent; };
  if (axes.is_transposing && axes.x < axes.y && extent(axes.x) > 64 && extent(axes.x) * extent(axes.y) > 1024)
    return std::nullopt;
  const bool has_wide_elements = node.element_bytes > 2 || node.points() < 8 * busy_threads;
  Cut cut{.loop = 0, .threads = 128, .own = vector_width(outline, node, stage, 0, has_wide_elements ? 4 : 8)};
  // A large kernel needs 32 bytes in flight for each thread to fill the memory's queues.
  const double spare = node.points() / cut.own / (cut.own > 1 ? 8 * busy_threads : 2 * busy_threads);
  if (stage.work < 200) cut.steps = power_of_two_within(std::min(spare, cut.own > 1 ? 8.0 / cut.own : 8));
  return Grid{.x = cut, .across = cut.threads, .is_flat = true};
}

bool Grid::is_plain() const {
  return !has_whole_tiles && !has_lanes && !x.is_whole && !y.is_whole && across == x.threads && down == y.threads;
}

std::vector<double> Grid::box(const Node& node, const Stage& stage, Place place) const {
  std::vector<double> box = node.extents();
  for (const int d : stage.dimensions) {
    const Cut cut = d == x.loop ? x : d == y.loop ? y : Cut{.is_whole = std::ranges::count(inside, d) > 0};
    if (unrolls_inside && cut.loop < 0 && cut.is_whole) continue;
    if (place == Place::block || !cut.is_whole)
      box[d] = std::min<double>(box[d], cut.own * (place == Place::block ? 1 : cut.threads));
  }
  return box;
}

std::vector<int> Grid::block_loops(const Node& node, const Stage& stage) const {
  std::vector<int> loops, all = stage.dimensions;
  for (int loop = node.rank(); is_atomic && loop < static_cast<int>(stage.loops()); ++loop) all.push_back(loop);
  for (const Cut& cut : {x, y}) {
    if (cut.loop >= 0 && !cut.is_whole) loops.push_back(cut.loop);
  }
  for (const int loop : all) {
    if (loop != x.loop && loop != y.loop && std::ranges::count(inside, loop) == 0) loops.push_back(loop);
  }
  // Only the first dimension of a grid can be long.
  const auto count = [&](int loop) {
    const Cut cut = loop == x.loop ? x : loop == y.loop ? y : Cut();
    return node.loop(stage, loop).extent / (cut.threads * cut.own);
  };
  const auto longest = std::ranges::max_element(loops, {}, count);
  if (!loops.empty() && (count(*longest) > 1 << 14 || count(loops[0]) <= 1))
    std::rotate(loops.begin(), longest, longest + 1);
  return loops;
}

bool shares_among_channels(const Node& node, const Stage& stage, const Axes& axes) {
  const auto is_shared = [&](const Read& read) {
    return uses(read.indices, axes.x) && uses(read.indices, axes.y) && !uses(read.indices, axes.channel);
  };
  return can_take_channels(node, stage, axes) && std::ranges::any_of(stage.reads, is_shared);
}

Grid grid_for(Draft& draft, const Node& node, const Stage& stage, const Axes& axes) {
  const Outline& outline = draft.outline;
  Grid grid{.x = {axes.x >= 0 ? axes.x : axes.y}, .y = {axes.x >= 0 ? axes.y : -1}};
  double points = node.points_of(stage) / stage.terms();
  const bool has_atomics = stage.can_be_atomic && node.element_bytes == node.narrowest_bytes &&
                           (node.element_bytes == 4 || (node.element_bytes == 8 && outline.api == Target::Api::cuda));
  grid.is_atomic = !node.is_in_place(stage) && node.may_reorder(stage) && has_atomics && points < busy_threads &&
                   stage.terms() >= 64;
  for (int loop = node.rank(); grid.is_atomic && loop < static_cast<int>(stage.loops()) && grid.y.loop < 0; ++loop)
    (grid.x.loop < 0 ? grid.x : grid.y).loop = loop;
  if (!grid.is_atomic && grid.x.loop < 0 && !stage.dimensions.empty()) grid.x.loop = stage.dimensions[0];
  const auto extent = [&](const Cut& cut) { return cut.loop < 0 ? 1 : node.loop(stage, cut.loop).extent; };
  if (axes.channel == node.innermost && axes.x >= 0) {
    grid.inside = {axes.channel};
  } else if (!grid.is_atomic && can_take_channels(node, stage, axes) &&
             draft.size(node, "channels", {0, 1}, shares_among_channels(node, stage, axes), 2) == 1) {
    grid.inside = {axes.channel};
    grid.unrolls_inside = is_short(node.dimensions[axes.channel]);
    points /= node.dimensions[axes.channel].extent;
  }
  if (axes.is_transposing && stage.reductions.empty() && extent(grid.y) < 32 && points >= 16 * busy_threads)
    return {.x = {axes.x, 128}, .y = {axes.y, 1, 1, true}, .across = 128};
  // Wide accesses, and several of them in flight, are what a light kernel needs to fill the memory's queues.
  const bool is_light = stage.reductions.empty() && stage.work < 100;
  if (is_light && points >= 4 * busy_threads && extent(grid.x) >= 64 &&
      vector_width(outline, node, stage, grid.x.loop, 4) == 4) {
    grid.x.own = 4;
  }
  if (is_light && points >= 16 * busy_threads * grid.x.own && extent(grid.y) >= 16 &&
      !outline.guards(node.loop(stage, grid.y.loop))) {
    grid.y.own = grid.x.own > 1 ? 2 : 4;
  }
  const int threads = points * (grid.is_atomic ? stage.terms() : 1) < busy_threads ? 64 : block_threads;
  grid.x.threads = covering(extent(grid.x) / grid.x.own, extent(grid.y) >= 8 ? threads / 4 : threads);
  if (grid.x.threads < 32 && extent(grid.x) / grid.x.own >= 32) grid.x.threads = 32;
  grid.y.threads = covering(extent(grid.y) / grid.y.own, threads / grid.x.threads);
  std::tie(grid.across, grid.down) = std::pair(grid.x.threads, grid.y.threads);
  return grid;
}

KernelLoops write_grid(Draft& draft, Chain& calls, const Node& node, const Stage& stage, const Grid& grid) {
  if (grid.x.loop < 0) {
    calls.add("gpu_single_thread");
    unroll_terms(draft, calls, node, stage, 1);
    return {};
  }
  if (grid.is_flat) return write_flat(draft, calls, node, grid.x);
  if (grid.is_atomic) calls.add("atomic");
  // The shape of a block is fixed where producers are spread over it.
  const bool has_params = draft.weight(node) >= 0.1 && grid.is_plain();
  std::vector<std::string> own, steps, threads, blocks;
  for (const Cut* cut : {&grid.x, &grid.y}) {
    if (cut->loop < 0) continue;
    const Loop& loop = node.loop(stage, cut->loop);
    const bool is_x = cut == &grid.x;
    threads.push_back(draft.part_of(loop.name, "i"));
    if (cut->own > 1) own.push_back(draft.part_of(loop.name, "v"));
    if (grid.has_whole_tiles && !cut->is_whole) {
      calls.add("split", loop.name, loop.name, threads.back(), cut->threads * cut->own);
      if (cut->own > 1) calls.add("split", threads.back(), threads.back(), own.back(), cut->own);
    } else {
      if (cut->own > 1) calls.add("split", loop.name, loop.name, own.back(), cut->own, draft.tail(loop));
      const std::string count = !has_params ? std::to_string(cut->threads)
                                : is_x      ? draft.param("threads_across", cut->threads, {32, 64, 128})
                                            : draft.param("threads_down", cut->threads, {1, 2, 4});
      calls.add("split", loop.name, loop.name, threads.back(), count, "GuardWithIf");
    }
    const bool is_vector = is_x && (!grid.has_lanes || node.stride(cut->loop) == 1);
    if (cut->own > 1) calls.add(is_vector ? "vectorize" : "unroll", own.back());
    if (!cut->is_whole) continue;
    const double count = std::ceil(loop.extent / (cut->threads * cut->own));
    if (loop.is_constant && count <= 8) {
      calls.add("unroll", loop.name);
    } else if (count >= 4) {
      calls.add("split", loop.name, loop.name, steps.emplace_back(draft.part_of(loop.name, "s")), 4, "GuardWithIf");
      calls.add("unroll", steps.back());
    }
    steps.push_back(loop.name);
  }
  for (const int d : grid.inside) {
    (grid.unrolls_inside ? own : steps).push_back(node.dimensions[d].name);
    if (grid.unrolls_inside) calls.add("unroll", own.back());
  }
  for (const int loop : grid.block_loops(node, stage)) blocks.push_back(node.loop(stage, loop).name);
  const std::vector<std::string> terms = grid.is_atomic ? std::vector<std::string>() : stage.reduction_names();
  calls.add("reorder", own, terms, steps, threads, blocks).add("gpu_threads", threads);
  for (; blocks.size() > 3; blocks.pop_back()) calls.add("fuse", blocks.end()[-2], blocks.back(), blocks.end()[-2]);
  calls.add("gpu_blocks", blocks);
  if (!grid.is_atomic) unroll_terms(draft, calls, node, stage, 1);
  const std::string thread = steps.empty() ? threads[0] : steps[0];
  return {"", thread, blocks[0], own.empty() ? thread : own[0]};
}

void write_in_thread(Draft& draft, const Chain& calls, const Node& node, int x, const std::vector<double>& region) {
  for (const Stage& stage : node.stages) {
    const auto number = static_cast<int>(&stage - node.stages.data());
    Chain& own = number == 0 ? draft.loops.on(node.name).add(calls) : draft.loops.on(update_of(node.name, number - 1));
    std::vector<std::string> loops;
    for (const int d : stage.dimensions) {
      if (region[d] > 1) loops.push_back(node.dimensions[d].name);
    }
    if (!loops.empty() && !stage.reductions.empty()) own.add("reorder", loops, stage.reduction_names());
    for (const std::string& loop : loops)
      own.add(x == 0 && (region[0] == 4 || region[0] == 2) && loop == node.dimensions[0].name ? "vectorize" : "unroll",
              loop);
    unroll_terms(draft, own, node, stage, volume_of(region));
  }
}

void write_in_block(Draft& draft, const Chain& calls, const Node& node, const std::vector<double>& region,
                    const Grid& grid) {
  const Axes axes = axes_of(draft.outline, node, node.main_stage(), region);
  if (node.is_reduction() && node.is_in_place() && std::max(axes.x, axes.y) >= 0) {
    const std::string wrapper = draft.wrap(node);
    Chain& copy = draft.loops.on(wrapper).add(calls).add(storage_order(node));
    const std::string point = spread(draft, copy, node, node.stages[0], {}, axes, region, grid);
    return write_in_thread(draft, Chain().add("compute_at", wrapper, point), node, -1,
                           std::vector<double>(node.rank(), 1));
  }
  for (const Stage& stage : node.stages) {
    const auto number = static_cast<int>(&stage - node.stages.data());
    Chain& own = draft.loops.on(number == 0 ? node.name : update_of(node.name, number - 1));
    if (number == 0) own.add(calls).add(storage_order(node));
    // A row of odd length puts a column's elements in different banks.
    if (node.kind == Node::Kind::copy)
      own.add("bound_storage", node.dimensions[node.innermost].name, static_cast<int>(region[node.innermost]) + 1);
    spread(draft, own, node, stage, stage.reduction_names(), axes, region, grid);
    if (node.kind == Node::Kind::copy && grid.has_whole_tiles && axes.x >= 0 && axes.y >= 0)
      own.add("unroll", node.dimensions[axes.y].name).add("unroll", node.dimensions[axes.x].name);
    unroll_terms(draft, own, node, stage, 1);
  }
}

}  // namespace weft::rules
