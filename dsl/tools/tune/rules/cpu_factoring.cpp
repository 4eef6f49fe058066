#include <algorithm>

#include "dsl/tools/tune/rules/cpu_loops.h"

namespace weft::tune {

bool CpuLoops::factor(int stage, bool is_root) {
  const Update& update = node_.updates[stage - 1];
  if (!may_reassociate(node_, update, chooser_)) return false;
  const std::string knob = fmt::format("{}.update{}.", node_.name, stage - 1);
  const std::string suffix = stage > 1 ? std::to_string(stage - 1) : "";
  const double weight = placer_.weight(place_);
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
  is_factored_ = true;

  std::string subject = update_of(node_.name, stage - 1);
  std::string owner = node_.name;
  std::string level = update.dimensions.empty() ? "" : node_.dimensions[update.dimensions[0]].name;
  if (parts > 1) {
    const std::string name = outline_.new_name(node_.name + "_parts" + suffix), part = outline_.new_name("part");
    Chain& factoring = out_.bind(name, subject);
    factoring.add("split", last.name, outer(last.name), inner(last.name), divide_up(last.extent, parts));
    factoring.add("rfactor", outer(last.name), part);
    Chain& calls = out_.on(name);
    calls.add("compute_root").add("update").add("parallel", part);
    if (const int x = axes_of(node_, stage).x; x >= 0 && vectors == 0) {
      std::vector<std::string> order = {node_.dimensions[x].name};
      for (const Loop& loop : update.reductions) order.push_back(&loop == &last ? inner(last.name) : loop.name);
      calls.add("reorder", order, part).add("vectorize", order[0], lanes_for(node_.dimensions[x].extent));
    }
    subject = update_of(owner = name);
    level = part;
  }
  if (vectors == 0) return true;
  const std::string name = outline_.new_name(node_.name + "_lanes" + suffix), lane = outline_.new_name("lane");
  const std::string along = parts > 1 && &first == &last ? inner(last.name) : first.name;
  const std::string in_vector = outline_.new_name(first.name + "v");
  out_.bind(name, subject).add("split", along, along, in_vector, vectors * lanes).add("rfactor", in_vector, lane);
  Chain& calls = out_.on(name);
  if (!level.empty()) calls.add("compute_at", owner, level);
  if (level.empty() && is_root) calls.add("compute_root");
  calls.add("vectorize", lane).add("update").add("vectorize", lane);
  if (is_root && parts == 1 && !update.dimensions.empty() && node_.points_of(stage) >= least_parallel_points) {
    const Loop& widest =
        node_.dimensions[std::ranges::max(update.dimensions, {}, [&](int d) { return node_.dimensions[d].extent; })];
    const std::int64_t share = divide_up(widest.extent, 8 * threads);
    out_.on(subject)
        .add("split", widest.name, outer(widest.name), widest.name, share)
        .add("parallel", outer(widest.name));
  }
  return true;
}

}  // namespace weft::tune
