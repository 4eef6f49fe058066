#include "dsl/kernel/window/borders.h"

#include <algorithm>
#include <ranges>

namespace weft::window {
namespace {

/// For each stage, how far beyond the next border, or beyond the result, it is read along one axis.
std::vector<int> overhangs(const Chain& chain, Axis axis) {
  std::vector<int> overhang(chain.stages.size());
  const auto read = [&](const Tap& tap, int by_reader) {
    overhang[tap.stage] = std::max(overhang[tap.stage], by_reader + std::abs(tap.offset[axis]));
  };
  for (const Tap& tap : chain.results) read(tap, 0);
  for (std::size_t s = chain.stages.size(); s-- > 0;) {
    const Stage& stage = chain.stages[s];
    for (const Tap& tap : taps_in(stage.value)) read(tap, stage.border && stage.border->axis == axis ? 0 : overhang[s]);
  }
  return overhang;
}

/// How far a border moves a point. A mirror takes it as far inside as it was outside.
int radius_of(const Border& border, int overhang) { return border.interior.only_clamps ? overhang : 2 * overhang; }

Expr stay_near(const Chain& chain, Axis axis, const ir::Interval& range) {
  std::vector<std::pair<std::string, Expr>> lets;
  const auto named = [&](const Expr& value) {
    return variable(lets.emplace_back(ir::unique_name("needed"), ir::simplify(value)).first);
  };
  std::vector<ir::Interval> needed(chain.stages.size(), ir::Interval::nothing());
  const auto need = [&](const Tap& tap, const ir::Interval& by_reader) {
    needed[tap.stage].include(ir::Interval(by_reader.min + tap.offset[axis], by_reader.max + tap.offset[axis]));
  };
  for (const Tap& tap : chain.results) need(tap, range);

  const std::vector<int> overhang = overhangs(chain, axis);
  Expr holds = ir::const_true();
  for (std::size_t s = chain.stages.size(); s-- > 0;) {
    if (needed[s].is_empty()) continue;
    const Expr first = named(needed[s].min), last = named(needed[s].max);
    ir::Interval read(first, last);
    if (const std::optional<Border>& border = chain.stages[s].border; border && border->axis == axis) {
      // The points at the two ends are tried one by one, and those between them must be in the interior.
      const int ends = overhang[s];
      read = ir::Interval::nothing();
      for (int i = 0; i <= ends; ++i) {
        for (const Expr& at : {min(first + i, last), max(last - i, first)}) {
          const Expr from = named(ir::substitute(axis_name(axis), at, border->index));
          holds = holds && abs(from - at) <= radius_of(*border, ends);
          read.include(from);
        }
      }
      holds = holds && (first + ends > last - ends ||
                        throughout(border->interior.condition, axis_name(axis), first + ends, last - ends));
    }
    for (const Tap& tap : taps_in(chain.stages[s].value)) need(tap, read);
  }
  for (const auto& [name, value] : std::views::reverse(lets)) holds = ir::Let::make(name, value, holds);
  return holds;
}

}  // namespace

bool has_borders(const Chain& chain) {
  return std::ranges::any_of(chain.stages, [](const Stage& stage) { return stage.border.has_value(); });
}

Chain with_borders(const Chain& chain) {
  const std::array overhang = {overhangs(chain, across), overhangs(chain, down)};
  Chain result = chain;
  for (std::size_t s = 0; s < chain.stages.size(); ++s) {
    const std::optional<Border>& border = chain.stages[s].border;
    if (!border) continue;
    Expr& value = result.stages[s].value;
    const Expr distance = border->index - variable(axis_name(border->axis));
    const int radius = radius_of(*border, overhang[border->axis][s]);
    for (int step = -radius; step <= radius; ++step) {
      Tap tap = *as_tap(chain.stages[s].value);
      tap.offset[border->axis] += step;
      if (step != 0) value = select(distance == step, tap_expr(value.type(), tap), value);
    }
  }
  return result;
}

Expr borders_stay_near(const Chain& chain, const std::array<ir::Interval, 2>& ranges) {
  if (!has_borders(chain)) return ir::const_true();
  return stay_near(chain, across, ranges[across]) && stay_near(chain, down, ranges[down]);
}

Expr is_within_borders(const Chain& chain, const std::array<ir::Interval, 2>& ranges) {
  Expr holds = ir::const_true();
  for (const Stage& stage : chain.stages) {
    if (!stage.border) continue;
    const Axis axis = stage.border->axis;
    holds = holds && throughout(stage.border->interior.condition, axis_name(axis), ranges[axis].min, ranges[axis].max);
  }
  return ir::simplify(holds);
}

}  // namespace weft::window
