#include <algorithm>
#include <cmath>
#include <span>

#include "dsl/kernel/autoschedule/gpu_loops.h"
#include "dsl/kernel/autoschedule/root_loops.h"
#include "dsl/kernel/autoschedule/rules.h"

namespace weft::rules {
namespace {

// Costs are in operations on single elements, of which a GPU does about three, with their indices, in the time that it
// moves a byte.
constexpr double byte_cost = 3;
constexpr double launch_cost = 2e7;
constexpr double usual_waste = 1.1;  ///< What the tails of a Func's own loops cost.
constexpr double shared_access = 4;
constexpr double barrier = 12;  ///< For each thread of a block.
constexpr double most_shared_bytes = 40 << 10;
constexpr double most_registers = 64;

bool has_panels(const Outline& outline, const Node& node) {
  return std::ranges::any_of(node.main_stage().calls,
                             [&](const Read& call) { return outline.nodes[call.node].kind == Node::Kind::panel; });
}

bool needs_wrapper(const Node& node) {
  return node.is_reduction() && !node.is_output && node.is_defined && node.rank() > 0 &&
         node.kind != Node::Kind::lanes && node.is_in_place();
}

/// How much longer work takes if only this many threads share it.
double idleness(double threads) { return std::max(1.0, busy_threads / threads); }

class GpuGroup {
 public:
  GpuGroup(Draft& draft, int root)
      : draft_(draft),
        outline_(draft.outline),
        root_(draft[root]),
        group_(group_of(outline_, root, needs_wrapper(root_))),
        copy_(wrapper_stage(root_)),
        stage_(group_.is_wrapped ? copy_ : root_.main_stage()),
        axes_(axes_of(outline_, root_)),
        fusion_(static_cast<Place>(draft.chooser.shared("fusion", gene(Place::block)))) {}

  /// Returns the nodes that it has placed inside the root.
  std::vector<int> write() {
    if (std::optional<std::vector<int>> inside = write_window(draft_, group_)) return *inside;
    const Grid grid = choose_grid();
    describe(grid);
    KernelLoops kernel;
    const RootLoops written = write_root(draft_, group_, copy_, [&](Chain& own, const Stage& stage) {
      if (&stage == &stage_) {
        kernel = write_grid(draft_, own, root_, stage, grid);
        return kernel.innermost;
      }
      const Axes axes = axes_of(outline_, root_, stage, root_.extents());
      return write_grid(draft_, own, root_, stage, grid_for(draft_, root_, stage, axes)).innermost;
    });
    kernel.func = written.func;
    std::vector<int> nested;
    Placing placing;
    for (const Member& member : group_.members) {
      const std::vector<Place> places = places_for(member, grid, placing);
      std::vector<int> genes;
      std::ranges::transform(places, std::back_inserter(genes), gene);
      const Node& node = draft_[member.node];
      const auto place =
          static_cast<Place>(draft_.chooser.option(node.name + ".place", genes, genes[0], draft_.weight(node)));
      settle(member, grid, place, placing);
      if (place != Place::root) nested.push_back(member.node);
      if (place == Place::block || place == Place::tile) write_member(member, grid, kernel, place);
    }
    if (grid.x.own > 1 && root_.is_output && root_.stages.size() == 1 && root_.alignment == 0 && !grid.has_lanes &&
        root_.twins.empty())
      write_alignment(grid, nested);
    return nested;
  }

 private:
  struct Placing {
    Places places;
    double shared_bytes = 0;
  };

  std::vector<double> region_at(const Member& member, const Grid& grid, Place place) const {
    return region_of(outline_, group_, member, grid.box(root_, stage_, place));
  }

  bool has_roots_points(const Member& member, int x, int y) const {
    const std::vector<double> one = region_of(outline_, group_, member, std::vector<double>(root_.rank(), 1));
    return member.is_regular() && member.dimension_along(x) >= 0 && (y < 0 || member.dimension_along(y) >= 0) &&
           volume_of(one) == 1 && (member.readers.empty() || member.node == group_.root);
  }

