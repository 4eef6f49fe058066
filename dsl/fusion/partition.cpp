// Nodes are visited from last to first, and each joins the earliest part that reads it, or else starts one. Parts run
// in the order of their last nodes, so no cycle can form.

#include "dsl/fusion/partition.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "dsl/fusion/extents.h"
#include "dsl/graph/edges.h"
#include "dsl/graph/op_table.h"

namespace weft::fusion {
namespace {

using graph::OpKind;

// Past these a kernel takes long to compile, or has more arguments than a GPU takes.
constexpr int max_cost = 1200;
constexpr int max_views = 8;
constexpr std::size_t max_nodes = 128;
constexpr std::size_t max_buffers = 64;
constexpr std::size_t max_epilogue_buffers = 24;

/// Work below this many elements costs less than a launch, however it is done.
constexpr double small_work = 1 << 16;

struct Use {
  int part;
  Access access;
  std::string refusal;  ///< Why the value must come from memory, if it must.
  int views = 0;        ///< Between the value and the part.
};

struct Growing : Part {
  int last = 0;                                        ///< The position of its last node.
  int first_reader = std::numeric_limits<int>::max();  ///< That of the earliest part that reads it, or less.
  int merged_into = -1;
  int cost = 0;
  std::set<std::string> reads;

  std::size_t buffers() const { return reads.size() + outputs.size(); }
  bool is_pointwise() const { return !row_axes && matmuls.empty(); }
};

class Partitioner {
 public:
  Partitioner(const Primitives& primitives, const Layouts& layouts, bool fuse)
      : graph_(primitives.graph), origins_(primitives.origins), layouts_(layouts), fuse_(fuse) {}

  std::vector<Part> run() && {
    for (const std::string& output : graph_.parts().outputs) results_.insert(layouts_.at(output).base);
    for (int position = static_cast<int>(nodes().size()) - 1; position >= 0; --position) {
      const Node& node = nodes()[position];
      const OpKind kind = graph::op_named(node.op).kind;
      if (kind == OpKind::custom) {
        add_custom(position);
      } else if (layouts_.at(node.outputs[0]).base != node.outputs[0]) {
        look_through(node);
      } else if (kind != OpKind::constant) {
        place(position);
      }
    }
    for (const GraphInput& input : graph_.parts().inputs) merged(take_uses(input.name));
    std::vector<Part> parts;
    for (; !parts_.empty(); parts_.pop_back()) {
      Growing& part = parts_.back();
      if (part.merged_into >= 0) continue;
      std::ranges::sort(part.outputs, {}, [&](const Boundary& b) { return graph::producer_of(graph_, b.value); });
      parts.push_back(std::move(static_cast<Part&>(part)));
    }
    return parts;
  }

 private:
  const std::vector<Node>& nodes() const { return graph_.parts().nodes; }

  /// One for each part that reads the value, the earliest first.
  std::vector<Use> take_uses(const std::string& value) {
    std::map<int, Use, std::greater<>> by_part;
    for (Use& use : std::exchange(uses_[value], {})) {
      while (parts_[use.part].merged_into >= 0) use.part = parts_[use.part].merged_into;
      const auto [known, is_new] = by_part.try_emplace(use.part, use);
      if (is_new) continue;
      known->second.access.merge(use.access);
      known->second.views = std::max(known->second.views, use.views);
      if (known->second.refusal.empty()) known->second.refusal = use.refusal;
    }
    std::vector<Use> uses;
    for (auto& [part, use] : by_part) uses.push_back(std::move(use));
    return uses;
  }

  void look_through(const Node& view) {
    for (std::size_t i = 0; i < view.outputs.size(); ++i) {
      for (Use& use : take_uses(view.outputs[i])) {
        use.access = access_through(graph_, view, i, 0, use.access);
        if (++use.views > max_views && use.refusal.empty()) use.refusal = "it is read through a long chain of views";
        uses_[view.inputs[0]].push_back(std::move(use));
      }
    }
  }

  void read_from_memory(int part, const std::string& value, const std::string& reason) {
    uses_[value].push_back({part, Access::own_point(graph_.type_of(value).shape), reason});
  }

