#include "dsl/kernel/autoschedule/outline.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "dsl/kernel/schedule/term.h"

namespace weft::rules {

double Stage::terms() const {
  double terms = 1;
  for (const Loop& loop : reductions) terms *= loop.extent;
  return terms;
}

std::vector<std::string> Stage::reduction_names() const {
  std::vector<std::string> names;
  std::ranges::transform(reductions, std::back_inserter(names), &Loop::name);
  return names;
}

const Stage& Node::main_stage() const {
  const auto steps = [&](const Stage& stage) { return points_of(stage); };
  return stages.size() == 1 ? stages[0] : *std::ranges::max_element(stages.begin() + 1, stages.end(), {}, steps);
}

bool Node::is_reduction() const { return stages.size() > 1 && is_in_place(main_stage()); }

bool Node::is_in_place() const {
  return std::ranges::all_of(stages, [&](const Stage& stage) { return is_in_place(stage); });
}

std::vector<double> Node::extents() const {
  std::vector<double> extents;
  std::ranges::transform(dimensions, std::back_inserter(extents), &Loop::extent);
  return extents;
}

double Node::points() const {
  double points = 1;
  for (const Loop& loop : dimensions) points *= loop.extent;
  return points;
}

double Node::points_of(const Stage& stage) const {
  double points = stage.terms();
  for (const int d : stage.dimensions) points *= dimensions[d].extent;
  return points;
}

double Node::stride(int dimension) const {
  if (!strides.empty()) return strides[dimension];
  double stride = 1;
  for (int d = 0; d < rank() && dimension != innermost; ++d) {
    if (d == innermost || d < dimension) stride *= dimensions[d].extent;
  }
  return stride;
}

double Node::work() const {
  double work = 0;
  for (const Stage& stage : stages) work += points_of(stage) * stage.work;
  return work;
}

std::string Outline::new_name(std::string wanted) const {
  std::erase_if(wanted, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  if (wanted.empty() || std::isdigit(wanted[0]) != 0) wanted.insert(0, "f");
  while (taken.contains(wanted) || to_string(name_term(wanted)) != wanted) wanted += "_";
  return wanted;
}

void Outline::insert(int place, Node node) {
  nodes.insert(nodes.begin() + place, std::move(node));
  for (auto later = nodes.begin() + place + 1; later != nodes.end(); ++later) {
    for (Stage& stage : later->stages) {
      for (auto* reads : {&stage.calls, &stage.reads}) {
        for (Read& read : *reads) read.node += read.node >= place ? 1 : 0;
      }
    }
  }
}

}  // namespace weft::rules
