#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/tools/tune/rules/cpu_loops.h"

namespace weft::tune {

bool CpuLoops::factor(int stage, bool is_root) {
  const Update& update = node_.updates[stage - 1];
  if (!update.can_factor || (node_.is_float && (!chooser_.fast_math() || node_.decides_index))) return false;
  const std::string knob = fmt::format("{}.update{}.", node_.name, stage - 1);
  const std::string suffix = stage > 1 ? std::to_string(stage - 1) : "";
  const double weight = placement_.weight(place_);
  const Loop& first = update.reductions.front();
  const Loop& last = update.reductions.back();
  double terms = 1;
  for (const Loop& loop : update.reductions) terms *= static_cast<double>(loop.extent);
  const int threads = outline_.machine.threads;

  int parts = 1;
  if (is_root && terms >= 256 && node_.points_of(stage) >= least_parallel_points) {
    const bool is_narrow = node_.points_of(stage) / terms < 256.0 * threads && axes_of(node_, stage).y < 0;
    parts = chooser_.size(knob + "parts", up_to({1, 2, 4, 8, 16, 32, 64, 128, 256}, last.extent / 2),
                          is_narrow ? 4 * threads : 1, weight);
  }
  int vectors = 0;
  const int lanes = lanes_for(whole);
  if (update.is_in_place && first.extent >= 2 * lanes) {
    const int usual = reads_along_reduction(outline_, node_, stage) ? 4 : 0;
    vectors = chooser_.size(knob + "vectors", up_to({0, 1, 2, 4, 8}, first.extent / lanes / 2), usual,
                            usual > 0 ? weight : 0.05);
  }
  if (parts == 1 && vectors == 0) return false;

  std::string subject = fmt::format("{}.update({})", node_.name, stage - 1);
  std::string owner = node_.name;
  std::string level = update.dimensions.empty() ? "" : node_.dimensions[update.dimensions[0]].name;
  if (parts > 1) {
    const std::string name = outline_.new_name(node_.name + "_parts" + suffix), part = outline_.new_name("part");
    updates_ += fmt::format("auto {0} = {1}.split({2}, {3}, {4}, {5}).rfactor({3}, {6});\n", name, subject, last.name,
                            outer(last.name), inner(last.name), divide_up(last.extent, parts), part);
    Calls calls(name);
    calls.add("compute_root()").add("update()").add("parallel({})", part);
    if (const int x = axes_of(node_, stage).x; x >= 0 && vectors == 0) {
      std::vector<std::string> order = {node_.dimensions[x].name};
      for (const Loop& loop : update.reductions) order.push_back(&loop == &last ? inner(last.name) : loop.name);
      calls.add("reorder({}, {})", fmt::join(order, ", "), part)
          .add("vectorize({}, {})", order[0], lanes_for(node_.dimensions[x].extent));
    }
    updates_ += calls.text();
    subject = (owner = name) + ".update()";
    level = part;
  }
  if (vectors == 0) return true;
  const std::string name = outline_.new_name(node_.name + "_lanes" + suffix), lane = outline_.new_name("lane");
  const std::string along = parts > 1 && &first == &last ? inner(last.name) : first.name;
  updates_ += fmt::format("auto {0} = {1}.split({2}, {2}, {3}, {4}).rfactor({3}, {5});\n", name, subject, along,
                          outline_.new_name(first.name + "v"), vectors * lanes, lane);
  Calls calls(name);
  if (!level.empty()) calls.add("compute_at({}, {})", owner, level);
  if (level.empty() && is_root) calls.add("compute_root()");
  updates_ += calls.add("vectorize({})", lane).add("update()").add("vectorize({})", lane).text();
  if (is_root && parts == 1 && !update.dimensions.empty() && node_.points_of(stage) >= least_parallel_points) {
    const Loop& widest =
        node_.dimensions[std::ranges::max(update.dimensions, {}, [&](int d) { return node_.dimensions[d].extent; })];
    updates_ += fmt::format("{0}.split({1}, {2}, {1}, {3}).parallel({2});\n", subject, widest.name, outer(widest.name),
                            divide_up(widest.extent, 8 * threads));
  }
  return true;
}

}  // namespace weft::tune
