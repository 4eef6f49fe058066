#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <ranges>

#include "dsl/kernel/autoschedule/axes.h"
#include "dsl/kernel/autoschedule/forms.h"
#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

struct Staging {
  Node::Kind kind;
  int innermost;
};

/// The dimension of an operand whose index is this loop, or -1.
int dimension_along(const Read& call, int loop) {
  const auto found = std::ranges::find_if(call.indices, [&](const Index& index) { return index.follows(loop); });
  return found == call.indices.end() ? -1 : static_cast<int>(found - call.indices.begin());
}

/// Whether a pure Func has one call in all, so that it can be staged itself, with no wrapper.
bool is_private(const Outline& outline, int place) {
  const Node& operand = outline.nodes[place];
  std::ptrdiff_t calls = 0;
  for (const Node& node : outline.nodes) {
    for (const Stage& stage : node.stages) calls += std::ranges::count(stage.calls, place, &Read::node);
  }
  const bool is_light = operand.stages.size() == 1 && operand.stages[0].operations <= 1;
  return calls == 1 && is_light && outline.pin_of(operand) == nullptr && operand.kind == Node::Kind::func &&
         !operand.is_output && !operand.needs_root;
}

class Stager {
 public:
  Stager(const Outline& outline, const Node& node)
      : outline_(outline), node_(node), stage_(node.main_stage()), axes_(axes_of(outline, node)) {}

  /// On a GPU, the dimension of what a pure Func reads across its threads, along which a tile should be loaded, or -1.
  int turned_dimension(const Read& read) const {
    const auto is_exact = [](const Index& index) { return index.is_regular && index.spread() == 0; };
    if (outline_.api == Target::Api::cpu || node_.stages.size() > 1 || !axes_.is_transposing) return -1;
    const Loop &x = node_.dimensions[axes_.x], &y = node_.dimensions[axes_.y];
    const bool suits = std::min(x.extent, y.extent) >= 32 && !outline_.guards(x) && !outline_.guards(y) &&
                       std::ranges::all_of(read.indices, is_exact) && dimension_along(read, axes_.x) >= 0 &&
                       step_along(outline_, read, axes_.x) > 4 && step_along(outline_, read, axes_.y) == 1;
    return suits ? dimension_along(read, axes_.y) : -1;
  }

  std::optional<Staging> staging_of(const Read& call) const {
    const Node& operand = outline_.nodes[call.node];
    const bool is_wrappable = operand.kind == Node::Kind::input ? operand.can_be_wrapped
                                                                : !operand.is_stored || is_private(outline_, call.node);
    const auto is_of_operand = [&](const Read& other) { return other.node == call.node; };
    std::ptrdiff_t calls = 0;
    for (const Stage& stage : node_.stages) calls += std::ranges::count_if(stage.calls, is_of_operand);
    if (!is_wrappable || !operand.is_bounded || calls > 1 || axes_.x < 0) return std::nullopt;
    return outline_.api == Target::Api::cpu ? for_cpu(call) : for_gpu(call);
  }

 private:
  bool lies_across(const Read& call, int loop) const {
    const Node& operand = outline_.nodes[call.node];
    std::vector<Read> reads;
    if (operand.is_stored && is_private(outline_, call.node)) {
      for (const Read& own : operand.stages[0].reads)
        reads.push_back({own.node, composed(own.indices, call.indices, {}, stage_.loops())});
    } else {
      reads = reads_of(outline_, stage_, call);
    }
    return std::ranges::any_of(reads, [&](const Read& read) { return step_along(outline_, read, loop) > 4; });
  }

  std::optional<Staging> for_cpu(const Read& call) const {
    const int x = dimension_along(call, axes_.x);
    const double reuse = reuse_in(outline_, node_, stage_, call);
    if (node_.has_few_rows && !uses(call.indices, 1)) return std::nullopt;
    if (!node_.is_reduction() || x < 0 || reuse < 4 || outline_.nodes[call.node].rank() < 2) return std::nullopt;
    if (lies_across(call, axes_.x)) return {{Node::Kind::copy, x}};
    const bool is_panel = is_product(node_, axes_.x, axes_.y) && !uses(call.indices, axes_.y) && reuse >= 16 &&
                          stage_.terms() >= 32 && node_.dimensions[axes_.x].extent >= 128;
    return is_panel ? std::optional(Staging{Node::Kind::panel, x}) : std::nullopt;
  }

