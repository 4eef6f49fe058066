// Kernels in which the threads of a block share the reductions of a few rows.

#include <algorithm>
#include <cmath>

#include "dsl/kernel/autoschedule/gpu_loops.h"
#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

constexpr int warp = 32, block_threads = 256;
/// Fewer blocks than this leave multiprocessors idle.
constexpr double busy_blocks = 128;

bool runs_along_rows(const Node& node) { return node.lane >= 0 && node.lane == node.innermost; }

class RowsGrid {
 public:
  RowsGrid(const Outline& outline, const Group& group, const Stage& stage, const Member& member)
      : outline_(outline), root_(outline.nodes[group.root]), stage_(stage), member_(member) {
    for (const int d : stage.dimensions) (uses(member.footprint, d) || extent(d) == 1 ? rows_ : within_).push_back(d);
    std::ranges::stable_partition(rows_, [&](int d) { return extent(d) > 1; });
  }

  std::optional<Grid> grid() && {
    if (!node_.is_reduction() || rows_.empty()) return {};
    std::optional<Grid> grid = runs_along_rows(node_) ? along_rows() : across_rows();
    if (!grid) return {};
    grid->inside = within_;
    grid->has_lanes = node_.kind == Node::Kind::lanes;
    grid->has_whole_tiles |= (grid->x.own > 1 && !grid->x.is_whole) || grid->y.own > 1;
    return grid;
  }

 private:
  double extent(int d) const { return d < 0 ? 1 : root_.dimensions[d].extent; }
  bool is_guarded(int d) const { return outline_.guards(root_.dimensions[d]); }
  double count() const { return node_.points() / (node_.lane < 0 ? 1 : node_.dimensions[node_.lane].extent); }

  /// The partial results that a block can share, with room for those of another reduction.
  double most_partials() const { return (sharing_rows(rows_[0]) < 0 ? 0x1p14 : 0x1p15) / node_.element_bytes; }

  /// Fewer lanes or rows in each thread, if what it reads would then still be in the cache for the next pass.
  int cached_width(int usual) const {
    const double width = 1.2 * cached_bytes / std::max(1.0, bytes_read_again(outline_, node_));
    return width < 1 ? usual : std::min(usual, power_of_two_within(width));
  }

  /// Takes out the dimension within a row along which threads should run, if there is any.
  int take_within(int wanted) {
    const auto fitness = [&](int d) { return d == wanted && extent(d) >= 8 ? HUGE_VAL : extent(d); };
    const int d = within_.empty() ? -1 : std::ranges::max(within_, {}, fitness);
    std::erase(within_, d);
    return d;
  }

  /// The dimension of few rows that share an operand of the reduction, of which a thread should have several, or -1.
  int sharing_rows(int other) const {
    const auto shares = [&](int d) {
      return d != other && extent(d) > 1 && !is_guarded(d) &&
             is_product(node_, member_.dimension_along(other), member_.dimension_along(d));
    };
    const auto found = std::ranges::find_if(rows_, shares);
    return found == rows_.end() || !within_.empty() || is_guarded(other) ? -1 : *found;
  }

  int own_rows(int d) const { return extent(d) > 12 ? 8 : static_cast<int>(extent(d)); }

  /// Each thread has the lanes of all those rows, but the threads share out their results.
  void share_rows(Grid& grid, int d) const {
    int threads = std::min(grid.down, own_rows(d));
    while (own_rows(d) % threads != 0) --threads;
    grid.y = {d, threads, own_rows(d) / threads};
    grid.has_whole_tiles = true;
  }

  Grid along_rows() {
    const int lanes = power_of_two_within(node_.dimensions[node_.lane].extent);
    const auto long_row = std::ranges::find_if(rows_, [&](int d) { return extent(d) >= 8; });
    const int row = long_row == rows_.end() ? rows_[0] : *long_row;
    Grid grid{.across = std::min(1024, lanes / cached_width(node_.own_lanes))};
    const int most = count() < 4 * busy_blocks ? 1 : std::clamp(block_threads / grid.across, 1, lanes > warp ? 4 : 8);
    Cut rows{row, grid.down = std::min(most, power_of_two_within(extent(row)))};
    if (const int sharing = sharing_rows(row); sharing >= 0) {
      rows.threads = grid.down = std::min(4, power_of_two_within(extent(row)));
      rows.own = std::min(4, power_of_two_within(extent(row) / (rows.threads * busy_blocks)));
      while (rows.own > 1 && rows.own * rows.threads * own_rows(sharing) * lanes > most_partials()) rows.own /= 2;
      grid.x = {row, rows.threads * rows.own};
      share_rows(grid, sharing);
      return grid;
    }
    const int along = take_within(root_.innermost);
    // Short rows give a thread too few loads to keep in flight, unless it has several.
    if (node_.main_stage().terms() * node_.own_lanes <= 4 && !is_guarded(row) && (along >= 0 || row == root_.innermost))
      rows.own = power_of_two_within(
          std::min({1.0 * cached_width(4), count() / (32 * busy_blocks * rows.threads), extent(row) / rows.threads}));
    grid.x = along < 0 ? rows : Cut{along, grid.across, 1, true};
    if (along < 0) return grid;
    const int most_own = power_of_two_within(std::min(4.0, extent(along) / grid.across));
    if (root_.alignment > 0) grid.x.own = vector_width(outline_, root_, stage_, along, most_own);
    grid.y = rows;
    return grid;
  }

