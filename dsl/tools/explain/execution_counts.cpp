#include "dsl/tools/explain/execution_counts.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/analysis/iteration_space.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/tools/explain/nest.h"

namespace weft {
namespace {

/// Counting tries these budgets in turn: exact first, then ever coarser samples. A million steps take about 50 ms.
constexpr Effort efforts[] = {{.steps = 4'000'000}, {1'500'000, 10}, {1'500'000, 5}, {1'500'000, 2}, {.cuts = 0}};

struct Check {
  int code;
  bool falls_back;
  const char* message;  ///< A format for the arguments of Halide's error.
};

const Check* check_of(const ir::AssertStmt* assertion, bool narrow_indices) {
  static const std::map<std::string, Check> checks = {
      {"halide_error_access_out_of_bounds",
       {halide_error_code_access_out_of_bounds, true,
        "{0} runs from {4} to {5} in dimension {1}, and {2} to {3} is used"}},
      {"halide_error_explicit_bounds_too_small",
       {halide_error_code_explicit_bounds_too_small, true, "{1} is bound to [{2}, {3}] in {0}, and needs [{4}, {5}]"}},
      {"halide_error_buffer_extents_too_large",
       {halide_error_code_buffer_extents_too_large, true, "{0} has {1} elements or more, too many for 32-bit indices"}},
      {"halide_error_fold_factor_too_small",
       {halide_error_code_fold_factor_too_small, false, "{0} is folded to {2} values of {1}, and needs {4}"}},
      {"halide_error_specialize_fail", {halide_error_code_specialize_fail, false, "{0}"}},
  };
  const auto* error = assertion->message.as<ir::Call>();
  const auto found = error ? checks.find(error->name) : checks.end();
  if (found == checks.end()) return nullptr;
  const bool about_indices = found->second.code == halide_error_code_buffer_extents_too_large;
  return about_indices && !narrow_indices ? nullptr : &found->second;
}

/// Lists the statements. A let is listed before its body and not around it, which is sound since names are unique.
class StatementLister : public ir::IRVisitor {
 public:
  StatementLister(std::deque<NestStatement>& statements, const FuncGraph& graph)
      : statements_(statements), graph_(graph) {}

  std::vector<NestStatement*> outermost;

 private:
  using ir::IRVisitor::visit;

  void add(const ir::Stmt& stmt, const ir::Stmt& body = {}, bool is_else = false) {
    const int position = static_cast<int>(statements_.size());
    NestStatement& statement = statements_.emplace_back(
        NestStatement{.stmt = stmt, .is_else = is_else, .parent = parent_, .position = position});
    (parent_ ? parent_->inner : outermost).push_back(&statement);
    const ir::ScopedValue<NestStatement*> parent(parent_, &statement);
    if (body.defined()) body.accept(this);
    statement.last = static_cast<int>(statements_.size()) - 1;
  }

  void visit(const ir::LetStmt* let) override {
    add(let);
    // A name that was made unique has a suffix, as in `f.s0.x.min_1`.
    const std::string name = let->name.substr(0, let->name.find('_', let->name.rfind('.')));
    const ir::ScopedBinding<Expr> binding(lets_, name, ir::Variable::make(let->value.type(), let->name));
    let->body.accept(this);
  }
  void visit(const ir::IfThenElse* branch) override {
    add(branch, branch->then_case);
    if (branch->else_case.defined()) add(branch, branch->else_case, /*is_else=*/true);
  }
  void visit(const ir::ProducerConsumer* node) override {
    if (!node->is_producer) return node->body.accept(this);
    const std::size_t position = statements_.size();
    add(node, node->body);
    const ir::Function& func = *graph_.find(node->name);
    if (graph_.is_output(func) || !may_slide(func)) return;
    for (const std::string& var : func.args()) {
      const std::string prefix = fmt::format("{}.s{}.{}.", func.name(), func.updates().size(), var);
      const Expr *min = lets_.find(prefix + "min"), *max = lets_.find(prefix + "max");
      if (min && max) statements_[position].region.push_back(*max - *min + 1);
    }
  }
  void visit(const ir::For* loop) override { add(loop, loop->body); }
  void visit(const ir::Realize* realize) override { add(realize, realize->body); }
  void visit(const ir::HoistedStorage* storage) override { add(storage, storage->body); }
  void visit(const ir::AssertStmt* assertion) override { add(assertion); }
  void visit(const ir::Provide* provide) override { add(provide); }

  std::deque<NestStatement>& statements_;
  const FuncGraph& graph_;
  ir::Scope<Expr> lets_;
  NestStatement* parent_ = nullptr;
};

double product(Shape::const_iterator begin, Shape::const_iterator end) {
  double points = 1;
  for (; begin != end; ++begin) points *= static_cast<double>(std::max<std::int64_t>(*begin, 0));
  return points;
}

class ExecutionCounter {
 public:
  ExecutionCounter(const LoopNest& nest, const ArgumentValues& arguments, bool narrow_indices, const Effort& effort)
      : nest_(nest), narrow_indices_(narrow_indices), iterations_(arguments, effort) {}

  /// Throws a FailedCheck for the first check that fails.
  void count(const std::vector<NestStatement*>& statements) {
    for (NestStatement* statement : statements) count(*statement);
  }

  bool approximate() const { return guessed_ || iterations_.sampled(); }

