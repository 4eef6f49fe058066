#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsl/kernel/autoschedule/axes.h"
#include "dsl/kernel/autoschedule/forms.h"
#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

/// The threads that keep a GPU's memory busy.
constexpr double gpu_threads = 1 << 17;

Stage stage_over(int rank, std::vector<Loop> reductions = {}) {
  Stage stage{.dimensions = std::vector<int>(rank), .reductions = std::move(reductions)};
  std::iota(stage.dimensions.begin(), stage.dimensions.end(), 0);
  stage.writes = identity(rank, rank + stage.reductions.size());
  return stage;
}

/// Adds a loop at `place`, which takes a part of the one that is then at `split`. Each has a step in the old loop.
void add_loop(Indices& indices, int place, int split, double new_step, double remaining_step) {
  for (Index& index : indices) {
    const std::uint64_t below = index.used & ((std::uint64_t{1} << place) - 1);
    index.used = below | (index.used ^ below) << 1;
    index.slopes.insert(index.slopes.begin() + place, 0);
    if (!index.uses(split)) continue;
    index.used |= std::uint64_t{1} << place;
    index.slopes[place] = index.slopes[split] * new_step;
    index.slopes[split] *= remaining_step;
    index.is_regular = false;
  }
}

class Factoring {
 public:
  Factoring(Draft& draft, int place, int stage) : draft_(draft), place_(place), stage_(stage) {}

  /// Returns whether it has put a node of partial results before this one.
  bool factor() const {
    if (!update().can_factor || !node().may_reorder(update()) || !node().is_defined) return false;
    return draft_.outline.api == Target::Api::cpu ? for_cpu() : for_gpu();
  }

 private:
  const Node& node() const { return draft_[place_]; }
  const Stage& update() const { return node().stages[stage_]; }
  double results() const { return node().points_of(update()) / update().terms(); }
  bool is_in_place() const { return update().dimensions.size() == node().dimensions.size(); }
  int last() const { return static_cast<int>(update().reductions.size()) - 1; }
  double extent(int reduction) const { return update().reductions[reduction].extent; }

  int choose(const char* knob, const std::vector<int>& values, double usual) const {
    return draft_.chooser.size(fmt::format("{}.update{}.{}", node().name, stage_ - 1, knob), values,
                               static_cast<int>(usual), usual > 1 ? draft_.weight(node()) : 0.05);
  }

  /// Whether lanes along the first reduction would read better than any along the results.
  bool reads_along_terms() const {
    const Outline& outline = draft_.outline;
    const Axes axes = axes_of(outline, node(), update(), node().extents());
    if (axes.x < 0) return true;
    if (axes.y >= 0 && is_product(node(), axes.x, axes.y) &&
        std::min(node().dimensions[axes.x].extent, node().dimensions[axes.y].extent) >= 16)
      return false;
    return access_cost(outline, node(), update(), node().rank()) < access_cost(outline, node(), update(), axes.x);
  }

  bool for_cpu() const {
    const int threads = draft_.outline.machine.threads;
    if (node().kind == Node::Kind::func && node().points_of(update()) >= 1 << 16) {
      const bool has_few_results = results() < (is_in_place() && !reads_along_terms() ? 1024 : 4) * threads;
      const bool pays =
          has_few_results && threads > 1 && update().terms() * results() >= 64 * threads * node().points();
      const int parts =
          choose("parts", up_to({1, 2, 4, 8, 16, 32, 64, 128, 256}, extent(last()) / 2), pays ? 4 * threads : 1);
      if (parts > 1) return split(last(), std::ceil(extent(last()) / parts), Node::Kind::parts);
    }
    const int lanes = draft_.outline.context.vector_bytes / std::clamp(node().narrowest_bytes, 2, 8);
    if (!is_in_place() || node().kind == Node::Kind::lanes || extent(0) < 2 * lanes) return false;
    const bool shares_rows = node().rank() > 0 && shares_operand(node(), node().rank(), 0);
    const int vectors = choose("vectors", up_to({0, 1, 2, 4, 8}, extent(0) / lanes / 2),
                               !reads_along_terms() ? 0
                               : shares_rows        ? 2
                                                    : 4);
    return vectors > 0 && split(0, vectors * lanes, Node::Kind::lanes);
  }

  bool for_gpu() const {
    if (!is_in_place() || node().kind == Node::Kind::lanes) return false;
    const bool is_along = reads_along_terms();
    const int which = is_along ? 0 : last();
    const bool is_wide = results() >= gpu_threads / 2;
    const double lanes = is_along ? (results() >= gpu_threads / 32 || extent(0) < 512 ? 32 : 128) : is_wide ? 0 : 8;
    if (node().kind == Node::Kind::func) {
      const double each = std::max(lanes, 1.0);
      const double wanted = std::min(gpu_threads / (results() * each), update().terms() / (each * 16));
      const double limit = extent(last()) / (last() == which ? 4 * each : 1);
      const int parts =
          choose("parts", up_to({1, 4, 8, 16, 32, 64, 128, 256, 512, 1024}, limit), wanted >= 8 ? wanted : 1);
      // A whole number of rounds of the lanes keeps each part's reads aligned.
      const double round = last() == which ? each : 1;
      if (parts > 1) return split(last(), std::ceil(extent(last()) / parts / round) * round, Node::Kind::parts);
    }
    const int threads =
        choose("threads", up_to({0, 8, 16, 32, 64, 128, 256}, extent(which) / (is_along ? 2 : 8)), lanes);
    return threads > 0 && split(which, threads, Node::Kind::lanes);
  }

