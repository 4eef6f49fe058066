#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "dsl/kernel/autoschedule/axes.h"
#include "dsl/kernel/autoschedule/forms.h"
#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

/// The threads that keep a GPU's memory busy.
constexpr double gpu_threads = 1 << 18;
/// A thread that loads this many terms takes about as long as a second launch does.
constexpr double long_run = 48;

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

/// Removes a loop of a reduction. An index that used it then spans its whole range.
void remove_loop(Stage& stage, int loop) {
  const auto reduction = stage.reductions.begin() + (loop - std::ssize(stage.writes));
  const auto remove = [&](Indices& indices) {
    for (Index& index : indices) {
      const std::uint64_t below = index.used & ((std::uint64_t{1} << loop) - 1);
      index.used = below | index.used >> (loop + 1) << loop;
      (index.slopes[loop] > 0 ? index.high : index.low) += index.slopes[loop] * (reduction->extent - 1);
      index.is_regular &= index.slopes[loop] == 0;
      index.slopes.erase(index.slopes.begin() + loop);
    }
  };
  remove(stage.writes);
  for (Read& call : stage.calls) remove(call.indices);
  stage.reductions.erase(reduction);
}

class Factoring {
 public:
  Factoring(Draft& draft, int place, int stage) : draft_(draft), place_(place), stage_(stage) {}

  /// Returns whether it has put a node of partial results before this one.
  bool factor() const {
    const Pin* pin = draft_.outline.pin_of(node());
    if (pin != nullptr && pin->place != Pin::Place::root) return false;
    if (draft_.outline.has_pinned_loops(node()) || !update().can_factor || !node().may_reorder(update()) ||
        !node().is_defined)
      return false;
    return draft_.outline.api == Target::Api::cpu ? for_cpu() : for_gpu();
  }

