#include "dsl/kernel/window/stand_in.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "runtime/support/diagnostic.h"

namespace weft::window {
namespace {

constexpr std::int64_t most_steps = 256;

/// The points of an update's reduction domain in order, or nothing if they are many or not known.
std::optional<std::vector<std::map<std::string, Expr>>> steps_of(const ir::Definition& update) {
  std::vector<std::map<std::string, Expr>> steps(1);
  for (const ir::ReductionVariable& rvar : update.schedule().rvars()) {
    const std::optional<std::int64_t> extent = ir::as_const_int(ir::simplify(rvar.extent));
    if (!extent || *extent * std::ssize(steps) > most_steps) return {};
    const auto inner = std::exchange(steps, {});
    for (int i = 0; i < *extent; ++i) {
      for (const auto& step : inner) steps.emplace_back(step)[rvar.var] = ir::simplify(rvar.min + i);
    }
  }
  return steps;
}

void unroll(ir::Function func, const Request& request) {
  const auto refuse_func = [&](const std::string& cause) {
    refuse(request.span, fmt::format("{} {}, so it cannot be in a window", func.name(), cause),
           func.name() == request.func
               ? "use gpu_tile"
               : fmt::format("store it with {}.compute_root(), and give it a kernel of its own", func.name()));
  };
  if (func.has_extern_definition()) refuse_func("is an extern stage");
  std::vector<Expr> values;
  std::ranges::transform(func.values(), std::back_inserter(values),
                         [](const Expr& e) { return ir::substitute_in_all_lets(e); });
  for (const ir::Definition& update : func.updates()) {
    const auto is_var = [](const Expr& index, const std::string& var) { return ir::equal(index, variable(var)); };
    if (!std::ranges::equal(update.args(), func.args(), is_var)) refuse_func("has an update that scatters or scans");
    const auto steps = steps_of(update);
    if (!steps) refuse_func(fmt::format("has a reduction that is not known to have at most {} steps", most_steps));
    for (const std::map<std::string, Expr>& step : *steps) {
      Rewriter at_step([&, before = values](const Expr& expr) {
        if (const auto* name = expr.as<ir::Variable>(); name && step.contains(name->name)) return step.at(name->name);
        const auto* call = expr.as<ir::Call>();
        return call && call->func.defined() && call->name == func.name() ? before[call->value_index] : Expr();
      });
      const Expr happens = ir::simplify(at_step.mutate(ir::substitute_in_all_lets(update.predicate())));
      // A step that is skipped may read past a buffer, which bounds inference would then demand.
      if (!ir::is_const(happens)) refuse_func("has a reduction whose `where` depends on the point");
      for (std::size_t i = 0; ir::is_const_one(happens) && i < values.size(); ++i)
        values[i] = at_step.mutate(ir::substitute_in_all_lets(update.values()[i]));
    }
  }
  if (!func.has_update_definition()) return;
  std::ranges::transform(values, func.definition().values().begin(),
                         [](const Expr& value) { return ir::common_subexpression_elimination(value); });
  updates_of(func).clear();
}

/// The Funcs of a window that nothing outside it reads, directly or through others.
std::set<std::string> private_funcs(const ir::Function& sink, const FuncGraph& graph) {
  std::set<std::string> own;
  for (const ir::Function& func : funcs_in_window(sink)) own.insert(func.name());
  for (const ir::Function& func : std::views::reverse(graph.funcs)) {
    if (own.contains(func.name())) continue;
    for (const ir::Function& callee : callees(func)) {
      if (!callee.same_as(sink)) own.erase(callee.name());
    }
  }
  return own;
}

}  // namespace

std::vector<ir::Function> funcs_in_window(const ir::Function& func) {
  std::vector<ir::Function> funcs;
  std::set<std::string> seen;
  const std::function<void(const ir::Function&)> add = [&](const ir::Function& consumer) {
    for (const ir::Function& callee : callees(consumer)) {
      if (!is_stored(callee) && seen.insert(callee.name()).second) add(callee);
    }
    funcs.push_back(consumer);
  };
  add(func);
  return funcs;
}

void unroll_updates(const Request& request, const FuncGraph& graph) {
  for (const ir::Function& func : funcs_in_window(*graph.find(request.func))) unroll(func, request);
}

void schedule_stand_in(const Plan& plan, const FuncGraph& graph) {
  const Request& request = plan.request;
  const ir::Function& sink = *graph.find(request.func);
  const Halide::Var x(sink.args()[request.x]), y(sink.args()[request.y]);
  const Halide::Var column("window_column"), row("window_row"), tile("window_tile"), strip("window_strip"),
      warp("window_warp");
  const int width = std::max(plan.tiling(Alignment::aligned).storing_lanes * request.columns / plan.channels, 1);
  std::vector<Halide::VarOrRVar> order = {column, row};
  for (const std::string& var : sink.args()) {
    if (var != x.name() && var != y.name()) order.emplace_back(Halide::Var(var));
  }
  order.insert(order.end(), {warp, tile, strip});
  Halide::Func(sink)
      .tile(x, y, tile, strip, column, row, width, request.rows, Halide::TailStrategy::GuardWithIf)
      .split(tile, tile, warp, 1)
      .reorder(order)
      .gpu_blocks(tile, strip)
      .gpu_threads(warp)
      .never_partition_all();

  const Halide::LoopLevel inside(sink.name(), order[2].name(), false, -1, true);
  for (const std::string& name : private_funcs(sink, graph)) {
    if (name == sink.name() || !plan.chain.members.contains(name)) continue;
    ir::Function member = *graph.find(name);
    ir::FuncSchedule& schedule = member.schedule();
    schedule.compute_level() = schedule.store_level() = schedule.hoist_storage_level() = inside;
    schedule.memory_type() = Halide::MemoryType::Stack;
    Halide::Func(member).never_partition_all();
  }

  const auto align = [](const Row& wide) {
    Halide::Parameter parameter = wide.buffer.parameter;
    if (parameter.defined()) parameter.set_host_alignment(std::max(parameter.host_alignment(), widest_access));
  };
  std::ranges::for_each(plan.loads | std::views::values, align);
  for (const std::optional<Row>& wide : plan.stores) {
    if (wide) align(*wide);
  }
}

}  // namespace weft::window
