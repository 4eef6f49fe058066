#include "dsl/kernel/autoschedule/draft.h"

#include <algorithm>

namespace weft::rules {
namespace {

std::vector<int> with(std::vector<int> values, int value) {
  if (!std::ranges::binary_search(values, value)) values.insert(std::ranges::lower_bound(values, value), value);
  return values;
}

}  // namespace

Chain storage_order(const Node& node) {
  if (node.innermost == 0 || node.is_output) return {};
  std::vector<std::string> order = {node.dimensions[node.innermost].name};
  for (int d = 0; d < node.innermost; ++d) order.push_back(node.dimensions[d].name);
  return Chain().add("reorder_storage", order);
}

std::string Draft::fresh(const std::string& wanted) {
  std::string name = outline.new_name(wanted);
  for (int number = 2; outline.taken.contains(wanted) && name.ends_with('_'); ++number)
    name = outline.new_name(wanted + std::to_string(number));
  outline.taken.insert(name);
  return name;
}

std::string Draft::param(const std::string& wanted, int value, std::vector<int> choices) {
  const auto [entry, is_new] = declared_.try_emplace({wanted, value});
  if (is_new) params_.param(entry->second = fresh(wanted), value, with(std::move(choices), value));
  return entry->second;
}

std::string Draft::wrap(const Node& node) {
  const std::string name = fresh(node.name + "_in");
  loops.bind(name, node.name).add("in");
  return name;
}

double Draft::weight(const Node& node) const {
  double total = 1;
  for (const Node& each : outline.nodes) total += each.is_stored ? each.work() : 0;
  return node.is_output ? 1 : std::clamp(4 * node.work() / total, 0.005, 1.0);
}

int Draft::size(const Node& node, const std::string& knob, std::vector<int> values, int usual, double importance) {
  return chooser.size(node.name + "." + knob, with(std::move(values), usual), chooser.shared(knob, usual),
                      importance * weight(node));
}

std::string Draft::text() const {
  std::string text;
  for (const ScheduleWriter* part : {&params_, &forms, &loops}) {
    const std::string more = part->text();
    text += text.empty() || more.empty() || more.starts_with('\n') ? more : "\n" + more;
  }
  return text;
}

}  // namespace weft::rules