  std::optional<Staging> for_gpu(const Read& call) const {
    const int x = dimension_along(call, axes_.x), y = dimension_along(call, axes_.y);
    const auto is_exact = [](const Index& index) { return index.is_regular && index.spread() == 0; };
    if (!std::ranges::all_of(call.indices, is_exact) || axes_.y < 0) return std::nullopt;
    const double side = std::min(node_.dimensions[axes_.x].extent, node_.dimensions[axes_.y].extent);
    // A block's threads share tiles of a product's operands, which have the rows or the columns innermost.
    const bool is_plain = node_.stages.size() == 2 && stage_.reductions.size() == 1 && node_.is_reduction() &&
                          node_.kind == Node::Kind::func && node_.element_bytes <= 4;
    if (!is_plain || !is_product(node_, axes_.x, axes_.y) || side < 64 || stage_.terms() < 32) return std::nullopt;
    const int side_dimension = std::max(x, y);
    const bool is_tile = dimension_along(call, node_.rank()) >= 0 && side_dimension >= 0 &&
                         !uses(call.indices, x >= 0 ? axes_.y : axes_.x) &&
                         outline_.nodes[call.node].element_bytes <= 4;
    return is_tile ? std::optional(Staging{Node::Kind::panel, side_dimension}) : std::nullopt;
  }

  const Outline& outline_;
  const Node& node_;
  const Stage& stage_;
  const Axes axes_;
};

/// With no `reader`, every Func reads the wrapper.
Node wrapper_of(Draft& draft, int place, const std::string& reader, const Staging& staging) {
  const Node& operand = draft[place];
  Stage copy{.dimensions = std::vector<int>(operand.rank()), .writes = identity(operand.rank(), operand.rank())};
  std::iota(copy.dimensions.begin(), copy.dimensions.end(), 0);
  copy.calls = {{place, copy.writes}};
  Node wrapper{.kind = staging.kind,
               .name = draft.fresh(operand.name + (staging.kind == Node::Kind::panel ? "_panel" : "_copy")),
               .dimensions = operand.dimensions,
               .stages = {copy},
               .innermost = staging.innermost,
               .element_bytes = operand.element_bytes,
               .is_stored = true};
  ScheduleWriter binding;
  binding.bind(wrapper.name, operand.name).add("in", reader);
  wrapper.binding = binding.text();
  return wrapper;
}

/// Returns whether it has put a copy of one of the operands of this node before it.
bool turn_operand(Draft& draft, int reader) {
  const Stager stager(draft.outline, draft[reader]);
  for (const Read& read : draft[reader].stages[0].reads) {
    const Node& operand = draft[read.node];
    const int place = read.node, turned = stager.turned_dimension(read);
    if (turned < 0 || operand.is_wrapper() || !operand.can_be_wrapped || !operand.is_bounded || operand.is_output ||
        !has_one_read(draft.outline, place) || !draft.chooser.flag("pack", true)) {
      continue;
    }
    draft.outline.insert(place + 1, wrapper_of(draft, place, "", {Node::Kind::copy, turned}));
    for (Node& node : draft.outline.nodes | std::views::drop(place + 2)) {
      for (Stage& stage : node.stages) {
        for (Read& call : stage.calls) call.node += call.node == place ? 1 : 0;
      }
    }
    trace_reads(draft.outline);
    return true;
  }
  return false;
}

/// A product and the Funcs that follow from it point by point, if nothing else reads them but reductions along their
/// rows. Otherwise it is empty.
std::set<int> only_reduced(const Outline& outline, int product) {
  std::set<int> chain = {product};
  for (int i = product; i < std::ssize(outline.nodes); ++i) {
    const Node& node = outline.nodes[i];
    for (const Stage& stage : node.stages) {
      for (const Read& read : stage.reads) {
        if (read.node == i || !chain.contains(read.node)) continue;
        if (node.stages.size() == 1 && read.indices[0].follows(0) && read.indices[1].follows(1)) {
          chain.insert(i);
        } else if (stage.reductions.empty() || !read.indices[0].uses(node.rank()) ||
                   read.indices[1].uses(node.rank())) {
          return {};
        }
      }
    }
    if (chain.contains(i) && (node.is_output || node.needs_root || outline.pin_of(node) != nullptr)) return {};
  }
  return chain;
}

/// Whether a product has few rows, and a right operand that lies along k, as a layer's weights do. Packing that would
/// take about as long as multiplying by it.
bool has_few_rows(const Outline& outline, const Node& node) {
  const Stage& stage = node.main_stage();
  const auto is_weight = [&](const Read& read) {
    return !uses(read.indices, 1) && step_along(outline, read, 0) > 16 && uses(read.indices, node.rank()) &&
           step_along(outline, read, node.rank()) <= 1;
  };
  const Loop& rows = node.dimensions[1];
  return !node.is_output && stage.reductions.size() == 1 && stage.terms() >= 32 && rows.extent > 1 &&
         rows.extent <= std::min(96.0, node.dimensions[0].extent / 4) && !outline.guards(rows) &&
         !outline.guards(node.dimensions[0]) && std::ranges::any_of(stage.reads, is_weight);
}

}  // namespace

