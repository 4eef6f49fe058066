// The interpreter of schedule files. The parser makes a SyntaxTree, and this runs its statements with constant folding.
// Loops, branches and variables disappear, and what is left is a Schedule: a flat list of directives.

#include "dsl/kernel/schedule/evaluator.h"

#include <fmt/format.h>

#include <span>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/expression_evaluator.h"
#include "dsl/kernel/schedule/fold.h"
#include "dsl/kernel/schedule/params.h"
#include "dsl/kernel/schedule/results.h"
#include "dsl/kernel/schedule/schedule_limits.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Statement::Kind;

class Evaluator {
 public:
  Evaluator(const ScheduleContext& context, std::size_t max_iterations)
      : evaluation_{context}, max_iterations_(max_iterations) {}

  void run(std::span<const Statement> statements) {
    for (const Statement& statement : statements) run(statement);
  }

  Schedule take_schedule() { return std::move(evaluation_.schedule); }
  std::vector<ScheduleFile::Param> take_params() { return std::move(params_); }

 private:
  void run(const Statement& statement) {
    evaluation_.charge(statement.name, statement.span);
    switch (statement.kind) {
      case Kind::effect: return run_effect(statement.expressions[0]);
      case Kind::declare: return run_declaration(statement);
      case Kind::assign: return run_assignment(statement);
      case Kind::param: return run_param(statement);
      case Kind::block: return in_scope([&] { run(statement.body); });
      case Kind::loop: return run_loop(statement);
      case Kind::range_loop: return run_range_loop(statement);
      case Kind::branch: return run_branch(statement);
    }
  }

  template <class Body>
  void in_scope(const Body& body) {
    const std::size_t outer = declared_.size();
    ++scope_;
    body();
    --scope_;
    for (; declared_.size() > outer; declared_.pop_back()) declared_.back()->pop_back();
  }

  void bind(const Statement& declaration, std::optional<Term> value) {
    std::vector<Variable>& shadowed = evaluation_.bindings[declaration.name];
    if (!shadowed.empty() && shadowed.back().scope == scope_) {
      refuse(declaration.span, declaration.name + " is already declared", "give this one another name");
    }
    if (value) value = convert(std::move(*value), declaration.type);
    shadowed.push_back({std::move(value), declaration.type, declaration.is_const, scope_});
    declared_.push_back(&shadowed);
  }

  std::vector<Directive>& directives() { return evaluation_.schedule.directives; }

  void run_effect(const Expression& expression) {
    const std::size_t before = directives().size();
    evaluate(expression, evaluation_);
    const Expression& last = expression.kind == Expression::Kind::chain ? expression.operands.back() : expression;
    if (last.kind == Expression::Kind::member && find_directive(last.text)) {
      refuse(last.head, last.text + " is not called", fmt::format("write {}(...)", last.text));
    }
    if (directives().size() == before) {
      refuse(expression.span, "this statement has no effect", "call a directive, as in f.compute_root(), or remove it");
    }
  }

  void run_declaration(const Statement& declaration) {
    if (declaration.expressions.empty()) return bind(declaration, std::nullopt);
    const std::size_t before = directives().size();
    Term value = evaluate(declaration.expressions[0], evaluation_);
    if (is_result(value) && maker_of(value) >= before && is_plain_name(name_term(declaration.name))) {
      directives()[maker_of(value)].result = value.text = declaration.name;
    }
    bind(declaration, std::move(value));
  }

  void run_assignment(const Statement& assignment) {
    Variable* binding = evaluation_.find(assignment.name);
    if (!binding) {
      refuse(assignment.span, assignment.name + " is not declared",
             fmt::format("write auto {} = ...", assignment.name));
    }
    if (binding->is_const) {
      refuse(assignment.span, assignment.name + " is constant", "copy it to a binding that is declared without const");
    }
    binding->value = convert(evaluate(assignment.expressions[0], evaluation_), binding->type);
  }

  void run_param(const Statement& statement) {
    ScheduleFile::Param param = evaluate_param(statement, evaluation_);
    bind(statement, param.value);
    param.value = without_prefixes(std::move(param.value));
    for (Term& choice : param.choices) choice = without_prefixes(std::move(choice));
    params_.push_back(std::move(param));
  }

  bool holds(const Expression& expression) {
    const Term condition = evaluate(expression, evaluation_);
    check_number(condition);
    if (is_constant(condition)) return is_true(condition);
    refuse(condition.span, fmt::format("the value of {} is not known until the pipeline runs", excerpt(condition)),
           "check the spelling of any constant in it; to choose at run time, use f.specialize(condition)");
  }

  void run_branch(const Statement& branch) {
    std::size_t taken = 0;
    while (taken < branch.expressions.size() && !holds(branch.expressions[taken])) ++taken;
    if (taken < branch.body.size()) run(branch.body[taken]);
  }

  void count_iteration(const Statement& loop) {
    if (++iterations_ <= max_iterations_) return;
    refuse(loop.span, fmt::format("this schedule's loops run more than {} times", max_iterations_),
           "check this loop's condition and step");
  }

  void run_loop(const Statement& loop) {
    while (holds(loop.expressions[0])) {
      count_iteration(loop);
      run(loop.body);
    }
  }

  void run_range_loop(const Statement& loop) {
    const Term range = evaluate(loop.expressions[0], evaluation_);
    const std::int64_t size = size_of(range, evaluation_.context);
    for (std::int64_t i = 0; i < size; ++i) {
      count_iteration(loop);
      in_scope([&] {
        Term item = item_of(range, integer_term(i));
        if (!item.span.source) item.span = range.span;
        bind(loop, std::move(item));
        run(loop.body);
      });
    }
  }

  Evaluation evaluation_;
  const std::size_t max_iterations_;
  std::vector<ScheduleFile::Param> params_;
  std::vector<std::vector<Variable>*> declared_;  ///< In order of declaration, so that a scope can pop its own.
  std::size_t scope_ = 0;
  std::size_t iterations_ = 0;
};

}  // namespace

Schedule evaluate_schedule(const SyntaxTree& tree, const ScheduleContext& context, std::size_t max_iterations) {
  Evaluator evaluator(context, max_iterations);
  evaluator.run(tree.statements);
  Schedule schedule = evaluator.take_schedule();
  name_results(schedule, tree.identifiers);
  return schedule;
}

std::vector<ScheduleFile::Param> evaluate_params(const SyntaxTree& tree, const ScheduleContext& context) {
  std::span<const Statement> statements = tree.statements;
  while (!statements.empty() && statements.back().kind != Kind::param)
    statements = statements.first(statements.size() - 1);
  Evaluator evaluator(context, schedule_limits::iterations);
  evaluator.run(statements);
  return evaluator.take_params();
}

}  // namespace weft
