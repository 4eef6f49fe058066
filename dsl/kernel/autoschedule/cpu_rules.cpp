#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsl/kernel/autoschedule/cpu_costs.h"
#include "dsl/kernel/autoschedule/root_loops.h"
#include "dsl/kernel/autoschedule/rules.h"

namespace weft::rules {
namespace {

bool needs_wrapper(const Outline& outline, const Node& node) {
  if (!node.is_reduction() || node.is_output || !node.is_defined || node.kind != Node::Kind::func) return false;
  const Axes axes = axes_of(outline, node);
  return outline.pin_of(node) == nullptr && axes.x >= 0 && node.work() >= outline.least_parallel_work &&
         !streams_terms(outline, node, node.main_stage(), axes) && node.is_in_place();
}

class CpuGroup {
 public:
  CpuGroup(Draft& draft, int root)
      : draft_(draft),
        outline_(draft.outline),
        root_(draft[root]),
        group_(group_of(outline_, root, needs_wrapper(outline_, root_))),
        copy_(wrapper_stage(root_)),
        stage_(group_.is_wrapped ? copy_ : root_.main_stage()),
        costs_(outline_, group_, stage_, static_cast<Place>(draft.chooser.shared("fusion", gene(Place::block)))) {}

  /// Returns the nodes that it has placed inside the root.
  std::vector<int> write() {
    if (std::optional<std::vector<int>> inside = write_streams(draft_, group_)) return *inside;
    const Tiling tiling = choose_tiling();
    describe(tiling);
    Nest nest;
    const auto [name, calls] = write_root(draft_, group_, copy_, [&](Chain& own, const Stage& stage) {
      const Nest written = write_tiles(draft_, own, root_, stage, &stage == &stage_ ? tiling : plain_tiling(stage));
      if (&stage == &stage_) nest = written;
      return written.innermost;
    });
    nest.func = name;
    if (can_stream(tiling) && draft_.size(root_, "stream", {0, 1}, root_.bytes() >= outline_.machine.l3_bytes) == 1)
      calls.add("stream_stores");
    std::vector<int> nested;
    Places places;
    for (const Member& member : group_.members) {
      const Place place = choose_place(member, tiling, places);
      places[member.node] = place == Place::inlined ? least_place(member, places) : place;
      if (place != Place::root) nested.push_back(member.node);
      if (place != Place::root && place != Place::inlined) write_member(member, tiling, nest, place);
    }
    prefetch(nest);
    return nested;
  }

 private:
  bool can_stream(const Tiling& tiling) const {
    return outline_.context.features.contains("x86") && root_.is_output && root_.stages.size() == 1 &&
           tiling.axes.x >= 0 && root_.stride(tiling.axes.x) == 1 && root_.element_bytes <= 8 && root_.alignment == 0 &&
           root_.twins.empty() && tiling.block.width() * root_.element_bytes >= 64 &&
           root_.bytes() > outline_.machine.l2_bytes;
  }

  Tiling start_tiling(const Stage& stage) const {
    const Stage& shaped = &stage == &copy_ ? root_.main_stage() : stage;
    Tiling tiling{.axes = axes_of(outline_, root_, shaped, root_.extents())};
    if (root_.is_wrapper() && tiling.axes.y == root_.innermost) std::swap(tiling.axes.x, tiling.axes.y);
    tiling.block = block_for(outline_, root_, shaped, tiling.axes, root_.extents());
    tiling.has_terms_outside = streams_terms(outline_, root_, stage, tiling.axes);
    if (tiling.has_terms_outside) tiling.block.vectors = std::min(tiling.block.vectors, 4);
    tiling.work = root_.points_of(stage) * stage.work;
    for (const int d : stage.dimensions) {
      if (outline_.guards(root_.dimensions[d])) tiling.guarded.insert(d);
    }
    if (tiling.axes.channel == root_.innermost && tiling.axes.x >= 0)
      tiling.channels = root_.dimensions[root_.innermost].extent <= 4 ? Tiling::in_block : Tiling::in_row;
    return tiling;
  }

