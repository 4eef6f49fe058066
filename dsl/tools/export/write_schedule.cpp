#include "dsl/tools/export/write_schedule.h"

#include <algorithm>
#include <ranges>

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/apply/enumerations.h"
#include "dsl/kernel/schedule/term.h"
#include "dsl/tools/export/write_loops.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Halide::LoopLevel;
using Halide::Parameter;

struct Wrapper {
  ir::Function wrapped;
  ir::Function func;
  std::vector<std::string> consumers;  ///< Empty if the wrapper serves every consumer.
};

void collect_wrappers(const ir::Function& wrapped, std::vector<Wrapper>& wrappers) {
  for (const auto& [consumer, pointer] : wrapped.wrappers()) {
    const ir::Function func(pointer);
    auto known = std::ranges::find_if(wrappers, [&](const Wrapper& wrapper) { return wrapper.func.same_as(func); });
    const bool is_new = known == wrappers.end();
    if (is_new) known = wrappers.insert(known, {wrapped, func});
    if (!consumer.empty()) known->consumers.push_back(consumer);
    if (is_new) collect_wrappers(func, wrappers);
  }
}

class DirectiveWriter {
 public:
  DirectiveWriter(Draft& draft, const Algorithm::State& algorithm, FuncGraph graph, const Correspondence& match)
      : draft_(draft), algorithm_(algorithm), graph_(std::move(graph)), match_(match) {}

  void write() {
    const Halide::Target target = halide_target(algorithm_.options.target);
    if (!target.has_feature(Halide::Target::StrictFloat)) draft_.add(name_term(""), "fast_math");
    const std::vector<Parameter> buffers = graph_.buffers();
    for (std::size_t i = 0; i < buffers.size(); ++i) write_constraints(buffers[i], algorithm_.graph.buffers().at(i));
    for (const Factoring& factoring : match_.factorings) write_rfactor(factoring);

    std::vector<Wrapper> wrappers;
    for (const ir::Function& func : reachable_funcs(graph_.outputs)) collect_wrappers(func, wrappers);
    std::map<std::string, ir::Function> all = ir::build_environment(graph_.outputs);
    ir::lower_target_query_ops(all, target);
    for (auto& [name, func] : all) func.lock_loop_levels();
    ir::wrap_func_calls(all);
    graph_.funcs = reachable_funcs(graph_.outputs);
    write_wrappers(wrappers);

    for (const ir::Function& func : graph_.funcs) note_levels(func);
    for (const ir::Function& func : std::views::reverse(graph_.funcs)) write_func(func);
    for (const ir::Function& func : graph_.funcs) {
      for (int i = 0; i < std::ssize(stages_of(func)) && !is_inlined(func, graph_); ++i) write_compute_with(func, i);
    }
    // A generator with no schedule has asked for no speed, so it keeps the algorithm's bits.
    std::vector<Directive>& directives = draft_.schedule.directives;
    if (directives.size() == 1 && directives[0].name == "fast_math") directives.clear();
    if (draft_.limits_sizes) {
      directives.insert(directives.begin() + (directives[0].name == "fast_math" ? 1 : 0), {name_term(""), "any_size"});
    }
  }

 private:
  /// Writes the constraints that `buffer` has and the algorithm's `model` lacks, which the generator's schedule set.
  void write_constraints(const Parameter& buffer, const Parameter& model) {
    const Term name = draft_.buffer(buffer.name());
    if (buffer.host_alignment() > model.host_alignment()) {
      constexpr int most = 128;
      draft_.add(name, "set_host_alignment", {integer_term(std::min(buffer.host_alignment(), most))});
    }
    for (int d = 0; d < buffer.dimensions(); ++d) {
      const Term dimension = method_term("dim", {name, integer_term(d)});
      for (const auto& [directive, get] : {std::pair{"set_min", &Parameter::min_constraint},
                                           {"set_extent", &Parameter::extent_constraint},
                                           {"set_stride", &Parameter::stride_constraint}}) {
        const Expr value = (buffer.*get)(d);
        const Expr present = (model.*get)(d);
        if (!value.defined()) {
          if (present.defined() && get == &Parameter::stride_constraint)
            draft_.add(dimension, directive, {call_term("Expr", {})});
        } else if (!present.defined() || text_of(renamed(value)) != text_of(present)) {
          draft_.attempt("a constraint on " + to_string(dimension),
                         [&] { draft_.add(dimension, directive, {draft_.expr(value)}); });
        }
      }
    }
  }

  /// Returns the expression with the algorithm's names for the outputs' buffers.
  Expr renamed(const Expr& expr) const {
    return Rewriter([&](const Expr& part) -> Expr {
             const auto* variable = part.as<ir::Variable>();
             const std::string owner = variable ? variable->name.substr(0, variable->name.find('.')) : "";
             if (!match_.names.funcs.contains(owner)) return {};
             return ir::Variable::make(part.type(), match_.names.funcs.at(owner) + variable->name.substr(owner.size()));
           })
        .mutate(expr);
  }

