#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/enumerations.h"
#include "dsl/kernel/apply/loop_editor.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::Func;
using Halide::LoopLevel;

/// Returns the directive's Func, and refuses an output, whose storage belongs to the caller.
Func intermediate(const Step& step) {
  const ir::Function func = step.func();
  if (step.binding.scheduled.graph.is_output(func)) {
    refuse(step.directive.span,
           fmt::format("{} is an output, so it is computed at root into the caller's buffer, and {} cannot change that",
                       func.name(), step.directive.name),
           "remove the directive, or use it on a Func that the output reads");
  }
  return Func(func);
}

LoopLevel level_of(const Step& step) {
  LoopLevel level =
      step.has("level") ? step.binding.level(step["level"]) : step.binding.level(step["func"], step["var"]);
  if (!level.is_root() && !level.is_inlined() && level.func() == step.func().name()) {
    refuse(step[step.has("level") ? "level" : "func"].span,
           fmt::format("{} cannot be placed inside its own loops", level.func()),
           "name a loop of one of its consumers");
  }
  return level;
}

/// Returns the directive's Func, and refuses an output unless the level is root.
Func placeable(const Step& step, const LoopLevel& level) {
  return level.is_root() ? Func(step.func()) : intermediate(step);
}

void compute_at(Step& step, const LoopLevel& level) { placeable(step, level).compute_at(level); }
void store_at(Step& step, const LoopLevel& level) { placeable(step, level).store_at(level); }
void hoist_storage(Step& step, const LoopLevel& level) { placeable(step, level).hoist_storage(level); }

/// Checks the Func before the level, so that placing an output is reported as that even if the level is wrong too.
std::function<void(Step&)> at_given_level(void (*place)(Step&, const LoopLevel&)) {
  return [place](Step& step) {
    if (step.has("func")) intermediate(step);
    place(step, level_of(step));
  };
}

Halide::Var dimension_of(Step& step) {
  Halide::Var var = find_dimension(step.func(), step["var"]);
  step.loops.push_back(var.name());
  return var;
}

void store_in(Step& step) {
  const Halide::MemoryType memory = memory_types.value(step["memory"].text);
  if (memory == Halide::MemoryType::GPUShared && step.binding.scheduled.target.api() == Target::Api::cpu) {
    refuse(step["memory"].span, "GPUShared needs a GPU, but the target is the CPU", "use Stack, or --target cuda");
  }
  intermediate(step).store_in(memory);
}

void reorder_storage(Step& step) {
  Func func = intermediate(step);
  std::vector<Halide::Var> vars;
  for (const Term& var : step["vars"].operands) {
    if (std::ranges::count(vars, var.text, &Halide::Var::name) > 0) {
      refuse(var.span, fmt::format("{} is named twice", var.text), "list each dimension once, the innermost first");
    }
    vars.push_back(find_dimension(step.func(), var));
  }
  if (vars.size() < 2) {
    refuse(step.directive.span, "one dimension has no order", "list two or more, the innermost first");
  }
  func.reorder_storage(vars);
}

void fold_storage(Step& step) {
  const bool forward = !step.has("forward") || step["forward"].integer != 0;
  intermediate(step).fold_storage(dimension_of(step), factor_of(step.binding, step["extent"]), forward);
}

void align_bounds(Step& step) {
  const Expr remainder = step.has("remainder") ? step.binding.int32(step["remainder"]) : Expr(0);
  Func(step.func()).align_bounds(dimension_of(step), factor_of(step.binding, step["modulus"]), remainder);
}

void fast_math(Step& step) {
  ScheduledGraph& scheduled = step.binding.scheduled;
  if (!step.directive.subject.text.empty()) {
    scheduled.fast_math.insert(step.func().name());
    return;
  }
  for (const ir::Function& func : scheduled.graph.funcs) scheduled.fast_math.insert(func.name());
}

}  // namespace

Handlers placement_directives() {
  const auto factor = [](const Step& s, const char* name) { return factor_of(s.binding, s[name]); };
  const auto integer = [](const Step& s, const char* name) { return s.binding.int32(s[name]); };
  return {
      {"compute_root", [](Step& s) { compute_at(s, LoopLevel::root().lock()); }},
      {"compute_inline", [](Step& s) { compute_at(s, LoopLevel::inlined().lock()); }},
      {"store_root", [](Step& s) { store_at(s, LoopLevel::root().lock()); }},
      {"hoist_storage_root", [](Step& s) { hoist_storage(s, LoopLevel::root().lock()); }},
      {"compute_at", at_given_level(compute_at)},
      {"store_at", at_given_level(store_at)},
      {"hoist_storage", at_given_level(hoist_storage)},
      {"store_in", store_in},
      {"reorder_storage", reorder_storage},
      {"fold_storage", fold_storage},
      {"align_storage", [=](Step& s) { intermediate(s).align_storage(dimension_of(s), factor(s, "alignment")); }},
      {"bound_storage", [=](Step& s) { intermediate(s).bound_storage(dimension_of(s), integer(s, "extent")); }},
      {"bound", [=](Step& s) { Func(s.func()).bound(dimension_of(s), integer(s, "min"), integer(s, "extent")); }},
      {"bound_extent", [=](Step& s) { Func(s.func()).bound_extent(dimension_of(s), integer(s, "extent")); }},
      {"align_bounds", align_bounds},
      {"align_extent", [=](Step& s) { Func(s.func()).align_extent(dimension_of(s), factor(s, "modulus")); }},
      {"async", [](Step& s) { intermediate(s).async(); }},
      {"ring_buffer", [=](Step& s) { intermediate(s).ring_buffer(factor(s, "extent")); }},
      {"memoize", [](Step& s) { intermediate(s).memoize(); }},
      {"fast_math", fast_math},
  };
}

}  // namespace weft
