// Cuts a graph into parts, each of which becomes one kernel, in one greedy pass from the last node to the first.
//
// When the pass reaches a node, all its readers have been placed, and each has left a `Use`: its part, and how that
// part indexes the value. Views that are only strides pass their uses on to their input. Any other node joins the
// earliest part that reads it, and is computed there wherever it is needed. If `refusal_to_join` gives a reason against
// that, such as a limit on size, costly recomputation or a reduction over other axes, the node starts a part instead.
// The value is stored if it starts a part, several parts read it or it is an output of the graph, and plans show the
// reason.
//
// A cheap map that several parts read is instead computed in each, if that moves fewer bytes.
//
// Parts run in the order of their last nodes. A node joins only its earliest reader, so its value is stored before any
// other reader runs, and no cycle can form. Two more steps fuse parts that do not read each other: `merge_siblings`
// those of one shape that read the same value, and `fuse_horizontally` small ones of any shapes.

#include "dsl/graph/partition/partition.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/partition/plan_file.h"
#include "dsl/graph/passes/epilogues.h"
#include "dsl/graph/passes/operands.h"
#include "dsl/graph/passes/target_traits.h"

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

bool needs_whole_lines(OpKind kind) { return kind == OpKind::scan || kind == OpKind::staged; }

struct Use {
  int part;
  ValueAccess access;
  std::string refusal;  ///< Why the value must come from memory, if it must.
  int views = 0;        ///< How many views lie between the value and the part.
};

/// A part that earlier nodes may still join.
struct OpenPart : Part {
  int last = 0;                                        ///< The position of its last node.
  int first_reader = std::numeric_limits<int>::max();  ///< At most the `last` of any part that reads it.
  int merged_into = -1;
  int cost = 0;
  double row_terms = 0;  ///< The most terms that one of its reductions has along the innermost axis.
  std::set<std::string> reads;

  std::size_t buffers() const { return reads.size() + outputs.size(); }
};

class Partitioner {
 public:
  Partitioner(const Primitives& primitives, const Layouts& layouts, const PlanOptions& options,
              const WantedParts* wanted)
      : primitives_(primitives),
        layouts_(layouts),
        wanted_(wanted),
        fuse_(options.fuse || wanted != nullptr),
        target_(options.target),
        on_gpu_(options.target.api() != Target::Api::cpu),
        may_round_(options.fast_math || options.relaxed_math) {}

  std::vector<Part> run() && {
    for (const std::string& output : graph_.parts().outputs) results_.insert(layouts_.at(output).base);
    for (int position = static_cast<int>(nodes().size()) - 1; position >= 0; --position) {
      const Node& node = nodes()[position];
      const OpKind kind = graph::kind_of(node);
      if (kind == OpKind::custom) {
        add_alone(position, fmt::format("the user's op {} reads it", node.op), "a user's op writes it");
      } else if (kind == OpKind::composite) {
        add_alone(position, "attention reads it many times", "attention is a kernel of its own");
      } else if (kind == OpKind::scatter) {
        add_update(position);
      } else if (layouts_.at(node.outputs[0]).base != node.outputs[0]) {
        look_through(node);
      } else if (kind != OpKind::constant && !absorbed_.contains(&node)) {
        place(position);
      }
    }
    for (const GraphInput& input : graph_.parts().inputs) merged(take_uses(input.name));
    std::vector<Part> parts;
    for (; !parts_.empty(); parts_.pop_back()) {
      OpenPart& part = parts_.back();
      if (part.merged_into >= 0) continue;
      std::ranges::sort(part.outputs, {}, [&](const Boundary& b) { return graph::producer_of(graph_, b.value); });
      parts.push_back(std::move(static_cast<Part&>(part)));
    }
    return parts;
  }

 private:
  const std::vector<Node>& nodes() const { return graph_.parts().nodes; }

  const std::set<int>& lines_of(const Node& node) const {
    return wanted_->lines_of(static_cast<int>(&node - nodes().data()));
  }