  /// For a stage in which nothing is nested.
  Tiling plain_tiling(const Stage& stage) const {
    const Group alone{group_.root};
    return CpuCosts(outline_, alone, stage, Place::root).best_tiles(start_tiling(stage));
  }

  /// Whether the root's rows are long enough to gain from being written side by side, which keeps more of memory's
  /// lines in flight, and short enough for four of them to stay in the cache.
  bool has_long_rows(const Axes& axes) const {
    if (axes.x < 0 || axes.y < 0 || outline_.guards(root_.dimensions[axes.y])) return false;
    const double bytes = root_.dimensions[axes.x].extent * 4;
    return root_.dimensions[axes.y].extent >= 64 && bytes >= 4096 && 16 * bytes <= outline_.machine.l2_bytes;
  }

  /// Gives the root the block of the heaviest reduction that has the root's points, or enough rows for one that has
  /// only its rows.
  void suit_reductions(Tiling& tiling) const {
    double heaviest = stage_.work * root_.points_of(stage_) / 2;
    int least_rows = 1;
    for (const Member& member : group_.members) {
      const Node& node = draft_[member.node];
      if (node.stages.size() == 1 || node.work() < tiling.work / 16) continue;
      const Axes own = axes_of(outline_, node);
      const Block block = block_for(outline_, node, node.main_stage(), own, node.extents());
      const auto is_along = [&](int of_root, int d) { return d >= 0 && member.dimension_along(of_root) == d; };
      if (!is_along(tiling.axes.x, own.x)) {
        if (is_along(tiling.axes.y, own.x)) least_rows = std::max(least_rows, block.lanes);
        if (is_along(tiling.axes.y, own.x) && own.y >= 0 && is_product(node, own.x, own.y))
          tiling.lanes_down = block.lanes;
        if (node.has_few_rows && is_along(tiling.axes.x, own.y) && is_along(tiling.axes.y, own.x)) {
          tiling.block.vectors = std::lcm(tiling.block.lanes, block.rows) / tiling.block.lanes;
          tiling.is_column = true;
        }
        if (block.channels > 1 && is_along(tiling.axes.y, own.channel)) {
          least_rows = std::max(least_rows, block.channels);
          tiling.is_column = true;
        }
        if (is_along(tiling.axes.y, own.y)) least_rows = std::max(least_rows, block.rows);
        if (own.x == node.lane && is_along(tiling.axes.y, own.y) && has_long_rows(tiling.axes))
          least_rows = std::max(least_rows, 4);
        continue;
      }
      if (node.work() <= heaviest || !node.is_reduction() ||
          (!member.readers.empty() && member.readers[0] != group_.root))
        continue;
      heaviest = node.work();
      const auto row = std::ranges::find_if(tiling.axes.rest, [&](int d) { return is_along(d, own.y); });
      if (row != tiling.axes.rest.end() && tiling.axes.y >= 0 && block.rows > 1) {
        if (*row == tiling.axes.channel) tiling.axes.channel = -1;
        std::swap(*row, tiling.axes.y);
      }
      const auto shared = std::ranges::find_if(tiling.axes.rest, [&](int d) { return is_along(d, own.channel); });
      if (shared != tiling.axes.rest.end() && tiling.axes.channel < 0 && node.main_stage().reductions.size() > 1)
        tiling.axes.channel = *shared;
      tiling.block = {block.lanes, block.vectors, is_along(tiling.axes.y, own.y) ? block.rows : 1};
      // A product's sums must stay in registers, even if that leaves small sizes to the guarded variant.
      if (own.y >= 0 && is_product(node, own.x, own.y)) {
        tiling.guarded.erase(tiling.axes.x);
        if (!node.dimensions[own.y].is_padded) tiling.guarded.erase(tiling.axes.y);
      }
    }
    if (tiling.axes.y >= 0 && tiling.block.rows == 1)
      tiling.block.rows = static_cast<int>(std::min<double>(least_rows, root_.dimensions[tiling.axes.y].extent));
  }

