// The schedules of the Funcs that split_scan makes. A task or a block has the levels of whole tiles.

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "dsl/kernel/algorithm/scan.h"
#include "dsl/kernel/autoschedule/forms.h"
#include "dsl/kernel/autoschedule/root_loops.h"
#include "dsl/kernel/autoschedule/rules.h"
#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

constexpr int block_threads = 256, tile_bytes = 16 << 10, run = 16;
/// On the CPU. It is no power of two, so that chunks side by side lie in different sets of the cache.
constexpr int long_chunk = 1008;

/// A scan, with the loops of the Func that has its tiles.
struct Lines {
  std::string name;
  std::vector<Loop> dimensions;
  Stage::Scan scan;
  int element_bytes = 4;
  int innermost = 0;

  const Loop& along() const { return dimensions[scan.dimension]; }
  std::string made(const std::string& suffix) const { return name + "_" + suffix; }
  std::string chunk() const {
    std::string var = "chunk";
    while (std::ranges::count(dimensions, var, &Loop::name) > 0) var += '_';
    return var;
  }
};

void write_split(Draft& draft, const Lines& lines, const std::vector<int>& sizes) {
  draft.forms.comment(fmt::format("{} is split into chunks that can be scanned side by side.", lines.name));
  draft.forms.on(update_of(lines.name)).add("split_scan", fmt::format("{{{}}}", fmt::join(sizes, ", ")));
}

std::string write_on_cpu(Draft& draft, const Lines& lines, const Node& root, Chain& calls) {
  constexpr int side_by_side = 4;
  write_split(draft, lines, {long_chunk});
  const std::string &x = root.dimensions[lines.scan.dimension].name, &own = lines.along().name, chunk = lines.chunk();
  const std::string tile = draft.part_of(x, "o"), lane = draft.part_of(x, "i"), each = draft.outline.new_name("each");
  const int lanes = draft.outline.context.vector_bytes / 4;
  calls.add("split", x, tile, x, side_by_side * long_chunk * 4, "GuardWithIf")
      .add("split", x, x, lane, lanes)
      .add("vectorize", lane)
      .add("parallel", tile);
  draft.loops.on(lines.made("level0"))
      .add("compute_at", root.name, tile)
      .add("vectorize", own, lanes)
      .add("update")
      .add("split", chunk, chunk, each, side_by_side)
      .add("reorder", each, "r", chunk)
      .add("unroll", each);
  if (fits_one_chunk(lines.scan.range, long_chunk)) return lane;
  draft.loops.on(lines.made("sum0"))
      .add("compute_root")
      .add("update")
      .add("split", own, own, each, 2 * side_by_side)
      .add("reorder", each, "r", own)
      .add("unroll", each)
      .add("parallel", own, 4);
  draft.loops.on(lines.made("carry")).add("compute_root");
  return lane;
}

class GpuScan {
 public:
  GpuScan(Draft& draft, Lines lines) : draft_(draft), lines_(std::move(lines)) {
    const double room = 1.0 * tile_bytes / (lines_.element_bytes * lines_.scan.values);
    double count = 1;
    for (int d = std::ssize(lines_.dimensions) - 1; d >= 0; --d) {
      if (d == along_) continue;
      count *= extent(d);
      if (beside_ < 0 || extent(d) >= 8) beside_ = d;
    }
    is_outer_ = beside_ >= 0 && lines_.innermost != along_ && extent(lines_.innermost) > 1;
    if (is_outer_) beside_ = lines_.innermost;
    if (is_outer_) width_ = power_of_two_within(std::min({32.0, 2 * extent(beside_) - 1, room / (4 * run)}));
    // A line that fits twice that room needs no carry, and so only one pass.
    const auto& range = lines_.scan.range;
    const double reach = range ? static_cast<double>(std::max(range->second + 1, -range->first)) : extent(along_);
    const bool fits = range && reach * width_ <= 2 * room;
    int rest = static_cast<int>(std::max(2.0, fits ? reach : std::min(reach, room / width_)));
    for (; rest > 1; rest = (rest - 1) / sizes_.back() + 1) tile_ *= sizes_.emplace_back(rest <= 2 * run ? rest : run);
    if (!is_outer_ && beside_ >= 0)
      width_ = power_of_two_within(
          std::min({room / tile_, extent(beside_), std::max(count / 512, 1.0 * block_threads / tile_)}));
  }

