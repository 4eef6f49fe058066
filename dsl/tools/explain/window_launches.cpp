#include "dsl/tools/explain/window_launches.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/lower/operations.h"
#include "dsl/kernel/window/plan.h"

namespace weft {
namespace {

/// The steps of all the strips of a column of tiles. Each strip runs whole rounds of `ahead` steps.
double steps_for(std::int64_t height, std::int64_t rows, int warm_up, int ahead) {
  const auto steps = [&](std::int64_t count) { return count == 0 ? 0 : (count + warm_up + ahead - 1) / ahead * ahead; };
  const std::int64_t total = height / rows * steps(rows) + steps(height % rows);
  return static_cast<double>(total);
}

double operations_in(const window::Stage& stage) {
  Rewriter without_taps(
      [](const Expr& expr) { return window::as_tap(expr) ? ir::Variable::make(expr.type(), "tap") : Expr(); });
  return own_operations({ir::common_subexpression_elimination(without_taps.mutate(stage.value))});
}

}  // namespace

WindowCounts::WindowCounts(const ScheduledGraph& scheduled, const Explanation& explanation,
                           const ArgumentValues& arguments) {
  const ArgumentValues buffers = with_intermediates(arguments, explanation, scheduled.graph);
  Rewriter bind([&](const Expr& expr) {
    const auto* variable = expr.as<ir::Variable>();
    return variable != nullptr ? buffers.value_of(variable) : Expr();
  });
  const auto value_of = [&](const Expr& expr) { return ir::as_const_int(ir::simplify(bind.mutate(expr))).value_or(0); };
  const auto holds = [&](const Expr& condition) { return value_of(Halide::cast<int>(condition)) != 0; };

  for (const window::Request& request : scheduled.windows) {
    const window::Plan plan(request, scheduled.graph);
    if (!holds(plan.fits())) {
      misfit_ = {halide_error_code_buffer_extents_too_large,
                 fmt::format("the window of {} has no rows, or lies too far outside a border", request.func),
                 /*falls_back=*/true};
      return;
    }
    const window::Timeline timeline(plan.chain);
    const Expr tiles =
        plan.tiling(holds(plan.is_aligned()) ? window::Alignment::aligned : window::Alignment::shifted).tiles;
    const std::vector<std::int64_t> grid = {value_of(tiles), value_of(plan.strips()), value_of(plan.planes())};
    launches_.push_back({request.func, 0, grid, {window::lanes, 1, 1}, 0, 1});
    const double lanes = window::lanes * static_cast<double>(grid[0] * grid[2]);
    const double points = lanes * request.columns *
                          steps_for(value_of(plan.results[0].dimensions[request.y].extent), value_of(request.rows),
                                    timeline.warm_up, request.ahead);
    const double threads = lanes * static_cast<double>(grid[1]);

    for (const auto& [func, planes] : plan.chain.members)
      funcs_[func] = {
          request.func, points * planes, threads, {0, {request.columns, 0}, "thread", "registers", threads}};
    for (std::size_t s = 0; s < plan.chain.stages.size(); ++s) {
      const window::Stage& stage = plan.chain.stages[s];
      if (!timeline.stages[s].is_needed) continue;
      operations_ += points * operations_in(stage);
      if (window::as_buffer_read(stage.value)) bytes_accessed_ += points * stage.value.type().bytes();
      // A Func's rows, or sums of them, are kept on behalf of the stage that reads them.
      Storage& storage = funcs_.at(funcs_.contains(stage.func) ? stage.func : request.func).storage;
      storage.extents[1] += timeline.stages[s].kept;
      storage.bytes += timeline.stages[s].kept * request.columns * stage.value.type().bytes();
    }
    for (const window::Buffer& result : plan.results)
      bytes_accessed_ += volume_of(explanation.func(request.func).region) * result.type.bytes();
  }
}

void WindowCounts::count_points(StagePoints& points) const {
  for (const auto& [func, member] : funcs_) {
    if (points.contains(func)) points.at(func) = {member.points};
  }
}

void WindowCounts::explain(Explanation& explanation, std::vector<Finding>& findings) const {
  std::erase_if(findings, [&](const Finding& finding) { return computes(finding.func); });
  for (const GpuLaunch& launch : launches_)
    std::ranges::replace_if(
        explanation.launches, [&](const GpuLaunch& other) { return other.func == launch.func; }, launch);
  for (FuncCounts& func : explanation.funcs) {
    if (!computes(func.name) || func.is_inlined) continue;
    const Member& member = funcs_.at(func.name);
    func.parallel_tasks = member.threads;
    if (member.result != func.name) func.computed_at = func.stored_at = member.result + "'s window";
    if (member.result != func.name || func.is_output)
      func.storage = member.storage.bytes > 0 ? member.storage : Storage();
  }
  explanation.ops_after_cse += operations_ / explanation.output_points;
  explanation.bytes_accessed += bytes_accessed_;
  explanation.seconds += std::max(operations_ / 2e13, bytes_accessed_ / 2e12);
}

}  // namespace weft