  /// Removes a value's uses, and merges them into one for each part that reads it, the earliest part first.
  std::vector<Use> take_uses(const std::string& value) {
    std::map<int, Use, std::greater<>> by_part;
    const bool is_vector = wanted_ == nullptr && primitives_.stored_vectors.contains(value);
    for (Use& use : std::exchange(uses_[value], {})) {
      if (is_vector && use.refusal.empty()) use.refusal = "every row of a matrix is multiplied by it";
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
    const std::vector<graph::IndexMap> maps = graph::index_maps(graph_, view);
    for (std::size_t i = 0; i < view.outputs.size(); ++i) {
      for (Use& use : take_uses(view.outputs[i])) {
        use.access = access_through(graph_, view, maps, i, use.access);
        if (++use.views > max_views && use.refusal.empty()) use.refusal = "it is read through a long chain of views";
        uses_[view.inputs[0]].push_back(std::move(use));
      }
    }
  }

  void read_from_memory(int part, const std::string& value, const std::string& reason) {
    uses_[value].push_back({part, ValueAccess::own_point(graph_.type_of(value).shape), reason});
  }

  /// Returns the new part's number.
  int start_part(int position, const Dims& shape) {
    OpenPart& part = parts_.emplace_back();
    part.last = position;
    part.shape = shape;
    if (wanted_ != nullptr && !wanted_->lines_of(position).empty()) part.line = *wanted_->lines_of(position).begin();
    return static_cast<int>(parts_.size()) - 1;
  }

  void add_alone(int position, const std::string& why_read, const std::string& why_written) {
    const Node& node = nodes()[position];
    const int part = start_part(position, {});
    parts_[part].members[position] = {};
    for (const std::string& output : node.outputs) parts_[part].outputs.push_back({output, why_written});
    for (const std::string& input : node.inputs) read_from_memory(part, input, why_read);
  }

  /// The part computes the new rows, and stores them in the state.
  void add_update(int position) {
    const Node& node = nodes()[position];
    const Dims& shape = graph_.type_of(node.inputs[1]).shape;
    const int number = start_part(position, shape);
    OpenPart& part = parts_[number];
    part.members[position] = ValueAccess::own_point(shape);
    part.outputs.push_back({node.outputs[0], "it is a state, which is updated in place"});
    part.updates_state = true;
    if (const std::vector<Use> uses = take_uses(node.outputs[0]); !uses.empty()) {
      part.first_reader = parts_[uses[0].part].last;
    }
    uses_[node.inputs[1]].push_back({number, ValueAccess::own_point(shape)});
    read_from_memory(number, node.inputs[2], "it is a position in a state");
  }

  void place(int position) {
    const std::string& value = nodes()[position].outputs[0];
    const Dims& shape = graph_.type_of(value).shape;
    std::vector<Use> uses = merged(take_uses(value));
    const bool is_result = results_.contains(value);
    if (!is_result && uses.size() > 1 && is_worth_repeating(position, uses)) {
      for (const Use& use : uses) join(position, use);
      return;
    }
    const bool is_stored = is_result || uses.size() > 1;
    const std::string refusal = uses.empty() ? "" : refusal_to_join(position, uses[0], is_stored);
    const bool joins = !uses.empty() && refusal.empty();
    if (!joins) uses.insert(uses.begin(), {start_part(position, shape), ValueAccess::own_point(shape)});
    OpenPart& part = parts_[uses[0].part];
    if (is_stored || !joins) {
      const std::string need = is_result ? "it is an output of the graph" : "several groups read it";
      part.outputs.push_back({value, refusal.empty() ? need : is_stored ? need + ", and " + refusal : refusal});
    }
    if (uses.size() > 1) part.first_reader = std::min(part.first_reader, parts_[uses[1].part].last);
    join(position, uses[0]);
  }

  /// Whether computing a value in each part that reads it moves fewer bytes than storing it does.
  bool is_worth_repeating(int position, const std::vector<Use>& uses) const {
    const Node& node = nodes()[position];
    const std::string& value = node.outputs[0];
    const bool pays =
        typical(graph_.type_of(value).shape) >= small_work && is_cheaper_to_repeat(graph_, layouts_, node);
    const bool is_map = graph::kind_of(node) == OpKind::pointwise || graph::kind_of(node) == OpKind::indexed;
    return fuse_ && is_map && (pays || wanted_ != nullptr) &&
           std::ranges::all_of(uses, [&](const Use& use) { return refusal_to_join(position, use, false).empty(); });
  }

  std::vector<Use> merged(std::vector<Use> uses) {
    std::vector<Use> kept;
    for (Use& use : uses) {
      if (fuse_ && !kept.empty() && merge_siblings(kept.back(), use)) kept.pop_back();
      kept.push_back(std::move(use));
    }
    return kept;
  }

  /// Merges two pointwise parts that both read a value at their own point. The merged part runs in the second's place,
  /// so no part between the two may read the first's outputs.
  bool merge_siblings(const Use& first, Use& second) {
    OpenPart &from = parts_[first.part], &to = parts_[second.part];
    const auto is_plain = [](const Use& use) { return use.refusal.empty() && use.access.is_own_point(); };
    if (from.line != to.line || !is_plain(first) || !is_plain(second) || !from.is_pointwise() || !to.is_pointwise() ||
        from.shape != to.shape || from.first_reader <= to.last || from.cost + to.cost > max_cost ||
        from.buffers() + to.buffers() > max_buffers || from.members.size() + to.members.size() > max_nodes) {
      return false;
    }
    from.merged_into = second.part;
    to.members.merge(from.members);
    to.reads.merge(from.reads);
    to.outputs.insert(to.outputs.end(), from.outputs.begin(), from.outputs.end());
    to.cost += from.cost;
    to.updates_state |= from.updates_state;
    to.first_reader = std::min(to.first_reader, from.first_reader);
    second.access.merge(first.access);
    return true;
  }

  int cost_of(const Node& node, const ValueAccess& access) const {
    return (is_costly(graph_, node) ? 40 : 2 + static_cast<int>(node.inputs.size())) *
           static_cast<int>(access.patterns.size());
  }

  std::string refusal_to_join(int position, const Use& use, bool is_stored) const {
    if (!use.refusal.empty()) return use.refusal;
    if (wanted_ != nullptr && !wanted_->lines_of(position).contains(parts_[use.part].line))
      return "the plan file has it in another kernel than its first reader";
    const Node& node = nodes()[position];
    const OpenPart& part = parts_[use.part];
    const Dims& shape = graph_.type_of(node.outputs[0]).shape;
    const bool continues_op = origins_[part.members.begin()->first] == origins_[position];
    if (!fuse_ && !continues_op) return "fusion is off";
    // The nodes of a decomposed op stay together, so the limits are doubled for a node that continues one.
    const int room = continues_op || wanted_ != nullptr ? 2 : 1;
    if (part.cost + cost_of(node, use.access) > room * max_cost || part.members.size() >= room * max_nodes ||
        part.buffers() + node.inputs.size() > room * (part.matmuls.empty() ? max_buffers : max_epilogue_buffers)) {
      return "the group that reads it is as large as a kernel should be";
    }
    if (is_stored && (!have_same_extents(shape, part.shape) || !use.access.includes_own_point())) {
      return "a kernel writes only values of one shape, each at the same point";
    }
    const OpKind kind = graph::kind_of(node);
    const bool accumulates = kind == OpKind::matmul || kind == OpKind::reduction;
    if (part.has_scan ? accumulates : needs_whole_lines(kind) && (!part.is_pointwise() || part.updates_state)) {
      return "a scan shares its kernel only with maps and other scans";
    }
    if (kind == OpKind::matmul) return refusal_of_matmul(node, part, use.access);
    if (kind == OpKind::reduction)
      return is_prologue(node, part, use.access) ? "" : refusal_of_reduction(part, use.access);
    if (wanted_ == nullptr && node.attrs.contains("batch_axes") && is_computed(node.inputs[0]) && part.row_axes &&
        use.access.followed_axes() != part.row_axes) {
      return "it picks from rows that its own kernel can compute, and its reader reduces over other axes";
    }
    if (wanted_ == nullptr && part.row_axes && use.access.repeats > 1 && !use.access.followed_axes() &&
        graph::ends_product(graph_, node.outputs[0], 12)) {
      return "overlapping windows would repeat what a product's epilogue computes once";
    }
    const bool once_a_row = part.row_axes && use.access.followed_axes() == part.row_axes;
    if (wanted_ == nullptr && !once_a_row && use.access.repeats >= 4 &&
        use.access.repeats * typical(shape) > small_work && is_costly(graph_, node)) {
      return fmt::format("each {} would be computed {:.0f} times", node.op, use.access.repeats);
    }
    return "";
  }

  bool is_on_tensor_cores(const Node& matmul) const {
    return graph::suits_tensor_cores(graph::typed_node(graph_, matmul), target_);
  }

  /// What a matmul computes of an operand as it loads it. Every kernel can decode its right operand, or widen it from
  /// 16 bits. Tensor cores can also decode the left one, and gather either.
  graph::OperandNodes operand_nodes(const Node& matmul, std::size_t operand) const {
    const std::string& value = matmul.inputs[operand];
    graph::OperandNodes none{.sources = {value}};
    if (!fuse_) return none;
    graph::OperandNodes found = none;
    if (!has_windows(graph::index_maps(graph_, matmul)[0])) {
      const bool has_scaled_bytes = on_gpu_ && may_round_ && !graph::decoding_of(graph_, matmul, 1).nodes.empty();
      if (operand == 1 || is_on_tensor_cores(matmul) || has_scaled_bytes)
        found = graph::decoding_of(graph_, matmul, operand);
      if (found.nodes.empty() && is_on_tensor_cores(matmul)) found = graph::gathering_of(graph_, matmul, operand);
    }
    const Node* source = graph::producer_of(graph_, value);
    if (found.nodes.empty() && operand == 1 && graph::is_widening(graph_, source) && !results_.contains(value) &&
        graph::users_of(graph_, value).size() == 1) {
      found = {{source}, {source->inputs[0]}};
    }
    std::erase_if(found.nodes,
                  [&](const Node* node) { return layouts_.at(node->outputs[0]).base != node->outputs[0]; });
    const auto is_wanted = [&](const Node* node) { return wanted_ == nullptr || lines_of(*node) == lines_of(matmul); };
    return std::ranges::all_of(found.nodes, is_wanted) ? found : none;
  }

  /// The types and the strides of what a matmul loads for its right operand.
  std::multiset<std::string> weight_layout(const Node& matmul) const {
    std::multiset<std::string> layout;
    for (const std::string& source : operand_nodes(matmul, 1).sources)
      layout.insert(to_string(graph_.type_of(source)) + graph::describe_dims(layouts_.at(source).strides));
    return layout;
  }

  /// Whether a part only reduces the rows of a product on tensor cores, and so can be its epilogue.
  bool reduces_rows_of(const Node& matmul, const OpenPart& part, const ValueAccess& access) const {
    const Dims& shape = graph_.type_of(matmul.outputs[0]).shape;
    const auto is_plain = [&](const auto& member) {
      const Node& node = nodes()[member.first];
      return graph::kind_of(node) != OpKind::reduction || graph::is_op(node, graph::builtin::sum) ||
             graph::is_op(node, graph::builtin::reduce_max);
    };
    ValueAccess rows = access;
    rows.axes.pop_back();
    const std::vector<int> own = non_unit_axes(part.shape);
    return part.matmuls.empty() && is_on_tensor_cores(matmul) && is_float(graph_.type_of(matmul.outputs[0]).type) &&
           graph::is_op(matmul, graph::builtin::matmul) && access.axes.back() == ValueAccess::varies && !own.empty() &&
           own.size() + 1 == non_unit_axes(shape).size() && rows.followed_axes() == part.row_axes &&
           part.row_axes == std::set(own.begin(), own.end()) && std::ranges::all_of(part.members, is_plain);
  }

  /// Whether each GPU block of a part can afford to repeat a reduction whose one result all the rows need, such as the
  /// norm of a vector before a matvec. It must have no more terms than the part's own rows have.
  bool is_prologue(const Node& reduction, const OpenPart& part, const ValueAccess& access) const {
    const double terms = typical(graph_.type_of(reduction.inputs[0]).shape);
    return on_gpu_ && part.row_axes && part.row_terms >= terms && terms > 16 &&
           access.followed_axes() == std::set<int>();
  }

  std::string refusal_of_matmul(const Node& node, const OpenPart& part, const ValueAccess& access) const {
    if (part.updates_state && on_gpu_) return "a matmul's epilogue cannot write a state on a GPU";
    if (part.row_axes)
      return reduces_rows_of(node, part, access) ? "" : "a reduction reads it, and a matmul's kernel holds only a tile";
    if (!access.is_own_point() || !have_same_extents(graph_.type_of(node.outputs[0]).shape, part.shape)) {
      return "it is read at other points, and a matmul's epilogue is pointwise";
    }
    if (part.buffers() > max_epilogue_buffers) return "its epilogue has too many buffers";
    if (part.matmuls.empty()) return "";
    const Node& other = *part.matmuls[0];
    const bool is_sibling = node.op == other.op && !has_windows(graph::index_maps(graph_, node)[0]) &&
                            node.inputs[0] == other.inputs[0] && node.inputs[1] != other.inputs[1] &&
                            weight_layout(node) == weight_layout(other);
    return is_sibling && part.matmuls.size() == 1
               ? ""
               : "a kernel has one matmul, or two alike that share their left operand";
  }

  std::string refusal_of_reduction(const OpenPart& part, const ValueAccess& access) const {
    if (!part.matmuls.empty()) return "a matmul's epilogue reads it";
    const std::optional<std::set<int>> rows = access.followed_axes();
    if (!rows) return "its reader needs more than one of its elements at a time";
    if (part.row_axes) return rows == part.row_axes ? "" : "its reader has a reduction over other axes";
    double count = 1;
    for (const int axis : *rows) count *= typical(part.shape[axis]);
    const double within = typical(part.shape) / count;
    // On a GPU, the kernel's schedule gives such a reduction a launch of its own.
    const bool too_few = wanted_ == nullptr && !on_gpu_ && count < 16 && within > 4 * small_work;
    return too_few ? "its reader would have too few rows to run in parallel" : "";
  }

  void join(int position, const Use& use) {
    const Node& node = nodes()[position];
    const OpKind kind = graph::kind_of(node);
    OpenPart& part = parts_[use.part];
    part.members[position] = use.access;
    part.cost += cost_of(node, use.access);
    part.reads.erase(node.outputs[0]);
    if (kind == OpKind::reduction && !part.row_axes) part.row_axes = use.access.followed_axes();
    const std::vector<graph::IndexMap> maps = graph::index_maps(graph_, node);
    if (kind == OpKind::reduction) {
      const Dims& from = graph_.type_of(node.inputs[0]).shape;
      const std::vector<ReducedAxis> reduced = reduced_axes(maps[0], from);
      if (!reduced.empty() && std::ranges::all_of(from.begin() + reduced[0].axis + 1, from.end(), is_unit)) {
        part.row_terms = std::max(part.row_terms, typical(reduced[0].extent));
      }
    }
    if (kind == OpKind::matmul) part.matmuls.push_back(&node);
    part.has_scan |= needs_whole_lines(kind);
    // The schedule keeps what a stencil reads at many points, so that is computed only once.
    ValueAccess computed = use.access;
    if (is_kept(node, part, use.access)) computed.patterns = {*computed.patterns.rbegin()};
    for (std::size_t which = 0; which < maps.size(); ++which) {
      const std::size_t i = maps[which].input;
      const std::string& input = node.inputs[i];
      if (!is_immediate(graph_, input)) part.reads.insert(input);
      if (kind == OpKind::matmul) {
        const graph::OperandNodes operand = operand_nodes(node, i);
        for (const Node* each : operand.nodes) absorb(part, *each);
        for (const std::string& source : operand.sources)
          read_from_memory(use.part, source, "a matmul reads it many times");
      } else if (kind == OpKind::staged && is_computed(input) &&
                 graph::kind_of(*graph::producer_of(graph_, layouts_.at(input).base)) == OpKind::staged) {
        read_from_memory(use.part, input, "a sort or a scatter reads it whole");
      } else if (graph::op_of(node).inputs.indices == i && is_computed(input) && graph::index_use_of(graph_, node)) {
        read_from_memory(use.part, input, "it holds indices, which are checked before they are used");
      } else {
        uses_[input].push_back({use.part, access_through(graph_, node, maps, which, computed)});
      }
    }
  }

  bool is_kept(const Node& node, const OpenPart& part, const ValueAccess& access) const {
    return graph::kind_of(node) == OpKind::pointwise && part.is_pointwise() && access.patterns.size() >= 4 &&
           access.repeats < 2 && typical(graph_.type_of(node.outputs[0]).shape) >= small_work / 4;
  }

  bool is_computed(const std::string& value) const { return fusion::is_computed(graph_, layouts_, value); }

  void absorb(OpenPart& part, const Node& node) {
    part.members[static_cast<int>(&node - nodes().data())] = {};
    absorbed_.insert(&node);
  }

  const Primitives& primitives_;
  const Graph& graph_ = primitives_.graph;
  const std::vector<int>& origins_ = primitives_.origins;
  const Layouts& layouts_;
  const WantedParts* wanted_;  ///< If there are any, they overrule each reason that is only a cost.
  const bool fuse_;
  const Target& target_;
  const bool on_gpu_;
  const bool may_round_;
  std::set<const Node*> absorbed_;  ///< What matmuls compute as they read.
  std::set<std::string> results_;
  std::unordered_map<std::string, std::vector<Use>> uses_;
  std::vector<OpenPart> parts_;  ///< The last to run first.
};

}  // namespace

std::vector<Part> partition(const Primitives& primitives, const Layouts& layouts, const PlanOptions& options,
                            const WantedParts* wanted) {
  std::vector<Part> parts = Partitioner(primitives, layouts, options, wanted).run();
  if (options.fuse || wanted != nullptr)
    parts = fuse_horizontally(primitives.graph, layouts, std::move(parts), options.target.api() != Target::Api::cpu);
  if (wanted != nullptr) wanted->check(parts);
  return parts;
}

bool is_immediate(const Graph& graph, const std::string& value) {
  const Node* node = graph::producer_of(graph, value);
  if (node == nullptr || graph::kind_of(*node) != OpKind::constant ||
      !non_unit_axes(graph.type_of(value).shape).empty())
    return false;
  const Tensor& tensor = *graph::known_value(graph, value);
  return is_float(tensor.type()) || std::abs(tensor.get(Shape(tensor.rank(), 0))) < 0x1p53;
}

}  // namespace weft::fusion