  /// Returns the innermost loop of `func`, which has these loops in the place of the scan's.
  std::string write(const std::string& func, const std::vector<Loop>& loops, Chain& calls) const {
    write_split(draft_, lines_, sizes_);
    const std::string block = write_blocks(calls, loops, tile_);
    const std::string &place = lines_.along().name, chunk = lines_.chunk();
    int chunks = tile_;
    for (std::size_t level = 0; level < sizes_.size(); ++level) {
      const std::string name = lines_.made(fmt::format("level{}", level));
      chunks /= sizes_[level];
      Chain& pure = draft_.loops.on(name).add("compute_at", func, block).add("bound_extent", chunk, chunks);
      pure.add("reorder_storage", in_order({place, chunk}, lines_.dimensions));
      if (is_outer_) pure.add("bound_storage", beside(), width_);
      // A chunk of odd length puts the chunks of neighbouring threads in different banks.
      if (!is_outer_) pure.add("bound_storage", place, sizes_[level] | 1);
      share_out(pure, lines_.dimensions, {{place, sizes_[level]}, {chunk, chunks}}, {chunk});
      Chain& update = draft_.loops.on(update_of(name)).add("unroll", "r");
      share_out(update, lines_.dimensions, {{chunk, chunks}}, {chunk}, "r");
    }
    if (!fits_one_chunk(lines_.scan.range, tile_)) write_carry();
    return named("step");
  }

 private:
  using Sides = std::vector<std::pair<std::string, int>>;

  double extent(int d) const { return lines_.dimensions[d].extent; }
  const std::string& beside() const { return lines_.dimensions[beside_].name; }
  std::string named(const char* name) const { return draft_.outline.new_name(name); }

  /// These loops and the one beside the scan, in the order of memory.
  std::vector<std::string> in_order(std::vector<std::string> names, const std::vector<Loop>& loops,
                                    const char* suffix = nullptr) const {
    if (beside_ >= 0)
      names.insert(is_outer_ ? names.begin() : names.end(),
                   suffix != nullptr ? draft_.part_of(loops[beside_].name, suffix) : loops[beside_].name);
    return names;
  }

  /// Shares a box among a block's threads. It has these sides, and the block's lines. Returns the loops that are left.
  std::vector<std::string> share_out(Chain& calls, const std::vector<Loop>& loops, const Sides& sides,
                                     std::vector<std::string> rest, const std::string& terms = "",
                                     bool is_root = false) const {
    std::vector<std::string> box;
    double points = width_;
    for (const auto& [name, side] : sides) {
      calls.add("split", name, name, box.emplace_back(draft_.part_of(name, "i")), side, "GuardWithIf");
      if (std::ranges::count(rest, name) == 0) rest.insert(rest.begin(), name);
      points *= side;
    }
    if (beside_ >= 0) {
      const Loop& loop = loops[beside_];
      const bool is_shifted = is_root && loop.is_constant && loop.extent >= width_;
      calls.add("split", loop.name, loop.name, draft_.part_of(loop.name, "i"), width_, is_shifted ? "" : "GuardWithIf");
    }
    for (int d = 0; d < std::ssize(loops); ++d) {
      if (d != along_) rest.push_back(loops[d].name);
    }
    box = in_order(box, loops, "i");
    calls.add("reorder", terms, box, rest);
    for (std::size_t i = 1; i < box.size(); ++i) calls.add("fuse", box[0], box[i], box[0]);
    const std::string step = named("step"), thread = named("thread");
    calls.add("split", box[0], step, thread, static_cast<int>(std::min<double>(points, block_threads)), "GuardWithIf")
        .add("unroll", step);
    calls.add("reorder", terms, step, is_root ? std::vector<std::string>() : rest, thread).add("gpu_threads", thread);
    return rest;
  }

  /// Returns the innermost loop over blocks.
  std::string write_blocks(Chain& calls, const std::vector<Loop>& loops, int tile) const {
    std::vector<std::string> blocks = share_out(calls, loops, {{loops[along_].name, tile}}, {}, "", /*is_root=*/true);
    // Only the first dimension of a grid can be long.
    if (beside_ >= 0 && (is_outer_ || extent(beside_) / width_ > extent(along_) / tile_)) {
      std::iter_swap(blocks.begin(), std::ranges::find(blocks, loops[beside_].name));
      calls.add("reorder", blocks);
    }
    for (; blocks.size() > 3; blocks.pop_back()) calls.add("fuse", blocks.end()[-2], blocks.back(), blocks.end()[-2]);
    calls.add("gpu_blocks", blocks);
    return blocks[0];
  }

