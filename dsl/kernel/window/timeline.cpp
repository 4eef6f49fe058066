#include "dsl/kernel/window/timeline.h"

#include <algorithm>
#include <limits>

namespace weft::window {
namespace {

constexpr int never = std::numeric_limits<int>::max();

/// The points of a stage that one point of the result needs.
struct Reach {
  int top = never;
  int left = never;
  int right = -never;
};

}  // namespace

Timeline::Timeline(const Chain& chain) : stages(chain.stages.size()) {
  // A stage runs as soon as its operands have, so that a sum down a column is carried in place of its terms.
  std::vector<std::vector<Tap>> taps;
  const auto soonest = [&](const std::vector<Tap>& operands) {
    int lead = operands.empty() ? 0 : never;
    for (const Tap& tap : operands) lead = std::min(lead, stages[tap.stage].lead - tap.offset[down]);
    return lead;
  };
  for (std::size_t s = 0; s < stages.size(); ++s)
    stages[s].lead = soonest(taps.emplace_back(taps_in(chain.stages[s].value)));
  const int delay = soonest(chain.results);
  for (Entry& stage : stages) stage.lead -= delay;

  std::vector<Reach> reach(stages.size());
  std::vector<int> latest(stages.size(), -never);
  const auto read = [&](const Tap& tap, int readers_lead, const Reach& reader) {
    Reach& own = reach[tap.stage];
    own = {std::min(own.top, reader.top + tap.offset[down]), std::min(own.left, reader.left + tap.offset[across]),
           std::max(own.right, reader.right + tap.offset[across])};
    latest[tap.stage] = std::max(latest[tap.stage], readers_lead + tap.offset[down]);
    stages[tap.stage].is_needed = true;
  };
  for (const Tap& tap : chain.results) read(tap, 0, {0, 0, 0});
  for (std::size_t s = stages.size(); s-- > 0;) {
    if (!stages[s].is_needed) continue;
    // A stage that has one operand or none gains nothing by running early.
    if (taps[s].size() <= 1) stages[s].lead = latest[s];
    for (const Tap& tap : taps[s]) read(tap, stages[s].lead, reach[s]);
    stages[s].warm_up = stages[s].lead - reach[s].top;
    warm_up = std::max(warm_up, stages[s].warm_up);
    left = std::max(left, -reach[s].left);
    right = std::max(right, reach[s].right);
  }

  const auto keep = [&](const std::vector<Tap>& operands, int readers_lead) {
    for (const Tap& tap : operands) stages[tap.stage].kept = std::max(stages[tap.stage].kept, age(tap, readers_lead));
  };
  keep(chain.results, 0);
  for (std::size_t s = 0; s < stages.size(); ++s) {
    if (stages[s].is_needed) keep(taps[s], stages[s].lead);
  }
}

}  // namespace weft::window
