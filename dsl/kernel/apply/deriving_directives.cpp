// The directives that make a new Func or stage.

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/first_extremum.h"
#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/kernel/apply/apply_state.h"
#include "dsl/kernel/apply/limits.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

std::string name_new_func(DirectiveCall& call) {
  if (++call.state.new_funcs > limits::new_funcs) {
    refuse(call.directive.span,
           fmt::format("this schedule would make more Funcs than the limit of {}", limits::new_funcs),
           "call in, clone_in and rfactor less often");
  }
  return call.state.free_name(call.directive.result);
}

ir::Function make_wrapper(const ir::Function& wrapped, const std::string& name) {
  std::vector<Expr> args;
  for (const std::string& arg : wrapped.args()) args.emplace_back(Halide::Var(arg));
  std::vector<Expr> values;
  values.reserve(wrapped.outputs());
  for (int i = 0; i < wrapped.outputs(); ++i) values.push_back(ir::Call::make(wrapped, args, i));
  ir::Function wrapper(name);
  wrapper.define(wrapped.args(), values);
  return wrapper;
}

/// Whether `consumer` calls `func`, or will once the wrappers so far are in place.
bool will_call(const ir::Function& consumer, const ir::Function& func) {
  const std::function<bool(const ir::Function&)> leads_to_func = [&](const ir::Function& callee) {
    if (callee.same_as(func)) return true;
    const auto own = callee.wrappers().find(consumer.name());
    const auto wrapper = own != callee.wrappers().end() ? own : callee.wrappers().find("");
    if (wrapper == callee.wrappers().end() || ir::Function(wrapper->second).same_as(consumer)) return false;
    return leads_to_func(ir::Function(wrapper->second));
  };
  return std::ranges::any_of(callees(consumer), leads_to_func);
}

/// Returns the consumers' names. The empty name stands for all consumers, as it does in Halide's map of wrappers.
std::vector<std::string> consumers_of(const DirectiveCall& call, const ir::Function& wrapped) {
  if (!call.has("funcs")) return {""};
  std::vector<std::string> names;
  for (const Term& term : call["funcs"].operands) {
    const ir::Function consumer = call.state.func(term);
    if (!will_call(consumer, wrapped)) {
      std::vector<std::string> callers;
      for (const ir::Function& func : call.state.scheduled.graph.funcs) {
        if (will_call(func, wrapped)) callers.push_back(func.name());
      }
      refuse(term.span, fmt::format("{} does not call {} directly", consumer.name(), call.directive.subject.text),
             callers.empty() ? "nothing does" : suggest(term.text, callers, "Funcs that do"));
    }
    names.push_back(consumer.name());
  }
  return names;
}

bool is_own_consumer(const DirectiveCall& call) {
  if (!call.has("funcs") || call["funcs"].operands.size() != 1) return false;
  return call.state.func(call["funcs"].operands[0]).same_as(call.func());
}

/// An output has no consumer whose loops could hold its sums. So a clone takes its stages, and it becomes a copy of
/// that.
void move_stages_to_clone(DirectiveCall& call) {
  ir::Function output = call.func();
  const auto refuse_since = [&](const char* reason, const char* hint) {
    refuse(call.directive.span, fmt::format("{} cannot read a clone of itself, since {}", output.name(), reason), hint);
  };
  if (!call.state.scheduled.graph.is_output(output)) refuse_since("it is no output", "use in()");
  if (!output.has_update_definition()) refuse_since("it has no update", "remove this call");
  if (starts_undefined(output)) refuse_since("it starts from what its buffer holds", "remove this call");
  if (std::ranges::any_of(call.state.scheduled.origins.all(), [&](const Origins::Origin& origin) {
        return origin.func == output.name() && origin.directive != "fast_math" && origin.directive != "clone_in";
      })) {
    refuse_since("it already has directives", "make this the first call on it");
  }
  const std::string name = name_new_func(call);
  const ir::Function clone = copy_func(output, name);
  call.state.parents[name] = output.name();
  call.state.bind(call.directive.result, clone);
  output.definition().values() = make_wrapper(clone, name + "_copy").values();
  updates_of(output).clear();
}

