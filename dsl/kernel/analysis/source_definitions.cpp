#include "dsl/kernel/analysis/source_definitions.h"

#include <algorithm>
#include <ranges>

#include "dsl/kernel/analysis/iteration_space.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/operations.h"

namespace weft {
namespace {

constexpr Range unbounded = {-unbounded_extent / 2, unbounded_extent};

ir::Interval interval_of(const Range& range) {
  if (range.extent >= unbounded_extent) return ir::Interval::everything();
  return {static_cast<int>(range.min), static_cast<int>(range.min + range.extent - 1)};
}

Range range_of(const ir::Interval& interval, const ArgumentValues& arguments) {
  if (!interval.is_bounded()) return unbounded;
  // Halide's bounds share subexpressions and may bind one name twice. CSE gives them unique names.
  const auto evaluate = [&](const Expr& bound) {
    return IterationSpace(arguments).evaluate(ir::common_subexpression_elimination(bound));
  };
  const Affine min = evaluate(interval.min), max = evaluate(interval.max);
  return min.guessed || max.guessed ? unbounded : Range{min.base, std::max<std::int64_t>(max.base - min.base + 1, 0)};
}

Range hull(const Range& a, const Range& b) {
  const std::int64_t min = std::min(a.min, b.min);
  return {min, std::max(a.min + a.extent, b.min + b.extent) - min};
}

}  // namespace

SourceDefinitions::SourceDefinitions(const FuncGraph& graph, const ArgumentValues& arguments)
    : arguments_(arguments), owners_(graph.funcs) {
  std::vector<std::string> order;
  for (const ir::Function& func : graph.funcs) order.push_back(func.name());
  value_bounds_ = ir::compute_function_value_bounds(order, ir::build_environment(graph.outputs));

  for (const ir::Function& func : std::views::reverse(graph.funcs)) {
    Definitions& definitions = funcs_.emplace_back(Definitions{func.name(), func.args(), {}, is_inlined(func, graph)});
    for (const ir::Definition& definition : stages_of(func)) {
      Stage& stage =
          definitions.stages.emplace_back(Stage{definition.args(), definition.values(), definition.predicate()});
      for (const ir::ReductionVariable& rvar : definition.schedule().rvars()) {
        stage.domain[rvar.var] = range_of({rvar.min, rvar.min + rvar.extent - 1}, arguments);
      }
    }
  }
}

const SourceDefinitions::Definitions& SourceDefinitions::find(const std::string& func) const {
  return *std::ranges::find(funcs_, func, &Definitions::name);
}

std::map<std::string, Region> SourceDefinitions::regions_for(std::map<std::string, Region> wanted) const {
  for (const Definitions& func : funcs_) {
    if (!wanted.contains(func.name)) continue;
    // An update may read or write more of its own Func, which the stages before it must then cover.
    for (const Stage& stage : std::views::reverse(func.stages)) {
      ir::Scope<ir::Interval> scope;
      for (std::size_t d = 0; d < func.vars.size(); ++d) scope.push(func.vars[d], interval_of(wanted[func.name][d]));
      for (const auto& [rvar, range] : stage.domain) scope.push(rvar, interval_of(range));
      if (std::ranges::count(stage.domain | std::views::values, 0, &Range::extent) > 0) continue;
      const ir::Stmt provide = ir::Provide::make(func.name, stage.values, stage.args, ir::const_true());
      const ir::Stmt guarded = ir::Block::make(ir::Evaluate::make(stage.predicate), provide);
      for (const auto& [name, box] : ir::boxes_touched(guarded, scope, value_bounds_)) {
        const auto [entry, is_new] = wanted.try_emplace(name, box.size());
        for (std::size_t d = 0; d < box.size(); ++d) {
          const Range range = range_of(box[d], arguments_);
          entry->second[d] = is_new ? range : hull(entry->second[d], range);
        }
      }
    }
  }
  return wanted;
}

std::vector<double> SourceDefinitions::least_points(const std::string& func, const Region& region) const {
  const Definitions& definitions = find(func);
  std::vector<double> points;
  for (const Stage& stage : definitions.stages) {
    Region loops;
    for (const auto& [rvar, range] : stage.domain) loops.push_back(range);
    for (std::size_t d = 0; d < region.size(); ++d) {
      const auto* var = stage.args[d].as<ir::Variable>();
      if (var && var->name == definitions.vars[d]) loops.push_back(region[d]);
    }
    points.push_back(std::ranges::all_of(stage.values, ir::is_undef) ? 0 : volume_of(loops));
  }
  return points;
}

double SourceDefinitions::operations(const std::string& func, const std::vector<double>& points) const {
  const std::vector<Stage>& stages = find(func).stages;
  double total = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) total += points[i] * own_operations(stages[i].values);
  return total;
}

std::map<std::string, SourceDefinitions::Work> SourceDefinitions::work_for(const StagePoints& points) const {
  std::map<std::string, Work> work;
  std::map<std::pair<std::string, int>, double> calls;  // Of each value of each Func.
  const auto add_calls = [&](const std::vector<Expr>& exprs, double times) {
    for_each_node<ir::Call>(ir::Call::make(Halide::Int(32), ir::Call::bundle, exprs, ir::Call::PureIntrinsic),
                            [&](const ir::Call* call) { calls[{call->name, call->value_index}] += times; });
  };
  for (const Definitions& func : funcs_) {
    Work& total = work[func.name];
    if (func.is_inlined) {
      const std::vector<Expr>& values = func.stages[0].values;
      for (int i = 0; i < std::ssize(values); ++i) {
        const double times = calls[{func.name, i}];
        total.points = std::max(total.points, times);
        total.operations += times * own_operations({values[i]});
        add_calls({values[i]}, times);
      }
      continue;
    }
    const std::vector<double>& counted = points.at(func.name);
    for (std::size_t i = 0; i < func.stages.size(); ++i) {
      std::vector<Expr> exprs = func.stages[i].values;
      std::ranges::copy(func.stages[i].args, back_inserter(exprs));
      exprs.push_back(func.stages[i].predicate);
      add_calls(exprs, counted[i]);
    }
    for (const double count : counted) total.points += count;
    total.operations = operations(func.name, counted);
  }
  return work;
}

}  // namespace weft