void turn_products(Draft& draft) {
  for (int i = 0; i < std::ssize(draft.outline.nodes) && draft.outline.api == Target::Api::cpu; ++i) {
    const Node& node = draft[i];
    if (!node.is_stored || node.kind != Node::Kind::func || node.rank() < 2 || !node.is_reduction() ||
        !is_product(node, 0, 1))
      continue;
    const std::set<int> chain = only_reduced(draft.outline, i);
    if (chain.size() < 2) {
      if (!has_few_rows(draft.outline, node) || draft.size(node, "turned", {0, 1}, 1) == 0) continue;
      draft.outline.nodes[i].has_few_rows = true;
      // Vectors run along k if the rows would not fill one, or are too few to pay for converting each weight alone.
      const auto is_converted = [&](const Read& read) { return draft[read.node].element_bytes != node.element_bytes; };
      if (node.dimensions[1].extent >= (std::ranges::any_of(node.main_stage().reads, is_converted) ? 16 : 8))
        draft.outline.nodes[i].innermost = 1;
      continue;
    }
    const auto skips_terms = [&](const Node& reader) {
      return !reader.stages.empty() && reader.main_stage().has_predicate &&
             std::ranges::any_of(reader.main_stage().reads,
                                 [&](const Read& read) { return chain.contains(read.node); });
    };
    const bool is_trimmed = std::ranges::any_of(draft.outline.nodes, skips_terms);
    const bool has_rows = node.dimensions[1].extent * node.element_bytes >= 6 * draft.outline.context.vector_bytes &&
                          !draft.outline.guards(node.dimensions[1]);
    if (draft.size(node, "turned", {0, 1}, is_trimmed && has_rows) == 0) continue;
    for (const int place : chain)
      std::tie(draft.outline.nodes[place].innermost, draft.outline.nodes[place].is_trimmed) = std::pair(1, is_trimmed);
  }
}

void turn_tables(Draft& draft) {
  if (draft.outline.api == Target::Api::cpu) return;
  for (const Node& reader : draft.outline.nodes) {
    if (!reader.is_stored || reader.stages.empty()) continue;
    const int x = axes_of(draft.outline, reader).x;
    if (x < 0) continue;
    for (const Read& read : reader.main_stage().reads) {
      Node& table = draft.outline.nodes[read.node];
      if (table.kind != Node::Kind::func || table.stages.size() > 1 || table.is_output || table.needs_root ||
          table.rank() < 2 || table.innermost != 0 || draft.outline.pin_of(table) != nullptr)
        continue;
      const auto is_chosen = [&](const Index& index) { return index.uses(x) && !index.has_slope(); };
      const auto d = static_cast<int>(std::ranges::find_if(read.indices, is_chosen) - read.indices.begin());
      const double slope = std::abs(read.indices[0].slopes[x]);
      if (d == table.rank() || slope == 0 || slope > 1 || table.dimensions[d].extent > 32) continue;
      if (draft.chooser.flag(table.name + ".turned", slope <= 0.25)) table.innermost = d;
    }
  }
}

void stage_operands(Draft& draft) {
  for (int i = 0; i < std::ssize(draft.outline.nodes); ++i) {
    if (!draft[i].is_stored || draft[i].kind != Node::Kind::func || draft[i].is_on_tensor_cores) continue;
    if (draft.outline.has_pinned_loops(draft[i]) && draft.outline.api != Target::Api::cpu) continue;
    while (turn_operand(draft, i)) ++i;
    const std::size_t main = &draft[i].main_stage() - draft[i].stages.data();
    std::vector<std::optional<Staging>> stagings;
    const Stager stager(draft.outline, draft[i]);
    for (const Read& call : draft[i].stages[main].calls) stagings.push_back(stager.staging_of(call));
    for (std::size_t call = 0; call < stagings.size(); ++call) {
      if (!stagings[call] || !draft.chooser.flag("pack", true)) continue;
      if (const int place = draft[i].stages[main].calls[call].node; is_private(draft.outline, place)) {
        Node& operand = draft.outline.nodes[place];
        std::tie(operand.kind, operand.innermost, operand.is_stored) =
            std::tuple(stagings[call]->kind, stagings[call]->innermost, true);
        continue;
      }
      draft.outline.insert(i,
                           wrapper_of(draft, draft[i].stages[main].calls[call].node, draft[i].name, *stagings[call]));
      draft.outline.nodes[i + 1].stages[main].calls[call].node = i;
      ++i;
    }
  }
}

}  // namespace weft::rules