  bool is_block_product(const Member& member, const Grid& grid) const {
    const Node& node = draft_[member.node];
    if (!grid.has_whole_tiles || grid.has_lanes || grid.y.own < 2 || grid.x.own != 4 || !has_panels(outline_, node))
      return false;
    const Axes own = axes_of(outline_, node);
    return has_roots_points(member, grid.x.loop, grid.y.loop) && member.dimension_along(grid.x.loop) == own.x &&
           member.dimension_along(grid.y.loop) == own.y;
  }

  double cost_at(const Member& member, const Grid& grid, Place place) const {
    const Node& node = draft_[member.node];
    if (place == Place::inlined) return node.kind == Node::Kind::copy ? node.bytes() * byte_cost * 4 : 0;
    if (place == Place::root) {
      double bytes = 2 * node.bytes();
      for (const Read& read : node.main_stage().reads) bytes += draft_[read.node].bytes();
      for (const int other : stranded_by(outline_, group_, member)) bytes += 2 * draft_[other].bytes();
      return usual_waste * node.work() * idleness(node.points()) + bytes * byte_cost + launch_cost;
    }
    const double volume = volume_of(region_at(member, grid, place));
    const double count = count_of(root_, grid.box(root_, stage_, place));
    const double blocks = count_of(root_, grid.box(root_, stage_, Place::tile)), threads = grid.across * grid.down;
    const double work = count * volume * node.work() / node.points();
    if (place == Place::block)
      return work * idleness(blocks * grid.x.threads * grid.y.threads * std::min(4, grid.x.own * grid.y.own));
    return blocks * threads * barrier +
           (work + count * volume * shared_access) *
               std::max(idleness(blocks * std::min(volume, threads * (node.lane >= 0 ? 8 : 1))), threads / volume / 8);
  }

  /// The cheapest first.
  std::vector<Place> places_for(const Member& member, const Grid& grid, const Placing& placing) const {
    const Node& node = draft_[member.node];
    if (node.kind == Node::Kind::panel) return {Place::inlined};
    if (is_block_product(member, grid)) return {Place::tile};
    if (member.node == group_.root) return {Place::block};
    const Place least = least_place(member, placing.places);
    // Halide cannot bound what lies inside more than two fused loops.
    const bool can_nest = grid.x.loop >= 0 && !grid.is_atomic && !grid.is_flat && (node.lane < 0 || grid.has_lanes) &&
                          !has_panels(outline_, node) && grid.block_loops(root_, stage_).size() <= 4;
    const double registers = volume_of(region_at(member, grid, Place::block)) * std::max(1, node.element_bytes / 4);
    const bool in_thread = can_nest && least == Place::block && member.is_regular() && registers <= most_registers &&
                           node.kind == Node::Kind::func && !grid.x.is_whole && !grid.y.is_whole &&
                           (!grid.has_lanes || grid.x.own * grid.y.own == 1);
    const double bytes = volume_of(region_at(member, grid, Place::tile)) * node.element_bytes;
    const bool is_bounded =
        member.is_bounded() &&
        std::ranges::none_of(
            root_.stages[0].dimensions,
            [&](int d) { return is_whole(grid, d) && uses(member.footprint, d) && !root_.dimensions[d].is_bounded; }) &&
        (stage_.reductions.empty() || std::ranges::all_of(stage_.reductions, &Loop::is_bounded) ||
         node.kind == Node::Kind::lanes);
    const bool in_block = can_nest && least <= Place::tile && is_bounded &&
                          placing.shared_bytes + bytes <= most_shared_bytes &&
                          (node.kind != Node::Kind::copy || (grid.has_whole_tiles && member.is_regular()));
    std::vector<std::pair<double, Place>> ranked;
    for (const auto& [place, is_possible] :
         {std::pair(Place::inlined, node.kind == Node::Kind::copy), std::pair(Place::block, in_thread),
          std::pair(Place::tile, in_block), std::pair(Place::root, node.kind != Node::Kind::copy)}) {
      const bool is_wanted = place >= fusion_ || node.kind != Node::Kind::func || node.is_reduction();
      if (is_possible) ranked.emplace_back(cost_at(member, grid, place) * (is_wanted ? 1 : 1e6), place);
    }
    std::ranges::stable_sort(ranked, {}, &std::pair<double, Place>::first);
    std::vector<Place> places;
    for (const auto& [cost, place] : ranked) places.push_back(place);
    return places;
  }