/// Implements in and clone_in. Halide's own versions choose the new name themselves, and crash on a second clone.
void wrap(DirectiveCall& call, bool clone) {
  ApplyState& state = call.state;
  ir::Function wrapped = call.func();
  const std::vector<std::string> consumers = consumers_of(call, wrapped);
  std::map<std::string, ir::FunctionPtr>& wrappers = wrapped.schedule().wrappers();
  const auto taken = std::ranges::find_if(consumers, [&](const std::string& name) { return wrappers.contains(name); });
  if (taken != consumers.end()) {
    const ir::Function existing(wrappers.at(*taken));
    std::set<std::string> served;
    for (const auto& [consumer, wrapper] : wrappers) {
      if (ir::Function(wrapper).same_as(existing)) served.insert(consumer);
    }
    if (served != std::set(consumers.begin(), consumers.end()) || state.parents.contains(existing.name()) != clone) {
      refuse(call.directive.span,
             fmt::format("{} already reads {} through {}", *taken, wrapped.name(), existing.name()),
             fmt::format("schedule {} instead", existing.name()));
    }
    return state.bind(call.directive.result, existing);
  }
  const std::string name = name_new_func(call);
  const ir::Function wrapper = clone ? copy_func(wrapped, name) : make_wrapper(wrapped, name);
  if (clone) state.parents[name] = wrapped.name();
  state.bind(call.directive.result, wrapper);
  ir::FunctionPtr pointer = wrapper.get_contents();
  pointer.weaken();  // The graph owns it, and it may call the Func that it wraps.
  for (const std::string& consumer : consumers) wrappers[consumer] = pointer;
}

/// Whether an rfactor's partial results are computed over just the region that the reduction reads.
bool is_computed_exactly(const ir::Function& partial, const ir::Function& reduction, const FuncGraph& graph) {
  for (const ir::Definition& branch : branches_of(partial.updates()[0])) {
    for (const ir::Split& split : branch.schedule().splits()) {
      if (split.split_type == ir::Split::SplitVar && split.tail != Halide::TailStrategy::GuardWithIf) return false;
    }
  }
  const auto is_read_elsewhere = [&](const ir::Function& func) {
    return !func.same_as(reduction) && std::ranges::count(callees(func), partial.name(), &ir::Function::name) > 0;
  };
  return partial.schedule().bounds().empty() &&
         partial.schedule().store_level() == partial.schedule().compute_level() &&
         std::ranges::none_of(graph.funcs, is_read_elsewhere);
}

/// Whether each partial result would cover a non-empty run of consecutive steps, which needs only associativity.
bool keeps_step_order(StageRef stage, const std::vector<std::pair<Halide::RVar, Halide::Var>>& kept) {
  const std::vector<ir::Dim>& loops = stage.loops();
  const auto outermost = std::find_if(loops.rbegin(), loops.rend(), [](const ir::Dim& loop) { return loop.is_rvar(); });
  const auto divides_steps = [&](const ir::Split& split) {
    return !stage.func.is_pure_arg(split.old_var.substr(0, split.old_var.find('.')));
  };
  return kept.size() == 1 && leaf_name(outermost->var) == kept[0].first.name() &&
         ir::is_const_one(stage.definition.predicate()) &&
         std::ranges::count_if(stage.definition.schedule().splits(), divides_steps) <= 1;
}

using Values = std::vector<Expr>;

/// Halide's rfactor takes only the operations in its table. So it is given sums of marked terms, and each sum that it
/// makes of them is then replaced. The partial results begin as `start`.
ir::Function factor_by_sums(StageRef stage, const std::vector<std::pair<Halide::RVar, Halide::Var>>& kept,
                            const Values& start, const Values& own_terms,
                            const std::function<Values(const Values&, const Values&)>& combine) {
  constexpr const char* mark = "weft_term";
  const auto replace_sums = [&](const ir::Function& func, std::vector<Expr>& values) {
    std::vector<Expr> best, terms;
    for (const Expr& value : values) {
      const Expr whole = ir::substitute_in_all_lets(value);
      const auto& [a, b] = std::tie(whole.as<ir::Add>()->a, whole.as<ir::Add>()->b);
      const bool is_first = a.as<ir::Call>()->name == func.name();
      best.push_back(is_first ? a : b);
      const ir::Call* term = (is_first ? b : a).as<ir::Call>();
      terms.push_back(term->name == mark ? term->args[0] : term);
    }
    values = combine(best, terms);
  };
  std::vector<Expr>& values = stage.definition.values();
  for (std::size_t i = 0; i < values.size(); ++i) {
    Expr accumulator;
    for_each_node<ir::Call>(ir::substitute_in_all_lets(values[i]), [&](const ir::Call* call) {
      if (call->name == stage.func.name() && call->value_index == static_cast<int>(i)) accumulator = call;
    });
    values[i] =
        ir::Add::make(accumulator, ir::Call::make(values[i].type(), mark, {own_terms[i]}, ir::Call::PureExtern));
  }
  ir::Function made = stage.halide().rfactor(kept).function();
  made.definition().values() = start;
  replace_sums(made, made.update(0).values());
  replace_sums(stage.func, stage.definition.values());
  return made;
}

