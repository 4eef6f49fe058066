#include "dsl/kernel/apply/loop_editor.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/apply/enumerations.h"
#include "dsl/kernel/apply/limits.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::TailStrategy;

/// The loops whose order decides the order of a reduction's terms.
std::vector<std::string> ordered_loops(const std::vector<ir::Dim>& loops) {
  std::vector<std::string> names;
  for (const ir::Dim& loop : loops) {
    if (!loop.is_pure()) names.push_back(loop.var);
  }
  return names;
}

}  // namespace

Expr factor_of(const ApplyState& state, const Term& term) {
  Expr factor = state.int32(term);
  const auto constant = ir::as_const_int(ir::simplify(factor));
  if (constant && (*constant < 1 || *constant > limits::split_factor)) {
    refuse(term.span, fmt::format("the factor {} is outside the limits, 1 to {}", *constant, limits::split_factor),
           "use a factor near the size of a vector or a tile");
  }
  return factor;
}

Halide::VarOrRVar LoopEditor::new_loop(const Term& name, bool is_rvar, const std::vector<ir::Dim>& replaced) {
  const std::string leaf = loop_name(stage_.func, name);
  for (const ir::Dim& loop : stage_.loops()) {
    if (leaf_name(loop.var) != leaf || std::ranges::count(replaced, loop.var, &ir::Dim::var) > 0) continue;
    refuse(name.span, fmt::format("{} already has a loop {}", stage_.name(), to_string(name)),
           fmt::format("choose another name, such as {}", unused_name(name, "2").text));
  }
  call_.loops.push_back(leaf);
  return {leaf, is_rvar};
}

Term LoopEditor::unused_name(const Term& var, const std::string& role) {
  std::set<std::string> taken;
  for (const ir::Dim& loop : stage_.loops()) taken.insert(leaf_name(loop.var));
  std::string stem = var.text.starts_with("__") ? var.text.substr(2) : var.text;
  std::ranges::replace(stem, '.', '_');
  return {.kind = Term::Kind::name, .text = claim_name(stem + "_" + role, taken), .span = var.span};
}

void LoopEditor::check_not_outermost(const Term& var) const {
  if (var.text != Halide::Var::outermost().name()) return;
  refuse(var.span, fmt::format("{} cannot use up Var::outermost()", call_.directive.name), "name a real loop");
}

void LoopEditor::check_not_predicated(const Term& var) const {
  const std::string loop = find_loop(stage_, var).var;
  for (const ir::Split& split : stage_.definition.schedule().splits()) {
    const bool predicated = split.tail == TailStrategy::PredicateLoads || split.tail == TailStrategy::PredicateStores;
    if (!predicated || split.inner != loop) continue;
    refuse(var.span,
           fmt::format("{} is the inner loop of a split with {}, so {} cannot change it", to_string(var),
                       text_of(split.tail), call_.directive.name),
           "make the earlier split with GuardWithIf");
  }
}

void LoopEditor::split(const Term& var, const Term& outer, const Term& inner, const Term& factor, const Term* tail) {
  const ir::Dim loop = find_loop(stage_, var);
  if (outer.text != var.text) check_not_outermost(var);
  check_not_predicated(var);
  if (loop_name(stage_.func, outer) == loop_name(stage_.func, inner)) {
    refuse(inner.span, fmt::format("both halves of {} are called {}", to_string(var), to_string(inner)),
           "give the outer and the inner loop different names");
  }
  if (stage_.loops().size() > limits::loops_in_a_stage) {
    refuse(call_.directive.span,
           fmt::format("{} would have more loops than the limit of {}", stage_.name(), limits::loops_in_a_stage),
           "split less often");
  }
  if (std::ranges::count(stage_.definition.schedule().splits(), ir::Split::SplitVar, &ir::Split::split_type) >=
      limits::splits_in_a_stage) {
    refuse(call_.directive.span,
           fmt::format("{} would have more splits than the limit of {}", stage_.name(), limits::splits_in_a_stage),
           "split and fuse less often");
  }
  TailStrategy strategy = tail ? tail_strategies.value(tail->text) : TailStrategy::Auto;
  const bool guard = strategy == TailStrategy::GuardWithIf || strategy == TailStrategy::Predicate;
  if (strategy == TailStrategy::Auto) {
    // Halide's own choice for an update is RoundUp, which rules out most sizes.
    if (stage_.index > 0 || call_.state.scheduled.tails == Tails::guarded) strategy = TailStrategy::GuardWithIf;
  } else if ((loop.is_rvar() && !guard) || (stage_.index > 0 && strategy == TailStrategy::ShiftInwards)) {
    refuse(tail->span,
           fmt::format("{} would repeat or add steps of {}, which changes the result", tail->text, stage_.name()),
           "use GuardWithIf");
  }
  const Halide::VarOrRVar outer_var = new_loop(outer, loop.is_rvar(), {loop});
  const Halide::VarOrRVar inner_var = new_loop(inner, loop.is_rvar(), {loop});
  stage_.halide().split(var_of(loop), outer_var, inner_var, factor_of(call_.state, factor), strategy);
  if (tail && tail->text != "Auto") {
    call_.state.named_tails.emplace(stage_.func.name(), stage_.definition.schedule().splits().back().inner);
  }
}