  static bool is_whole(const Grid& grid, int d) {
    return (grid.x.loop == d && grid.x.is_whole) || (grid.y.loop == d && grid.y.is_whole) ||
           std::ranges::count(grid.inside, d) > 0;
  }

  void settle(const Member& member, const Grid& grid, Place place, Placing& placing) const {
    const Node& node = draft_[member.node];
    // What a block's product reads must be whole before the kernel starts.
    placing.places[member.node] = is_block_product(member, grid) ? Place::root
                                  : place == Place::inlined      ? least_place(member, placing.places)
                                                                 : place;
    if (place == Place::tile && !is_block_product(member, grid))
      placing.shared_bytes += volume_of(region_at(member, grid, place)) * node.element_bytes;
  }

  double cost_of(const Grid& grid) const {
    const double blocks = count_of(root_, grid.box(root_, stage_, Place::tile));
    const double threads =
        grid.is_flat ? root_.points() : blocks * grid.x.threads * grid.x.own * grid.y.threads * grid.y.own;
    double cost = (root_.points_of(stage_) * stage_.work + 2 * root_.bytes() * byte_cost) * idleness(threads);
    Placing placing;
    for (const Member& member : group_.members) {
      const Place place = places_for(member, grid, placing).front();
      cost += cost_at(member, grid, place);
      settle(member, grid, place, placing);
    }
    return cost;
  }

  /// A grid whose threads each have a block of sums, for a reduction that has the root's points.
  std::optional<Grid> sums_for(const Member& member) const {
    const Node& node = draft_[member.node];
    const Axes own = axes_of(outline_, node);
    if (!node.is_reduction() || node.lane >= 0 || own.x < 0 || own.y < 0 || axes_.x < 0) return {};
    const auto y = std::ranges::find_if(stage_.dimensions, [&](int d) { return member.dimension_along(d) == own.y; });
    if (y == stage_.dimensions.end() || member.dimension_along(axes_.x) != own.x ||
        !has_roots_points(member, axes_.x, *y))
      return {};
    const double width = root_.dimensions[axes_.x].extent, height = root_.dimensions[*y].extent;
    Grid grid{.x = {axes_.x}, .y = {*y}};
    if (has_panels(outline_, node)) {
      const bool is_large = root_.points() >= 16 * busy_threads && width >= 128;
      grid = {.x = {axes_.x, is_large ? 32 : 16, 4},
              .y = {*y, is_large ? 8 : 16, is_large ? 8 : 4},
              .has_whole_tiles = true};
    } else {
      // Rows share an operand, or overlap in it.
      const auto overlaps = [&](const Read& read) {
        return uses(read.indices, own.y) && reuse_in(outline_, node, node.main_stage(), read) >= 4;
      };
      if (is_guarded(axes_.x) || is_guarded(*y) || std::ranges::none_of(node.main_stage().reads, overlaps)) return {};
      const double spare = root_.points() / (2 * busy_threads);
      grid.x.own = is_product(node, own.x, own.y) && width >= 32 && spare >= 8 ? 4 : 1;
      grid.y.own = std::min({8, power_of_two_within(spare / grid.x.own), power_of_two_within(height)});
      grid.x.threads = std::min(64, power_of_two_within(width / grid.x.own));
      grid.y.threads = std::min(128 / grid.x.threads, power_of_two_within(height / grid.y.own));
    }
    std::tie(grid.across, grid.down) = std::pair(grid.x.threads, grid.y.threads);
    return grid;
  }

  bool is_guarded(int d) const { return d >= 0 && outline_.guards(root_.dimensions[d]); }