 private:
  const Node& node() const { return draft_[place_]; }
  const Stage& update() const { return node().stages[stage_]; }
  double results() const { return node().points_of(update()) / update().terms(); }
  bool is_in_place() const { return node().is_in_place(update()); }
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
    if (node().has_few_rows) return node().innermost == 0;
    if (axes.y >= 0 && is_product(node(), axes.x, axes.y) &&
        std::min(node().dimensions[axes.x].extent, node().dimensions[axes.y].extent) >= 16)
      return false;
    return access_cost(outline, node(), update(), node().rank()) < access_cost(outline, node(), update(), axes.x);
  }

  /// Whether it is a product in 32-bit integers of two matrices of bytes, both of which lie along its terms.
  bool multiplies_bytes() const {
    const Outline& outline = draft_.outline;
    const auto is_run_of_bytes = [&](const Read& read) {
      return outline.nodes[read.node].element_bytes == 1 && step_along(outline, read, node().rank()) == 1;
    };
    return !node().is_float && node().element_bytes == 4 && node().kind == Node::Kind::func && is_in_place() &&
           last() == 0 && extent(0) >= 4 * outline.context.vector_bytes && update().can_be_atomic &&
           update().reads.size() == 2 && std::ranges::all_of(update().reads, is_run_of_bytes) && sharing_rows() > 1;
  }

  /// Gives each lane of a vector four adjacent terms.
  bool split_in_quads() const {
    Node& own = draft_.outline.nodes[place_];
    Stage& stage = own.stages[stage_];
    const Loop quad{draft_.part_of(stage.reductions[0].name, "q"), 4, true, true};
    const std::string& name = stage.reductions[0].name;
    draft_.forms.on(update_of(own.name, stage_ - 1)).add("split", name, name, quad.name, 4);
    stage.reductions[0].extent = std::ceil(extent(0) / 4);
    stage.reductions.insert(stage.reductions.begin(), quad);
    add_loop(stage.writes, own.rank(), own.rank() + 1, 1, 4);
    for (Read& call : stage.calls) add_loop(call.indices, own.rank(), own.rank() + 1, 1, 4);
    stage.has_quads = true;
    trace_reads(draft_.outline);
    return split(1, draft_.outline.context.vector_bytes / 4.0, Node::Kind::lanes);
  }

  bool for_cpu() const {
    const int threads = draft_.outline.machine.threads;
    if (node().kind == Node::Kind::func && node().points_of(update()) >= 1 << 16) {
      const bool has_few_results = results() < (is_in_place() && !reads_along_terms() ? 1024 : 4) * threads;
      const bool pays =
          has_few_results && threads > 1 && update().terms() * results() >= 64 * threads * node().points();
      const int parts =
          choose("parts", up_to({1, 2, 4, 8, 16, 32, 64, 128, 256}, update().terms() / 128), pays ? 4 * threads : 1);
      if (parts > 1) return split_in_parts(parts, 0, 64);
    }
    if (multiplies_bytes() && draft_.chooser.flag("quads", true)) return split_in_quads();
    const int lanes = draft_.outline.context.vector_bytes / std::clamp(node().narrowest_bytes, 2, 8);
    if (!is_in_place() || node().kind == Node::Kind::lanes || extent(0) < 2 * lanes) return false;
    const bool shares_rows = node().rank() > 0 && shares_operand(node(), node().rank(), 0);
    const int usual = sharing_rows() > 1 ? 1 : shares_rows ? 2 : 4;
    const int vectors =
        choose("vectors", up_to({0, 1, 2, 4, 8}, extent(0) / lanes / 2), reads_along_terms() ? usual : 0);
    return vectors > 0 && split(0, vectors * lanes, Node::Kind::lanes);
  }

  /// The threads that should share each result's terms.
  double lanes_on_gpu(bool is_along, int which) const {
    if (is_along) return results() >= gpu_threads / 64 || extent(0) < 512 ? 32 : results() >= 512 ? 128 : 256;
    // A thread that has several results keeps more loads in flight.
    const double wanted = gpu_threads / results() * sharing_rows();
    const double cached = bytes_read_again(draft_.outline, node()) / cached_bytes;
    if (cached > 1 && cached < 64 && extent(which) >= 32 && !reads_along_terms())
      return std::max(2 * power_of_two_within(cached),
                      power_of_two_within(std::min({wanted, extent(which) / 4, 32.0})));
    if (wanted <= 2 && (extent(which) < 32 || reads_along_terms() || sharing_rows() > 1)) return 0;
    return std::clamp<double>(power_of_two_within(std::min(wanted, extent(which) / 4)), 4,
                              results() / sharing_rows() < 2048 ? 64 : 32);
  }

  /// How many results of a product one thread has.
  double sharing_rows() const {
    const Axes axes = axes_of(draft_.outline, node(), update(), node().extents());
    return axes.x >= 0 && axes.y >= 0 && is_product(node(), axes.x, axes.y)
               ? std::min(12.0, node().dimensions[axes.y].extent)
               : 1;
  }

  /// Whether it is a product that has rows and columns enough for tiles in shared memory.
  bool has_tiles() const {
    const Axes axes = axes_of(draft_.outline, node(), update(), node().extents());
    return sharing_rows() > 1 && std::min(node().dimensions[axes.x].extent, node().dimensions[axes.y].extent) >= 64 &&
           results() >= 64 * 64 * 48;
  }

  bool for_gpu() const {
    if (!is_in_place() || node().kind == Node::Kind::lanes || has_tiles()) return false;
    while (results() * 16 < gpu_threads && has_adjacent_runs()) fuse_first_loops();
    const bool is_along = extent(0) >= 16 && reads_along_terms();
    const auto is_of_lanes = [&](const Read& call) { return draft_[call.node].lane >= 0; };
    if (std::ranges::any_of(update().calls, is_of_lanes) && update().terms() >= 128)
      return split(0, 16, Node::Kind::lanes);
    const auto longest = std::ranges::max_element(update().reductions, {}, &Loop::extent);
    const int which = is_along ? 0 : static_cast<int>(longest - update().reductions.begin());
    const double lanes = lanes_on_gpu(is_along, which);
    if (node().kind == Node::Kind::func) {
      // Each of several parts needs fewer lanes.
      const double each = is_along ? std::min(lanes, extent(0)) : std::clamp(lanes, 1.0, 8.0),
                   threads = results() / sharing_rows() * each;
      const bool pays =
          update().terms() / std::max(lanes, 1.0) >= long_run && threads * lanes / each <= gpu_threads / 8;
      const double wanted = std::min(gpu_threads / threads, update().terms() / (each * 8));
      const int parts = choose(
          "parts", up_to({1, 4, 8, 16, 32, 64, 128, 256, 512, 1024}, update().terms() / (4 * each)), pays ? wanted : 1);
      if (parts > 1) return split_in_parts(parts, which, is_along ? each : 8 * each);
    }
    const double most = node().kind == Node::Kind::parts && !is_along ? std::min(lanes, 8.0) : lanes;
    const int threads = choose(
        "threads", up_to({0, 4, 8, 16, 32, 64, 128, 256}, is_along ? 2 * extent(which) - 1 : extent(which) / 2), most);
    return threads > 0 && split(which, threads, Node::Kind::lanes);
  }

  /// Whether the first loop is short, and the second continues it in the memory of every operand.
  bool has_adjacent_runs() const {
    const int first = node().rank();
    return last() > 0 && update().reductions[0].is_constant && std::fmod(extent(0), 256) != 0 && extent(0) < 2048 &&
           extent(0) * extent(1) < 0x1p30 &&
           std::ranges::all_of(
               update().reads,
               [&](const Read& read) {
                 const double step = step_along(draft_.outline, read, first);
                 return step < Index::far && step_along(draft_.outline, read, first + 1) == step * extent(0);
               });
  }

  void fuse_first_loops() const {
    Stage& stage = draft_.outline.nodes[place_].stages[stage_];
    const Loop inner = stage.reductions[0], outer = stage.reductions[1];
    draft_.forms.on(update_of(node().name, stage_ - 1)).add("fuse", inner.name, outer.name, inner.name);
    stage.reductions[0] = {inner.name, inner.extent * outer.extent, outer.is_constant, outer.is_bounded};
    remove_loop(stage, node().rank() + 1);
    trace_reads(draft_.outline);
  }

  /// Outer loops become parts whole, as far as that gives too few. Parts of the loop `rounded` are multiples of
  /// `round`, which keeps their reads aligned.
  bool split_in_parts(double parts, int rounded, double round) const {
    int which = last();
    for (; which > 0 && 2 * extent(which) <= parts; --which) parts /= extent(which);
    if (which != rounded) round = 1;
    return split(which, std::ceil(extent(which) / parts / round) * round, Node::Kind::parts);
  }

  /// Splits a reduction's loop by a factor. Lanes keep the inner loop as a Var, and parts the outer one and all beyond
  /// it.
  bool split(int which, double factor, Node::Kind kind) const {
    const bool has_lanes = kind == Node::Kind::lanes;
    const Loop old = update().reductions[which];
    const Loop outer{draft_.part_of(old.name, "o"), std::ceil(old.extent / factor), old.is_constant, old.is_bounded};
    const Loop inner{draft_.part_of(old.name, "i"), factor, true, true};
    const int rank = node().rank();
    const bool is_along = update().has_quads || (reads_along_terms() && which == 0);
    const Axes axes = axes_of(draft_.outline, node(), update(), node().extents());

    Node partial{.kind = kind,
                 .name = draft_.fresh(node().name + (has_lanes ? "_lanes" : "_parts")),
                 .dimensions = node().dimensions,
                 .stages = {{}, update()},
                 .innermost = !has_lanes ? 0
                              : is_along ? rank
                                         : std::max({axes.x, 0}),
                 .lane = has_lanes ? rank : -1,
                 .element_bytes = node().element_bytes,
                 .narrowest_bytes = node().narrowest_bytes,
                 .is_float = node().is_float,
                 .is_stored = true,
                 .may_round = node().may_round};
    Stage& moved = partial.stages[1];
    moved.reductions[which] = has_lanes ? outer : inner;
    std::vector<Loop> kept = {has_lanes ? inner : outer};
    std::vector<std::string> pairs;
    // Each kept loop becomes a dimension, which takes a part of the loop that is then at `from`.
    const auto add_dimension = [&](int from, double new_step, double remaining_step) {
      const int place = partial.rank();
      const std::string name = has_lanes ? "lane" : place == rank ? "part" : fmt::format("part{}", place - rank + 1);
      partial.dimensions.emplace_back(kept.back()).name = draft_.outline.new_name(name);
      pairs.push_back(fmt::format("{}, {}", kept.back().name, partial.dimensions.back().name));
      moved.dimensions.push_back(place);
      add_loop(moved.writes, place, place + 1 + from, new_step, remaining_step);
      for (Read& call : moved.calls) add_loop(call.indices, place, place + 1 + from, new_step, remaining_step);
    };
    add_dimension(which, has_lanes ? 1 : factor, has_lanes ? factor : 1);
    for (int later = which + 1; later <= last() && !has_lanes; ++later) {
      kept.push_back(update().reductions[later]);
      add_dimension(later, 1, 0);
    }
    for (int d = rank; d < partial.rank(); ++d)
      moved.writes.push_back(Index::of_loop(partial.rank() + moved.reductions.size(), d));
    while (!has_lanes && std::ssize(moved.reductions) > which + 1) remove_loop(moved, partial.rank() + which + 1);
    partial.stages[0] = stage_over(partial.rank());

    draft_.forms.comment(has_lanes
                             ? fmt::format("{} keeps {} partial results side by side.", node().name, factor)
                             : fmt::format("{} has few results, so its terms are shared out in parts.", node().name));
    if (std::exchange(draft_.outline.nodes[place_].asks_to_round, false)) draft_.forms.on(node().name).add("fast_math");
    draft_.forms.bind(partial.name, update_of(node().name, stage_ - 1))
        .add("split", old.name, outer.name, inner.name, static_cast<std::int64_t>(factor))
        .add("rfactor", pairs.size() == 1 ? pairs[0] : fmt::format("{{{{{}}}}}", fmt::join(pairs, "}, {")));
    const bool only_chooses = update().only_chooses;
    const int partial_rank = partial.rank();
    draft_.outline.insert(place_, std::move(partial));
    Stage& merge = draft_.outline.nodes[place_ + 1].stages[stage_] = stage_over(rank, kept);
    merge.calls = {{place_, identity(partial_rank, partial_rank)}};
    merge.operations = 1;
    draft_.outline.nodes[place_ + 1].has_few_rows = false;
    merge.only_chooses = only_chooses;
    // On a GPU the partial results may be many, and their sum is then shared out in its turn.
    merge.is_commutative = merge.can_factor =
        merge.terms() >= (has_lanes ? 128 : 16) && draft_.outline.api != Target::Api::cpu;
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
    if (draft.outline.has_pinned_loops(output) || output.main_stage().terms() < 4 || output.points() < 64 ||
        !output.is_in_place())
      continue;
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
