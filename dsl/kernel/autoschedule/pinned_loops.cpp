#include <algorithm>
#include <ranges>

#include "dsl/kernel/autoschedule/cpu_loops.h"
#include "dsl/kernel/autoschedule/pins.h"

namespace weft::rules {
namespace {

using Loops = std::vector<Pin::Loop>;

/// A window that slides needs the loops around it to be serial.
bool has_pinned_window(const Outline& outline, const Node& root) {
  return std::ranges::any_of(std::views::values(outline.pins), [&](const Pin& pin) {
    return pin.root == root.name && (pin.directives.contains("store_at") || pin.directives.contains("store_root"));
  });
}

void add_cpu_threads(Draft& draft, Chain& calls, const Node& node, const Loops& loops, const std::string& knob) {
  constexpr int none = -1;
  std::vector<int> choices = {none};
  int usual = none;
  for (int i = 0; i < std::ssize(loops); ++i) {
    if (!loops[i].is_open || loops[i].extent < 2 || (i == 0 && loops.size() > 1)) continue;
    choices.push_back(i);
    if (usual == none || loops[i].extent >= 4 * draft.outline.machine.threads) usual = i;
  }
  if (node.work() < draft.outline.least_parallel_work || has_pinned_window(draft.outline, node)) usual = none;
  const int chosen = draft.chooser.option(knob, choices, usual, draft.weight(node));
  if (chosen != none) calls.add("parallel", loops[chosen].name);
}

void add_gpu_threads(Draft& draft, Chain& calls, const Node& node, const Loops& loops) {
  const auto first = std::ranges::find_if(loops, &Pin::Loop::is_open);
  if (first == loops.end()) {
    calls.add("gpu_single_thread");
    return;
  }
  std::vector<std::string> blocks;
  for (auto loop = first; loop != loops.end() && loop->is_open && blocks.size() < 3; ++loop)
    blocks.push_back(loop->name);
  const std::string thread = draft.part_of(first->name, "t");
  calls
      .add("split", first->name, first->name, thread, draft.size(node, "across", {32, 64, 128, 256}, 128),
           "GuardWithIf")
      .add("gpu_threads", thread)
      .add("gpu_blocks", blocks);
}

/// Places the producers of a Func at root among its pinned loops. A level is a loop's place, or their count for root.
class PinnedGroup {
 public:
  PinnedGroup(Draft& draft, int root)
      : draft_(draft),
        root_(draft[root]),
        group_(group_of(draft.outline, root, /*is_wrapped=*/false)),
        loops_(draft.outline.pin_of(root_)->stages[&root_.main_stage() - root_.stages.data()].loops),
        root_level_(static_cast<int>(loops_.size())) {
    // What reads a nested Func can lie no further out than that does.
    for (const Member& member : std::views::reverse(group_.members)) {
      const int level = outermost_.try_emplace(member.node, root_level_).first->second;
      for (const int reader : member.readers) {
        int& most = outermost_.try_emplace(reader, root_level_).first->second;
        most = std::min(most, pinned_level(member).value_or(level));
      }
    }
  }

  std::vector<int> write() {
    std::vector<int> nested;
    for (const Member& member : group_.members) {
      const int level = levels_[member.node] = pinned_level(member) ? *pinned_level(member) : choose_level(member);
      if (level == root_level_ || pinned_level(member)) continue;
      nested.push_back(member.node);
      const Node& node = draft_[member.node];
      if (!node.binding.empty()) draft_.forms.include(node.binding);
      draft_.say("{} is computed for each {} of {}.", node.name, loops_[level].name, root_.name);
      write_nested(draft_, Chain().add("compute_at", root_.name, loops_[level].name), node, region_at(member, level),
                   1);
    }
    return nested;
  }

 private:
  std::optional<int> pinned_level(const Member& member) const {
    const Pin* pin = draft_.outline.pin_of(draft_[member.node]);
    if (pin == nullptr || pin->place != Pin::Place::nested) return std::nullopt;
    return static_cast<int>(std::ranges::find(loops_, pin->root_loop, &Pin::Loop::name) - loops_.begin());
  }

  std::vector<double> region_at(const Member& member, int level) const {
    return region_of(draft_.outline, group_, member, loops_[level].box);
  }

  /// The usual level is the innermost at which a region is worth its loops, and little is computed twice.
  int choose_level(const Member& member) {
    const Node& node = draft_[member.node];
    int least = 1;
    for (const int reader : member.readers) least = std::max(least, levels_.at(reader));
    std::vector<int> levels;
    std::optional<int> usual;
    for (int level = least; level < std::min(root_level_, outermost_.at(member.node) + 1); ++level) {
      const double points = volume_of(region_at(member, level));
      levels.push_back(level);
      if (!usual && points >= 256 && points * count_of(root_, loops_[level].box) <= 1.3 * node.points()) usual = level;
    }
    if (outermost_.at(member.node) == root_level_) levels.push_back(root_level_);
    if (levels.empty()) return outermost_.at(member.node);
    return draft_.chooser.size(node.name + ".level", levels, usual.value_or(levels.back()), 1.5 * draft_.weight(node));
  }

  Draft& draft_;
  const Node& root_;
  const Group group_;
  const Loops& loops_;
  const int root_level_;
  std::map<int, int> outermost_;
  std::map<int, int> levels_;
};

}  // namespace

void complete_pinned_loops(Draft& draft, Chain& calls, const Node& node, bool is_at_root) {
  const std::vector<Pin::Stage>& stages = draft.outline.pin_of(node)->stages;
  for (int number = 0; number < std::ssize(stages); ++number) {
    const auto& [loops, has_vectors, has_threads] = stages[number];
    const std::string subject = number == 0 ? node.name : update_of(node.name, number - 1);
    Chain& own = number == 0 ? calls : draft.loops.on(subject);
    if (draft.outline.api != Target::Api::cpu) {
      if (is_at_root && !has_threads) add_gpu_threads(draft, own, node, loops);
      continue;
    }
    if (!has_vectors && !loops.empty() && loops[0].is_open && loops[0].dimension == node.innermost) {
      const int lanes = lanes_for(draft.outline, node, loops[0].extent);
      const int vectors = draft.size(node, "vectors", up_to({1, 2, 4}, loops[0].extent / lanes), 1);
      if (lanes > 1) own.add("vectorize", loops[0].name, lanes * vectors);
    }
    if (is_at_root && !has_threads) add_cpu_threads(draft, own, node, loops, subject + ".parallel");
  }
}

std::vector<int> write_pinned_group(Draft& draft, int root) {
  const Node& node = draft[root];
  const Pin::Place place = draft.outline.pin_of(node)->place;
  Chain& calls = draft.loops.on(node.name);
  if (place == Pin::Place::open) calls.add("compute_root");
  complete_pinned_loops(draft, calls, node, place != Pin::Place::nested);
  if (place == Pin::Place::nested || draft.outline.api != Target::Api::cpu) return {};
  return PinnedGroup(draft, root).write();
}

}  // namespace weft::rules