  /// Neighbouring rows are adjacent in memory, and any lanes run down them.
  std::optional<Grid> across_rows() {
    const int x = node_.lane >= 0 ? node_.innermost : axes_of(outline_, node_).x;
    const auto row = std::ranges::find_if(rows_, [&](int d) { return x >= 0 && member_.dimension_along(d) == x; });
    if (row == rows_.end() || node_.main_stage().terms() < 2 || (within_.empty() && node_.lane < 0)) return {};
    Grid grid{.across = std::min(warp, power_of_two_within(2 * extent(*row) - 1))};
    grid.down = node_.lane < 0 ? 4 : static_cast<int>(node_.dimensions[node_.lane].extent);
    const int sharing = sharing_rows(*row);
    const double blocks = count() / own_rows(sharing), widest = most_partials() / (grid.down * own_rows(sharing));
    // Narrower blocks are more, so long as each still reads whole sectors of memory.
    const double columns = std::min({widest, extent(*row) * (sharing >= 0 ? 1 : 2), 1.5 * blocks / busy_blocks});
    const int narrowest = sharing >= 0 ? 8 : 16;
    int own = 1;
    if (node_.lane >= 0 && root_.dimensions[*row].is_constant && root_.stride(*row) == 1) {
      const double most =
          std::min(columns, extent(*row)) / (sharing >= 0 ? narrowest : std::min(warp, 1024 / grid.down));
      own = vector_width(outline_, node_, node_.main_stage(), x, std::min(cached_width(4), power_of_two_within(most)));
    }
    grid.across =
        power_of_two_within(std::min({1.0 * grid.across, 1024.0 / grid.down, extent(*row) * (sharing >= 0 ? 1 : 2),
                                      std::max<double>(narrowest, columns / own)}));
    grid.x = {*row, grid.across, own};
    if (sharing >= 0) share_rows(grid, sharing);
    if (const int along = take_within(-1); along >= 0) grid.y = {along, grid.down, 1, true};
    return grid;
  }

  const Outline& outline_;
  const Node& root_;
  const Stage& stage_;
  const Member& member_;
  const Node& node_ = outline_.nodes[member_.node];
  std::vector<int> rows_, within_;  ///< The root's dimensions that index the reduction, and the others.
};

}  // namespace

std::optional<Grid> rows_grid_for(const Outline& outline, const Group& group, const Stage& stage,
                                  const Member& member) {
  return RowsGrid(outline, group, stage, member).grid();
}

KernelLoops write_lanes(Draft& draft, const Chain& calls, const Node& node, const std::vector<double>& region,
                        const Grid& grid) {
  const int x = node.innermost;
  int y = runs_along_rows(node) ? -1 : node.lane;
  for (int d = 0; d < node.rank() && y < 0; ++d) y = d != x && region[d] > 1 ? d : -1;
  const bool is_sum = node.stages.size() > 1;
  const std::string shared = is_sum ? draft.wrap(node) : node.name;
  Chain& own = draft.loops.on(shared).add(calls).add(storage_order(node));
  // A row of odd length puts the lanes that neighbouring threads fold in different banks.
  if (x == node.lane && region[x] <= warp && y >= 0 && region[y] >= 4)
    own.add("align_storage", node.dimensions[x].name, static_cast<int>(region[x]) + 1);

  std::vector<double> in_thread(node.rank(), 1);
  std::vector<std::string> kept, steps, threads;
  for (int d = 0; d < node.rank(); ++d) {
    const std::string& name = node.dimensions[d].name;
    const int count = static_cast<int>(std::min<double>(region[d], d == x ? grid.across : d == y ? grid.down : 1));
    const int share = static_cast<int>(std::ceil(region[d] / count));
    // Points that are not read as a vector lie a row of threads apart, so that each load is contiguous.
    const bool is_kept = is_sum && share > 1 && (d == node.lane || grid.has_whole_tiles) &&
                         (d != x || vector_width(draft.outline, node, node.main_stage(), d, share) == share);
    if (is_kept) {
      in_thread[d] = share;
      own.add("split", name, name, kept.emplace_back(draft.part_of(name, "v")), share);
      own.add(d == x && share <= 4 ? "vectorize" : "unroll", kept.back());
    }
    if (d == x || d == y) {
      threads.insert(d == x ? threads.begin() : threads.end(), draft.part_of(name, "i"));
      own.add("split", name, name, draft.part_of(name, "i"), count, "GuardWithIf");
    }
    if (!is_kept && share > 1 && share <= 4 && (d == node.lane || grid.has_whole_tiles)) own.add("unroll", name);
    steps.push_back(name);
  }
  own.add("reorder", kept, steps, threads).add("gpu_threads", threads);
  if (is_sum) write_in_thread(draft, Chain().add("compute_at", shared, steps[0]), node, x, in_thread);
  return {.func = shared, .thread = threads[0]};
}

}  // namespace weft::rules
