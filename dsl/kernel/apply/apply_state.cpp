#include "dsl/kernel/apply/apply_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/schedule/lexer.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

bool is_method(const Term& term, const char* name) { return term.kind == Term::Kind::method && term.text == name; }

std::vector<std::string> loop_spellings(const ir::Function& func, const std::vector<ir::Definition>& definitions) {
  std::vector<std::string> names;
  for (const ir::Definition& definition : definitions) {
    for (const ir::Dim& loop : definition.schedule().dims()) {
      const std::string name = spelling(loop.var, func);
      if (name != Halide::Var::outermost().name() && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

bool has_loop(const ir::Definition& definition, const std::string& name) {
  return std::ranges::any_of(definition.schedule().dims(), [&](const ir::Dim& d) { return leaf_name(d.var) == name; });
}

/// If a split, fuse or rename has replaced a loop, returns the start of a hint that says so.
std::string fate_of(const ir::Function& func, const ir::Definition& definition, const std::string& name) {
  for (const ir::Split& split : definition.schedule().splits()) {
    if (split.split_type == ir::Split::FuseVars) {
      if (leaf_name(split.inner) != name && leaf_name(split.outer) != name) continue;
      return fmt::format("it was fused into {}; ", spelling(split.old_var, func));
    }
    if (leaf_name(split.old_var) != name) continue;
    if (split.split_type == ir::Split::RenameVar) return fmt::format("it is now {}; ", spelling(split.outer, func));
    return fmt::format("it was split into {} and {}; ", spelling(split.outer, func), spelling(split.inner, func));
  }
  return "";
}

[[noreturn]] void refuse_loop(const std::string& owner, const ir::Function& func,
                              const std::vector<ir::Definition>& definitions, const Term& var) {
  std::string fate = fate_of(func, definitions.front(), loop_name(func, var));
  for (std::size_t i = 0; i < func.updates().size() && fate.empty(); ++i) {
    if (has_loop(func.updates()[i], loop_name(func, var)))
      fate = fmt::format("{}.update({}) has one; ", func.name(), i);
  }
  refuse(var.span, fmt::format("{} has no loop {}", owner, to_string(var)),
         fate + suggest(var.text, loop_spellings(func, definitions), "loops"));
}

}  // namespace

std::string StageRef::name() const {
  return index == 0 ? func.name() : fmt::format("{}.update({})", func.name(), index - 1);
}

ApplyState::ApplyState(const Algorithm& algorithm, const Target& target, Tails tails)
    : scheduled{copy_unscheduled(algorithm.state().graph), target, {}, {}, {}, {}, tails} {
  for (const ir::Function& func : scheduled.graph.funcs) {
    names_[func.name()] = func;
    if (const Halide::Parameter* input = input_read_by(func)) names_[input->name()] = func;
  }
  for (const auto& [alias, output] : algorithm.state().aliases) names_.emplace(alias, names_.at(output));
}

ir::Function ApplyState::func(const Term& term) const {
  if (term.kind != Term::Kind::name || specializations_.contains(term.text)) {
    refuse(term.span, fmt::format("{} is not a whole Func", to_string(term)),
           fmt::format("name the Func itself, such as {}", stage(term).func.name()));
  }
  if (const auto found = names_.find(term.text); found != names_.end()) return found->second;
  std::vector<std::string> known;
  for (const auto& [name, func] : names_) {
    if (!input_read_by(func) || name != func.name()) known.push_back(name);
  }
  refuse(term.span, fmt::format("there is no Func {}", term.text), suggest(term.text, known, "Funcs"));
}

StageRef ApplyState::stage(const Term& term) const {
  if (is_method(term, "update")) {
    const ir::Function owner = func(term.operands[0]);
    const std::int64_t index = term.operands[1].integer;
    const auto count = static_cast<std::int64_t>(owner.updates().size());
    if (index < 0 || index >= count) {
      refuse(term.span, fmt::format("{} has no update {}", owner.name(), index),
             count == 0 ? "it has only its pure definition; leave out update()"
                        : fmt::format("its updates are numbered 0 to {}", count - 1));
    }
    return {owner, owner.updates()[index], static_cast<int>(index) + 1};
  }
  if (term.kind != Term::Kind::name) {
    refuse(term.span, fmt::format("{} is not a Func or a stage", to_string(term)), "write f or f.update(0)");
  }
  if (const auto found = specializations_.find(term.text); found != specializations_.end()) return found->second;
  const ir::Function owner = func(term);
  return {owner, owner.definition(), 0};
}

Halide::Parameter ApplyState::buffer(const Term& term) const {
  if (is_method(term, "output_buffer")) return buffer(term.operands[0]);
  const auto named = names_.find(term.text);
  if (named != names_.end() && scheduled.graph.is_output(named->second)) return named->second.output_buffers()[0];
  std::vector<std::string> known;
  for (const Halide::Parameter& buffer : scheduled.graph.buffers()) {
    if (term.kind == Term::Kind::name && buffer.name() == term.text) return buffer;
    known.push_back(buffer.name());
  }
  refuse(term.span, fmt::format("{} is not an input or output buffer", to_string(term)),
         suggest(term.text, known, "buffers"));
}

std::pair<Halide::Parameter, int> ApplyState::dimension(const Term& term) const {
  if (!is_method(term, "dim")) {
    refuse(term.span, fmt::format("{} is not a buffer's dimension", to_string(term)), "write input.dim(0)");
  }
  const Halide::Parameter owner = buffer(term.operands[0]);
  const Term& index = term.operands[1];
  if (index.kind != Term::Kind::integer || index.integer < 0 || index.integer >= owner.dimensions()) {
    refuse(index.span, fmt::format("{} has no dimension {}", owner.name(), to_string(index)),
           fmt::format("it has {}, numbered from 0, the innermost first", owner.dimensions()));
  }
  return {owner, static_cast<int>(index.integer)};
}

Halide::LoopLevel ApplyState::level(const Term& func_term, const Term& var, int stage_index) {
  const StageRef named = stage(func_term);
  const ir::Function owner = named.func;
  if (named.index > 0) stage_index = named.index;
  if (stage_index > static_cast<int>(owner.updates().size()) || stage_index < -1) {
    refuse(func_term.span, fmt::format("{} has no stage {}", owner.name(), stage_index),
           fmt::format("its stages are numbered 0 to {}", owner.updates().size()));
  }
  const std::string name = loop_name(owner, var);
  final_checks.emplace_back([=, this] {
    if (is_inlined(owner, scheduled.graph)) {
      refuse(func_term.span, fmt::format("{} is inlined, so it has no loop {}", owner.name(), to_string(var)),
             fmt::format("place it first, as in {}.compute_root(), or use a loop of its consumer", owner.name()));
    }
    std::vector<ir::Definition> candidates;
    const std::vector<ir::Definition> stages = stages_of(owner);
    for (int i = 0; i < static_cast<int>(stages.size()); ++i) {
      if (stage_index < 0 || stage_index == i) std::ranges::copy(branches_of(stages[i]), back_inserter(candidates));
    }
    if (std::ranges::none_of(candidates, [&](const ir::Definition& d) { return has_loop(d, name); })) {
      refuse_loop(owner.name(), owner, candidates, var);
    }
  });
  return {owner.name(), name, false, stage_index, /*locked=*/true};
}

Halide::LoopLevel ApplyState::level(const Term& term) {
  if (term.text == "root") return Halide::LoopLevel::root().lock();
  if (term.text == "inlined") return Halide::LoopLevel::inlined().lock();
  return level(term.operands[0], term.operands[1], term.operands.size() > 2 ? term.operands[2].integer : -1);
}

std::string ApplyState::free_name(const std::string& wanted) const {
  std::set<std::string> taken;
  for (const ir::Function& func : scheduled.graph.funcs) taken.insert(func.name());
  for (const Halide::Parameter& input : scheduled.graph.inputs) taken.insert(input.name());
  return claim_name(wanted, taken);
}

void ApplyState::bind(const std::string& name, const ir::Function& func) {
  if (!scheduled.graph.find(func.name())) scheduled.graph.funcs.push_back(func);
  names_[name] = func;
}

void ApplyState::bind(const std::string& name, const StageRef& specialization) {
  specializations_[name] = specialization;
}

bool ApplyState::has_fast_math(const std::string& func) const {
  if (scheduled.fast_math.contains(func)) return true;
  const auto parent = parents.find(func);
  return parent != parents.end() && has_fast_math(parent->second);
}

void ApplyState::allow_reordering(const StageRef& stage, const Directive& directive, ReductionLaws needed) {
  if (laws_of(stage.func, stage.definition) < needed) refuse_reordering(stage, directive.span);
  const auto rounds = [](const Expr& value) { return value.type().is_float() && !ir::is_const(value); };
  if (std::ranges::any_of(stage.definition.values(), rounds)) require_fast_math(stage.func.name(), directive);
}

void ApplyState::require_fast_math(const std::string& name, const Directive& directive) {
  final_checks.emplace_back([this, name, span = directive.span, action = directive.name] {
    if (has_fast_math(name)) return;
    refuse(span,
           fmt::format("this {} changes the order of the float reduction in {}, and so its rounding", action, name),
           fmt::format("allow that with {}.fast_math()", name));
  });
}

std::string parallel_hint(const StageRef& stage) {
  const ir::Definition& update = stage.definition;
  const ReductionLaws laws = laws_of(stage.func, update);
  const bool can_rfactor = laws != ReductionLaws::none && suits_rfactor(stage.func, update);
  if (laws == ReductionLaws::commutative) {
    return can_rfactor ? "give each its own partial result with rfactor, or call atomic() first"
                       : "call atomic() first, and run the reduction's own loops in parallel";
  }
  if (can_rfactor && ir::is_const_one(update.predicate()))
    return "split its outermost reduction loop once, and no other, and rfactor the outer part, which keeps the order";
  return "a schedule may not change the answer, so keep its reduction loops serial and in their order";
}

void refuse_reordering(const StageRef& stage, const Span& span) {
  const ReductionLaws laws = laws_of(stage.func, stage.definition);
  const char* cause =
      laws == ReductionLaws::commutative   ? "Halide does not recognise the operation of {}, so it cannot regroup it"
      : laws == ReductionLaws::associative ? "which of its ties {} keeps depends on the order of its steps"
                                           : "the result of {} may depend on the order of its steps";
  refuse(span, fmt::format(fmt::runtime(cause), stage.name()), parallel_hint(stage));
}

std::string loop_name(const ir::Function& func, const Term& var) {
  if (func.is_pure_arg(var.text)) return var.text;
  // Halide's C and OpenCL back ends print all special characters alike, so escape them to keep two loops distinct.
  std::string name;
  for (const char c : var.text) {
    name += c == '.' ? "$" : is_identifier_character(c) ? std::string(1, c) : fmt::format("_{:02x}", std::uint8_t(c));
  }
  for (const ir::Definition& update : func.updates()) {
    for (const ir::ReductionVariable& rvar : update.schedule().rvars()) {
      if (spelling(rvar.var, func) == var.text) return rvar.var;
    }
  }
  return name;
}

ir::Dim find_loop(StageRef stage, const Term& var) {
  const std::string name = loop_name(stage.func, var);
  for (const ir::Dim& loop : stage.loops()) {
    if (leaf_name(loop.var) == name) return loop;
  }
  refuse_loop(stage.name(), stage.func, {stage.definition}, var);
}

Halide::Var find_dimension(const ir::Function& func, const Term& var) {
  if (func.is_pure_arg(var.text)) return Halide::Var(var.text);
  refuse(var.span, fmt::format("{} has no dimension {}", func.name(), to_string(var)),
         suggest(var.text, func.args(), "dimensions"));
}

Halide::VarOrRVar var_of(const ir::Dim& loop) { return {leaf_name(loop.var), loop.is_rvar()}; }

}  // namespace weft