  /// Whether neighbouring rows of a cheap stencil read the same elements, and so gain from sharing a block.
  bool shares_rows(const Tiling& tiling) const {
    return stage_.reductions.empty() && stage_.work < 80 &&
           std::ranges::any_of(
               stage_.reads,
               [&](const Read& read) {
                 return std::ranges::any_of(read.indices, [&](const Index& index) {
                   return index.follows(tiling.axes.y) && index.spread() >= 2 && index.spread() <= 4 &&
                          read.sites >= 3 * (index.spread() + 1);
                 });
               });
  }

  /// Whether a sizeable producer is the same for all channels, so that computing them together reuses it.
  bool shares_channels(int channel) const {
    const auto ignores = [&](int node, const Indices& indices) {
      return draft_[node].points() * 64 > root_.points() &&
             std::ranges::none_of(indices, [&](const Index& index) { return index.follows(channel); });
    };
    return std::ranges::any_of(stage_.reads, [&](const Read& read) { return ignores(read.node, read.indices); }) ||
           std::ranges::any_of(group_.members, [&](const Member& each) {
             // Of the packed operands only a convolution's filter counts, since it is packed anew for each tile.
             const bool is_filter = !each.readers.empty() && draft_[each.readers[0]].main_stage().reductions.size() > 1;
             return (!draft_[each.node].is_wrapper() || is_filter) && ignores(each.node, each.footprint);
           });
  }

  Tiling choose_tiling() {
    Tiling tiling = start_tiling(stage_);
    for (const Member& member : group_.members) tiling.work += draft_[member.node].work();
    const auto extent = [&](int d) { return d < 0 ? 1 : root_.dimensions[d].extent; };
    if (extent(tiling.axes.y) >= 64 && shares_rows(tiling)) tiling.block.rows = 4;
    if (stage_.reductions.empty()) suit_reductions(tiling);
    const auto& [x, y, channel] = std::tie(tiling.axes.x, tiling.axes.y, tiling.axes.channel);
    Block& block = tiling.block;
    block.lanes = std::min(block.lanes, power_of_two_within(extent(x)));
    block.vectors = std::clamp(static_cast<int>(std::min(extent(x), 1024.0)) / block.lanes, 1, block.vectors);
    block.vectors = draft_.size(root_, "vectors", up_to({1, 2, 3, 4, 6, 8}, extent(x) / block.lanes), block.vectors, 2);
    block.rows = draft_.size(root_, "rows", up_to({1, 2, 3, 4, 5, 6, 8, 12, 16}, extent(y)), block.rows, 2);
    if (channel >= 0 && x >= 0 && y >= 0 && tiling.channels == Tiling::outermost) {
      const bool is_few = extent(channel) <= 4 && block.rows * block.vectors <= 4;
      const int usual = !shares_channels(channel) ? Tiling::outermost : is_few ? Tiling::in_block : Tiling::in_row;
      tiling.channels = static_cast<Tiling::Channels>(draft_.size(root_, "channels", {0, 1, 2}, usual, 0.5));
    }
    tiling = costs_.best_tiles(tiling);
    const auto side = [&](const char* knob, std::vector<int> values, int usual, int step, double limit) {
      for (int& value : values) value = (value + step - 1) / step * step;
      values.erase(std::ranges::unique(values).begin(), values.end());
      std::erase_if(values, [&](int value) { return 2 * value > limit; });
      values.push_back(Tiling::whole);
      return draft_.size(root_, knob, values, usual, 2);
    };
    tiling.width =
        side("width", {1, 32, 64, 128, 256, 512, 1024, 2048, 4096, 16384}, tiling.width, block.width(), extent(x));
    tiling.height =
        side("height", {1, 4, 8, 16, 32, 64, 128, 256, 512}, tiling.height, tiling.height_step(), extent(y));
    return tiling;
  }