void LoopEditor::fuse(const Term& inner, const Term& outer, const Term& fused) {
  check_not_outermost(inner);
  check_not_outermost(outer);
  const ir::Dim inner_loop = find_loop(stage_, inner);
  const ir::Dim outer_loop = find_loop(stage_, outer);
  if (inner_loop.var == outer_loop.var) {
    refuse(outer.span, fmt::format("{} cannot be fused with itself", to_string(inner)), "name two different loops");
  }
  // The fused loop takes the inner one's place, which is a reordering that Halide does not check.
  std::vector<Halide::VarOrRVar> order;
  for (const ir::Dim& loop : stage_.loops()) {
    if (loop.var != outer_loop.var) order.push_back(var_of(loop));
    if (loop.var == inner_loop.var) order.push_back(var_of(outer_loop));
  }
  reorder_loops(order);
  const bool is_rvar = inner_loop.is_rvar() || outer_loop.is_rvar();
  stage_.halide().fuse(var_of(inner_loop), var_of(outer_loop), new_loop(fused, is_rvar, {inner_loop, outer_loop}));
  if (ir::is_parallel(inner_loop.for_type)) check_race(fused);
}

void LoopEditor::rename(const Term& var, const Term& name) {
  check_not_outermost(var);
  check_not_predicated(var);
  const ir::Dim loop = find_loop(stage_, var);
  stage_.halide().rename(var_of(loop), new_loop(name, loop.is_rvar(), {loop}));
}

void LoopEditor::reorder(const std::vector<Term>& vars) {
  std::vector<Halide::VarOrRVar> order;
  for (const Term& var : vars) {
    const Halide::VarOrRVar loop = var_of(find_loop(stage_, var));
    if (std::ranges::count(order, loop.name(), &Halide::VarOrRVar::name) > 0) {
      refuse(var.span, fmt::format("{} is named twice", to_string(var)), "list each loop once, the innermost first");
    }
    order.push_back(loop);
  }
  reorder_loops(order);
}

void LoopEditor::reorder_loops(const std::vector<Halide::VarOrRVar>& vars) {
  const std::vector<std::string> before = ordered_loops(stage_.loops());
  stage_.halide().reorder(vars);
  if (ordered_loops(stage_.loops()) == before) return;
  // Halide checks only the loops that are named, but those may also have moved past other reduction loops.
  call_.state.allow_reordering(stage_, call_.directive);
}

void LoopEditor::check_race(const Term& var) {
  if (find_loop(stage_, var).is_pure()) return;
  if (!stage_.definition.schedule().atomic()) {
    refuse(var.span,
           fmt::format("running the steps of {} at once is a race: they may update the same element of {}",
                       to_string(var), stage_.func.name()),
           parallel_hint(stage_));
  }
  call_.state.allow_reordering(stage_, call_.directive);
}

void LoopEditor::check_gpu_target() const {
  const Target::Api api = call_.state.scheduled.target.api();
  if (api == Target::Api::cpu) {
    refuse(call_.directive.span, fmt::format("{} needs a GPU, but the target is the CPU", call_.directive.name),
           "use --target cuda or --target opencl");
  }
  const std::string named = call_.has("api") ? call_["api"].text : "Default_GPU";
  if (named != "Default_GPU" && named != (api == Target::Api::cuda ? "CUDA" : "OpenCL")) {
    refuse(call_["api"].span, fmt::format("the target does not have {}", named), "leave the API out");
  }
}

void LoopEditor::mark(const Term& var, ir::ForType type) {
  const ir::Dim loop = find_loop(stage_, var);
  if (ir::is_parallel(type)) check_race(var);
  if (is_gpu_loop(type)) check_gpu_target();
  call_.loops.push_back(leaf_name(loop.var));
  Halide::Stage stage = stage_.halide();
  switch (type) {
    case ir::ForType::Parallel: stage.parallel(var_of(loop)); break;
    case ir::ForType::Vectorized: stage.vectorize(var_of(loop)); break;
    case ir::ForType::Unrolled: stage.unroll(var_of(loop)); break;
    case ir::ForType::GPUBlock: stage.gpu_blocks(var_of(loop)); break;
    case ir::ForType::GPUThread: stage.gpu_threads(var_of(loop)); break;
    case ir::ForType::GPULane: stage.gpu_lanes(var_of(loop)); break;
    default: stage.serial(var_of(loop));
  }
  // Halide keeps a loop's device API when the loop is given a type that is not a GPU's.
  if (!is_gpu_loop(type))
    std::ranges::find(stage_.loops(), loop.var, &ir::Dim::var)->device_api = Halide::DeviceAPI::None;
}

void LoopEditor::partition(const Term& var, Halide::Partition policy) {
  const ir::Dim loop = find_loop(stage_, var);
  call_.loops.push_back(leaf_name(loop.var));
  stage_.halide().partition(var_of(loop), policy);
}

}  // namespace weft