  void add_custom(int position) {
    const Node& node = nodes()[position];
    Growing& part = parts_.emplace_back();
    part.last = position;
    part.members[position] = {};
    for (const std::string& output : node.outputs) part.outputs.push_back({output, "a user's op writes it"});
    for (const std::string& input : node.inputs) {
      read_from_memory(static_cast<int>(parts_.size()) - 1, input, fmt::format("the user's op {} reads it", node.op));
    }
  }

  void place(int position) {
    const std::string& value = nodes()[position].outputs[0];
    const Dims& shape = graph_.type_of(value).shape;
    std::vector<Use> uses = merged(take_uses(value));
    const bool is_result = results_.contains(value);
    const bool is_stored = is_result || uses.size() > 1;
    const std::string refusal = uses.empty() ? "" : refusal_to_join(position, uses[0], is_stored);
    const bool joins = !uses.empty() && refusal.empty();
    if (!joins) {
      Growing& started = parts_.emplace_back();
      started.last = position;
      started.shape = shape;
      uses.insert(uses.begin(), {static_cast<int>(parts_.size()) - 1, Access::own_point(shape)});
    }
    Growing& part = parts_[uses[0].part];
    if (is_stored || !joins) {
      const std::string need = is_result ? "it is an output of the graph" : "several groups read it";
      part.outputs.push_back({value, refusal.empty() ? need : is_stored ? need + ", and " + refusal : refusal});
    }
    if (uses.size() > 1) part.first_reader = std::min(part.first_reader, parts_[uses[1].part].last);
    join(position, uses[0]);
  }

  std::vector<Use> merged(std::vector<Use> uses) {
    std::vector<Use> kept;
    for (Use& use : uses) {
      if (fuse_ && !kept.empty() && merge_siblings(kept.back(), use)) kept.pop_back();
      kept.push_back(std::move(use));
    }
    return kept;
  }

  /// Makes one part of two pointwise ones that read a value alike, unless something between them needs the first.
  bool merge_siblings(const Use& first, Use& second) {
    Growing &from = parts_[first.part], &to = parts_[second.part];
    const auto is_plain = [](const Use& use) { return use.refusal.empty() && use.access.is_own_point(); };
    if (!is_plain(first) || !is_plain(second) || !from.is_pointwise() || !to.is_pointwise() || from.shape != to.shape ||
        from.first_reader <= to.last || from.cost + to.cost > max_cost || from.buffers() + to.buffers() > max_buffers ||
        from.members.size() + to.members.size() > max_nodes) {
      return false;
    }
    from.merged_into = second.part;
    to.members.merge(from.members);
    to.reads.merge(from.reads);
    to.outputs.insert(to.outputs.end(), from.outputs.begin(), from.outputs.end());
    to.cost += from.cost;
    to.first_reader = std::min(to.first_reader, from.first_reader);
    second.access.merge(first.access);
    return true;
  }

  static int cost_of(const Node& node, const Access& access) {
    return (is_costly(node.op) ? 40 : 2 + static_cast<int>(node.inputs.size())) * static_cast<int>(access.ways.size());
  }

  std::string refusal_to_join(int position, const Use& use, bool is_stored) const {
    if (!use.refusal.empty()) return use.refusal;
    const Node& node = nodes()[position];
    const Growing& part = parts_[use.part];
    const Dims& shape = graph_.type_of(node.outputs[0]).shape;
    const bool continues_op = origins_[part.members.begin()->first] == origins_[position];
    if (!fuse_ && !continues_op) return "fusion is off";
    // An op that was written out stays whole, so the limits leave room for one.
    const int room = continues_op ? 2 : 1;
    if (part.cost + cost_of(node, use.access) > room * max_cost || part.members.size() >= room * max_nodes ||
        part.buffers() + node.inputs.size() > room * (part.matmuls.empty() ? max_buffers : max_epilogue_buffers)) {
      return "the group that reads it is as large as a kernel should be";
    }
    if (is_stored && (!has_extents_of(shape, part.shape) || !use.access.includes_own_point())) {
      return "a kernel writes only values of one shape, each at the same point";
    }
    const OpKind kind = graph::op_named(node.op).kind;
    if (kind == OpKind::matmul) return refusal_of_matmul(node, part, use.access);
    if (kind == OpKind::reduction) return refusal_of_reduction(part, use.access);
    const bool once_a_row = part.row_axes && use.access.followed_axes() == part.row_axes;
    if (is_costly(node.op) && !once_a_row && use.access.repeats >= 4 &&
        use.access.repeats * typical(shape) > small_work) {
      return fmt::format("each {} would be computed {:.0f} times", node.op, use.access.repeats);
    }
    return "";
  }