  void write_carry() const {
    const std::string& x = lines_.along().name;
    Lines carry = lines_;
    carry.name = lines_.made("carry");
    const auto& range = lines_.scan.range;
    const std::int64_t count =
        range ? ir::div_imp<std::int64_t>(range->second, tile_) - ir::div_imp<std::int64_t>(range->first, tile_)
              : static_cast<std::int64_t>(extent(along_)) / tile_ + 1;
    carry.dimensions[along_].extent = static_cast<double>(count);
    carry.scan.range = range ? std::optional(std::pair<std::int64_t, std::int64_t>(0, count - 1)) : std::nullopt;

    const std::string totals = draft_.fresh(lines_.name + "_totals");
    draft_.loops.bind(totals, lines_.made(fmt::format("sum{}", sizes_.size() - 1))).add("in");
    const std::string block = write_blocks(draft_.loops.on(totals).add("compute_root"), carry.dimensions, 1);
    int chunks = tile_;
    for (std::size_t level = 0; level < sizes_.size(); ++level) {
      const std::string name = lines_.made(fmt::format("sum{}", level)), shared = draft_.fresh(name + "_in");
      chunks /= sizes_[level];
      const bool is_last = level + 1 == sizes_.size();
      if (!is_last) {
        draft_.loops.bind(shared, name).add("in");
        share_out(draft_.loops.on(shared).add("compute_at", totals, block), lines_.dimensions, {{x, chunks}}, {});
      }
      draft_.loops.on(name)
          .add("compute_at", is_last ? totals : shared, named("step"))
          .add("update")
          .add("unroll", "r");
    }
    Chain& calls = draft_.loops.on(carry.name).add("compute_root");
    // A carry is split in its turn, unless it is short or its steps have two values.
    if (lines_.scan.values == 1 && (range ? count > 1 : count > run)) {
      GpuScan(draft_, carry).write(carry.name, carry.dimensions, calls);
      return;
    }
    write_grid_of_lines(calls, carry.dimensions, true);
    Chain& update = draft_.loops.on(update_of(carry.name));
    write_grid_of_lines(update, carry.dimensions, false);
    update.add("unroll", "r", 8);
  }

  void write_grid_of_lines(Chain& calls, const std::vector<Loop>& loops, bool with_along) const {
    std::vector<std::string> names;
    for (int d = 0; d < std::ssize(loops); ++d) {
      if (d != along_ || with_along) names.push_back(loops[d].name);
    }
    for (std::size_t i = 1; i < names.size(); ++i) calls.add("fuse", names[0], names[i], names[0]);
    names.empty() ? calls.add("gpu_single_thread")
                  : calls.add("gpu_tile", names[0], named("thread"), 64, "GuardWithIf");
  }

  Draft& draft_;
  const Lines lines_;
  const int along_ = lines_.scan.dimension;
  int beside_ = -1;  ///< The dimension along which a block has several lines.
  bool is_outer_ = false;
  int width_ = 1, tile_ = 1;
  std::vector<int> sizes_;
};

}  // namespace

void choose_split_scans(Draft& draft) {
  for (Node& node : draft.outline.nodes) {
    if (node.stages.size() != 2 || !node.stages[1].scan || !node.is_stored || !node.is_defined) continue;
    if (draft.outline.pin_of(node) != nullptr) continue;
    const Stage::Scan scan = *node.stages[1].scan;
    const double length = node.stages[1].terms() + 1, count = node.points() / node.dimensions[scan.dimension].extent;
    const bool suits = draft.outline.api == Target::Api::cpu
                           ? scan.dimension == 0 && count < 2 * draft.outline.machine.threads && length >= 1 << 15
                           : length >= 8;
    const bool has_plain_name =
        std::ranges::all_of(node.name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    if (!suits || !has_plain_name || (scan.rounds && !node.may_round) ||
        !draft.chooser.flag(node.name + ".split", true, draft.weight(node)))
      continue;
    if (std::exchange(node.asks_to_round, false)) draft.forms.on(node.name).add("fast_math");
    node.kind = Node::Kind::scan;
    node.needs_root = true;
    node.stages[0].scan = scan;
    for (const Read& call : node.stages[1].calls)
      node.stages[0].calls.push_back({call.node, Indices(call.indices.size(), Index::whole(node.rank()))});
    node.stages.resize(1);
  }
  trace_reads(draft.outline);
}

int write_scan_group(Draft& draft, int root) {
  const Node& host = draft[root];
  const auto is_own_scan = [&](const Read& read) {
    const auto is_same = [](const Index& a, const Index& b) {
      return a.slopes == b.slopes && a.is_regular && a.low == 0 && a.high == 0;
    };
    return draft[read.node].kind == Node::Kind::scan && !draft[read.node].is_output &&
           has_one_read(draft.outline, read.node) &&
           std::ranges::equal(read.indices, identity(host.rank(), host.rank()), is_same);
  };
  int place = host.kind == Node::Kind::scan ? root : -1;
  if (host.kind == Node::Kind::func && host.stages.size() == 1) {
    const auto found = std::ranges::find_if(host.stages[0].reads, is_own_scan);
    if (found != host.stages[0].reads.end()) place = found->node;
  }
  if (place < 0) return -1;
  const Node& node = draft[place];
  const Lines lines{node.name, node.dimensions, *node.stages[0].scan, node.element_bytes, host.innermost};
  draft.say("Each tile of {} is scanned apart, and takes in the total of the tiles before it.", node.name);
  write_root(draft, Group{root}, {}, [&](Chain& calls, const Stage&) {
    return draft.outline.api == Target::Api::cpu ? write_on_cpu(draft, lines, host, calls)
                                                 : GpuScan(draft, lines).write(host.name, host.dimensions, calls);
  });
  return place;
}

}  // namespace weft::rules
