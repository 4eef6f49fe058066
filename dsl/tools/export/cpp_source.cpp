// The schedule language is nearly Halide's C++, so each directive is translated on its own. The schedule is applied
// alongside, since only that tells what a name stands for at each point.

#include "dsl/tools/export/cpp_source.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/apply/apply_state.h"
#include "dsl/kernel/apply/hazards.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/term.h"
#include "dsl/kernel/schedule/writer.h"
#include "runtime/support/diagnostic.h"

namespace weft {

WEFT_WIRE_FIELDS(CppSource, text, left_out)

namespace {

using Kind = Term::Kind;

bool mentions(const Term& term, const std::string& name) {
  return (term.kind == Kind::name && term.text == name) ||
         std::ranges::any_of(term.operands, [&](const Term& operand) { return mentions(operand, name); });
}

class CppWriter {
 public:
  CppWriter(const Algorithm& algorithm, const Schedule& schedule, const Target& target)
      : algorithm_(algorithm.state()),
        schedule_(schedule),
        whole_(apply_schedule(algorithm, schedule, target)),
        state_(algorithm, target, Tails::fast) {
    for (const Halide::Parameter& input : algorithm_.graph.inputs) taken_.insert(input.name());
  }

  CppSource write() {
    for (const Directive& directive : schedule_.directives) write(directive);
    ScheduleWriter body;
    body.include("using namespace Halide;\n");
    if (!funcs_.empty()) {
      body.comment("The indices hold for the algorithm as it is now. Variables of your own can stand in for these.");
      body.include("Pipeline pipeline = this->get_pipeline();\n");
    }
    body.include(declarations_ + new_loops(false) + new_loops(true) + "\n");
    for (const Schedule& statements : statements_) body.include(statements);
    for (const std::string& remark : remarks_) body.comment("Only Weft has " + remark + ".");
    const bool rounds_exactly =
        whole_.matrix_kernels.empty() && std::ranges::any_of(whole_.graph.funcs, [&](const ir::Function& func) {
          return !whole_.fast_math.contains(func.name()) && func.is_wrapper() == nullptr &&
                 std::ranges::any_of(func.output_types(), &Halide::Type::is_float);
        });
    if (rounds_exactly)
      body.comment("Weft keeps these floats exact. Halide needs the target feature strict_float for that.");
    ScheduleWriter head;
    head.comment(
        fmt::format("A schedule for {}. Paste it at the end of generate(), in place of any other.", algorithm_.name));
    CppSource source{head.text() + "{\n", left_out_};
    std::istringstream lines(body.text());
    for (std::string line; std::getline(lines, line);) source.text += (line.empty() ? "" : "  ") + line + "\n";
    source.text += "}\n";
    return source;
  }

 private:
  /// A C++ variable for a loop. Halide matches loops by name, but a split's parts must be RVars if and only if it is.
  struct Loop {
    std::string name, variable;
    std::optional<bool> is_rvar;  ///< Unknown while only levels and prefetches have named it.
    bool is_new = true;
  };

  std::string claim(const std::string& wanted) {
    const std::string name = identifier(wanted);
    const bool is_reserved = is_cpp_keyword(name) || find_enumeration(name) || is_enumerator(name_term(name));
    return claim_name(is_reserved ? name + "_" : name, taken_);
  }

  Term func(const ir::Function& func) {
    if (!funcs_.contains(func.name())) {
      funcs_[func.name()] = claim(func.name());
      declarations_ +=
          fmt::format("Func {} = pipeline.get_func({});\n", funcs_[func.name()], algorithm_.indices.at(func.name()));
    }
    return name_term(funcs_[func.name()]);
  }

  Term stage(const Term& term) {
    if (is_method(term, "update")) return method_term("update", {stage(term.operands[0]), term.operands[1]});
    return cases_.contains(term.text) ? name_term(cases_.at(term.text)) : func(state_.func(term));
  }

  /// An input goes by its declared name, since Halide has no public way to look one up.
  Term buffer(const Term& term) {
    const Halide::Parameter parameter = state_.buffer(term);
    for (const ir::Function& output : state_.scheduled.graph.outputs) {
      for (int i = 0; i < output.outputs(); ++i) {
        if (!output.output_buffers()[i].same_as(parameter)) continue;
        if (output.outputs() == 1) return method_term("output_buffer", {func(output)});
        return method_term("at", {method_term("output_buffers", {func(output)}), integer_term(i)});
      }
    }
    return name_term(parameter.name());
  }

