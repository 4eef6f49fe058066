// A core reads several sequential streams of memory faster than one. An algorithm asks for that by the shape of its
// output, whose second dimension selects one of a few ranges of a matrix's rows.

#include <algorithm>

#include "dsl/kernel/autoschedule/cpu_loops.h"
#include "dsl/kernel/autoschedule/root_loops.h"

namespace weft::rules {
namespace {

constexpr int cache_line = 64, bytes_ahead = 512;
constexpr int row = 0, stream = 1;

class Streams {
 public:
  Streams(Draft& draft, const Group& group) : draft_(draft), group_(group), root_(draft[group.root]) {}

  bool suits() const {
    const auto is_streamed = [&](const Member& member) {
      const Node& node = draft_[member.node];
      return node.lane == 0 && member.dimension_along(row) == 1 && member.dimension_along(stream) == 2;
    };
    return root_.rank() == 2 && root_.stages.size() == 1 && root_.dimensions[stream].is_constant &&
           root_.dimensions[stream].extent <= 4 && root_.dimensions[row].extent >= 4 &&
           std::ranges::any_of(group_.members, is_streamed);
  }

  std::vector<int> write() {
    const std::string &x = root_.dimensions[row].name, &ranges = root_.dimensions[stream].name;
    double work = 0;
    for (const Member& member : group_.members) work += draft_[member.node].work();
    draft_.say("{} takes a row from each of {} ranges at once, which gets more of the memory's bandwidth.", root_.name,
               root_.dimensions[stream].extent);
    write_root(draft_, group_, {}, [&](Chain& calls, const Stage&) {
      calls.add("reorder", ranges, x).add("unroll", ranges);
      const int grain =
          power_of_two_within(draft_.outline.least_parallel_work / 2 * root_.dimensions[row].extent / work);
      const std::string task = draft_.outline.new_name("task");
      if (work >= draft_.outline.least_parallel_work)
        calls.add("split", x, task, x, grain, "GuardWithIf").add("parallel", task);
      return ranges;
    });
    std::vector<int> inside;
    const Member* first = nullptr;
    for (const Member& member : group_.members) {
      const Node& node = draft_[member.node];
      const auto is_inside = [&](int reader) { return std::ranges::count(inside, reader) > 0; };
      if (!uses(member.footprint, row) || !std::ranges::all_of(member.readers, is_inside)) continue;
      inside.push_back(member.node);
      const Chain place = Chain().add("compute_at", root_.name, x);
      if (node.lane != 0 || member.dimension_along(stream) != 2) {
        write_nested(draft_, place, node,
                     region_of(draft_.outline, group_, member, {1, root_.dimensions[stream].extent}), 1);
        continue;
      }
      write_sums(place, node);
      if (steps_of(node) == 0) continue;
      if (first == nullptr || !are_siblings(draft_.outline, group_, *first, member) ||
          steps_of(draft_[first->node]) != steps_of(node)) {
        first = &member;
        continue;
      }
      const std::string& other = draft_[first->node].name;
      draft_.loops.on(node.name)
          .add("compute_with", other, node.dimensions[2].name)
          .add("update")
          .add("compute_with", update_of(other), node.stages[1].reductions[0].name);
    }
    return inside;
  }

 private:
  /// The input whose rows a sum reads in order, or null.
  const Node* matrix_of(const Node& node) const {
    const Stage& stage = node.stages[1];
    const auto is_matrix = [&](const Read& read) {
      return draft_[read.node].kind == Node::Kind::input && uses(read.indices, 1);
    };
    const auto found = std::ranges::find_if(stage.reads, [&](const Read& read) {
      return is_matrix(read) && step_along(draft_.outline, read, 0) == 1 && draft_[read.node].can_be_wrapped &&
             std::ranges::count(stage.reads, read.node, &Read::node) == 1;
    });
    return found == stage.reads.end() || stage.reductions.size() != 1 ? nullptr : &draft_[found->node];
  }

  /// How many rounds of a sum's lanes read one cache line of its matrix, or 0 if a row is no whole number of those.
  int steps_of(const Node& node) const {
    const Node* matrix = matrix_of(node);
    if (matrix == nullptr || node.stages.size() > 2) return 0;
    const int steps = std::max(1, cache_line / (static_cast<int>(node.dimensions[0].extent) * matrix->element_bytes));
    return node.stages[1].reductions[0].is_multiple_of(steps) ? steps : 0;
  }

  /// Reads a cache line from each row in turn, and prefetches further along that row.
  void write_sums(const Chain& place, const Node& node) const {
    const std::string &lane = node.dimensions[0].name, &ranges = node.dimensions[2].name;
    const int native = std::min(draft_.outline.context.vector_bytes / node.narrowest_bytes,
                                static_cast<int>(node.dimensions[0].extent));
    Chain vectors = node.stages[1].has_masks ? Chain().add("vectorize", lane, native).add("unroll", lane)
                                             : Chain().add("vectorize", lane);
    vectors.add("unroll", ranges);
    Chain& calls = draft_.loops.on(node.name).add(place).add(vectors).add("update");
    const int steps = steps_of(node);
    if (steps == 0) {
      calls.add("reorder", lane, ranges, node.stages[1].reduction_names()).add(vectors);
      if (const int in_group = steps_in_group(node.stages[1]); in_group > 1)
        calls.add("unroll", node.stages[1].reductions[0].name, in_group);
      return;
    }
    const Node& matrix = *matrix_of(node);
    const std::string &r = node.stages[1].reductions[0].name, step = draft_.outline.new_name("step");
    const int ahead = bytes_ahead / (steps * static_cast<int>(node.dimensions[0].extent) * matrix.element_bytes);
    calls.add("split", r, r, step, steps).add("reorder", lane, step, ranges, r).add(vectors).add("unroll", step);
    calls.add("prefetch", matrix.name, ranges, r, ahead, "NonFaulting");
  }

  Draft& draft_;
  const Group& group_;
  const Node& root_;
};

}  // namespace

std::optional<std::vector<int>> write_streams(Draft& draft, const Group& group) {
  Streams streams(draft, group);
  return streams.suits() ? std::optional(streams.write()) : std::nullopt;
}

}  // namespace weft::rules
