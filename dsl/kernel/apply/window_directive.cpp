#include "dsl/kernel/apply/window_directive.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "dsl/kernel/apply/loop_editor.h"
#include "dsl/kernel/window/borders.h"
#include "dsl/kernel/window/stand_in.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

constexpr int most_columns = 16, most_ahead = 16;

int dimension_of(const DirectiveCall& call, const char* name) {
  const ir::Function func = call.func();
  return static_cast<int>(std::ranges::find(func.args(), find_dimension(func, call[name]).name()) -
                          func.args().begin());
}

void gpu_window(DirectiveCall& call) {
  ScheduledGraph& scheduled = call.state.scheduled;
  if (scheduled.target.api() != Target::Api::cuda) {
    refuse(call.directive.span, "a window takes its neighbours by warp shuffles, which need a CUDA target",
           "add --target cuda, and `requires cuda;` to the file");
  }
  window::Request request{.func = call.func().name(),
                          .x = dimension_of(call, "x"),
                          .y = dimension_of(call, "y"),
                          .rows = factor_of(call.state, call["rows"]),
                          .span = call.directive.span};
  if (request.x == request.y) refuse(call["y"].span, "a window needs two different dimensions", "write x, y");
  if (std::ranges::count(scheduled.windows, request.func, &window::Request::func) > 0)
    refuse(call.directive.span, fmt::format("{} already has a window", request.func), "remove one of the two");

  const Term& columns = call["columns"];
  if (columns.kind != Term::Kind::integer || !std::has_single_bit<std::uint64_t>(columns.integer) ||
      columns.integer > most_columns) {
    refuse(columns.span, fmt::format("a lane cannot have {} columns", to_string(columns)), "use 1, 2, 4, 8 or 16");
  }
  request.columns = static_cast<int>(columns.integer);
  if (call.has("ahead")) {
    const Term& ahead = call["ahead"];
    if (ahead.kind != Term::Kind::integer || ahead.integer < 1 || ahead.integer > most_ahead) {
      refuse(ahead.span, fmt::format("a window cannot load {} rows ahead", to_string(ahead)),
             fmt::format("use a number from 1 to {}", most_ahead));
    }
    request.ahead = static_cast<int>(ahead.integer);
  }
  scheduled.windows.push_back(request);
}

/// Refuses the directives that a window would leave without effect.
void check_directives(const window::Request& request, const ScheduledGraph& scheduled) {
  static const std::set<std::string> on_any = {"in", "clone_in", "fast_math", "compute_inline", "unscheduled"};
  static const std::set<std::string> on_stored = {"gpu_window", "compute_root",  "store_root",   "reorder_storage",
                                                  "bound",      "align_storage", "align_bounds", "align_extent"};
  const ir::Function& sink = *scheduled.graph.find(request.func);
  if (!window::is_stored(sink)) {
    refuse(request.span, fmt::format("{} has a kernel of its own, so it must be computed at root", request.func),
           fmt::format("add {}.compute_root()", request.func));
  }
  const std::vector<ir::Function> funcs = window::funcs_in_window(sink);
  for (const Origins::Origin& origin : scheduled.origins.all()) {
    if (std::ranges::count(funcs, origin.func, &ir::Function::name) == 0 || on_any.contains(origin.directive)) continue;
    if (origin.func == request.func && on_stored.contains(origin.directive)) continue;
    refuse(origin.span,
           fmt::format("{} is in the window of {}, which has its own loops and storage", origin.func, request.func),
           origin.func == request.func ? fmt::format("remove this {}", origin.directive)
                                       : fmt::format("remove this {}, or take the Func out with {}.compute_root()",
                                                     origin.directive, origin.func));
  }
}

}  // namespace

Handlers window_directive() { return {{"gpu_window", gpu_window}}; }

void place_in_windows(ApplyState& state) {
  ScheduledGraph& scheduled = state.scheduled;
  for (const window::Request& request : scheduled.windows) check_directives(request, scheduled);
  for (const window::Request& request : scheduled.windows) window::unroll_updates(request, scheduled.graph);
  for (const window::Request& request : scheduled.windows) {
    const window::Plan plan(request, scheduled.graph);
    // The guarded variant must take every size, and so has plain loops in place of such a window.
    if (scheduled.tails == Tails::guarded && window::has_borders(plan.chain))
      refuse(request.span, fmt::format("{} is computed too far outside a border in its window", request.func),
             "use gpu_tile");
    window::schedule_stand_in(plan, scheduled.graph);
  }
}

}  // namespace weft