  /// The algorithm's own loops are taken from a Func, since Halide may have made their names up.
  void declare_if_original(Loop& loop, const ir::Function& owner) {
    std::vector<ir::Function> candidates = algorithm_.graph.funcs;
    std::ranges::stable_partition(candidates, [&](const ir::Function& f) { return f.name() == owner.name(); });
    for (const ir::Function& candidate : candidates) {
      for (int d = 0; d < candidate.dimensions(); ++d) {
        if (candidate.args()[d] != loop.name || loop.is_rvar.value_or(false)) continue;
        const std::string handle = func(candidate).text;
        declarations_ += fmt::format("Var {} = {}.args()[{}];\n", loop.variable, handle, d);
        loop = {loop.name, loop.variable, /*is_rvar=*/false, /*is_new=*/false};
        return;
      }
      for (std::size_t u = 0; u < candidate.updates().size(); ++u) {
        const std::vector<ir::ReductionVariable>& rvars = candidate.updates()[u].schedule().rvars();
        const auto found = std::ranges::find(rvars, loop.name, &ir::ReductionVariable::var);
        if (found == rvars.end() || !loop.is_rvar.value_or(true)) continue;
        const std::string handle = func(candidate).text;
        declarations_ += fmt::format("RVar {} = {}.rvars({})[{}];\n", loop.variable, handle, u, found - rvars.begin());
        loop = {loop.name, loop.variable, /*is_rvar=*/true, /*is_new=*/false};
        return;
      }
    }
  }

  Term loop(const ir::Function& owner, const Term& term, std::optional<bool> is_rvar = {}) {
    if (term.text == outermost_name) return term;
    const std::string name = loop_name(owner, term);
    for (Loop& known : loops_) {
      if (known.name != name || (is_rvar && known.is_rvar && is_rvar != known.is_rvar)) continue;
      if (is_rvar) known.is_rvar = is_rvar;
      return name_term(known.variable);
    }
    Loop made{name, claim(term.text), is_rvar};
    declare_if_original(made, owner);
    return name_term(loops_.emplace_back(std::move(made)).variable);
  }

  std::string new_loops(bool rvars) const {
    std::vector<std::string> items;
    for (const Loop& loop : loops_) {
      if (loop.is_new && loop.is_rvar.value_or(false) == rvars)
        items.push_back(fmt::format("{}({})", loop.variable, to_string(string_term(loop.name))));
    }
    return items.empty() ? "" : fmt::format("{} {};\n", rvars ? "RVar" : "Var", fmt::join(items, ", "));
  }

  Term value(Term term) {
    if (term.kind == Kind::real) return call_term("float", {term});
    if (term.kind == Kind::method) {
      Term& subject = term.operands[0];
      subject = is_method(subject, "dim") ? value(subject) : buffer(subject);
      return term;
    }
    if (term.kind == Kind::call && term.text == "cast") {
      const Halide::Type type = halide_type(*parse_dtype(term.operands[0].text));
      const char* maker = type.is_bfloat() ? "BFloat" : type.is_float() ? "Float" : type.is_int() ? "Int" : "UInt";
      return call_term("Halide::cast", {call_term(maker, {integer_term(type.bits())}), value(term.operands[1])});
    }
    for (Term& operand : term.operands) operand = value(operand);
    if (term.kind != Kind::call) return term;
    // Halide's abs of an integer is unsigned.
    if (term.text == "abs")
      return call_term("Halide::max", {term.operands[0], call_term("-", {integer_term(0), term.operands[0]})});
    if (term.text == "min" || term.text == "max" || term.text == "select") term.text = "Halide::" + term.text;
    return term;
  }

  /// A directive as it is being translated, with its stage's loops before and after it was applied.
  struct Call {
    const Directive& directive;
    NamedArguments arguments;
    ir::Function owner;
    std::vector<ir::Dim> before, after;

    std::optional<bool> is_rvar(const std::vector<ir::Dim>& loops, const Term& var) const {
      if (directive.name == "prefetch" || directive.name == "compute_with") return {};  // They may name a later loop.
      for (const ir::Dim& dim : loops) {
        if (leaf_name(dim.var) == loop_name(owner, var)) return dim.is_rvar();
      }
      return false;
    }
  };