  /// Splits a reduction's loop by a factor. Lanes keep the inner loop as a Var, and parts the outer one.
  bool split(int which, double factor, Node::Kind kind) const {
    const bool has_lanes = kind == Node::Kind::lanes;
    const Loop old = update().reductions[which];
    const Loop outer{draft_.part_of(old.name, "o"), std::ceil(old.extent / factor), old.is_constant, old.is_bounded};
    const Loop inner{draft_.part_of(old.name, "i"), factor, true, true};
    const Loop &kept = has_lanes ? inner : outer, &remaining = has_lanes ? outer : inner;
    const int rank = node().rank();

    Node partial{.kind = kind,
                 .name = draft_.fresh(node().name + (has_lanes ? "_lanes" : "_parts")),
                 .dimensions = node().dimensions,
                 .stages = {stage_over(rank + 1), update()},
                 .innermost = has_lanes && reads_along_terms() ? rank : 0,
                 .element_bytes = node().element_bytes,
                 .narrowest_bytes = node().narrowest_bytes,
                 .is_float = node().is_float,
                 .is_stored = true,
                 .may_round = node().may_round};
    partial.dimensions.emplace_back(kept).name = draft_.outline.new_name(has_lanes ? "lane" : "part");
    Stage& moved = partial.stages[1];
    moved.dimensions.push_back(rank);
    moved.reductions[which] = remaining;
    const auto renumber = [&](Indices& indices) {
      add_loop(indices, rank, rank + 1 + which, has_lanes ? 1 : factor, has_lanes ? factor : 1);
    };
    renumber(moved.writes);
    moved.writes.push_back(Index::of_loop(rank + 1 + moved.reductions.size(), rank));
    for (Read& call : moved.calls) renumber(call.indices);

    draft_.forms.comment(has_lanes
                             ? fmt::format("{} keeps {} partial results side by side.", node().name, factor)
                             : fmt::format("{} has few results, so its terms are shared out in parts.", node().name));
    draft_.forms.bind(partial.name, update_of(node().name, stage_ - 1))
        .add("split", old.name, outer.name, inner.name, static_cast<std::int64_t>(factor))
        .add("rfactor", kept.name, partial.dimensions.back().name);
    const bool only_chooses = update().only_chooses;
    draft_.outline.insert(place_, std::move(partial));
    Stage& merge = draft_.outline.nodes[place_ + 1].stages[stage_] = stage_over(rank, {kept});
    merge.calls = {{place_, identity(rank + 1, rank + 1)}};
    merge.operations = 1;
    merge.only_chooses = only_chooses;
    // On a GPU the parts may be many, and their sum is then shared out in its turn.
    merge.is_commutative = merge.can_factor = !has_lanes && kept.extent >= 64;
    trace_reads(draft_.outline);
    return true;
  }

  Draft& draft_;
  const int place_, stage_;
};

}  // namespace

void separate_output_sums(Draft& draft) {
  for (int i = 0; i < std::ssize(draft.outline.nodes); ++i) {
    const Node& output = draft[i];
    if (!output.is_output || !output.is_reduction() || !output.is_defined || output.is_on_tensor_cores) continue;
    if (output.main_stage().terms() < 4 || output.points() < 64 || !output.is_in_place()) continue;
    Node sums = output;
    sums.name = draft.fresh(output.name + "_sums");
    sums.is_output = sums.needs_root = false;
    sums.strides.clear();
    sums.innermost = 0;
    draft.forms.comment(
        fmt::format("The sums of {} get a Func of their own, which can stay in registers.", output.name));
    draft.forms.bind(sums.name, output.name).add("clone_in", output.name);
    draft.outline.insert(i, std::move(sums));
    Node& copy = draft.outline.nodes[++i];
    copy.stages = {stage_over(copy.rank())};
    copy.stages[0].calls = {{i - 1, copy.stages[0].writes}};
  }
}

void factor_reductions(Draft& draft) {
  // New nodes go before the one that is being factored, and are then met in their turn.
  for (int i = static_cast<int>(draft.outline.nodes.size()) - 1; i >= 0; --i) {
    for (int stage = 1; stage < std::ssize(draft[i].stages); ++stage) {
      while (draft[i].is_stored && !draft[i].is_on_tensor_cores && Factoring(draft, i, stage).factor()) ++i;
    }
  }
}

}  // namespace weft::rules
