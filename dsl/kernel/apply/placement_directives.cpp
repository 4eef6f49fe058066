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
Func intermediate(const DirectiveCall& call) {
  const ir::Function func = call.func();
  if (call.state.scheduled.graph.is_output(func)) {
    refuse(call.directive.span,
           fmt::format("{} is an output, so it is computed at root into the caller's buffer, and {} cannot change that",
                       func.name(), call.directive.name),
           "remove the directive, or use it on a Func that the output reads");
  }
  return Func(func);
}

LoopLevel level_of(const DirectiveCall& call) {
  LoopLevel level = call.has("level") ? call.state.level(call["level"]) : call.state.level(call["func"], call["var"]);
  if (!level.is_root() && !level.is_inlined() && level.func() == call.func().name()) {
    refuse(call[call.has("level") ? "level" : "func"].span,
           fmt::format("{} cannot be placed inside its own loops", level.func()),
           "name a loop of one of its consumers");
  }
  return level;
}

/// Returns the directive's Func, and refuses an output unless the level is root.
Func placeable(const DirectiveCall& call, const LoopLevel& level) {
  return level.is_root() ? Func(call.func()) : intermediate(call);
}

void compute_at(DirectiveCall& call, const LoopLevel& level) { placeable(call, level).compute_at(level); }
void store_at(DirectiveCall& call, const LoopLevel& level) { placeable(call, level).store_at(level); }
void hoist_storage(DirectiveCall& call, const LoopLevel& level) { placeable(call, level).hoist_storage(level); }

/// Checks the Func before the level, so that placing an output is reported as that even if the level is wrong too.
std::function<void(DirectiveCall&)> at_given_level(void (*place)(DirectiveCall&, const LoopLevel&)) {
  return [place](DirectiveCall& call) {
    if (call.has("func")) intermediate(call);
    place(call, level_of(call));
  };
}

Halide::Var dimension_of(DirectiveCall& call) {
  Halide::Var var = find_dimension(call.func(), call["var"]);
  call.loops.push_back(var.name());
  return var;
}

void store_in(DirectiveCall& call) {
  const Halide::MemoryType memory = memory_types.value(call["memory"].text);
  if (memory == Halide::MemoryType::GPUShared && call.state.scheduled.target.api() == Target::Api::cpu) {
    refuse(call["memory"].span, "GPUShared needs a GPU, but the target is the CPU", "use Stack, or --target cuda");
  }
  intermediate(call).store_in(memory);
}

void reorder_storage(DirectiveCall& call) {
  Func func = intermediate(call);
  std::vector<Halide::Var> vars;
  for (const Term& var : call["vars"].operands) {
    if (std::ranges::count(vars, var.text, &Halide::Var::name) > 0) {
      refuse(var.span, fmt::format("{} is named twice", var.text), "list each dimension once, the innermost first");
    }
    vars.push_back(find_dimension(call.func(), var));
  }
  if (vars.size() < 2) {
    refuse(call.directive.span, "one dimension has no order", "list two or more, the innermost first");
  }
  func.reorder_storage(vars);
}

void fold_storage(DirectiveCall& call) {
  const bool forward = !call.has("forward") || call["forward"].integer != 0;
  intermediate(call).fold_storage(dimension_of(call), factor_of(call.state, call["extent"]), forward);
}

/// A later bound replaces an earlier one of the same Var. Given both, Halide would check one against the other and
/// neither against the region that is read.
void set_bound(DirectiveCall& call, Expr min, const Expr& extent) {
  const Halide::Var var = dimension_of(call);
  ir::Function func = call.func();
  std::vector<ir::Bound>& bounds = func.schedule().bounds();
  const auto earlier = std::ranges::find_if(
      bounds, [&](const ir::Bound& bound) { return bound.var == var.name() && bound.extent.defined(); });
  if (earlier != bounds.end()) {
    if (!min.defined()) min = earlier->min;
    bounds.erase(earlier);
  }
  Func(func).bound(var, min, extent);
}

void align_bounds(DirectiveCall& call) {
  const Expr remainder = call.has("remainder") ? call.state.int32(call["remainder"]) : Expr(0);
  Func(call.func()).align_bounds(dimension_of(call), factor_of(call.state, call["modulus"]), remainder);
}

void fast_math(DirectiveCall& call) {
  ScheduledGraph& scheduled = call.state.scheduled;
  if (!call.directive.subject.text.empty()) {
    scheduled.fast_math.insert(call.func().name());
    return;
  }
  for (const ir::Function& func : scheduled.graph.funcs) scheduled.fast_math.insert(func.name());
}

}  // namespace

Handlers placement_directives() {
  const auto factor = [](const DirectiveCall& c, const char* name) { return factor_of(c.state, c[name]); };
  const auto integer = [](const DirectiveCall& c, const char* name) { return c.state.int32(c[name]); };
  return {
      {"compute_root", [](DirectiveCall& c) { compute_at(c, LoopLevel::root().lock()); }},
      {"compute_inline", [](DirectiveCall& c) { compute_at(c, LoopLevel::inlined().lock()); }},
      {"store_root", [](DirectiveCall& c) { store_at(c, LoopLevel::root().lock()); }},
      {"hoist_storage_root", [](DirectiveCall& c) { hoist_storage(c, LoopLevel::root().lock()); }},
      {"compute_at", at_given_level(compute_at)},
      {"store_at", at_given_level(store_at)},
      {"hoist_storage", at_given_level(hoist_storage)},
      {"store_in", store_in},
      {"reorder_storage", reorder_storage},
      {"fold_storage", fold_storage},
      {"align_storage",
       [=](DirectiveCall& c) { intermediate(c).align_storage(dimension_of(c), factor(c, "alignment")); }},
      {"bound_storage",
       [=](DirectiveCall& c) { intermediate(c).bound_storage(dimension_of(c), integer(c, "extent")); }},
      {"bound", [=](DirectiveCall& c) { set_bound(c, integer(c, "min"), integer(c, "extent")); }},
      {"bound_extent", [=](DirectiveCall& c) { set_bound(c, {}, integer(c, "extent")); }},
      {"align_bounds", align_bounds},
      {"align_extent", [=](DirectiveCall& c) { Func(c.func()).align_extent(dimension_of(c), factor(c, "modulus")); }},
      {"async", [](DirectiveCall& c) { intermediate(c).async(); }},
      {"ring_buffer", [=](DirectiveCall& c) { intermediate(c).ring_buffer(factor(c, "extent")); }},
      {"memoize", [](DirectiveCall& c) { intermediate(c).memoize(); }},
      {"fast_math", fast_math},
  };
}

}  // namespace weft