  void describe(const Tiling& tiling) {
    const char* shape = !tiling.has_loop(Place::tile) || tiling.work < outline_.least_parallel_work
                            ? "runs on one thread"
                        : tiling.width == Tiling::whole ? "runs in parallel strips"
                                                        : "runs in parallel tiles";
    const char* reason = tiling.has_terms_outside     ? ", and takes in a row at a time, in the order of memory"
                         : tiling.axes.is_transposing ? ", which are narrow since an operand lies the other way"
                         : group_.is_wrapped          ? ", with a block of sums in registers"
                                                      : "";
    draft_.say("{} {}{}.", root_.name, shape, reason);
  }

  Place choose_place(const Member& member, const Tiling& tiling, const Places& earlier) {
    const std::vector<Place> places = costs_.places_for(member, tiling, earlier);
    std::vector<int> genes;
    std::ranges::transform(places, std::back_inserter(genes), gene);
    const Node& node = draft_[member.node];
    return static_cast<Place>(draft_.chooser.option(node.name + ".place", genes, genes[0], 1.5 * draft_.weight(node)));
  }

  void write_member(const Member& member, const Tiling& tiling, const Nest& nest, Place place) {
    const Node& node = draft_[member.node];
    if (!node.binding.empty()) draft_.forms.include(node.binding);
    Chain calls;
    if (place == Place::sliding) calls.add("store_at", nest.func, nest.tile);
    calls.add("compute_at", nest.func, nest.loop_at(place));
    const std::vector<double> region = costs_.region_at(member, tiling, place == Place::sliding ? Place::row : place);
    if (place == Place::block && costs_.fits_registers(member, tiling)) {
      if (member.node != group_.root) draft_.say("A block of {} stays in registers.", node.name);
      for (const int d : tiling.guarded) {
        const int own = member.dimension_along(d);
        if (own >= 0 && region[own] > 1)
          calls.add("bound_extent", node.dimensions[own].name, static_cast<int>(region[own]));
      }
      return write_unrolled(draft_, draft_.loops.on(node.name).add(calls), node, member.dimension_along(tiling.axes.x),
                            region);
    }
    draft_.say("{} {}.", node.name,
               node.is_wrapper()         ? "is an operand, packed in the order in which it is read"
               : place == Place::sliding ? "slides down each tile, so that no row is computed twice"
               : place == Place::tile    ? "is computed for each tile, and stays in the cache"
               : place == Place::row     ? "is computed for each row, and stays in the cache"
                                         : "is computed for each block");
    write_nested(draft_, calls, node, region, member.is_regular() ? tiling.block.rows : 1);
  }

  /// The hardware's own prefetching is usually enough, so only a search turns this on.
  void prefetch(const Nest& nest) {
    if (root_.stages.size() > 1 || nest.block == nest.row) return;
    std::set<int> seen;
    for (const Read& read : stage_.reads) {
      const Node& input = draft_[read.node];
      if (input.kind != Node::Kind::input || !input.can_be_wrapped || !seen.insert(read.node).second) continue;
      if (input.bytes() < 4 * outline_.machine.l2_bytes) continue;
      enum Ahead { none, along_row, next_rows };
      const int way = draft_.chooser.option(input.name + ".prefetch", {none, along_row, next_rows}, none, 0.7);
      if (way == none) continue;
      const int ahead = way == along_row ? draft_.chooser.size(input.name + ".blocks_ahead", {4, 8, 16, 32}, 16, 0.5)
                                         : draft_.chooser.size(input.name + ".rows_ahead", {1, 2, 4}, 1, 0.5);
      draft_.loops.on(nest.func).add("prefetch", input.name, nest.block, way == along_row ? nest.block : nest.row,
                                     ahead);
    }
  }

  Draft& draft_;
  const Outline& outline_;
  const Node& root_;
  const Group group_;
  const Stage copy_;  ///< The wrapper's.
  const Stage& stage_;
  const CpuCosts costs_;
};

}  // namespace

std::vector<int> write_cpu_group(Draft& draft, int root) { return CpuGroup(draft, root).write(); }

}  // namespace weft::rules