  Term argument(const Call& call, const ParamSpec& param, ParamKind kind, Term term) {
    const auto each = [&](ParamKind item) {
      for (Term& operand : term.operands) operand = argument(call, param, item, operand);
      return term;
    };
    switch (kind) {
      case ParamKind::var: {
        // After a Func or a stage, it names a loop of that.
        for (const char* other : {"func", "stage"}) {
          if (call.arguments.contains(other) && call.directive.name != "prefetch")
            return loop(state_.stage(call.arguments.find(other)->second).func, term);
        }
        return loop(call.owner, term, call.is_rvar(call.before, term));
      }
      case ParamKind::new_var:
        return loop(call.owner, term, call.directive.name != "rfactor" && *call.is_rvar(call.after, term));
      case ParamKind::vars: return each(ParamKind::var);
      case ParamKind::new_vars: return each(ParamKind::new_var);
      case ParamKind::func: {
        const Halide::Parameter* input = input_read_by(state_.func(term));
        return input && call.directive.name == "prefetch" ? name_term(input->name()) : stage(term);
      }
      case ParamKind::stage: return stage(term);
      case ParamKind::funcs: return term.operands.size() == 1 ? stage(term.operands[0]) : each(ParamKind::func);
      case ParamKind::level:
        if (term.operands.empty()) return term;
        term.operands[1] = loop(state_.func(term.operands[0]), term.operands[1]);
        term.operands[0] = stage(term.operands[0]);
        return term;
      case ParamKind::choice: return name_term(fmt::format("{}::{}", param.enumeration, term.text));
      case ParamKind::choices: return each(ParamKind::choice);
      case ParamKind::var_pairs:
      case ParamKind::var_choices:
        for (Term& pair : term.operands) {
          const ParamKind second = kind == ParamKind::var_pairs ? ParamKind::new_var : ParamKind::choice;
          pair = list_term({argument(call, param, ParamKind::var, pair.operands[0]),
                            argument(call, param, second, pair.operands[1])});
        }
        return term;
      default: return value(term);
    }
  }

  /// The overload that has all of the arguments and needs no other.
  static const std::vector<ParamSpec>& overload_of(const DirectiveSpec& spec, const NamedArguments& arguments) {
    return *std::ranges::find_if(spec.overloads, [&](const std::vector<ParamSpec>& overload) {
      const auto is_given = [&](const ParamSpec& param) { return arguments.contains(param.name); };
      return std::ranges::count_if(overload, is_given) == std::ssize(arguments) &&
             std::ranges::all_of(overload, [&](const ParamSpec& param) { return param.optional || is_given(param); });
    });
  }

  /// Makes explicit what Weft does where Halide's default differs.
  static void spell_out(Call& call, const DirectiveSpec& spec, bool guards_tails) {
    if (spec.name == "tile" && call.arguments.contains("vars"))  // Halide takes a list of tails only with these.
      call.arguments.try_emplace("outers", call.arguments.at("vars"));
    if (spec.name == "atomic") call.arguments["override"] = boolean_term(true);  // Weft has done the test.
    const std::vector<ParamSpec>& overload = overload_of(spec, call.arguments);
    const auto tail = std::ranges::find(overload, "tail", &ParamSpec::name);
    if (!guards_tails || tail == overload.end()) return;
    const Term guard = name_term("GuardWithIf");
    const std::size_t count = tail->kind == ParamKind::choices ? call.arguments.at("vars").operands.size() : 0;
    Term& given =
        call.arguments.try_emplace("tail", count > 0 ? list_term(std::vector(count, guard)) : guard).first->second;
    if (given.text == "Auto") given = guard;
    std::ranges::replace(given.operands, name_term("Auto"), guard);
  }

  /// Halide makes up the names of the loops that the short forms add. If the schedule uses Weft's name for one, this
  /// writes the long form of `made`, and returns true.
  bool write_long_form(const Call& call, const Directive& made) {
    std::vector<Term> added;
    for (const ir::Dim& dim : call.after) {
      const std::string name = leaf_name(dim.var);
      if (std::ranges::none_of(call.before, [&](const ir::Dim& old) { return leaf_name(old.var) == name; }))
        added.push_back(name_term(name));
    }
    const bool is_short = call.arguments.contains("factor") && made.name != "split";
    const auto is_used = [&](const Term& name) {
      return std::ranges::any_of(schedule_.directives, [&](const Directive& other) {
        return mentions(list_term(other.arguments), name.text);
      });
    };
    if ((!is_short && made.name != "gpu_single_thread") || std::ranges::none_of(added, is_used)) return false;
    std::vector<Directive>& out = statements_.back().directives;
    for (std::size_t i = 0; i < added.size(); ++i) {
      const Term inner = loop(call.owner, added[i], call.is_rvar(call.after, added[i]));
      const Term old = is_short ? made.arguments[0] : name_term(std::string(outermost_name));
      std::vector<Term> split = {old, old, inner};
      if (is_short) split.insert(split.end(), made.arguments.begin() + 1, made.arguments.end());
      if (!is_short) split.push_back(integer_term(1));
      out.push_back({made.subject, "split", split});
      const std::string mark = is_short ? made.name : i == 0 ? "gpu_threads" : "gpu_blocks";
      out.push_back({made.subject, mark, {made.name == "parallel" ? old : inner}});
    }
    return true;
  }