  void write_rfactor(const Factoring& factoring) {
    const Term stage = draft_.stage(factoring.func.name(), factoring.update + 1);
    const bool written = draft_.attempt("an rfactor", [&] {
      for (const Factoring::Split& split : factoring.splits) {
        const Term old = draft_.algorithm_var(split.rvar);
        draft_.add(stage, "split",
                   {old, draft_.var(split.outer, old.text + "_outer"), draft_.var(split.inner, old.text + "_inner"),
                    draft_.expr(split.factor)});
      }
    });
    if (!written) fail("cannot export {}", draft_.notes.back());

    const auto& kept = factoring.func.updates()[factoring.update].schedule().rvars();
    for (const auto* group : {&kept, &factoring.partial.updates()[0].schedule().rvars()}) {
      const auto place = [&](const ir::ReductionVariable& rvar) {
        return std::ranges::find(factoring.rvars, rvar.var);
      };
      if (std::ranges::is_sorted(*group, {}, place)) continue;
      std::vector<Term> order;
      for (const ir::ReductionVariable& rvar : *group) order.push_back(draft_.var(rvar.var));
      draft_.add(stage, "reorder", order);
    }
    std::vector<Term> pairs;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      const std::string& var = factoring.partial.args()[factoring.func.dimensions() + i];
      pairs.push_back(list_term({draft_.var(kept[i].var), draft_.var(var, "u")}));
    }
    const std::vector<Term> arguments = pairs.size() == 1 ? pairs[0].operands : std::vector{list_term(pairs)};
    draft_.name_func(factoring.partial.name(), draft_.make(stage, "rfactor", arguments, root_of(stage).text + "_intm"));
  }

  /// Wrappers may wrap or read one another, so each is written only once its Func and its consumers have names.
  void write_wrappers(std::vector<Wrapper> wrappers) {
    const auto is_used = [&](const std::string& name) { return graph_.find(name) != nullptr; };
    std::erase_if(wrappers, [&](const Wrapper& wrapper) {
      return draft_.knows(wrapper.func.name()) || (!is_used(wrapper.func.name()) && wrapper.func.wrappers().empty());
    });
    const auto is_ready = [&](const Wrapper& wrapper) {
      return draft_.knows(wrapper.wrapped.name()) &&
             std::ranges::all_of(wrapper.consumers,
                                 [&](const std::string& name) { return draft_.knows(name) || !is_used(name); });
    };
    for (auto next = wrappers.begin(); (next = std::ranges::find_if(wrappers, is_ready)) != wrappers.end();
         wrappers.erase(next)) {
      std::vector<Term> consumers;
      for (const std::string& name : next->consumers) {
        if (is_used(name)) consumers.push_back(draft_.func(name));
      }
      if (consumers.empty() && !next->consumers.empty()) continue;
      std::ranges::sort(consumers, {}, &Term::text);
      if (consumers.size() > 1) consumers = {list_term(consumers)};
      const bool clone = next->func.name().starts_with(next->wrapped.name() + "_clone");
      const Term wrapped = draft_.func(next->wrapped.name());
      draft_.name_func(next->func.name(), draft_.make(wrapped, clone ? "clone_in" : "in", consumers,
                                                      wrapped.text + (clone ? "_clone" : "_in")));
    }
  }

  void note_levels(const ir::Function& func) {
    const ir::FuncSchedule& schedule = func.schedule();
    std::vector<LoopLevel> levels = {schedule.compute_level(), schedule.store_level(), schedule.hoist_storage_level()};
    for (const ir::Definition& stage : stages_of(func)) {
      levels.push_back(stage.schedule().fuse_level().level);
      for (const auto& [var, align] : stage.schedule().fuse_level().align) draft_.placed_at.insert(var);
      for (const ir::Definition& branch : branches_of(stage)) {
        for (const ir::PrefetchDirective& prefetch : branch.schedule().prefetches())
          draft_.placed_at.insert({prefetch.at, prefetch.from});
      }
    }
    for (const LoopLevel& level : levels) {
      if (!level.is_root() && !level.is_inlined()) draft_.placed_at.insert(level.var_name());
    }
  }

  void write_level(const Term& func, const LoopLevel& level, const char* at_root, const char* at_loop) {
    if (level.is_root()) return draft_.add(func, at_root);
    std::vector<Term> arguments = {draft_.func(level.func()), draft_.var(level.var_name())};
    if (level.get_stage_index() >= 0) {
      arguments.push_back(integer_term(level.get_stage_index()));
      arguments = {call_term("LoopLevel", arguments)};
    }
    draft_.add(func, at_loop, arguments);
  }

  void write_placement(const Term& name, const ir::FuncSchedule& schedule) {
    if (!schedule.compute_level().is_inlined()) {
      write_level(name, schedule.compute_level(), "compute_root", "compute_at");
      if (schedule.store_level() != schedule.compute_level())
        write_level(name, schedule.store_level(), "store_root", "store_at");
      if (schedule.hoist_storage_level() != schedule.store_level()) {
        write_level(name, schedule.hoist_storage_level(), "hoist_storage_root", "hoist_storage");
      }
    }
    if (schedule.memory_type() != Halide::MemoryType::Auto) {
      const Term memory = enumerator(memory_types, schedule.memory_type());
      if (memory.text.empty()) {
        draft_.notes.push_back(
            fmt::format("{}.store_in({}), which Weft does not have", name.text, text_of(schedule.memory_type())));
      } else {
        draft_.add(name, "store_in", {memory});
      }
    }
    if (schedule.async()) draft_.add(name, "async");
    if (schedule.memoized()) draft_.add(name, "memoize");
  }

  /// Adds a directive whose first argument is a dimension, if it has one, and whose others are expressions.
  void add(const Term& func, const char* directive, const std::string& var, const std::vector<Expr>& values) {
    draft_.attempt(fmt::format("{}.{}", func.text, directive), [&] {
      std::vector<Term> arguments;
      if (!var.empty()) arguments.push_back(draft_.var(var));
      for (const Expr& value : values) arguments.push_back(draft_.expr(value));
      draft_.add(func, directive, arguments);
    });
  }

  void write_storage(const Term& name, const ir::Function& func) {
    const std::vector<ir::StorageDim>& storage = func.schedule().storage_dims();
    if (!std::ranges::equal(storage, func.args(), {}, &ir::StorageDim::var)) {
      std::vector<Term> order;
      order.reserve(storage.size());
      for (const ir::StorageDim& dimension : storage) order.push_back(draft_.var(dimension.var));
      draft_.add(name, "reorder_storage", order);
    }
    for (const ir::StorageDim& dimension : storage) {
      if (dimension.alignment.defined()) add(name, "align_storage", dimension.var, {dimension.alignment});
      if (dimension.bound.defined()) add(name, "bound_storage", dimension.var, {dimension.bound});
      if (!dimension.fold_factor.defined()) continue;
      std::vector<Expr> fold = {dimension.fold_factor};
      if (!dimension.fold_forward) fold.push_back(ir::const_false());
      add(name, "fold_storage", dimension.var, fold);
    }
    if (func.schedule().ring_buffer().defined()) add(name, "ring_buffer", "", {func.schedule().ring_buffer()});
  }

  void write_bound(const Term& name, const ir::Bound& bound) {
    if (bound.min.defined()) return add(name, "bound", bound.var, {bound.min, bound.extent});
    if (bound.extent.defined()) return add(name, "bound_extent", bound.var, {bound.extent});
    if (!bound.remainder.defined()) return add(name, "align_extent", bound.var, {bound.modulus});
    add(name, "align_bounds", bound.var, {bound.modulus, bound.remainder});
  }

  void write_func(const ir::Function& func) {
    if (is_inlined(func, graph_)) return;
    if (!draft_.knows(func.name())) {
      throw Error(
          Error::bad_argument,
          fmt::format("cannot export this schedule: it makes {} in a way that a schedule file cannot", func.name()),
          "give a schedule with -s");
    }
    const Term name = draft_.func(func.name());
    if (!graph_.is_output(func)) {
      write_placement(name, func.schedule());
      write_storage(name, func);
    }
    for (const ir::Bound& bound : func.schedule().bounds()) write_bound(name, bound);
    for (int i = 0; i < std::ssize(stages_of(func)); ++i) {
      const bool is_factored = std::ranges::any_of(match_.factorings, [&](const Factoring& factoring) {
        return (factoring.func.same_as(func) && i == factoring.update + 1) ||
               (factoring.partial.same_as(func) && i == 1);
      });
      write_loops(draft_, func, i, is_factored);
    }
  }

  void write_compute_with(const ir::Function& func, int stage) {
    const Halide::FuseLoopLevel fusion = stages_of(func)[stage].schedule().fuse_level();
    if (fusion.level.is_inlined() || fusion.level.is_root()) return;
    std::vector<Term> arguments = {draft_.stage(fusion.level.func(), fusion.level.get_stage_index()),
                                   draft_.var(fusion.level.var_name())};
    std::vector<Term> aligns;
    for (const auto& [var, align] : fusion.align) {
      if (align != Halide::LoopAlignStrategy::Auto)
        aligns.push_back(list_term({draft_.var(var), enumerator(loop_alignments, align)}));
    }
    if (!aligns.empty()) arguments.push_back(list_term(aligns));
    draft_.add(draft_.stage(func.name(), stage), "compute_with", arguments);
  }

  Draft& draft_;
  const Algorithm::State& algorithm_;
  FuncGraph graph_;
  const Correspondence& match_;
};

}  // namespace

Draft write_schedule(const Algorithm::State& algorithm, FuncGraph scheduled, const Correspondence& match) {
  Draft draft(algorithm, match.names);
  DirectiveWriter(draft, algorithm, std::move(scheduled), match).write();
  return draft;
}

}  // namespace weft
