#include "dsl/kernel/autoschedule/axes.h"

#include <algorithm>
#include <cmath>

namespace weft::rules {
namespace {

double cost_of_step(double step) { return step == 0 ? 0.1 : step <= 1 ? 1 : step <= 4 ? 2 : gather_cost; }

/// Takes out the dimension with the least cost, of those that are long enough. The innermost wins a tie.
template <class Cost>
int take(std::vector<int>& dimensions, const std::vector<double>& extents, double least, const Cost& cost) {
  int best = -1;
  for (const int d : dimensions) {
    if (extents[d] >= least && (best < 0 || cost(d) < 0.9 * cost(best))) best = d;
  }
  std::erase(dimensions, best);
  return best;
}

}  // namespace

double step_along(const Outline& outline, const Read& read, int loop) {
  double step = 0, irregular = 0;
  for (int d = 0; d < std::ssize(read.indices); ++d) {
    const Index& index = read.indices[d];
    if (!index.uses(loop)) continue;
    if (index.slopes[loop] == 0) return Index::far;
    const double own = index.slopes[loop] * outline.nodes[read.node].stride(d);
    // A quotient and its remainder take their steps in turn, and not both at once.
    if (index.is_regular) step += own;
    if (!index.is_regular && std::abs(own) > std::abs(irregular)) irregular = own;
  }
  return std::abs(step + irregular);
}

double reuse_in(const Outline& outline, const Node& node, const Stage& stage, const Read& read) {
  return read.sites * node.points_of(stage) / outline.nodes[read.node].points();
}

double access_cost(const Outline& outline, const Node& node, const Stage& stage, int loop) {
  const bool accumulates = node.is_in_place(stage);
  double cost = loop < node.rank() ? cost_of_step(node.stride(loop)) : 0;
  if (accumulates) cost /= stage.terms();
  for (const Read& read : stage.reads) {
    double each = cost_of_step(step_along(outline, read, loop));
    // A reduction's operand that is read often can be copied into a better order first.
    const double reuse = reuse_in(outline, node, stage, read);
    if (accumulates && stage.terms() > 1 && reuse >= 4 && loop == node.innermost)
      each = std::min(each, 1 + gather_cost / reuse);
    cost += read.sites * each;
  }
  return cost;
}

Axes axes_of(const Outline& outline, const Node& node, const Stage& stage, const std::vector<double>& extents) {
  Axes axes{.rest = stage.dimensions};
  // A scan or a histogram along the innermost dimension would have to gather and scatter.
  const bool can_vectorize =
      node.is_in_place(stage) || std::ranges::count(axes.rest, node.innermost) > 0 || outline.api != Target::Api::cpu;
  const bool is_stored_last = stage.terms() > 1 || node.is_wrapper();
  if (stage.has_quads) {
    std::erase(axes.rest, axes.x = node.lane);
  } else if (can_vectorize) {
    axes.x = take(axes.rest, extents, 5, [&](int d) {
      return is_stored_last ? access_cost(outline, node, stage, d) : cost_of_step(node.stride(d));
    });
  }
  const auto is_transposed = [&](int d) {
    return std::ranges::any_of(stage.reads, [&](const Read& read) {
      return axes.x >= 0 && step_along(outline, read, d) == 1 &&
             step_along(outline, read, axes.x) > (outline.api == Target::Api::cpu ? 16 : 1) &&
             step_along(outline, read, axes.x) < Index::far;
    });
  };
  const auto unsuitability = [&](int d) {
    if (&stage == &node.main_stage() && node.is_reduction() && shares_operand(node, axes.x, d)) return 1;
    return is_transposed(d) && (extents[d] >= 8 || outline.api != Target::Api::cpu) ? 2 : extents[d] > 16 ? 3 : 4;
  };
  axes.y = take(axes.rest, extents, 2, unsuitability);
  axes.is_transposing = axes.y >= 0 && unsuitability(axes.y) == 2;
  const auto channel = std::ranges::find_if(axes.rest, [&](int d) {
    // On the CPU all the rows of a convolution share a packed panel of its filter.
    const bool shares_panel = outline.api == Target::Api::cpu && node.is_reduction() &&
                              node.main_stage().reductions.size() > 1 && is_product(node, axes.x, d);
    return extents[d] > 1 && (extents[d] <= 16 || shares_panel || (stage.has_quads && is_product(node, axes.y, d)));
  });
  if (channel != axes.rest.end()) axes.channel = *channel;
  return axes;
}

bool shares_operand(const Node& node, int varying, int constant) {
  const Stage& stage = node.main_stage();
  if (constant < 0) return false;
  return std::ranges::any_of(stage.reads, [&](const Read& read) {
    bool is_term = false;
    for (int loop = node.rank(); loop < static_cast<int>(stage.loops()); ++loop) is_term |= uses(read.indices, loop);
    return is_term && uses(read.indices, varying) && !uses(read.indices, constant);
  });
}

}  // namespace weft::rules