  static bool has_extents_of(const Dims& a, const Dims& b) {
    return std::ranges::equal(long_axes(a), long_axes(b), [&](int i, int j) { return a[i] == b[j]; });
  }

  std::string refusal_of_matmul(const Node& node, const Growing& part, const Access& access) const {
    if (part.row_axes) return "a reduction reads it, and a matmul's kernel holds only a tile";
    if (!access.is_own_point() || !has_extents_of(graph_.type_of(node.outputs[0]).shape, part.shape)) {
      return "it is read at other points, and a matmul's epilogue is pointwise";
    }
    if (part.buffers() > max_epilogue_buffers) return "its epilogue has too many buffers";
    if (part.matmuls.empty()) return "";
    const Node& other = *part.matmuls[0];
    const bool is_twin = node.inputs[0] == other.inputs[0] && node.inputs[1] != other.inputs[1] &&
                         graph_.type_of(node.inputs[1]) == graph_.type_of(other.inputs[1]) &&
                         layouts_.at(node.inputs[1]).strides == layouts_.at(other.inputs[1]).strides;
    return is_twin && part.matmuls.size() == 1 ? ""
                                               : "a kernel has one matmul, or two alike that share their left operand";
  }

  static std::string refusal_of_reduction(const Growing& part, const Access& access) {
    if (!part.matmuls.empty()) return "a matmul's epilogue reads it";
    const std::optional<std::set<int>> rows = access.followed_axes();
    if (!rows) return "its reader needs more than one of its elements at a time";
    if (part.row_axes) return rows == part.row_axes ? "" : "its reader has a reduction over other axes";
    double count = 1;
    for (const int axis : *rows) count *= typical(part.shape[axis]);
    const bool too_few = count < 16 && typical(part.shape) / count > 4 * small_work;
    return too_few ? "its reader would have too few rows to run in parallel" : "";
  }

  void join(int position, const Use& use) {
    const Node& node = nodes()[position];
    const OpKind kind = graph::op_named(node.op).kind;
    Growing& part = parts_[use.part];
    part.members[position] = use.access;
    part.cost += cost_of(node, use.access);
    part.reads.erase(node.outputs[0]);
    if (kind == OpKind::reduction) part.row_axes = use.access.followed_axes();
    if (kind == OpKind::matmul) part.matmuls.push_back(&node);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string& input = node.inputs[i];
      if (!is_immediate(graph_, input)) part.reads.insert(input);
      if (kind == OpKind::matmul) {
        read_from_memory(use.part, input, "a matmul reads it many times");
      } else {
        uses_[input].push_back({use.part, access_through(graph_, node, 0, i, use.access)});
      }
    }
  }

  const Graph& graph_;
  const std::vector<int>& origins_;
  const Layouts& layouts_;
  const bool fuse_;
  std::set<std::string> results_;
  std::unordered_map<std::string, std::vector<Use>> uses_;
  std::vector<Growing> parts_;  ///< The last to run first.
};

}  // namespace

std::vector<Part> partition(const Primitives& primitives, const Layouts& layouts, bool fuse) {
  return Partitioner(primitives, layouts, fuse).run();
}

bool is_costly(const std::string& op) {
  return op == "exp" || op == "erf" || op == "tanh" || op == "sin" || op == "cos" || op == "gelu" || op == "silu";
}

bool is_immediate(const Graph& graph, const std::string& value) {
  const Node* node = graph::producer_of(graph, value);
  return node != nullptr && node->op == "constant" && long_axes(graph.type_of(value).shape).empty();
}

}  // namespace weft::fusion