  void leave_out(const std::string& name, const std::string& remark) {
    remarks_.push_back(remark);
    if (std::ranges::count(left_out_, name) == 0) left_out_.push_back(name);
  }

  /// Each rfactor starts with a test of its range, which the whole schedule keeps only where it is needed.
  void check_range_test(const ir::Function& partial) {
    const ir::Function* last = whole_.graph.find(partial.name());
    if (!last || text_of(last->updates()[0].predicate()) != text_of(partial.updates()[0].predicate())) return;
    leave_out("rfactor's range test",
              fmt::format("the test that keeps {} in its reduction's range under this tail, bound or storage",
                          partial.name()));
  }

  void write(const Directive& directive) {
    const DirectiveSpec& spec = spec_of(directive);
    if (directive.name == "split_scan") {
      refuse(directive.span, "Halide has no split_scan, and the rest of the schedule needs the Funcs that it makes",
             "export a schedule without it, or compile this one with Weft");
    }
    if (spec.is_wefts_own || spec.subject == SubjectKind::product) {
      apply_directive(state_, directive);
      if (directive.name == "fast_math") return;  // Halide always has it.
      const std::string line = to_string(Schedule{{directive}});
      return leave_out(directive.name, line.substr(0, line.rfind(';')));
    }
    const bool on_buffer = spec.subject == SubjectKind::buffer || spec.subject == SubjectKind::dimension;
    Call call{directive, match_arguments(directive)};
    std::optional<StageRef> subject;
    if (!on_buffer) subject = state_.stage(directive.subject);
    Directive made{spec.subject == SubjectKind::dimension ? value(directive.subject)
                   : on_buffer                            ? buffer(directive.subject)
                                                          : stage(directive.subject),
                   directive.name};
    if (subject) {
      call.owner = subject->func;
      call.before = subject->loops();
    }
    const ir::Function* last = subject ? whole_.graph.find(subject->func.name()) : nullptr;
    spell_out(call, spec, (subject && subject->index > 0) || (last && needs_guarded_tails(*last, whole_.graph)));
    const std::vector<ParamSpec>& overload = overload_of(spec, call.arguments);
    const auto translate = [&] {
      for (std::size_t i = 0; i < overload.size() && call.arguments.contains(overload[i].name); ++i) {
        const Term term = argument(call, overload[i], overload[i].kind, call.arguments.find(overload[i].name)->second);
        const std::vector<Term> parts = takes_loose_vars(overload, i) ? term.operands : std::vector{term};
        made.arguments.insert(made.arguments.end(), parts.begin(), parts.end());
      }
    };
    // What makes a Func or a stage may change what its arguments' names mean, and adds no loop to its subject.
    if (spec.makes_result) translate();
    apply_directive(state_, directive);
    if (subject) call.after = subject->loops();
    if (!spec.makes_result) translate();

    if (spec.makes_result) {
      made.result = claim(directive.result);
      const bool is_case = directive.name == "specialize";
      (is_case ? cases_[directive.result] : funcs_[state_.func(name_term(directive.result)).name()]) = made.result;
    }
    if (made.name == "rfactor") check_range_test(state_.func(name_term(directive.result)));
    const bool does_nothing = (made.name == "reorder" && made.arguments.size() == 1) ||
                              (made.name == "unscheduled" && subject && subject->index == 0);
    if (does_nothing || write_long_form(call, made)) return;
    statements_.back().directives.push_back(made);
    if (made.name == "specialize_fail" || made.name == "unscheduled") statements_.emplace_back();  // They return void.
  }

  const Algorithm::State& algorithm_;
  const Schedule& schedule_;
  const ScheduledGraph whole_;  ///< With all of the schedule applied and checked.
  ApplyState state_;            ///< With the directives so far.
  std::set<std::string> taken_ = {"pipeline",  "Pipeline", "Halide", "Func", "Var",  "RVar", "Expr",
                                  "LoopLevel", "Float",    "BFloat", "Int",  "UInt", "cast", "static_cast"};
  std::map<std::string, std::string> funcs_, cases_;  ///< The variable for each Func and specialization.
  std::vector<Loop> loops_;
  std::string declarations_;
  std::vector<Schedule> statements_{1};  ///< No chain of calls crosses from one to the next.
  std::vector<std::string> remarks_, left_out_;
};

CppSource write_cpp(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  return CppWriter(algorithm, schedule, target).write();
}

}  // namespace

CppSource cpp_source(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  return run_compile_job<write_cpp>(algorithm, schedule, target);
}

}  // namespace weft