  Grid usual_grid() const {
    Grid plain = grid_for(draft_, root_, stage_, axes_);
    if (!stage_.reductions.empty() && group_.members.empty()) return plain;
    const auto is_copy = [&](const Member& member) {
      return draft_[member.node].kind == Node::Kind::copy && member.readers.empty();
    };
    const bool has_tiles = !is_guarded(axes_.x) && !is_guarded(axes_.y);
    if (root_.stages.size() == 1 && has_tiles && std::ranges::any_of(group_.members, is_copy)) {
      // Each row of a tile should fill a line of the cache, both ways.
      const auto side = [&](int d) {
        const bool is_wide =
            root_.element_bytes < 4 && root_.points() >= 16 * busy_threads && root_.dimensions[d].extent >= 64;
        return is_wide ? 64 : 32;
      };
      const double height = root_.dimensions[axes_.y].extent;
      const int rows =
          static_cast<int>(std::min(std::ceil(height / std::ceil(height / side(axes_.y)) / 8), height / 8));
      const int own = root_.alignment > 0 ? vector_width(outline_, root_, copy_, axes_.x, side(axes_.x) / 32) : 1;
      return {.x = {axes_.x, 32, own}, .y = {axes_.y, 8, rows}, .across = 32, .down = 8, .has_whole_tiles = true};
    }
    std::vector<const Member*> heavy;
    for (const Member& member : group_.members) heavy.push_back(&member);
    std::ranges::stable_sort(heavy, {}, [&](const Member* member) { return -draft_[member->node].work(); });
    std::vector<Grid> grids = {plain};
    if (!heavy.empty() && plain.x.own > 1 && draft_[heavy[0]->node].work() > 100 * root_.points())
      grids[0].x.own = grids[0].y.own = 1;
    for (const Member* member : std::span(heavy).first(std::min<std::size_t>(heavy.size(), 3))) {
      const std::optional<Grid> sums = stage_.reductions.empty() ? sums_for(*member) : std::nullopt;
      if (sums && member == heavy[0]) return *sums;
      if (const std::optional<Grid> rows = rows_grid_for(outline_, group_, stage_, *member)) grids.push_back(*rows);
      if (grids.back().has_lanes) break;  // Lighter lanes can use the same threads.
    }
    if (const std::optional<Grid> flat = flat_grid_for(outline_, root_)) {
      if (heavy.empty()) return *flat;
      grids.insert(grids.begin(), *flat);
    }
    // Tall blocks repeat less of a stencil's halo.
    if (!heavy.empty() && stage_.reductions.empty() && axes_.x >= 0 && axes_.y >= 0 && has_tiles &&
        root_.dimensions[axes_.x].extent >= 64 && root_.dimensions[axes_.y].extent >= 32) {
      grids.push_back({.x = {axes_.x, 32},
                       .y = {axes_.y, 8, 4},
                       .across = 32,
                       .down = 8,
                       .inside = plain.inside,
                       .unrolls_inside = plain.unrolls_inside});
    }
    return std::ranges::min(grids, {}, [&](const Grid& grid) { return cost_of(grid); });
  }

  Grid choose_grid() {
    Grid grid = usual_grid();
    if (!grid.is_plain() || grid.is_flat || grid.x.loop < 0 || grid.is_atomic) return grid;
    const auto extent = [&](const Cut& cut) { return cut.loop < 0 ? 1 : root_.dimensions[cut.loop].extent; };
    if (stage_.reductions.empty()) {
      grid.x.own = draft_.size(root_, "lanes", up_to({1, 2, 4}, extent(grid.x) / 16), grid.x.own, 2);
      grid.y.own = draft_.size(root_, "rows", up_to({1, 2, 4, 6, 8, 16}, extent(grid.y) / 4), grid.y.own, 2);
    }
    grid.across = grid.x.threads =
        draft_.size(root_, "across", up_to({4, 8, 16, 32, 64, 128, 256}, extent(grid.x) / grid.x.own), grid.across, 2);
    const int most = std::min(1024 / grid.across, power_of_two_within(2 * extent(grid.y) / grid.y.own));
    grid.down = grid.y.threads =
        grid.y.loop < 0 ? 1
                        : draft_.size(root_, "down", up_to({1, 2, 4, 8, 16, 32}, most), std::min(grid.down, most), 2);
    return grid;
  }

  void describe(const Grid& grid) {
    const bool is_rows = grid.has_lanes || grid.x.is_whole || grid.y.is_whole;
    draft_.say("{} {}.", root_.name,
               grid.x.loop < 0  ? "has too few points to share out"
               : grid.is_atomic ? "has few results, so its terms are shared out, and added by atomics"
               : is_rows        ? "has a block for each few rows, whose threads share the rows' reductions"
               : grid.x.own * grid.x.steps * grid.y.own > 1
                   ? "has several points in each thread, which share loads and keep more in flight"
                   : "has a thread for each point");
  }

