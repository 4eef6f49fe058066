#include "dsl/tools/tune/rules/gpu_loops.h"

#include <algorithm>
#include <ranges>

namespace weft::tune {

int GpuLoops::size(int i, const std::string& knob, const std::vector<int>& values, int usual) {
  const FuncNode& node = outline_.nodes[i];
  usual = chooser_.size(knob, values, usual, 2);
  return node.is_output ? usual : chooser_.size(node.name + "." + knob, values, usual, placer_.weight(i) / 2);
}

Grid GpuLoops::choose_grid(int i, int stage) {
  const FuncNode& node = outline_.nodes[i];
  const Axes axes = axes_of(node, stage);
  const std::int64_t width = axes.x < 0 ? 1 : node.dimensions[axes.x].extent;
  const std::int64_t height = axes.y < 0 ? 1 : node.dimensions[axes.y].extent;
  Grid grid{.roles = axes.roles(node)};
  grid.lanes = size(i, "lanes", up_to({1, 2, 4}, width / 16), 1);
  grid.rows = size(i, "rows", up_to({1, 2, 4, 6, 8, 16}, height / 4), 1);
  grid.across = size(i, "across", up_to({1, 4, 8, 16, 32, 64, 128, 256}, width / grid.lanes), axes.y < 0 ? 128 : 32);
  grid.down =
      size(i, "down", up_to({1, 2, 4, 8, 16, 32}, std::min<std::int64_t>(height / grid.rows, 1024 / grid.across)),
           256 / grid.across);
  return grid;
}

std::vector<std::string> GpuLoops::cut(Chain& calls, const Grid& grid, const std::string& x, const std::string& y,
                                       const std::vector<std::string>& terms) const {
  std::vector<std::string> order, threads;
  for (const auto& [loop, count, own] : {std::tuple(x, grid.across, grid.lanes), std::tuple(y, grid.down, grid.rows)}) {
    if (loop.empty()) continue;
    threads.push_back(name(loop, "i"));
    calls.add("split", loop, loop, threads.back(), count * own);
    if (own == 1) continue;
    order.push_back(name(loop, "v"));
    calls.add("split", threads.back(), threads.back(), order.back(), own);
    loop == x ? calls.add("vectorize", order.back()) : calls.add("unroll", order.back());
  }
  calls.add("gpu_threads", threads);
  order.insert(order.end(), terms.begin(), terms.end());
  order.insert(order.end(), threads.begin(), threads.end());
  return order;
}

void GpuLoops::add_blocks(Chain& calls, std::vector<std::string> loops) {
  for (; loops.size() > 3; loops.erase(loops.begin() + 3)) calls.add("fuse", loops[2], loops[3], loops[2]);
  calls.add("gpu_blocks", loops);
}

Grid GpuLoops::write_grid(Chain& calls, int i, int stage) {
  const FuncNode& node = outline_.nodes[i];
  const Axes axes = axes_of(node, stage);
  if (axes.x < 0 && axes.y < 0) {
    calls.add("gpu_single_thread");
    return {};
  }
  Grid grid = choose_grid(i, stage);
  const std::string x = axes.x < 0 ? "" : node.dimensions[axes.x].name,
                    y = axes.y < 0 ? "" : node.dimensions[axes.y].name;
  std::vector<std::string> terms = node.reduction_names(stage), blocks;
  for (const std::string& loop : {x, y}) {
    if (!loop.empty()) blocks.push_back(loop);
  }
  for (const int d : axes.rest) {
    const bool is_inside = d == axes.channel && stage == 0 && size(i, "channels", {0, 1}, 0) == 1;
    (is_inside ? terms : blocks).push_back(node.dimensions[d].name);
  }
  const std::vector<std::string> order = cut(calls, grid, x, y, terms);
  calls.add("reorder", order, blocks);
  add_blocks(calls, blocks);
  grid.thread = name(blocks[0], "i");
  grid.block = blocks[0];
  return grid;
}

bool GpuLoops::factor(int i, int stage) {
  const FuncNode& node = outline_.nodes[i];
  const Update& update = node.updates[stage - 1];
  if (!may_reassociate(node, update, chooser_)) return false;
  const Loop& first = update.reductions.front();
  const std::string knob = fmt::format("{}.update{}.", node.name, stage - 1);
  const std::string subject = update_of(node.name, stage - 1), part = name(first.name, "i");
  if (first.extent < 64) return false;
  std::vector<std::string> blocks;
  for (const int d : update.dimensions) blocks.push_back(node.dimensions[d].name);
  if (!update.is_in_place) {
    if (!chooser_.flag(knob + "atomic", true)) return false;
    Chain& calls = out_.on(subject).add("atomic");
    calls.add("split", first.name, first.name, part, 64).add("gpu_threads", part);
    for (const auto& loop : std::views::reverse(update.reductions)) blocks.insert(blocks.begin(), loop.name);
    blocks.resize(std::min<std::size_t>(blocks.size(), 3));
    add_blocks(calls, blocks);
    return true;
  }
  const int usual = reads_along_reduction(outline_, node, stage) ? (blocks.empty() ? 4096 : 64) : 0;
  const std::vector<int> counts =
      blocks.empty() ? std::vector{0, 64, 256, 1024, 4096, 16384} : std::vector{0, 32, 64, 128, 256};
  const int threads = chooser_.size(knob + "threads", up_to(counts, first.extent), usual);
  if (threads == 0) return false;
  const std::string parts = outline_.new_name(node.name + "_parts" + (stage > 1 ? std::to_string(stage - 1) : ""));
  const std::string lane = name("lane", "");
  out_.bind(parts, subject).add("split", first.name, first.name, part, threads).add("rfactor", part, lane);
  const Chain spread =
      blocks.empty() ? Chain().add("gpu_tile", lane, name(lane, "i"), 64) : Chain().add("gpu_threads", lane);
  Chain& own = out_.on(parts);
  blocks.empty() ? own.add("compute_root") : own.add("compute_at", node.name, blocks[0]);
  own.add(spread).add("update").add("reorder", node.reduction_names(stage), lane).add(spread);
  if (blocks.empty()) out_.on(subject).add("gpu_single_thread");
  if (!blocks.empty()) add_blocks(out_.on(subject), blocks);
  return true;
}

}  // namespace weft::tune