ir::Function factor(const StageRef& stage, const std::vector<std::pair<Halide::RVar, Halide::Var>>& kept) {
  if (const std::optional<FirstExtremum> extremum = as_first_extremum(stage.func, stage.definition)) {
    return factor_by_sums(stage, kept, stage.func.values(), extremum->terms,
                          std::bind_front(&FirstExtremum::combine, *extremum));
  }
  const std::optional<Fold> fold = as_fold(stage.func, stage.definition);
  if (!fold) return stage.halide().rfactor(kept).function();
  return factor_by_sums(stage, kept, {fold->identity}, {fold->term},
                        [&](const Values& a, const Values& b) { return Values{fold->combine(a[0], b[0])}; });
}

void rfactor(DirectiveCall& call) {
  ApplyState& state = call.state;
  StageRef stage = call.stage();
  if (stage.index == 0) {
    refuse(call.directive.span, fmt::format("the pure definition of {} is not a reduction", stage.name()),
           fmt::format("call rfactor on an update, as in {}.update().rfactor(...)", stage.name()));
  }
  const std::vector<Term> pairs =
      call.has("pairs") ? call["pairs"].operands : std::vector{Term{.operands = {call["var"], call["name"]}}};
  std::vector<std::pair<Halide::RVar, Halide::Var>> kept;
  for (const Term& pair : pairs) {
    const ir::Dim loop = find_loop(stage, pair.operands[0]);
    if (!loop.is_rvar()) {
      refuse(pair.operands[0].span, fmt::format("{} is not a loop of the reduction", to_string(pair.operands[0])),
             "name a variable of its RDom, or a part split from one");
    }
    kept.emplace_back(Halide::RVar(leaf_name(loop.var)), Halide::Var(loop_name(stage.func, pair.operands[1])));
  }
  if (!as_first_extremum(stage.func, stage.definition)) {
    state.allow_reordering(stage, call.directive,
                           keeps_step_order(stage, kept) ? ReductionLaws::associative : ReductionLaws::commutative);
  }
  const ir::Function made = factor(stage, kept);
  ir::Function partial = copy_func(made, name_new_func(call));
  // Trace tags mark the sums that are computed in blocks, and a partial sum may be long enough to need that too.
  for (const std::string& tag : stage.func.get_trace_tags()) partial.add_trace_tag(tag);
  // Halide assumes that the new Vars stay in the reduction's range. A tail or a bound can break that, so add a test.
  Expr& in_range = partial.update(0).predicate();
  const Expr unguarded = in_range;
  for (const ir::ReductionVariable& range : stage.definition.schedule().rvars()) {
    for (const auto& [rvar, var] : kept) {
      if (rvar.name() == range.var) in_range = in_range && var >= range.min && var < range.min + range.extent;
    }
  }
  // That test prevents vectorising a guarded loop over the new Vars, so remove it wherever it is not needed.
  state.final_checks.emplace_back([&state, partial, reduction = stage.func, unguarded, guarded = in_range] {
    if (!is_computed_exactly(partial, reduction, state.scheduled.graph)) return;
    for (ir::Definition branch : branches_of(partial.updates()[0])) {
      if (branch.predicate().same_as(guarded)) branch.predicate() = unguarded;
    }
  });
  stage.func.substitute_calls(made, partial);
  state.parents[partial.name()] = stage.func.name();
  state.bind(call.directive.result, partial);
}

void specialize(DirectiveCall& call) {
  const StageRef stage = call.stage();
  const Expr condition = call.state.expr(call["condition"]);
  if (!condition.type().is_bool()) {
    refuse(call["condition"].span, fmt::format("{} is not a condition", to_string(call["condition"])),
           "compare it with something, as in input.width() > 64");
  }
  if (ir::is_const(condition)) {
    refuse(call["condition"].span, fmt::format("this condition is always {}", ir::is_const_one(condition)),
           "use `if` for what the file knows, and specialize for the pipeline's arguments");
  }
  if (branches_of(stages_of(stage.func)[stage.index]).size() > limits::specializations) {
    refuse(
        call.directive.span,
        fmt::format("{} would have more specializations than the limit of {}", stage.name(), limits::specializations),
        "each is compiled in full, so keep the few that pay");
  }
  stage.halide().specialize(condition);
  for (const ir::Specialization& specialization : stage.definition.specializations()) {
    if (!ir::equal(specialization.condition, condition)) continue;
    return call.state.bind(call.directive.result, StageRef{stage.func, specialization.definition, stage.index});
  }
}

}  // namespace

Handlers deriving_directives() {
  return {
      {"in", [](DirectiveCall& c) { wrap(c, /*clone=*/false); }},
      {"clone_in", [](DirectiveCall& c) { is_own_consumer(c) ? move_stages_to_clone(c) : wrap(c, /*clone=*/true); }},
      {"rfactor", rfactor},
      {"specialize", specialize},
      {"specialize_fail", [](DirectiveCall& c) { c.stage().halide().specialize_fail(c["message"].text); }},
  };
}

}  // namespace weft
