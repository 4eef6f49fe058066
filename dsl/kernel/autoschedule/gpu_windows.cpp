#include <algorithm>
#include <cmath>

#include "dsl/kernel/autoschedule/gpu_loops.h"

namespace weft::rules {
namespace {

/// The rows of all its stages that a warp can keep in registers, with four columns in each lane.
constexpr double most_rows = 26;
constexpr double widest_halo = 16;

/// The widths and heights that reads of the same plane span, less one.
struct Halo {
  double x = 0, y = 0;
};

/// It is nothing unless x and y have constant offsets, and any other dimension has none.
std::optional<Halo> halo_of(const Indices& indices, const Axes& axes) {
  Halo halo{-1, -1};
  for (const Index& index : indices) {
    double* own = index.follows(axes.x) ? &halo.x : index.follows(axes.y) ? &halo.y : nullptr;
    if (own == nullptr ? index.spread() > 0 || uses({index}, axes.x) || uses({index}, axes.y) : !index.is_bounded)
      return {};
    if (own != nullptr) *own = index.spread();
  }
  return halo.x >= 0 && halo.y >= 0 && std::max(halo.x, halo.y) <= widest_halo ? std::optional(halo) : std::nullopt;
}

bool is_short(const Node& node) {
  return node.kind == Node::Kind::func && std::ranges::all_of(node.stages, [&](const Stage& stage) {
           return std::ssize(stage.dimensions) == node.rank() && stage.terms() <= 32 &&
                  std::ranges::all_of(stage.reductions, &Loop::is_constant);
         });
}

/// A window's stencils are unrolled over its rows and columns, in several kernels. Each operation of a point then takes
/// some 30 ms to compile.
bool compiles_in_time(const Outline& outline) {
  double operations = 0;
  for (const Node& node : outline.nodes) {
    if (node.is_stored && !node.stages.empty() && is_short(node)) operations += node.work() / node.points();
  }
  return operations <= 800;
}

}  // namespace

std::optional<std::vector<int>> write_window(Draft& draft, const Group& group) {
  const Node& root = draft[group.root];
  const Axes axes = axes_of(draft.outline, root, root.stages[0], root.extents());
  if (draft.outline.api != Target::Api::cuda || root.stages.size() > 1 || root.is_wrapper() || !root.twins.empty() ||
      axes.x != 0 || axes.y != 1)
    return {};
  if (root.dimensions[0].extent < 128 || root.dimensions[1].extent < 32 || root.points() < 16 * busy_threads) return {};

  Halo whole;
  double rows_kept = 0;
  int widest = root.element_bytes, borders = 0;
  // Adds the stencils of one Func, unless they would not fit.
  const auto take = [&](const Node& node, const Indices& footprint) {
    Halo reach = whole;
    double rows = rows_kept;
    // A border inside the chain multiplies the registers of all that comes before it.
    if (borders > 1) return false;
    for (const Stage& stage : node.stages) {
      for (const Read& read : stage.reads) {
        const Indices indices = composed(read.indices, footprint, stage.reductions, root.rank());
        const std::optional<Halo> own = halo_of(footprint, axes), halo = halo_of(indices, axes);
        if (!halo && read.sites * stage.terms() > 4 && uses(indices, axes.x)) return false;
        if (!halo) continue;
        reach = {std::max(reach.x, halo->x), std::max(reach.y, halo->y)};
        rows += halo->y - own->y + 1;
        widest = std::max(widest, draft[read.node].element_bytes);
      }
    }
    if (rows > most_rows) return false;
    const auto has_border = [](const Read& read) { return !std::ranges::all_of(read.indices, &Index::is_regular); };
    if (std::ranges::any_of(node.main_stage().reads, has_border)) ++borders;
    std::tie(whole, rows_kept) = std::pair(reach, rows);
    return true;
  };
  if (!take(root, identity(root.rank(), root.rank()))) return {};
  std::vector<int> inside;
  for (const Member& member : group.members) {
    const auto is_inside = [&](int reader) { return std::ranges::count(inside, reader) > 0; };
    const Node& node = draft[member.node];
    if (std::ranges::all_of(member.readers, is_inside) && is_short(node) && halo_of(member.footprint, axes) &&
        take(node, member.footprint)) {
      inside.push_back(member.node);
    }
  }
  // A warp at a border inside the chain takes several times as long, which only many other warps can hide.
  if (borders > 1 && root.points() < 32 * busy_threads) return {};
  // Each plane has warps of its own, which would repeat what the channels share.
  const bool pays = compiles_in_time(draft.outline) && !shares_among_channels(root, root.stages[0], axes);
  if (whole.y < 2 || !draft.chooser.flag("window", pays, 0.3)) return {};

  const int columns = rows_kept > 6 ? 4 : std::max(4, 16 / widest);
  // A strip repeats its halo, so it is as tall as leaves enough warps.
  const double most = root.points() / columns / (2 * busy_threads);
  const int rows = static_cast<int>(std::max(2.0, std::min(most, std::max(6.0, 3 * whole.y) * columns / 4)));
  draft.say("{} is a chain of small stencils, so each warp slides down a strip with all of them in registers.",
            root.name);
  Chain& calls = draft.loops.on(root.name);
  if (!draft.outline.is_at_root(root)) calls.add("compute_root");
  calls.add("gpu_window", root.dimensions[0].name, root.dimensions[1].name,
            draft.param("columns", draft.size(root, "columns", {4, 8, 16}, columns), {4, 8, 16}),
            draft.param("strip", draft.size(root, "strip", {2, 6, 10, 16, 24, 32, 48}, rows), {6, 16, 32}));
  return inside;
}

}  // namespace weft::rules