 private:
  void with_value(const Expr& expr, const std::function<void(std::int64_t)>& body) {
    iterations_.split_by(expr, [&](const Affine& value) {
      guessed_ |= value.guessed;
      body(value.base);
    });
  }

  void with_values(const std::vector<Expr>& exprs, Shape& values, const std::function<void()>& body) {
    if (values.size() == exprs.size()) return body();
    with_value(exprs[values.size()], [&](std::int64_t value) {
      values.push_back(value);
      with_values(exprs, values, body);
      values.pop_back();
    });
  }

  void run(NestStatement& statement) {
    statement.runs += iterations_.size();
    count(statement.inner);
  }

  void run_if(NestStatement& statement, const Expr& condition) {
    with_value(condition, [&](std::int64_t holds) {
      if ((holds != 0) != statement.is_else) run(statement);
    });
  }

  void count(NestStatement& statement) {
    if (const auto* let = statement.as<ir::LetStmt>()) return iterations_.define(let->name, let->value);
    if (const auto* provide = statement.as<ir::Provide>()) return run_if(statement, provide->predicate);
    if (const auto* branch = statement.as<ir::IfThenElse>()) return run_if(statement, branch->condition);
    if (const auto* assertion = statement.as<ir::AssertStmt>()) return check(assertion);
    if (const auto* loop = statement.as<ir::For>()) return count_loop(statement, loop);
    if (const auto* realize = statement.as<ir::Realize>()) return count_storage(statement, realize);
    if (Shape extents; !statement.region.empty()) {
      with_values(statement.region, extents,
                  [&] { statement.region_points += iterations_.size() * product(extents.begin(), extents.end()); });
    }
    run(statement);
  }

  void count_loop(NestStatement& statement, const ir::For* loop) {
    with_value(loop->extent, [&](std::int64_t extent) {
      if (extent <= 0) return;
      statement.extents = std::max(statement.extents, Shape{extent});
      iterations_.enter(loop, extent, [&] { run(statement); });
    });
  }

  void count_storage(NestStatement& statement, const ir::Realize* realize) {
    const std::vector<std::string>& vars = nest_.scheduled.graph.find(realize->name)->args();
    std::vector<Expr> exprs;
    for (const Halide::Range& range : realize->bounds) exprs.push_back(range.extent);
    for (const std::string& var : vars) {
      exprs.push_back(ir::Variable::make(Halide::Int(32), realize->name + "." + var + ".extent_realized"));
    }
    exprs.push_back(realize->condition);
    Shape values;
    with_values(exprs, values, [&] {
      if (values.back() == 0) return;
      const auto unfolded = values.begin() + std::ssize(vars);
      if (statement.runs == 0 ||
          product(values.begin(), unfolded) > product(statement.extents.begin(), statement.extents.end())) {
        statement.extents.assign(values.begin(), unfolded);
      }
      statement.runs += iterations_.size();
      statement.region_points += iterations_.size() * product(unfolded, values.end() - 1);
    });
    count(statement.inner);
  }

  void check(const ir::AssertStmt* assertion) {
    const Check* check = check_of(assertion, narrow_indices_);
    if (!check) return;
    iterations_.split_by(assertion->condition, [&](const Affine& holds) {
      if (holds.base != 0) return;
      std::array<std::string, 6> parts;
      const std::vector<Expr>& args = assertion->message.as<ir::Call>()->args;
      for (std::size_t i = 0; i < std::min(args.size(), parts.size()); ++i) {
        const auto* text = args[i].as<ir::StringImm>();
        parts[i] = text ? text->value : std::to_string(iterations_.evaluate(args[i]).base);
      }
      const auto format = [&](const auto&... all) { return fmt::format(fmt::runtime(check->message), all...); };
      throw FailedCheck{check->code, std::apply(format, parts), check->falls_back};
    });
  }

  const LoopNest& nest_;
  bool narrow_indices_;
  IterationSpace iterations_;
  bool guessed_ = false;
};

}  // namespace

std::vector<const NestStatement*> NestStatement::loops() const {
  std::vector<const NestStatement*> around;
  for (const NestStatement* statement = parent; statement != nullptr; statement = statement->parent) {
    if (statement->as<ir::For>()) around.push_back(statement);
  }
  return around;
}

const NestStatement* NestStatement::parallel_loop() const {
  for (const NestStatement* loop : loops()) {
    const ir::ForType type = loop->as<ir::For>()->for_type;
    if ((type == ir::ForType::Parallel || is_gpu_loop(type)) && loop->extents > Shape{1}) return loop;
  }
  return nullptr;
}

const NestStatement* NestStatement::gpu_kernel() const {
  const NestStatement* outermost = nullptr;
  for (const NestStatement* loop : loops()) {
    if (is_gpu_loop(loop->as<ir::For>()->for_type)) outermost = loop;
  }
  return outermost;
}

ExecutionCounts count_executions(const LoopNest& nest, const ArgumentValues& arguments, bool narrow_indices) {
  for (const Effort* effort = efforts;; ++effort) {
    ExecutionCounts executions;
    StatementLister lister(executions.statements, nest.scheduled.graph);
    nest.stmt.accept(&lister);
    ExecutionCounter counter(nest, arguments, narrow_indices, *effort);
    try {
      counter.count(lister.outermost);
    } catch (const IterationSpace::TooSlow&) {
      continue;
    } catch (const FailedCheck& failure) {
      executions.failure = failure;
    }
    executions.approximate = counter.approximate();
    return executions;
  }
}

}  // namespace weft