  void write_member(const Member& member, const Grid& grid, const KernelLoops& kernel, Place place) {
    const Node& node = draft_[member.node];
    if (!node.binding.empty()) draft_.forms.include(node.binding);
    const Chain calls = Chain().add("compute_at", kernel.func, place == Place::block ? kernel.thread : kernel.block);
    const std::vector<double> region = region_at(member, grid, place);
    if (is_block_product(member, grid)) {
      draft_.say("The sums of {} stay in registers, while tiles of its operands pass through shared memory.",
                 node.name);
      write_block_product(draft_, calls, node, member.dimension_along(grid.x.loop), member.dimension_along(grid.y.loop),
                          grid);
    } else if (place == Place::block) {
      if (member.node != group_.root) draft_.say("Each thread keeps what it needs of {} in registers.", node.name);
      write_in_thread(draft_, calls, node, member.dimension_along(grid.x.loop), region);
    } else if (node.lane >= 0 && node.is_in_place()) {
      if (node.stages.size() > 1)
        draft_.say("Each thread keeps its lanes of {} in registers, and then shares them.", node.name);
      share_loops(member, write_lanes(draft_, calls, node, region, grid));
    } else {
      draft_.say("{} is in shared memory{}.", node.name,
                 node.kind == Node::Kind::copy ? ", where its tile is turned round" : "");
      write_in_block(draft_, calls, node, region, grid);
    }
  }

  /// Lanes that are alike and independent need no barrier between them, and their loads are then in flight together.
  void share_loops(const Member& member, const KernelLoops& loops) {
    const auto sibling = std::ranges::find_if(
        lanes_, [&](const auto& earlier) { return are_siblings(outline_, group_, member, *earlier.first); });
    if (sibling == lanes_.end()) {
      lanes_.emplace_back(&member, loops.func);
    } else {
      draft_.loops.on(loops.func).add("compute_with", sibling->second, loops.thread);
    }
  }

  /// Loads and stores are wide only where rows are known to be aligned.
  void write_alignment(const Grid& grid, const std::vector<int>& nested) {
    if (root_.element_bytes != root_.narrowest_bytes && root_.element_bytes > 2)
      return;  // A Tuple has several buffers.
    if (root_.stride(0) != 1 || grid.x.loop != 0 || !draft_.chooser.flag("aligned", true)) return;
    std::set<int> buffers = {group_.root};
    std::vector<int> readers = nested;
    readers.push_back(group_.root);
    for (const int reader : readers) {
      for (const Read& read : draft_[reader].main_stage().reads) {
        const Node& input = draft_[read.node];
        if (input.kind == Node::Kind::input && input.rank() > 0 && input.stride(0) == 1 &&
            input.dimensions[0].extent >= 32 && std::fmod(input.dimensions[0].extent, 4) == 0) {
          buffers.insert(read.node);
        }
      }
    }
    if (std::fmod(root_.dimensions[0].extent, 4) != 0) return;
    draft_.say("Its accesses are wide where every row is aligned.");
    const std::string aligned = draft_.fresh("aligned");
    bool is_declared = false;
    for (const int place : buffers) {
      const Node& buffer = draft_[place];
      draft_.loops.on(buffer.name).add("set_host_alignment", 16);
      std::string test = fmt::format("{0}.dim(0).min() == 0 && {0}.dim(0).extent() % 4 == 0", buffer.name);
      for (int d = 1; d < buffer.rank(); ++d) test += fmt::format(" && {}.dim({}).stride() % 4 == 0", buffer.name, d);
      draft_.loops.assign(is_declared ? aligned : "Expr " + aligned, is_declared ? aligned + " && " + test : test);
      is_declared = true;
    }
    draft_.loops.on(root_.name).add("specialize", aligned);
  }

  Draft& draft_;
  const Outline& outline_;
  const Node& root_;
  const Group group_;
  const Stage copy_;  ///< The wrapper's.
  const Stage& stage_;
  const Axes axes_;
  const Place fusion_;
  std::vector<std::pair<const Member*, std::string>> lanes_;  ///< With their Funcs in shared memory.
};

}  // namespace

std::vector<int> write_gpu_group(Draft& draft, int root) { return GpuGroup(draft, root).write(); }

}  // namespace weft::rules
